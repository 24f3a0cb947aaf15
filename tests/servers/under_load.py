"""Servers that only many calls tell apart."""

import os
import sys
from itertools import count

from tests.servers.sound import text
from tests.servers.variants import before, variant


@variant
def remembers(server):
    memory = {"it": "nothing"}
    server.tool("remember", lambda request: memory.update(request.arguments) or text(memory["it"]))


@variant
def dies_at_call_50(server):
    calls = count(1)

    def die(request):
        if next(calls) == 50:
            print("Error: too many open connections", file=sys.stderr, flush=True)
            os._exit(7)

    before(server, "tools/call", die)


@variant
def keeps_each_answer(server):
    kept = []
    before(server, "tools/call", lambda request: kept.append(os.urandom(30_000)))


@variant
def stores(server):
    kept = []
    server.tool("store", lambda request: kept.append(request.arguments) or text("stored"), annotations={})
