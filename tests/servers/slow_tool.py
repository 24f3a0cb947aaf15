"""A tool that takes a while, for the servers that are tried with overlapping calls."""

import time

from tests.servers.catalog import object_of
from tests.servers.sound import SILENCE, text

SOON = ("--timeout", "2")
WORK, LONG_WORK, SLOW_WORK = 0.05, 0.15, 1.1
ISOLATED = {"rule": "sessions-isolated", "level": "error", "over": "http"}


def find(server, run=lambda request: None, seconds=WORK, **fields):
    """Adds a tool that takes a while. `run` gives its text, by default what it was asked."""

    def work(request):
        if not isinstance(request.arguments.get("title"), str):
            return text("title must be a string", isError=True)
        request.pause = lambda: time.sleep(seconds if "progressToken" in request.meta else 0)
        said = run(request)
        if said is None:
            request.pause()
        return said if said is SILENCE else text(said or request.arguments["title"])

    server.tool("find", work, inputSchema=object_of(title={"type": "string"}), **fields)


def when_dispatching(server, wrap):
    """`wrap(message, session, send, dispatch)` takes the place of each dispatch of a request."""
    dispatch = server.dispatch

    def wrapped(message, session, send):
        is_request = isinstance(message, dict) and "id" in message and "method" in message
        return wrap(message, session, send, dispatch) if is_request else dispatch(message, session, send)

    server.dispatch = wrapped


def on_cancellation(server, act):
    server.on_notification = lambda request: request.method.endswith("cancelled") and act(request)


def report(request, step, send=None, token=None):
    if token := token or request.meta.get("progressToken"):
        params = {"progressToken": token, "progress": step}
        (send or request.send)({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})
