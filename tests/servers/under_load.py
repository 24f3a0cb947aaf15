"""Servers that only many calls tell apart."""

import os
import socket
import sys
import threading
from itertools import count

from tests.servers.sound import text
from tests.servers.variants import before, variant


@variant
def remembers(server):
    memory = {"it": "nothing"}
    server.tool("remember", lambda request: memory.update(request.arguments) or text(memory["it"]))


def _die():
    print("Error: too many open connections", file=sys.stderr, flush=True)
    os._exit(7)


@variant
def dies_at_call_50(server):
    calls = count(1)
    before(server, "tools/call", lambda request: next(calls) < 50 or _die())


@variant
def dies_with_its_streams_open(server):
    calls = count(1)

    def open_a_stream_and_die(exchange):
        if exchange.method == "tools/call" and next(calls) >= 50:
            exchange.stream(b": open\n\n")
            _die()

    server.on_http = open_a_stream_and_die


@variant
def answers_after_it_began_to_die(server):
    """It cuts call 48, and answers call 49 only once the client of call 48 has moved on."""
    calls, has_come = count(1), {number: threading.Event() for number in (49, 50, 51)}

    def wind_down(exchange):
        if exchange.method != "tools/call" or (number := next(calls)) < 48:
            return False
        if number > 48:
            has_come[number].set()
        if number == 51:
            _die()
        has_come[number + 1].wait()
        if number == 48:
            exchange.connection.shutdown(socket.SHUT_RDWR)
        if number == 50:
            threading.Event().wait()
        return number == 48

    server.on_http = wind_down


def _die_at_the_20th(server, method):
    seen = count(1)
    server.on_http = lambda exchange: exchange.method == method and next(seen) >= 20 and _die()


@variant
def dies_as_a_session_opens(server):
    _die_at_the_20th(server, "initialize")


@variant
def dies_once_a_session_is_open(server):
    _die_at_the_20th(server, "notifications/initialized")


@variant
def keeps_each_answer(server):
    kept = []
    before(server, "tools/call", lambda request: kept.append(os.urandom(30_000)))


@variant
def stores(server):
    kept = []
    server.tool("store", lambda request: kept.append(request.arguments) or text("stored"), annotations={})
