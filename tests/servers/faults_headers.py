"""Servers that check their Mcp-Param headers badly, or refuse a token's scope in the wrong way."""

from functools import partial

from tests.servers.faults_tokens import WITH_TOKEN
from tests.servers.features import needs_token
from tests.servers.over_http import decoded
from tests.servers.sound import text
from tests.servers.variants import fault, variant

param_fault = partial(fault, "http-param-headers", eras="modern", over="http", subject="stock")
scope_fault = partial(
    fault, "scope-challenge", over="http", flags=WITH_TOKEN, subject="add", beside=["access-granted"]
)


def _mirroring(server, agree):
    def mirrors(http):
        params = http.message["params"]
        region = params.get("arguments", {}).get("region")
        is_checked = params.get("name") == "stock" and isinstance(region, str | None)
        return not is_checked or agree(http.headers.get("Mcp-Param-Region"), region)

    def run(request):
        return text("3 left", isError=not isinstance(request.arguments.get("region", ""), str))

    region = {"type": "string", "x-mcp-header": "Region"}
    server.tool("stock", run, inputSchema={"type": "object", "properties": {"region": region}})
    server.mirrors = mirrors


@variant
def mirrors_a_region(server):
    _mirroring(server, lambda header, region: decoded(header) == region)


@param_fault("warning", "a call with no Mcp-Param-Region header got a normal result")
def ignores_its_param_headers(server):
    _mirroring(server, lambda header, region: True)


@param_fault("error", "a base64 Mcp-Param-Region header got HTTP 400")
def does_not_decode_a_param_header(server):
    _mirroring(server, lambda header, region: header == region)


@param_fault(
    "error", "neither Mcp-Param-Region nor its argument", beside=["argument-error-kind", "tool-failure-kind"]
)
def expects_a_header_for_an_absent_argument(server):
    _mirroring(server, lambda header, region: header is not None and decoded(header) == region)


def _lacking_a_scope(server, refuse):
    needs_token(server)
    guard = server.on_http

    def on_http(http):
        guard(http)
        if (
            not http.has_replied
            and http.method == "tools/call"
            and http.message["params"].get("name") == "add"
        ):
            refuse(http)

    server.on_http = on_http


@variant
def challenges_for_a_scope(server):
    challenge = (
        'Bearer error="insufficient_scope", scope="sums", resource_metadata="https://example.com/meta"'
    )
    _lacking_a_scope(server, lambda http: http.reply(403, WWW_Authenticate=challenge))


@scope_fault("error", "came with HTTP 401, not 403")
def takes_a_missing_scope_for_a_bad_token(server):
    _lacking_a_scope(
        server, lambda http: http.reply(401, WWW_Authenticate='Bearer error="insufficient_scope"')
    )


@scope_fault("warning", "in its body, but not in WWW-Authenticate", code=3)
def tells_of_a_scope_only_in_the_body(server):
    _lacking_a_scope(server, lambda http: http.reply(403, {"error": "insufficient_scope"}))


@scope_fault("info", "has no scope and no resource_metadata", code=3)
def does_not_name_the_scope(server):
    _lacking_a_scope(
        server, lambda http: http.reply(403, WWW_Authenticate='Bearer error="insufficient_scope"')
    )
