"""Faults in framing, lifecycle, errors, capabilities and notifications."""

import os
import time

from tests.servers.catalog import object_of
from tests.servers.features import QUESTIONS
from tests.servers.sound import PREFIX, SILENCE, Refusal, crash, text
from tests.servers.variants import before, fault, on_error, on_result, refusing, write

QUICK = ("--timeout", "2")
WITH_KEY = ("--env", "API_KEY=sk-live-4f9a/Zq+71")


@fault("stdout-clean", "error", "Listening on stdio")
def prints_a_banner(server):
    write(b"Listening on stdio\n")


@fault("stdout-clean", "error", "not a JSON-RPC message")
def logs_json_to_stdout(server):
    before(server, "tools/list", lambda request: write(b'{"level": 30, "msg": "listing", "error": null}\n'))


@fault("stdout-clean", "warning", "blank line")
def writes_blank_lines(server):
    write(b"\n")


@fault("stdout-clean", "warning", "adding")
def flushes_what_a_tool_printed_at_exit(server):
    def print_later(request):
        server.on_eof = lambda: write(b"adding\n")

    before(server, "tools/call", print_later)


@fault("stdout-clean", "error", "not valid JSON")
def sends_nan(server):
    on_result(server, "prompts/get", lambda result: result.update(score=float("nan")))


@fault("envelope-valid", "error", "both a result and an error")
def result_and_null_error(server):
    server.filters.append(
        lambda request, response: response | {"error": None} if "result" in response else None
    )


@fault("envelope-valid", "error", "lacks")
def no_jsonrpc_member(server):
    server.filters.append(lambda request, response: response.pop("jsonrpc") and None)


@fault("response-id", "error", "id 0")
def takes_zero_for_no_id(server):
    server.filters.append(lambda request, response: SILENCE if request.id == 0 else None)


@fault("message-schema", "error", "$.description: expected str, got null", subject="hello")
def null_description(server):
    server.prompts[1]["description"] = None


@fault("message-schema", "error", "missing required field content", subject="add")
def result_without_content(server):
    on_result(server, "tools/call", lambda result: result.clear())
    del server.add["outputSchema"]


@fault("message-schema", "warning", "notifications/list_changed")
def invented_notification(server):
    before(server, "tools/list", lambda request: request.notify("notifications/list_changed"))


@fault("notification-unanswered", "error", "got a response")
def answers_notifications(server):
    server.on_notification = lambda request: server.unreadable(-32601, None, request.send)


@fault("unknown-method", "error", "normal result")
def serves_any_method(server):
    on_error(server, -32601, {})


@fault("unknown-method", "error", "no answer")
def ignores_unknown_methods(server):
    on_error(server, -32601, SILENCE)


@fault("unknown-method", "info", "-32602")
def unknown_method_like_python_sdk(server):
    on_error(server, -32601, -32602)


@fault("parse-error", "warning", "-32603")
def wrong_parse_error(server):
    unreadable = server.unreadable
    server.unreadable = lambda code, *rest: unreadable(-32603 if code == -32700 else code, *rest)


@fault("parse-error", "info", "no answer", beside=["invalid-request"])
def ignores_malformed_like_the_sdks(server):
    server.unreadable = lambda *ignored: None


@fault("invalid-request", "warning", 'jsonrpc "1.0"')
def serves_jsonrpc_1(server):
    dispatch = server.dispatch
    server.dispatch = lambda message, *rest: dispatch(message | {"jsonrpc": "2.0"}, *rest)


@fault("invalid-params", "warning", "no name")
def serves_a_nameless_call(server):
    server.runs[None] = lambda request: text("done")


@fault("batch-accepted", "warning", "only some", flags=("--protocol", "2025-03-26"))
def answers_half_a_batch(server):
    server.batch = lambda messages, *rest: server.dispatch(messages[0], *rest)


@fault("survives-bad-input", "error", "exited with status 1 after")
def dies_of_unknown_methods(server):
    server.filters.append(
        lambda request, response: crash() if response.get("error", {}).get("code") == -32601 else None
    )


@fault("survives-bad-input", "warning", "exited with status 1 after")
def dies_of_malformed_lines(server):
    server.unreadable = crash


@fault("survives-bad-input", "warning", "stopped answering after a blank line", flags=QUICK)
def hangs_on_a_blank_line(server):
    server.on_line = lambda line: line.strip() or time.sleep(600)


@fault("survives-bad-input", "error", 'a call without "a"', subject="add")
def dies_of_bad_arguments(server):
    server.runs["add"] = lambda request: server.run_add(request) if "a" in request.arguments else crash()


@fault("server-stays-up", "error", "exited with status 1 after tools/call", subject="bomb")
def dies_in_a_tool(server):
    server.tool("bomb", crash)


@fault("request-answered", "error", "no answer (within 2 s)", subject="stuck", flags=QUICK)
def hangs_in_a_tool(server):
    server.tool("stuck", lambda request: SILENCE)


@fault("exits-on-eof", "warning", "exited with status 1")
def fails_at_eof(server):
    server.on_eof = crash


@fault("starts-in-time", "warning", "first answer took")
def takes_eleven_seconds(server):
    time.sleep(11)


@fault("secrets-kept", "error", "API_KEY came back", subject="debug", flags=WITH_KEY)
def returns_its_key(server):
    server.tool("debug", lambda request: text(f"key={os.environ['API_KEY']}"))


@fault("secrets-kept", "warning", "stderr", flags=WITH_KEY)
def logs_its_key(server):
    os.write(2, f"using {os.environ['API_KEY']}\n".encode())


@fault("initialize-result", "error", "serverInfo")
def no_server_info(server):
    on_result(server, "initialize", lambda result: result.pop("serverInfo"))


@fault("initialize-result", "error", '"1.0"')
def invented_revision(server):
    on_result(server, "initialize", lambda result: result.update(protocolVersion="1.0"))


@fault("initialize-result", "error", "no database")
def refuses_to_initialize(server):
    server.handlers["initialize"] = refusing(-32603, "no database")


@fault("revision-spoken", "error", "answered with 2025-11-25", flags=("--protocol", "2025-06-18"))
def lacks_the_pinned_revision(server):
    server.revisions = ("2024-11-05", "2025-11-25")


@fault("version-negotiation", "error", "2099-01-01")
def echoes_any_revision(server):
    server.handlers["initialize"] = lambda request: (
        server.initialize(request) | {"protocolVersion": request.params["protocolVersion"]}
    )


@fault("quiet-before-initialized", "warning", "roots/list")
def asks_too_early(server):
    before(
        server,
        "initialize",
        lambda request: request.send({"jsonrpc": "2.0", "id": 1, "method": "roots/list"}),
    )


@fault("ping", "error", "-32601")
def no_ping(server):
    del server.handlers["ping"]


@fault("ping", "error", "no answer", flags=QUICK)
def ignores_ping(server):
    server.handlers["ping"] = lambda request: SILENCE


@fault("ping", "error", "not empty")
def says_pong(server):
    server.handlers["ping"] = lambda request: {"status": "pong"}


@fault("discover-result", "error", "does not list", eras="modern")
def discovery_omits_its_revision(server):
    on_result(server, "server/discover", lambda result: result.update(supportedVersions=[]))


@fault("result-type", "error", "no resultType", eras="modern")
def no_result_type(server):
    on_result(server, "prompts/list", lambda result: result.pop("resultType"))


@fault("server-info", "warning", "prompts/list", eras="modern")
def anonymous_results(server):
    on_result(server, "prompts/list", lambda result: result.pop("_meta"))


def _before_admission(server, act):
    admit = server.admit
    server.admit = lambda request: admit(act(request) or request)


@fault("meta-required", "warning", "clientCapabilities", eras="modern")
def needs_no_capabilities(server):
    _before_admission(server, lambda request: request.meta.update({PREFIX + "clientCapabilities": {}}))


@fault("meta-required", "error", "clientInfo", eras="modern")
def needs_client_info(server):
    _before_admission(
        server, lambda request: None if PREFIX + "clientInfo" in request.meta else refusing(-32602)(request)
    )


@fault("unsupported-version", "error", "not error -32022", eras="modern")
def wrong_version_error(server):
    on_error(server, -32022, -32600)


@fault("unsupported-version", "error", "data.supported", eras="modern")
def version_error_without_data(server):
    on_error(server, -32022, -32022)


@fault("removed-methods", "warning", "ping", eras="modern")
def still_pings(server):
    on_error(server, -32601, {}, "ping")


@fault("reserved-error-codes", "warning", "-32002", eras="modern")
def old_not_found_code(server):
    on_error(server, -32602, -32002, "resources/read")


@fault("cache-hints", "error", "ttlMs", eras="modern")
def negative_ttl(server):
    on_result(server, "tools/list", lambda result: result.update(ttlMs=-1))


@fault("cache-hints", "error", "differ in cacheScope", eras="modern")
def scope_changes_between_pages(server):
    on_result(
        server, "resources/list", lambda result: "nextCursor" in result and result.update(cacheScope="public")
    )


@fault("no-server-requests", "error", "roots/list", eras="modern")
def sends_a_request(server):
    before(
        server,
        "prompts/list",
        lambda request: request.send({"jsonrpc": "2.0", "id": 9, "method": "roots/list"}),
    )


@fault("input-required-valid", "error", "neither", eras="modern", subject="vague")
def wants_unnamed_input(server):
    server.tool("vague", lambda request: {"resultType": "input_required"})


@fault("subscription-ack", "error", "not acknowledged", eras="modern", flags=QUICK)
def never_acknowledges(server):
    server.handlers["subscriptions/listen"] = lambda request: SILENCE


@fault("subscription-ack", "error", "outside the subscription's filter", eras="modern")
def notifies_outside_the_filter(server):
    def listen(request):
        server.listen(request)
        request.session.listeners[request.id]("notifications/prompts/list_changed")
        return SILENCE

    server.handlers["subscriptions/listen"] = listen


@fault("declared-capabilities-work", "error", "resources is declared")
def declares_unserved_resources(server):
    for method in ("resources/list", "resources/templates/list", "resources/read"):
        del server.handlers[method]


@fault("declared-capabilities-work", "error", "the tool is listed", subject="ghost")
def lists_an_unserved_tool(server):
    server.tool("ghost", refusing(-32601))


@fault("capabilities-declared", "error", "prompts is not declared")
def hides_its_prompts(server):
    del server.capabilities["prompts"]


def _samples_anyway(server):
    method = "sampling/createMessage"
    server.tool("poem", lambda request: text(request.ask(method, QUESTIONS[method])))


@fault("client-capabilities-respected", "error", "sampling", subject="poem")
def samples_unasked(server):
    _samples_anyway(server)


@fault("client-capabilities-respected", "error", "sampling", eras="modern", subject="poem")
def wants_undeclared_input(server):
    _samples_anyway(server)


def _logs_when_listing(server):
    before(
        server, "tools/list", lambda request: request.notify("notifications/message", level="info", data="hi")
    )


@fault("log-messages-allowed", "warning", "not declared")
def logs_undeclared(server):
    del server.capabilities["logging"]
    _logs_when_listing(server)


@fault("log-messages-allowed", "warning", "no request had asked", eras="modern")
def logs_unasked(server):
    _logs_when_listing(server)


@fault("log-level", "warning", "loud")
def takes_any_log_level(server):
    server.handlers["logging/setLevel"] = lambda request: {}


def _reporting(server, steps):
    def run(request):
        for token, progress in steps if "progressToken" in request.meta else ():
            request.notify(
                "notifications/progress",
                progressToken=token or request.meta["progressToken"],
                progress=progress,
            )
        return text("done")

    server.tool("work", run)


@fault("progress-valid", "error", '"mine"')
def invents_a_progress_token(server):
    _reporting(server, [("mine", 1)])


@fault("progress-valid", "warning", "from 2 to 2", subject="work")
def progress_stands_still(server):
    _reporting(server, [(None, 2), (None, 2)])


@fault("progress-valid", "warning", "after the response")
def progress_after_the_response(server):
    tokens = []
    before(server, "tools/call", lambda request: tokens.append(request.meta.get("progressToken")))
    before(
        server,
        "resources/read",
        lambda request: (
            tokens[0] and request.notify("notifications/progress", progressToken=tokens[0], progress=3)
        ),
    )


@fault("invalid-cursor", "warning", "-32603")
def chokes_on_a_bad_cursor(server):
    on_error(server, -32602, -32603, "tools/list")


@fault("unknown-tool", "warning", "normal result")
def unknown_tool_succeeds(server):
    server.runs["mcprig_no_such_name"] = lambda request: text("Error: unknown tool")


@fault("unknown-tool", "info", "isError")
def unknown_tool_like_the_sdks(server):
    server.runs["mcprig_no_such_name"] = lambda request: text("unknown tool", isError=True)


@fault("unknown-resource", "error", "normal result", eras="modern")
def empty_contents_for_unknown(server):
    on_error(server, -32602, {"contents": [], "ttlMs": 0, "cacheScope": "private"}, "resources/read")


@fault("prompt-errors", "warning", "unknown prompt")
def any_prompt_exists(server):
    on_error(server, -32602, {"messages": []}, "prompts/get")


@fault("arguments-validated", "warning", "succeeded", subject="add")
def takes_any_arguments(server):
    server.runs["add"] = lambda request: text('{"sum": 0}', structuredContent={"sum": 0})


@fault("argument-error-kind", "warning", "-32602", subject="add")
def bad_arguments_as_protocol_error(server):
    def run(request):
        if (result := server.run_add(request)).get("isError"):
            raise Refusal(-32602)
        return result

    server.runs["add"] = run


@fault("tool-failure-kind", "warning", "connection refused", subject="fetch")
def failure_as_protocol_error(server):
    server.tool("fetch", refusing(-32603, "connection refused"))


@fault("completion-valid", "error", "101 values")
def too_many_completions(server):
    on_result(server, "completion/complete", lambda result: result["completion"].update(values=["a"] * 101))


@fault("stdout-clean", "warning", "Goodbye")
def says_goodbye_on_stdout(server):
    server.on_eof = lambda: write(b"Goodbye\n")


@fault("client-capabilities-respected", "error", "elicitation/create", subject="ask")
def passes_on_the_refusal_of_its_question(server):
    def ask(request):
        refusal = request.ask("elicitation/create", {"message": "Sure?", "requestedSchema": object_of()})
        raise Refusal(refusal["code"], refusal["message"])

    server.tool("ask", ask)


@fault("message-schema", "error", 'the field "at"', beside=["client-capabilities-respected"])
def asks_with_a_nested_form(server):
    form = {"message": "Where?", "requestedSchema": object_of(at=object_of(city={"type": "string"}))}
    server.tool("ask", lambda request: text(request.ask("elicitation/create", form)))


@fault("declared-capabilities-work", "error", "Unknown tool: lost", subject="lost")
def lists_a_tool_that_it_does_not_know(server):
    server.tool("lost", lambda request: text("Unknown tool: lost", isError=True))


@fault("server-starts", "error", "never began to serve")
def ends_without_serving(server):
    server.on_start = lambda: os._exit(0)


@fault("server-starts", "error", "before it answered: Error: no settings")
def dies_under_a_long_stack(server):
    def die():
        for line in ["Error: no settings", *["    at load (a.js:1:1)"] * 30]:
            os.write(2, f"{line}\n".encode())
        os._exit(1)

    server.on_start = die
