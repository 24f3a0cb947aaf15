"""A Streamable HTTP server is not at fault when the user asks for HTTP+SSE."""

import pytest

from tests.support import mcprig, named


@pytest.mark.parametrize("eras", ["legacy", "modern"])
def test_the_transport_is_named_as_the_cause(eras):
    with named("http", eras) as server:
        run = mcprig("check", "--json", "--transport", "sse", *server)
    (finding,) = run.findings()

    assert (finding["rule"], finding["blame"]) == ("server-reachable", "environment")
    assert "leave out --transport sse" in finding["fix"]
