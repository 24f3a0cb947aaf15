"""Servers that fail where calls overlap, or where two clients meet, and their healthy twins."""

import hashlib
import queue
import random
import threading
import time

from tests.servers.slow_tool import ISOLATED, LONG_WORK, SLOW_WORK, SOON, WORK, find, report, when_dispatching
from tests.servers.sound import SILENCE, Refusal, crash, text
from tests.servers.variants import before, fault, variant, write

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


@fault(**ISOLATED, says="session id in place of its own", subject="find")
def keeps_the_current_session_for_all(server):
    def note(http):
        if http.method == "tools/call":
            server.current = http.headers["Mcp-Session-Id"]

    find(server, lambda request: request.pause() or server.current)
    server.on_http = note


@fault(**ISOLATED, says="session id in place of its own", subject="find")
def keeps_the_earlier_session_for_all(server):
    """While a call runs, a later one does not get to say who it is."""
    running, own = [], threading.local()

    def note(http):
        own.session = http.headers["Mcp-Session-Id"]

    def earliest(request):
        running.append(own.session)
        session = running[0]
        request.pause()
        running.remove(own.session)
        return session

    find(server, earliest)
    server.on_http = note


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


# Healthy, and each close to one of the above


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
    find(server, seconds=LONG_WORK)
    server.on_http = lambda http: http.method == "initialize" and http.server.sessions and http.reply(503)
