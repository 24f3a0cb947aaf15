"""Faults of the HTTP transport."""

import uuid

from tests.servers.features import needs_token
from tests.servers.variants import fault, variant


def _when(server, applies, act):
    def hook(http):
        if applies(http):
            act(http)

    server.on_http = hook


@fault("http-content-type", "error", "HTML page", over="http")
def serves_a_web_page(server):
    server.on_http = lambda http: http.reply(200, b"<!doctype html><title>Log in</title>", "text/html")


@fault("http-content-type", "error", "text/plain", over="http")
def json_as_plain_text(server):
    def answer(http):
        http.reply(200, {"jsonrpc": "2.0", "id": http.message["id"], "result": {"prompts": []}}, "text/plain")

    _when(server, lambda http: http.method == "prompts/list", answer)


@fault("envelope-valid", "error", "not valid JSON", over="http")
def truncated_json_body(server):
    _when(
        server,
        lambda http: http.method == "prompts/list",
        lambda http: http.reply(200, b'{"jsonrpc": "2.0", "id'),
    )


@fault("request-answered", "error", "in the middle of an event", over="http")
def cuts_its_stream(server):
    _when(
        server, lambda http: http.method == "prompts/list", lambda http: http.stream(b'data: {"jsonrpc": "2.')
    )


@fault("request-answered", "error", "cut off", over="http")
def cuts_its_first_body(server):
    def cut(http):
        http.close_connection = True
        http.wfile.write(
            b'HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 99\r\n\r\n{"jsonrpc"'
        )
        return True

    server.on_http = cut


@fault("request-answered", "error", "HTTP 500", over="http")
def bare_500(server):
    _when(
        server,
        lambda http: http.method == "prompts/list",
        lambda http: http.reply(500, b"Oops", "text/plain"),
    )


@fault("response-id", "error", "no request had", over="http")
def wrong_id_over_http(server):
    server.filters.append(
        lambda request, response: response | {"id": "x"} if request.method == "prompts/list" else None
    )


@fault("server-stays-up", "error", "ended the session", over="http")
def forgets_its_sessions(server):
    _when(server, lambda http: http.method == "prompts/list", lambda http: http.reply(404))


@fault("http-notification-202", "error", "HTTP 200", over="http")
def notification_gets_200(server):
    _when(server, lambda http: http.method == "notifications/initialized", lambda http: http.reply(200, {}))


@fault("http-origin", "warning", "was served", over="http")
def ignores_origin(server):
    server.on_http = lambda http: http.headers.__delitem__("Origin")


@fault("http-get", "warning", "HTTP 404", over="http")
def no_route_for_get(server):
    _when(server, lambda http: http.command == "GET", lambda http: http.reply(404))


@fault("http-get", "warning", "HTTP 200", eras="modern", over="http")
def modern_only_with_a_stream(server):
    _when(server, lambda http: http.command == "GET", lambda http: http.stream(b": hello\n\n"))


@fault("http-version-header", "warning", "not 400", over="http")
def ignores_the_version_header(server):
    server.on_http = lambda http: http.headers.__delitem__("MCP-Protocol-Version")


@fault("http-session", "error", "HTTP 400, not 404", over="http")
def ended_session_gets_400(server):
    def is_unknown(http):
        return "Mcp-Session-Id" in http.headers and http.headers["Mcp-Session-Id"] not in http.server.sessions

    _when(server, is_unknown, lambda http: http.reply(400))


@fault("http-session", "error", "visible ASCII", over="http")
def space_in_the_session_id(server):
    server.session_id = lambda: f"session {uuid.uuid4()}"


@fault("http-header-mismatch", "warning", "Mcp-Method", eras="modern", over="http")
def ignores_the_method_header(server):
    def correct(http):
        del http.headers["Mcp-Method"]
        http.headers["Mcp-Method"] = http.method

    _when(server, lambda http: http.method, correct)


@fault("http-header-mismatch", "error", "base64", eras="modern", over="http")
def does_not_decode_names(server):
    _when(
        server,
        lambda http: "base64" in http.headers.get("Mcp-Name", ""),
        lambda http: http.refuse(400, -32020),
    )


@fault("http-unknown-method-404", "warning", "HTTP 200", eras="modern", over="http")
def unknown_method_gets_200(server):
    _when(server, lambda http: "no-such" in (http.method or ""), lambda http: http.refuse(200, -32601))


@fault(
    "http-auth-discovery",
    "error",
    "names no authorization_servers",
    over="http",
    flags=("--header", "Authorization: Bearer right-token-1"),
)
def metadata_names_no_issuer(server):
    needs_token(server)
    server.metadata["authorization_servers"] = []


@fault("access-granted", "error", 'scope "notes:read"', over="http")
def wants_a_token(server):
    needs_token(server)


@fault("server-reachable", "error", "HTTP 502", over="http")
def behind_a_broken_gateway(server):
    server.on_http = lambda http: http.reply(502, b"<h1>Bad gateway</h1>", "text/html")


@fault("server-reachable", "error", "no MCP endpoint", over="http")
def nothing_at_this_path(server):
    server.on_http = lambda http: http.reply(404, b"<h1>Not found</h1>", "text/html")


@fault("within-limits", "error", "more than 32 MB", over="http")
def endless_event(server):
    def flood(http):
        http.stream(b"data: ")
        for _ in range(200):
            http.stream(b"x" * 2**20)

    _when(server, lambda http: http.method == "prompts/list", flood)


@fault("http-content-type", "error", "HTTP 500", over="http")
def result_with_status_500(server):
    def answer(http):
        http.reply(500, {"jsonrpc": "2.0", "id": http.message["id"], "result": {"prompts": []}})

    _when(server, lambda http: http.method == "prompts/list", answer)


@fault("initialize-result", "error", "HTTP 500", over="http", flags=("--protocol", "2025-06-18"))
def broken_whatever_the_revision(server):
    server.on_http = lambda http: http.reply(500, b"Oops", "text/plain")


@fault("request-answered", "error", "prompts/list", over="http", beside=["server-stays-up info"])
def listing_kills_the_session(server):
    def die(http):
        http.server.sessions.clear()
        http.stream(b"")

    _when(server, lambda http: http.method == "prompts/list", die)


@fault("http-session", "warning", "DELETE of a live session got HTTP 404", over="http")
def no_route_for_delete(server):
    _when(server, lambda http: http.command == "DELETE", lambda http: http.reply(404))


@variant
def does_not_allow_delete(server):
    _when(server, lambda http: http.command == "DELETE", lambda http: http.reply(405))


@variant
def ends_a_session_before_its_first_call(server):
    ended = {}

    def end(http):
        http.server.sessions.pop(ended.setdefault("id", http.headers["Mcp-Session-Id"]), None)

    _when(server, lambda http: http.method == "tools/call", end)


@fault("server-stays-up", "warning", "keeps ending its session", over="http", beside=["server-stays-up info"])
def ends_its_session_after_each_read(server):
    def end(http):
        if session := http.server.sessions.pop(http.headers["Mcp-Session-Id"], None):
            http.answer(session, {})

    _when(server, lambda http: http.method == "resources/read" and b"note:" in http.body, end)


@variant
def behind_a_balancer(server):
    """A session is known only to the replica that its cookie names."""

    def route(http):
        if http.method == "initialize":
            reply = http.reply
            http.reply = lambda *answer, **headers: reply(*answer, Set_Cookie="replica=b/2=", **headers)
        elif "Mcp-Session-Id" in http.headers and http.headers["Cookie"] != "replica=b/2=":
            http.reply(404)

    server.on_http = route


@fault("sessions-isolated", "error", "already initialized", over="http")
def serves_only_its_first_client(server):
    opened = []

    def refuse_another(http):
        if opened:
            error = {"code": -32600, "message": "Server already initialized"}
            http.reply(400, {"jsonrpc": "2.0", "id": http.message["id"], "error": error})
        opened.append(http)

    _when(server, lambda http: http.method == "initialize", refuse_another)


@fault("initialize-result", "error", "HTTP 400", over="sse")
def has_read_the_body_of_a_message(server):
    _when(
        server,
        lambda http: http.path.startswith("/messages"),
        lambda http: http.reply(400, b"InternalServerError: stream is not readable", "text/plain"),
    )


@fault("initialize-result", "error", "Invalid JSON", over="http")
def has_read_the_body_of_a_request(server):
    def refuse(http):
        error = {"code": -32700, "message": "Parse error: Invalid JSON"}
        http.reply(400, {"jsonrpc": "2.0", "id": http.message["id"], "error": error})

    _when(server, lambda http: http.method == "initialize", refuse)


@fault("server-reachable", "error", "names /messages for messages", over="sse")
def names_an_endpoint_that_it_lacks(server):
    _when(server, lambda http: http.path.startswith("/messages"), lambda http: http.reply(404))
