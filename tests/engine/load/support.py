"""Servers for a load. They run in the test's process, so that a test can see what they were sent."""

from collections import Counter
from contextlib import contextmanager
from itertools import count

from tests.servers.over_http import serving
from tests.servers.sound import text
from tests.servers.variants import build
from tests.support import mcprig


def load(*words, sessions=3, **options):
    return mcprig("load", "--json", "--sessions", sessions, *words, **options)


@contextmanager
def served(eras="legacy", on_http=lambda exchange: None, **tools):
    """Each of `tools` is a read-only tool, from its request to its text or its whole result."""
    server = build(eras)
    for name, run in tools.items():
        server.tool(name, lambda request, run=run: _as_result(run(request)))
    server.messages = []  # a request with no body stands as its verb
    server.on_http = lambda exchange: (
        server.messages.append(exchange.message or {"method": exchange.command}) or on_http(exchange)
    )
    with serving(server) as server.url:
        yield server


def _as_result(value):
    return value if isinstance(value, dict) else text(value)


def sent_to(server):
    return Counter(message.get("method") for message in list(server.messages))


def every(number):
    """A function that gives True on each `number`th call."""
    calls = count(1)
    return lambda: next(calls) % number == 0


def rules_of(run):
    return [(each["rule"], each["level"]) for each in run.findings() if each["level"] != "info"]
