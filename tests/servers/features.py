"""Variants that are unusual but correct."""

import itertools
import json
import os
import sys
import threading
import time
from pathlib import Path

from tests.servers.catalog import object_of
from tests.servers.sound import SILENCE, Refusal, crash, text
from tests.servers.variants import refusing, variant, write

FORM = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "age": {"type": "integer", "default": 30}},
}
QUESTIONS = {
    "roots/list": {},
    "sampling/createMessage": {"messages": [], "maxTokens": 5},
    "elicitation/create": {"message": "Who are you?", "requestedSchema": FORM},
}


@variant
def interactive(server):
    """Tools for testing the client. None is read-only, so a check leaves them alone."""

    def add(name, run, **fields):
        server.tool(name, run, annotations={}, **fields)

    def wait(request):
        cancelled.append(request.session.cancelled[request.id])
        request.notify("notifications/progress", progressToken=request.meta["progressToken"], progress=0)
        cancelled[-1].wait(30)
        return text("too late")

    def touch(request):
        for notify in request.session.listeners.values():
            notify("notifications/resources/updated", uri="note://1")
        for uri in request.session.subscribed:
            request.session.send(
                {"jsonrpc": "2.0", "method": "notifications/resources/updated", "params": {"uri": uri}}
            )
        return text("touched")

    cancelled, counter = [], itertools.count(1)
    typed = {
        "zip": {"type": "string"},
        "count": {"type": "integer"},
        "region": {"type": "string", "x-mcp-header": "Region"},
    }
    add(
        "ask",
        lambda request: text(
            json.dumps(request.ask(method := request.arguments["method"], QUESTIONS[method]))
        ),
    )
    add(
        "echo",
        lambda request: text(json.dumps(request.arguments)),
        inputSchema={"type": "object", "properties": typed},
    )
    add(
        "environment",
        lambda request: text(json.dumps({"env": dict(os.environ), "cwd": str(Path.cwd()), "argv": sys.argv})),
    )
    add("wait", wait)
    add("was_cancelled", lambda request: text(cancelled[0].wait(10)))
    add("touch", touch)
    add("crash", crash)
    add("count", lambda request: text(next(counter)))
    add("say", lambda request: request.arguments)  # its arguments are its result
    add("complain", lambda request: os.write(2, b"disk is full\n") and text("sorry"))
    add(
        "large",
        lambda request: text("x" * request.arguments["size"]),
        inputSchema=object_of(size={"type": "integer"}),
    )


@variant
def logged(server):
    """Appends each start and each line received to files in the working folder."""

    def append(name, data):
        with Path(name).open("ab") as file:
            file.write(data)

    server.on_start = lambda: append("starts", b"%d\n" % os.getpid())
    server.on_line = lambda line: append("received", line)


@variant
def slow_to_start(server):
    time.sleep(3)


@variant
def slow_to_discover(server):
    discover = server.handlers["server/discover"]
    delays = iter([2.2])
    server.handlers["server/discover"] = lambda request: time.sleep(next(delays, 0)) or discover(request)


@variant
def silent_before_initialize(server):
    server.filters.append(lambda request, response: None if request.session.revision else SILENCE)


@variant
def one_at_a_time(server):
    """Like a server that locks its database file."""
    import sqlite3

    server.lock = sqlite3.connect("lock", timeout=0)
    try:
        server.lock.execute("BEGIN IMMEDIATE")  # held until the process ends
    except sqlite3.OperationalError:
        sys.exit("the database is locked")
    time.sleep(0.5)  # long enough for another start to collide with this one


@variant
def ten_thousand_tools(server):
    server.page_size = 1000
    for number in range(10_000 - len(server.tools)):
        server.tool(f"tool_{number}", None, annotations={})


@variant
def needs_token(server):
    def guard(http):
        origin, metadata = f"http://{http.headers['Host']}", "/.well-known/oauth-protected-resource/mcp"
        if http.path == metadata:
            http.reply(
                200, {"resource": f"{origin}/mcp", "authorization_servers": [origin]} | server.metadata
            )
        elif http.path == "/.well-known/oauth-authorization-server":
            names = ("authorization", "token", "registration")
            endpoints = {f"{name}_endpoint": f"{origin}/{name}" for name in names}
            pkce = {"code_challenge_methods_supported": ["S256"]}
            http.reply(200, {"issuer": origin, **pkce, **endpoints} | server.issuer_metadata)
        elif not server.admits(http):
            challenge = f'Bearer resource_metadata="{origin}{metadata}", scope="notes:read"'
            http.reply(401, WWW_Authenticate=challenge)

    server.metadata, server.issuer_metadata = {}, {}  # laid over the sound ones
    server.admits = lambda http: http.headers.get("Authorization") == "Bearer right-token-1"
    server.on_http = guard


@variant
def another_dotted_name(server):
    server.tool("notes.add", None, annotations={})


@variant
def nests_390_deep(server):
    server.add["_meta"] = json.loads('{"a": ' * 390 + "1" + "}" * 390)


@variant
def locks_when_first_used(server):
    handler = server.handlers["tools/list"]
    server.handlers["tools/list"] = lambda request: (
        hasattr(server, "lock") or one_at_a_time(server),
        handler(request),
    )[1]


@variant
def discovers_as_legacy(server):
    """As the Go SDK does when it keeps sessions."""

    def answer(request, response):
        if request.method == "server/discover":
            result = {
                "resultType": "complete",
                "supportedVersions": list(server.revisions),
                "capabilities": {},
            }
            return {"jsonrpc": "2.0", "id": request.id, "result": result}
        return None

    server.filters.append(answer)


@variant
def weather_demo(server):
    """What MCP Workbench's example specs ask of their server."""

    def weather(request):
        return (
            text("Seoul: 20°C")
            if request.arguments.get("city") == "Seoul"
            else text("no such city", isError=True)
        )

    def greet(request):
        words = (
            f"{'Good day' if request.arguments['style'] == 'formal' else 'Hi'}, {request.arguments['name']}"
        )
        return {"messages": [{"role": "user", "content": {"type": "text", "text": words}}]}

    server.page_size = 100
    server.tool("get_weather", weather)
    server.tool(
        "list_roots", lambda request: text([root["name"] for root in request.ask("roots/list", {})["roots"]])
    )
    server.resources[0] = {"uri": "note://welcome", "name": "welcome"}
    welcome = {"uri": "note://welcome", "mimeType": "text/plain", "text": "Welcome!"}
    server.handlers |= {"prompts/get": greet, "resources/read": lambda request: {"contents": [welcome]}}


@variant
def changeable(server):
    """Results that a generated test must not pin, beside some that it should."""
    counter = itertools.count()

    def status(request):
        now = time.localtime()
        data = {
            "name": "db",
            "calls": next(counter),
            "process": os.getpid(),
            "today": time.strftime("%Y-%m-%d", now),
        }
        data |= {"dayOfWeek": now.tm_wday, "folder": str(Path.cwd()), "note": "${not a variable}"}
        return text(json.dumps(data), structuredContent=data)

    server.tool("status", status)
    server.tool(
        "find", lambda request: text("not found", isError=True), inputSchema=object_of(key={"type": "string"})
    )


@variant
def tells_a_variable(server):
    schema = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
    server.tool("variable", lambda request: text(os.environ[request.arguments["name"]]), inputSchema=schema)


@variant
def named_after_its_data(server):
    for name in ("postgres_info", "search_orders"):
        server.tool(name, lambda request: text("fine"))


@variant
def subtracts(server):
    server.runs["add"] = lambda request: (
        result
        if (result := server.run_add(request)).get("isError")
        else text('{"sum": 0}', structuredContent={"sum": 0})
    )


@variant
def add_needs_c(server):
    server.add["inputSchema"] = object_of(a={"type": "integer"}, b={"type": "integer"}, c={"type": "integer"})
    server.runs["add"] = lambda request: (
        server.run_add(request) if "c" in request.arguments else text("no c", isError=True)
    )


@variant
def no_resource_list(server):
    del server.handlers["resources/list"]


@variant
def cannot_list_its_tools(server):
    server.handlers["tools/list"] = refusing(-32603)


@variant
def answers_two_calls_at_once(server):
    """`good` and `bad` each wait for a second call. `bad` breaks its outputSchema."""
    together = threading.Barrier(2)

    def answer(number, before=lambda request: None):
        def run(request):
            together.wait(10)
            before(request)
            together.wait(10)
            return text(json.dumps({"n": number}), structuredContent={"n": number})

        return run

    def progress(request):
        request.notify("notifications/progress", progressToken=request.meta["progressToken"], progress=1)

    runs = {
        "good": answer(1),
        "bad": answer("one"),
        "noisy": answer(1, lambda request: write(b"working\n")),
        "progressing": answer(1, progress),
        "fatal": answer(1, crash),
    }
    for name, run in runs.items():
        server.tool(name, run, outputSchema=object_of(n={"type": "integer"}))


@variant
def overlaps_in_turn(server):
    """`hold` is answered only after `release`, or after `write_late` has answered and written a line."""
    is_held, released = threading.Event(), threading.Event()

    def hold(request):
        is_held.set()
        return text(released.wait(30))

    def write_late(request):
        is_held.wait(10)
        request.send({"jsonrpc": "2.0", "id": request.id, "result": text("done")})
        write(b"late\n")
        released.set()
        return SILENCE

    def ask_then_release(request):
        is_held.wait(10)
        request.ask("roots/list", {})
        released.set()
        return text("asked")

    for run in (hold, write_late, ask_then_release):
        server.tool(run.__name__, run)
    server.tool("hang", lambda request: SILENCE)


@variant
def fails_its_list_with_its_key(server):
    server.handlers["tools/list"] = refusing(-32603, f"refused {os.environ.get('API_KEY')}")


@variant
def awkward_for_clients(server):
    """Tools that are valid, and that some clients drop, rename or cut."""
    server.tool("list.issues-v2", lambda request: text("none"))
    server.tool("odd", lambda request: text("odd"), inputSchema=object_of(**{"$a b": {"type": "string"}}))
    server.tool("wordy", lambda request: text("ok"), description="It says a lot. " * 400)
    server.tool("dump", lambda request: text("A line of the log.\n" * 10_000))
    server.tool("pick", lambda request: text("ok"), inputSchema=object_of(size={"enum": ["S", "M"]}))


@variant
def insists_on_its_form(server):
    def register(request):
        answer = request.ask("elicitation/create", QUESTIONS["elicitation/create"])
        return text("registered", isError=not isinstance(answer["content"].get("name"), str))

    server.tool("register", register, annotations={})


@variant
def one_page(server):
    server.page_size = 100


@variant
def speaks_markup(server):
    markup = "<img src=x onerror=alert(1)>"
    properties = {
        "count": {"type": "integer"},
        "size": {"enum": ["small", "large"]},
        "tags": {"type": "array"},
    }
    server.tool(
        markup,
        lambda request: text(markup + json.dumps(request.arguments)),
        description=f"Says {markup}",
        inputSchema={"type": "object", "properties": properties},
    )


@variant
def waits_at_a_gate(server):
    """Each call notes itself in `calls`, and is answered once a file `open` exists."""

    def wait(request):
        with Path("calls").open("a") as file:
            print(request.params["name"], file=file)
        while not Path("open").exists():
            time.sleep(0.02)
        return text("through")

    server.tool("look", wait)
    server.tool("write", wait, annotations={})
    server.tool("is_open", lambda request: text(Path("open").exists()))
    server.tool("whoami", lambda request: text(os.environ["SHOP_TOKEN"]))


@variant
def at_the_limits_of_hosts(server):
    server.tools.clear()
    for length in range(100, 125):
        server.tool("n" * length, None)
    server.tool("fits", None, description="é" * 4095 + ".")
    server.tool("too_long", None, description="é" * 4095 + "😀")
    server.tool("dotted.name", None)
    server.tool("odd_property", None, inputSchema=object_of(**{"$a": {"type": "string"}}))
    server.tool("union", None, inputSchema=object_of(a={"type": "string"}) | {"anyOf": [{"required": ["a"]}]})

    def write(request):
        return text(("tea " * 200_000)[: request.arguments["size"] - 3] + "END")

    def embed(request):
        resource = {"uri": "notes://long", "text": write(request)["content"][0]["text"]}
        return {"content": [{"type": "resource", "resource": resource}]}

    sized = object_of(size={"type": "integer"})
    server.tool("embed", embed, inputSchema=sized)
    server.tool("data", lambda request: text("short", structuredContent=write(request)), inputSchema=sized)
    server.tool(
        "both", lambda request: write(request) | {"structuredContent": {"a": "DATA"}}, inputSchema=sized
    )
    server.tool("write", write, inputSchema=sized)
    server.tool("write_more", write, inputSchema=sized, _meta={"anthropic/maxResultSizeChars": 10**9})


@variant
def has_names_for_different_hosts(server):
    for name in ("a.b", "c.d", "3d"):
        server.tool(name, None)


@variant
def answers_as_told(server):
    def answer(request):
        if error := request.arguments.get("error"):
            raise Refusal(**error)
        return request.arguments["result"]

    server.tool("answer", answer)


@variant
def obeys_its_folder(server):
    """A tool breaks its outputSchema while a file has its name, and fails once for a file NAME.once."""
    server.tools.clear()
    server.capabilities = {"tools": {}}

    def run(request):
        name = request.params["name"]
        if (once := Path(f"{name}.once")).exists():
            once.unlink()
            return text("not this time", isError=True)
        data = {"n": "one" if Path(name).exists() else 1}
        return text(json.dumps(data), structuredContent=data)

    for name in ("search", "other", "spare"):
        server.tool(name, run, outputSchema=object_of(n={"type": "integer"}))
