"""Faults in what a server lists, and in what its tools, resources and prompts return."""

import os

from tests.servers.catalog import object_of
from tests.servers.sound import text
from tests.servers.variants import fault, on_result, refusing


def _takes(server, **properties):
    server.add["inputSchema"]["properties"] |= properties


def _returns(server, *blocks):
    server.tool("show", lambda request: {"content": list(blocks)})


def _idle(server, name, **fields):
    server.tool(name, None, annotations={}, **fields)


@fault("pagination-ends", "error", "twice")
def repeats_a_cursor(server):
    server.handlers["prompts/list"] = lambda request: {"prompts": server.prompts, "nextCursor": "again"}


@fault("pagination-ends", "warning", "more than one page", subject="note://2")
def pages_overlap(server):
    server.resources.append(server.resources[1])


@fault("list-stable", "error", "differs between two connections", eras="modern")
def tools_vary_by_process(server):
    _idle(server, f"tool_{os.getpid()}")


@fault("names-unique", "warning", "2 tools", subject="add")
def duplicate_tool(server):
    server.tools[1] = server.add


@fault("tool-name-format", "warning", '" "', subject="my tool")
def space_in_a_name(server):
    _idle(server, "my tool")


@fault("tool-description", "warning", "no description", subject="add")
def undescribed(server):
    del server.add["description"]


@fault("input-schema-valid", "error", '"int" is not a JSON Schema type', subject="add")
def python_type_name(server):
    _takes(server, c={"type": "int"})


@fault("input-schema-valid", "error", 'lacks "type": "object"', subject="add")
def schema_without_a_type(server):
    server.add["inputSchema"] = {"$schema": "http://json-schema.org/draft-07/schema#"}


@fault("input-schema-valid", "error", "boolean", subject="add")
def boolean_property_schema(server):
    _takes(server, anything=True)


@fault("output-schema-valid", "error", 'lacks "type": "object"', subject="list")
def array_output_schema(server):
    _idle(server, "list", outputSchema={"type": "array"})


@fault("schema-refs-resolve", "warning", "points at nothing", subject="add")
def dangling_ref(server):
    _takes(server, c={"$ref": "#/$defs/gone"})


@fault("schema-consistent", "warning", '"c" is required', subject="wipe")
def requires_an_unknown_name(server):
    server.tools[1]["inputSchema"]["required"] = ["c"]


@fault("schema-consistent", "warning", "default does not fit", subject="add")
def default_outside_the_enum(server):
    server.add["inputSchema"]["$defs"] = {"unit": {"enum": ["m", "km"]}}
    _takes(server, unit={"$ref": "#/$defs/unit", "default": "mile"})


@fault("schema-patterns-safe", "warning", "not a portable", subject="add")
def broken_pattern(server):
    _takes(server, c={"type": "string", "pattern": "(unclosed"})


@fault("header-annotations-valid", "error", "not on a string", eras="modern", subject="add")
def header_on_a_number(server):
    _takes(server, ratio={"type": "number", "x-mcp-header": "Ratio"})


@fault("annotations-consistent", "warning", "both true", subject="add")
def read_only_and_destructive(server):
    server.add["annotations"]["destructiveHint"] = True


@fault("structured-content-conforms", "error", '$.sum: 2 is not of type "string"', subject="add")
def breaks_its_output_schema(server):
    server.add["outputSchema"] = object_of(sum={"type": "string"})


@fault("structured-content-conforms", "error", "no structuredContent", subject="add")
def omits_structured_content(server):
    on_result(server, "tools/call", lambda result: result.pop("structuredContent"))


@fault("structured-content-conforms", "error", "SDK rejected", subject="tree")
def sdk_rejects_the_output(server):
    complaint = text("MCP error -32602: Output validation error: expected string", isError=True)
    server.tool("tree", lambda request: complaint, outputSchema=object_of())


@fault("structured-content-conforms", "warning", "isError", subject="find")
def structured_error(server):
    failure = text("none", isError=True, structuredContent={"error": "none"})
    server.tool("find", lambda request: failure, outputSchema=object_of(id={}))


@fault("structured-content-conforms", "warning", "format", subject="now")
def naive_date_time(server):
    result = text('{"at": "2024-01-01 10:00"}', structuredContent={"at": "2024-01-01 10:00"})
    server.tool("now", lambda request: result, outputSchema=object_of(at={"format": "date-time"}))


@fault("structured-content-mirrored", "warning", "no text block", subject="add")
def text_differs_from_data(server):
    on_result(server, "tools/call", lambda result: result.update(text("Done!")))


@fault("content-valid", "error", 'unknown type "json"', subject="show")
def unknown_block_type(server):
    _returns(server, {"type": "json", "json": {}})


@fault("content-valid", "error", "data: URL", subject="show")
def data_url_for_base64(server):
    _returns(server, {"type": "image", "mimeType": "image/png", "data": "data:image/png;base64,AAAA"})


@fault("content-valid", "error", "mimeType", subject="show")
def image_without_a_mime_type(server):
    _returns(server, {"type": "image", "data": "AAAA"})


@fault("content-valid", "error", "neither text nor blob", subject="note://1")
def contents_without_a_body(server):
    on_result(server, "resources/read", lambda result: result["contents"][0].pop("text", None))


@fault("resource-uris-valid", "error", "no scheme", subject="/etc/motd")
def path_for_a_uri(server):
    server.resources[0]["uri"] = "/etc/motd"


@fault("resource-uris-valid", "error", "URI template", subject="note://{id")
def unclosed_template(server):
    server.templates[0]["uriTemplate"] = "note://{id"


@fault("resource-readable", "warning", "-32002", subject="note://1")
def unreadable_resources(server):
    server.handlers["resources/read"] = refusing(-32002)


@fault("prompt-gettable", "warning", "-32602", subject="hello")
def ungettable_prompts(server):
    server.handlers["prompts/get"] = refusing(-32602)


@fault("host-tool-name", "warning", "OpenAI", subject="notes.search")
def dotted_name(server):
    _idle(server, "notes.search")


@fault("host-tool-name", "error", "47 characters", subject="n" * 47, flags=("--host", "vscode"))
def long_name_for_vs_code(server):
    _idle(server, "n" * 46)
    _idle(server, "n" * 47)


@fault("host-tool-count", "warning", "101 tools are too many (Windsurf)")
def a_hundred_and_one_tools(server):
    for number in range(99):
        _idle(server, f"tool_{number}")


@fault("host-schema-shape", "warning", "no items", subject="add")
def array_without_items(server):
    _takes(server, more={"type": "array"})


@fault("host-schema-shape", "warning", "anyOf at the root", subject="add", flags=("--host", "windsurf"))
def root_combinator(server):
    server.add["inputSchema"]["anyOf"] = [{"required": ["a"]}]


@fault("host-schema-shape", "error", '"$filter"', subject="add", flags=("--host", "anthropic"))
def odd_property_name(server):
    _takes(server, **{"$filter": {"type": "string"}})


@fault("host-schema-shape", "error", "without properties", subject="now", flags=("--host", "openai"))
def no_properties(server):
    server.tool("now", lambda request: text("noon"), inputSchema={"type": "object"})


@fault("host-text-size", "warning", "4,097 characters", subject="add")
def long_description(server):
    server.add["description"] = "é" * 4095 + "😀"


@fault("host-text-size", "warning", "tokens", subject="show")
def long_result(server):
    _returns(server, {"type": "text", "text": "word " * 26_000})
