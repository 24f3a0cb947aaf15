"""Variants that are unusual but correct."""

import json
import os
import sys
import time
from pathlib import Path

from tests.servers.catalog import object_of
from tests.servers.sound import SILENCE, text
from tests.servers.variants import variant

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
        request.notify("notifications/progress", progressToken=request.meta["progressToken"], progress=0)
        cancelled.append(request.session.cancelled[request.id])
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

    cancelled = []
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
    delays = iter([2.5])
    server.handlers["server/discover"] = lambda request: time.sleep(next(delays, 0)) or discover(request)


@variant
def silent_before_initialize(server):
    server.filters.append(lambda request, response: None if request.session.revision else SILENCE)


@variant
def one_at_a_time(server):
    """Like a server that locks its database file."""
    import fcntl

    server.lock = Path("lock").open("w")  # noqa: SIM115  # held until the process ends
    try:
        fcntl.flock(server.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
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
        metadata = "/.well-known/oauth-protected-resource/mcp"
        if http.path == metadata:
            http.reply(200, server.metadata)
        elif http.headers.get("Authorization") != "Bearer right-token-1":
            challenge = (
                f'Bearer resource_metadata="http://{http.headers["Host"]}{metadata}", scope="notes:read"'
            )
            http.reply(401, WWW_Authenticate=challenge)

    server.metadata = {"resource": "x", "authorization_servers": ["https://auth.example.com"]}
    server.on_http = guard


@variant
def another_dotted_name(server):
    server.tool("notes.add", None, annotations={})


@variant
def nests_390_deep(server):
    server.add["_meta"] = json.loads('{"a": ' * 390 + "1" + "}" * 390)
