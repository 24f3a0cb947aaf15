"""Faults of a server that keeps to the form: what it refuses, garbles or passes off as success."""

import json
import sys
from itertools import cycle

from tests.servers.catalog import object_of
from tests.servers.sound import Refusal, crash, text
from tests.servers.variants import before, fault, variant

QUERY = object_of(query={"type": "string"})


def _refuses(server, method, applies):
    def check(request):
        if applies(request):
            raise Refusal(-32602, "bad request")

    before(server, method, check)


def _searching(server, change):
    def search(request):
        if not isinstance(query := request.arguments.get("query"), str):
            return text("query must be a string", isError=True)
        return text(f"Nothing matches {change(query)}")

    server.tool("search", search, inputSchema=QUERY)


@fault("spellings-accepted", "error", "with _meta it got error -32602", subject="add")
def refuses_meta(server):
    _refuses(server, "tools/call", lambda request: request.meta)


@fault(
    "spellings-accepted",
    "error",
    "with _meta",
    subject="wipe",
    flags=("--allow-tool", "wipe", "--deny-tool", "add"),
)
def refuses_meta_in_a_call_that_writes(server):
    refuses_meta(server)


@fault("spellings-accepted", "error", "without _meta", subject="add")
def needs_a_progress_token(server):
    _refuses(server, "tools/call", lambda request: request.arguments == {"a": 1, "b": 1} and not request.meta)


@fault("spellings-accepted", "warning", "with .0", subject="add")
def refuses_a_whole_number_with_a_point(server):
    _refuses(server, "tools/call", lambda request: type(request.arguments.get("a")) is float)


@fault("spellings-accepted", "warning", "without arguments", subject="now")
def needs_empty_arguments(server):
    server.tool("now", lambda request: text("noon", isError="arguments" not in request.params))


@fault("spellings-accepted", "warning", "charset", over="http")
def refuses_a_charset(server):
    server.on_http = lambda http: "charset" in http.headers.get("Content-Type", "") and http.reply(415)


@fault("text-intact", "warning", "came back as", subject="search")
def reads_latin_1(server):
    _searching(server, lambda query: query.encode().decode("latin-1"))


@fault("tool-failure-clear", "warning", "HTTP 503", subject="fetch")
def passes_a_failure_off_as_a_result(server):
    server.tool("fetch", lambda request: text("Error: the service gave HTTP 503"))


@fault("integers-safe", "warning", "$.id", subject="newest")
def sends_an_id_as_a_huge_number(server):
    data = {"id": 2**60 + 1}
    server.tool("newest", lambda request: text(json.dumps(data), structuredContent=data))


@fault("content-valid", "error", "text", subject="add")
def refuses_with_a_broken_block(server):
    def spoil(request, response):
        if response.get("result", {}).get("isError"):
            response["result"]["content"] = [
                {"type": "text", "text": {"a": "missing"}},
                *text("no")["content"],
            ]

    server.filters.append(spoil)


@fault("arguments-validated", "warning", "unhandled exception", subject="search")
def trips_over_bad_arguments(server):
    def search(request):
        is_sound = isinstance(request.arguments.get("query"), str)
        return text("none") if is_sound else text("query.trim is not a function", isError=True)

    server.tool("search", search, inputSchema=QUERY)


@fault("offers-something", "warning", "every list", code=3)
def lists_nothing(server):
    for items in (server.tools, server.resources, server.templates, server.prompts):
        items.clear()


@fault("server-stays-up", "error", "exited", subject="look", flags=("--tools", "run"))
def crashes_on_a_look_after_a_wipe(server):
    wiped = []
    server.runs["wipe"] = lambda request: wiped.append(1) or text("wiped")
    server.tool("look", lambda request: crash() if wiped else text("all there"))


@variant
def comes_close_to_each(server):
    """It echoes other scripts, fails some calls anyway, and tells of errors that are not its own."""
    _searching(server, lambda query: query)
    for period in (2, 3):
        outcomes = cycle(range(period))
        server.tool(f"flaky_{period}", lambda request, left=outcomes: text("busy", isError=next(left) > 0))
    server.tool("nothing_found", lambda request: {"content": [], "isError": False})
    server.tool("faq", lambda request: text('Why does my page show "[object Object]"?'))
    data = {"id": str(2**60 + 1), "largest": 2**53, "error": "the job's own"}
    server.tool("job", lambda request: text(json.dumps(data), structuredContent=data))


@fault("server-stays-up", "error", "exited", subject="second")
def crashes_on_one_read_after_another(server):
    seen = []
    server.tool("first", lambda request: seen.append(1) or text("one"))
    server.tool("second", lambda request: crash() if seen else text("two"))


@fault("spellings-accepted", "warning", "prompts/get is served, but with _meta", subject="greet")
def refuses_meta_for_a_prompt(server):
    _refuses(server, "prompts/get", lambda request: request.meta and request.arguments)


def _raising(server, exception):
    def search(request):
        if not isinstance(query := request.arguments.get("query"), str):
            return text("query must be a string", isError=True)
        return text(f"Error executing tool search: {exception.format(query=query)}", isError=True)

    server.tool("search", search, inputSchema=QUERY)


@fault("no-internal-error", "error", "'qeury' is not defined", subject="search")
def has_a_typo_in_a_tool(server):
    _raising(server, "name 'qeury' is not defined")


@fault("no-internal-error", "warning", "no attribute", subject="search")
def trips_over_a_made_up_value(server):
    _raising(server, "'NoneType' object has no attribute 'title'")


@fault("no-internal-error", "error", "the prompt failed", subject="greet")
def has_a_typo_in_a_prompt(server):
    def greet(request):
        if request.arguments.get("who"):
            raise Refusal(-32603, "whom is not defined")

    before(server, "prompts/get", greet)


@fault("server-stays-up", "error", "resources/read", subject="page://example")
def crashes_on_a_template(server):
    server.templates.append({"uriTemplate": "page://{slug}{?draft}", "name": "page"})
    before(server, "resources/read", lambda request: request.params["uri"] == "page://example" and crash())


@variant
def fails_for_ordinary_reasons(server):
    reasons = ["API_KEY is not defined", "The variable is not defined", "no such page", "fetch failed"]
    for number, reason in enumerate(reasons):
        server.tool(f"t{number}", lambda request, reason=reason: text(reason, isError=True))
    _raising(server, "name '{query}' is not defined")  # it evaluates what it is sent


@variant
def keeps_an_exception_for_its_log(server):
    def greet(request):
        cause = "Traceback (most recent call last):\n  File x\nNameError: name 'whom' is not defined"
        wrapper = (
            "\n\nThe above exception was the direct cause of the following exception:\n\n"
            "Traceback (most recent call last):\n  File y\nValueError: Error rendering prompt greet"
        )
        print(cause + wrapper * 2, file=sys.stderr, flush=True)
        raise Refusal(-32603, "Internal server error")

    before(server, "prompts/get", greet)


@variant
def dies_after_it_has_answered(server):
    def doom(request):
        server.handlers["tools/list"] = server.handlers["server/discover"] = lambda request: crash()
        return text("done")

    server.tool("doom", doom)


@variant
def lacks_its_database(server):
    def search(request):
        if not isinstance(request.arguments.get("query"), str):
            return text("query must be a string", isError=True)
        return text("connect ECONNREFUSED 127.0.0.1:5432", isError=True)

    server.tool("search", search, inputSchema=QUERY)
    server.tool("page", lambda request: text("no such page", isError=True), inputSchema=QUERY)


@variant
def fails_with_no_values(server):
    server.tool("status", lambda request: text("the index is corrupt", isError=True))


@variant
def lacks_its_browser(server):
    for name in ("web_back", "web_close", "web_reload"):
        server.tool(name, lambda request: text("kein Browser", isError=True))


@fault("result-has-data", "warning", '"rows"', subject="report")
def returns_its_data_beside_the_content(server):
    server.tool("report", lambda request: {"content": [], "rows": [1, 2]})


@fault("result-has-data", "warning", "[object Promise]", subject="report")
def forgets_to_await(server):
    server.tool("report", lambda request: text("Total: [object Promise]"))
