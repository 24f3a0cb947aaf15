"""Servers that fail while a call runs or when it is interrupted, and their healthy twins."""

import contextlib
import itertools
import json
import subprocess
import sys
import threading
from types import SimpleNamespace

from tests.servers.slow_tool import (
    ISOLATED,
    LONG_WORK,
    SLOW_WORK,
    find,
    on_cancellation,
    report,
    when_dispatching,
)
from tests.servers.sound import Refusal, crash
from tests.servers.variants import fault, variant

# Slow calls


def _behind_one_lock(server, applies=lambda message: True):
    lock = threading.Lock()

    def in_turn(message, session, send, dispatch):
        with lock if applies(message) else contextlib.nullcontext():
            return dispatch(message, session, send)

    when_dispatching(server, in_turn)


@fault("calls-overlap", "warning", "ping had to wait", subject="find")
def blocks_while_it_works(server):
    find(server, seconds=SLOW_WORK)
    _behind_one_lock(server)


@fault("calls-overlap", "warning", "ping had to wait", subject="find", flags=("--tools", "run"))
def blocks_while_it_writes(server):
    find(server, seconds=SLOW_WORK, annotations={"readOnlyHint": False})
    _behind_one_lock(server)


@fault("calls-overlap", "warning", "a call of add had to wait", subject="find", over="http")
def runs_one_tool_at_a_time(server):
    find(server, seconds=SLOW_WORK)
    _behind_one_lock(server, lambda message: message["method"] == "tools/call")


@fault("calls-overlap", "warning", "a second tools/call had to wait", subject="find", over="http")
def runs_its_slow_tool_in_turn(server):
    find(server, seconds=SLOW_WORK)
    _behind_one_lock(server, lambda message: "find" in json.dumps(message))


def _with_a_child(server, stdin):
    reads = "import os, threading; threading.Timer(0.15, os._exit, [0]).start()\nwhile os.read(0, 9999): pass"

    def run(request):
        if "progressToken" in request.meta:
            subprocess.run([sys.executable, "-S", "-c", reads], stdin=stdin)
        return "found"

    find(server, run)


@fault("stdin-kept", "error", "never answered, though a later one was", subject="find")
def lets_a_child_read_its_stdin(server):
    _with_a_child(server, None)


# Interruptions


@fault("server-stays-up", "error", "after a running call was cancelled", subject="find")
def crashes_when_cancelled_work_ends(server):
    def run(request):
        request.pause()
        return crash() if request.session.cancelled[request.id].is_set() else "found"

    find(server, run, LONG_WORK)


@fault("response-id", "error", "answered twice")
def answers_a_cancelled_call_twice(server):
    def answer(request):
        if (cancelled := request.params["requestId"]) < 1000:
            request.send({"jsonrpc": "2.0", "id": cancelled, "error": {"code": 0, "message": "cancelled"}})

    find(server, seconds=LONG_WORK)
    on_cancellation(server, answer)


@fault(**ISOLATED, says="when another client cancelled its own request", subject="find")
def cancels_by_id_alone(server):
    running = {}

    def run(request):
        running[request.id] = cancelled = threading.Event()
        request.pause()
        if cancelled.is_set():
            raise Refusal(-32603, "cancelled")
        return "found"

    find(server, run, LONG_WORK)
    on_cancellation(server, lambda request: running.get(request.params["requestId"], threading.Event()).set())


@fault("calls-isolated", "error", "when one of two calls was given up", subject="find")
def cancels_every_call_with_one(server):
    def run(request):
        cancellations = len(request.session.cancelled)
        request.pause()
        if len(request.session.cancelled) > cancellations:
            raise Refusal(-32603, "cancelled")
        return "found"

    find(server, run, LONG_WORK)


@fault("server-stays-up", "error", "after a client hung up", subject="find", over="http")
def breaks_a_session_whose_client_hangs_up(server):
    broken = set()

    def serve(http):
        if (session := http.headers["Mcp-Session-Id"]) in broken:
            return http.reply(500, b"write after end", "text/plain")
        if b'"find"' in http.body:
            try:
                http.legacy()
            except OSError:
                broken.add(session)
        return None

    def run(request):
        for step in range(5):
            report(request, step)
            request.pause()
        return "found"

    find(server, run, LONG_WORK / 3)
    server.on_http = serve


def _resumable(server, is_replayed):
    """A call gets a stream with ids. `is_replayed` is given an event, the last one, and who asks."""
    events, numbers = [], itertools.count()

    def send_event(http, event):
        with contextlib.suppress(OSError):
            http.stream(b"id: %d\ndata: %s\n\n" % (event.number, event.data))

    def serve(http):
        session = http.headers["Mcp-Session-Id"]

        def store(data):
            events.append(
                event := SimpleNamespace(number=next(numbers), session=session, stream=http, data=data)
            )
            send_event(http, event)

        if last := http.headers["Last-Event-ID"]:
            http.stream(b"")
            last = next(event for event in events if event.number == int(last))
            for event in events:
                if event.number > last.number and is_replayed(event, last, session):
                    send_event(http, event)
        elif b'"find"' in http.body and session in http.server.sessions:
            store(b"")
            server.receive(http.body, http.server.sessions[session], lambda out: store(server.encode(out)))

    find(server, seconds=LONG_WORK)
    server.on_http = serve


@fault(**ISOLATED, says="another client's events when it resumed", subject="find")
def replays_every_later_event(server):
    _resumable(server, lambda event, last, session: True)


@fault("sessions-isolated", "warning", "by naming that client's event id", subject="find", over="http")
def replays_to_whoever_asks(server):
    _resumable(server, lambda event, last, session: event.stream is last.stream)


@fault("http-resume", "warning", "did not come when it was resumed", subject="find", over="http")
def replays_nothing(server):
    _resumable(server, lambda event, last, session: False)


# Healthy, and each close to one of the above


@variant
def takes_a_while(server):
    find(server, lambda request: report(request, 1), LONG_WORK)


@variant
def takes_a_second(server):
    find(server, seconds=SLOW_WORK)


@variant
def resumes_its_streams(server):
    _resumable(server, lambda event, last, session: event.stream is last.stream and event.session == session)


@variant
def gives_a_child_its_own_stdin(server):
    _with_a_child(server, subprocess.DEVNULL)
