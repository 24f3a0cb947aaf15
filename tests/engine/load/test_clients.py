"""Faults that a load shows where its clients meet, each beside a healthy twin."""

import threading
import time
from contextlib import nullcontext

import pytest

from tests.engine.load.support import every, load, rules_of, served
from tests.servers.catalog import object_of
from tests.servers.sound import text
from tests.support import quick_if, stdio, write_spec

ISOLATED = ("sessions-isolated", "error")
BOTH = [quick_if(True, True), quick_if(False, False)]


def remembering(is_shared):
    """Somewhere to keep a value while a request waits."""
    return type("Shared", (), {})() if is_shared else threading.local()


@pytest.mark.parametrize("is_faulty", BOTH)
def test_a_race_that_hands_one_tenants_data_to_another(is_faulty):
    current = remembering(is_faulty)

    def whoami(request):
        time.sleep(0.002)
        return current.tenant

    with served(
        whoami=whoami, on_http=lambda each: setattr(current, "tenant", each.headers["Tenant"])
    ) as server:
        head = f"""
            servers:
              acme: {{url: "{server.url}", headers: {{Tenant: acme}}}}
              globex: {{url: "{server.url}", headers: {{Tenant: globex}}}}
        """
        tests = """
            - {name: acme, server: acme, call: whoami, expect: {text: acme}}
            - {name: globex, server: globex, call: whoami, expect: {text: globex}}
        """
        run = load("--calls", 300, "--max-errors", 1, write_spec(tests, server=None, head=head), sessions=4)

    assert (run.code, ISOLATED in rules_of(run)) == (int(is_faulty), is_faulty)
    assert sorted(each["server"] for each in run.json["load"]["tools"]) == ["acme", "globex"]


@pytest.mark.parametrize("is_faulty", BOTH)
def test_a_reply_with_another_clients_argument_is_found_with_no_spec(is_faulty):
    current = remembering(is_faulty)

    def find(request):
        current.title = request.arguments["title"]
        time.sleep(0.002)
        return text(f"a ticket for {current.title}")

    with served() as server:
        server.tool("find", find, inputSchema=object_of(title={"type": "string"}))
        run = load("--calls", 300, "--tool", "find", server.url, sessions=4)

    assert rules_of(run) == [ISOLATED] * is_faulty
    assert bool(run.json["load"]["errors"]) == is_faulty


@pytest.mark.slow
@pytest.mark.parametrize("answer", [lambda notes: notes[-2], lambda notes: " ".join(notes[-3:])])
def test_data_that_clients_rightly_share_is_no_crossing(answer):
    notes = ["first"]
    with served(add_note=lambda request: notes.append(request.arguments["text"]) or answer(notes)) as server:
        run = load("--calls", 300, "--tool", "add_note", "--args", '{"text": "${trial.id}"}', server.url)

    assert (run.code, run.findings(), len(set(notes))) == (0, [], 301)


@pytest.mark.slow
def test_max_errors_excuses_no_wrong_answer_to_a_tenant():
    is_wrong = every(50)
    with served(whoami=lambda request: f"{'globex' if is_wrong() else 'acme'} at {time.time()}") as server:
        head = f'servers: {{a: {{url: "{server.url}"}}, b: {{url: "{server.url}?b"}}}}\n'
        tests = [
            f"- {{name: {name}, server: {name}, call: whoami, expect: {{text: {{contains: acme}}}}}}"
            for name in "ab"
        ]
        run = load("--calls", 100, "--max-errors", 0.5, write_spec("\n".join(tests), server=None, head=head))

    assert (run.code, rules_of(run)[0]) == (1, ("expect-text", "error"))


@pytest.mark.slow
def test_a_restart_that_ends_every_session_once_is_no_fault():
    is_due = iter([False] * 50 + [True])
    with served(on_http=lambda each: next(is_due, False) and each.server.sessions.clear()) as server:
        run = load("--calls", 200, server.url, sessions=5)

    assert (run.code, rules_of(run)) == (0, [])


@pytest.mark.slow
def test_sessions_that_make_room_for_others():
    def keep_the_newest_two(exchange):
        for session in list(exchange.server.sessions)[:-2]:
            exchange.server.sessions.pop(session, None)

    with served(on_http=keep_the_newest_two) as server:
        run = load("--calls", 200, "--max-errors", 1, server.url, sessions=4)

    assert (run.code, ISOLATED in rules_of(run)) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize("is_faulty", [True, False])
@pytest.mark.parametrize("sessions", [1, 3])
def test_a_slow_call_that_holds_up_the_rest(is_faulty, sessions):
    loop = threading.Lock() if is_faulty else nullcontext()

    def pass_through_the_loop(exchange):
        with loop:
            time.sleep(1.2 * (exchange.method == "tools/call"))

    with served(on_http=pass_through_the_loop) as server:
        run = load("--calls", 2 * sessions, server.url, sessions=sessions)

    assert (run.code, rules_of(run)) == (0, [("calls-overlap", "warning")] * is_faulty)


@pytest.mark.slow
def test_a_long_queue_of_quick_calls_is_not_one_slow_call():
    everyone = threading.Barrier(20, lambda: time.sleep(1.2))

    def in_lockstep(exchange):
        if exchange.method == "tools/call":
            everyone.wait()
        elif exchange.method == "ping":
            time.sleep(1.2)

    with served(on_http=in_lockstep) as server:
        run = load("--calls", 60, "--args", '{"a": 1, "b": 2}', server.url, sessions=20)

    assert (run.code, run.findings()) == (0, [])


@pytest.mark.slow
def test_a_tool_that_writes_may_keep_what_it_is_sent():
    tests = f"- {{name: stores, call: store, with: {{text: {'x' * 30_000}}}}}"

    run = load("--calls", 3000, write_spec(tests, server=("legacy", "stores")), sessions=1)

    memory = run.json["load"]["resources"][0]
    assert (run.code, run.findings()) == (0, [])
    assert memory["last"] - memory["first"] > 50e6


@pytest.mark.slow
@pytest.mark.parametrize("is_faulty", [True, False])
def test_memory_that_grows_with_each_call(is_faulty):
    server = stdio("legacy", *["keeps_each_answer"] * is_faulty)

    run = load("--calls", 6000, "--tool", "add", *server, sessions=2)

    assert (run.code, rules_of(run)) == (0, [("resources-bounded", "warning")] * is_faulty)
    assert all("KB for each call" in each["message"] for each in run.findings())
    assert (run.json["load"]["resources"][0]["trend"] == "grows") == is_faulty
