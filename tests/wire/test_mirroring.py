"""The headers that mirror a request."""

from mcprig.core.catalog import Catalog, ListKind
from mcprig.wire.mirroring import HeaderMirror


def test_the_mirrored_arguments_follow_each_call_and_the_latest_list():
    catalog = Catalog()
    mirror = HeaderMirror(catalog)

    def listed(header):
        schema = {"type": "object", "properties": {"a": {"type": "string", "x-mcp-header": header}}}
        catalog.update(ListKind.TOOLS, [{"name": "t", "inputSchema": schema}])

    def mirrored(value):
        headers = mirror.options("tools/call", {"name": "t", "arguments": {"a": value}}, "2026-07-28").headers
        return {name: value for name, value in headers.items() if name.startswith("Mcp-Param-")}

    assert mirrored("1") == {}
    listed("A")
    assert [mirrored("1"), mirrored("2"), mirrored(None)] == [{"Mcp-Param-A": "1"}, {"Mcp-Param-A": "2"}, {}]
    listed("B")
    assert mirrored("1") == {"Mcp-Param-B": "1"}
    listed("not a name")
    assert mirrored("1") == {}
