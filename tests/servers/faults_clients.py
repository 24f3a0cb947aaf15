"""Servers that fail where calls overlap, or where two clients meet, and their healthy twins."""

import contextlib
import hashlib
import itertools
import json
import queue
import random
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

from tests.servers.catalog import object_of
from tests.servers.sound import SILENCE, Refusal, crash, text
from tests.servers.variants import before, fault, variant, write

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


# Sessions


@fault(**ISOLATED, says="HTTP 404 once a second client had connected")
def keeps_only_its_newest_session(server):
    server.on_http = lambda http: http.method == "initialize" and http.server.sessions.clear()


@fault(**ISOLATED, says="once another client had ended its own session")
def ends_every_session_with_one(server):
    def end(http):
        if http.command == "DELETE" and http.headers["Mcp-Session-Id"] in http.server.sessions:
            http.server.sessions.clear()
            http.reply(200)

    server.on_http = end


@fault("sessions-isolated", "error", "the reply to another client's request", over="sse")
def answers_on_its_newest_stream(server):
    def reroute(http):
        if http.path.startswith("/messages"):
            http.path = f"/messages?{list(http.server.sessions)[-1]}"

    server.on_http = reroute


# Replies and data


@fault(**ISOLATED, says="the reply to another client's request", subject="find")
def keeps_replies_by_id_alone(server):
    waiting = {}

    def route(message, session, send, dispatch):
        if message.get("params", {}) and message["method"] == "tools/call":
            own = waiting[message["id"]] = queue.Queue()
            dispatch(
                message, session, lambda out: "id" in out and waiting.pop(out["id"], queue.Queue()).put(out)
            )
            return send(own.get(timeout=30))
        return dispatch(message, session, send)

    find(server)
    when_dispatching(server, route)


@fault(**ISOLATED, says="while another client had a request of the same id", subject="find", flags=SOON)
def drops_a_call_whose_id_is_taken(server):
    running = set()

    def run(request):
        if request.id in running:
            time.sleep(30)
        running.add(request.id)
        request.pause()
        running.remove(request.id)
        return "found"

    find(server, run)


@fault(**ISOLATED, says="while another client had a request of the same id", subject="find")
def refuses_an_id_that_another_client_uses(server):
    running = {}

    def run(request):
        if running.setdefault(request.id, request) is not request:
            raise Refusal(-32600, "duplicate id")
        request.pause()
        del running[request.id]
        return "found"

    find(server, run)


def _through_one_variable(server, shown=str, seconds=WORK):
    def run(request):
        server.current = request.arguments["title"]
        request.pause()
        return shown(server.current)

    find(server, run, seconds)


@fault(**ISOLATED, says="a reply with another client's data", subject="find", eras="both")
def keeps_the_current_title_for_all(server):
    _through_one_variable(server, str.upper)


@fault(**ISOLATED, says="a reply with another client's data", subject="find")
def mixes_up_a_slow_call(server):
    _through_one_variable(server, seconds=SLOW_WORK)


@fault(**ISOLATED, says="a reply with another client's data", subject="find")
def mixes_up_results_that_show_no_argument(server):
    _through_one_variable(server, lambda title: hashlib.sha256(title.encode()).hexdigest())


@fault(**ISOLATED, says="a reply with another client's data", subject="find")
def fills_one_buffer_for_all(server):
    lines = []

    def run(request):
        lines.append(request.arguments["title"])
        request.pause()
        said, lines[:] = " ".join(lines), []
        return said or "nothing"

    find(server, run)


@fault(**ISOLATED, says="another client's name", subject="whoami")
def knows_only_its_newest_client(server):
    before(
        server, "initialize", lambda request: vars(server).update(who=request.params["clientInfo"]["name"])
    )
    server.tool("whoami", lambda request: text(server.who))


@fault("calls-isolated", "error", "the other's data", subject="find")
def keeps_the_current_title_for_its_calls(server):
    _through_one_variable(server)


@fault("calls-isolated", "error", "the other's reply", subject="find")
def answers_with_the_newest_id(server):
    find(server)
    before(server, "tools/call", lambda request: vars(server).update(newest=request.id))
    server.filters.append(lambda request, out: request.method == "tools/call" and out | {"id": server.newest})


@fault("calls-isolated", "error", "written into each other", subject="find")
def writes_a_reply_in_pieces(server):
    """Only calls run beside each other: the rest wait for the reply to be whole."""
    running = []

    def run(request):
        line = server.encode({"jsonrpc": "2.0", "id": request.id, "result": text("found")})
        write(line[:30])
        request.pause()
        write(line[30:] + b"\n")
        running.pop()
        return SILENCE

    def wait_for_calls(line):
        while running and b'"tools/call"' not in line:
            time.sleep(0.005)

    find(server, lambda request: running.append(request) or run(request))
    server.on_line = wait_for_calls


@fault("request-answered", "error", "when other requests came beside it", subject="find", flags=SOON)
def deadlocks_on_a_second_call(server):
    running = []

    def run(request):
        running.append(request)
        request.pause()
        if len(running) > 1:
            return SILENCE
        return running.clear() or "found"

    find(server, run)


@fault("server-stays-up", "error", "after two calls overlapped", subject="find")
def crashes_on_a_second_call(server):
    lock = threading.Lock()

    def run(request):
        lock.acquire(blocking=False) or crash()
        request.pause()
        return lock.release() or "found"

    find(server, run)


# Notifications


@fault(**ISOLATED, says="notifications/message with another client's data", subject="find")
def logs_to_every_client(server):
    sessions = []

    def run(request):
        params = {"level": "error", "data": f"finding {request.arguments['title']}"}
        for session in sessions:
            session.send({"jsonrpc": "2.0", "method": "notifications/message", "params": params})

    before(server, "logging/setLevel", lambda request: sessions.append(request.session))
    find(server, run)


@fault(**ISOLATED, says="the progress of another client's request", subject="find")
def keeps_progress_by_token_alone(server):
    senders = {}

    def run(request):
        senders[token := request.meta.get("progressToken")] = request.session.send
        request.pause()
        report(request, 1, senders[token])
        request.pause()
        return "found"

    find(server, run)


@fault(**ISOLATED, says="the progress of another client's request", subject="find")
def reports_progress_to_its_newest_caller(server):
    def run(request):
        server.newest = request.session.send
        request.pause()
        report(request, 1, server.newest)
        request.pause()
        return "found"

    find(server, run)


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
    reads = "import os, signal; signal.setitimer(signal.ITIMER_REAL, 0.15)\nwhile os.read(0, 9999): pass"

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


@variant
def lists_what_all_have_asked(server):
    asked = []

    def run(request):
        asked.append(request.arguments["title"])
        request.pause()
        return " ".join(asked)

    find(server, run)


@variant
def tells_the_previous_title(server):
    asked = ["none"]
    find(server, lambda request: asked.append(request.arguments["title"]) or asked[-2])


@variant
def tosses_a_coin(server):
    find(server, lambda request: random.choice(["heads", "tails"]))


@variant
def tells_every_client_of_a_change(server):
    sessions = []

    def run(request):
        for session in sessions:
            session.send({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})

    before(server, "initialize", lambda request: sessions.append(request.session))
    find(server, run)


@variant
def is_too_busy_for_a_second_call(server):
    lock = threading.Lock()

    def run(request):
        if not lock.acquire(blocking=False):
            raise Refusal(-32000, "busy")
        request.pause()
        return lock.release() or "found"

    find(server, run, LONG_WORK)


@variant
def has_room_for_one_session(server):
    server.on_http = lambda http: http.method == "initialize" and http.server.sessions and http.reply(503)
