"""A server that fails under a load, and a user who stops one, still get a report."""

import json
import subprocess
import sys
import threading
from itertools import count

import pytest

from tests.engine.load.support import every, load, rules_of, sent_to, served
from tests.support import MCPRIG, ROOT, free_port, processes_in, quick_if, stdio, wait_until, write_spec
from tests.systems import INTERRUPTIBLE, interrupt

ADDS = "- {name: adds, call: add, with: {a: 1, b: 2}}"
OVER_A_PORT = [sys.executable, str(ROOT / "tests/servers/over_a_port.py")]


def started_by_a_spec(tests, *variants, head=""):
    server = {"command": [*OVER_A_PORT, "${port}", *variants], "url": "http://127.0.0.1:${port}/mcp"}
    return write_spec(tests, server=None, head=f"server: {json.dumps(server)}\n{head}")


def test_a_server_that_dies_ends_the_load_with_its_last_words(folder):
    run = load("--duration", 200, "--max-errors", 1, started_by_a_spec(ADDS, "dies_at_call_50"))

    (finding,) = run.findings()
    assert (run.code, finding["rule"], finding["blame"]) == (1, "server-stays-up", "server")
    assert "exited with status 7" in finding["message"]
    assert "too many open connections" in finding["stderr"]
    assert 45 <= run.json["load"]["calls"] - run.json["load"]["errors"] < 50
    assert processes_in(folder) == []


@pytest.mark.parametrize(
    ("variant", "flags"),
    [
        quick_if(True, "answers_after_it_began_to_die", []),
        quick_if(False, "dies_with_its_streams_open", []),
        quick_if(False, "dies_as_a_session_opens", ["--churn", 1]),
        quick_if(False, "dies_once_a_session_is_open", ["--churn", 1]),
    ],
)
def test_a_crash_is_one_finding_whatever_the_clients_were_doing(variant, flags):
    spec = started_by_a_spec(ADDS, variant)
    run = load("--duration", 200, "--protocol", "2025-11-25", *flags, spec, sessions=2)

    assert (run.code, rules_of(run)) == (1, [("server-stays-up", "error")])
    assert "too many open connections" in run.findings("server-stays-up")[0]["stderr"]


@pytest.mark.slow
def test_a_crash_does_not_hide_a_tool_that_never_answered():
    tests = f"{ADDS}\n- {{name: stalls, call: stuck, timeout: 0.05}}"
    run = load("--duration", 200, started_by_a_spec(tests, "hangs_in_a_tool", "dies_at_call_50"))

    assert sorted(rules_of(run)) == [("request-answered", "error"), ("server-stays-up", "error")]


@pytest.mark.slow
def test_a_server_at_a_url_that_goes_away_is_at_fault_and_not_the_url():
    port = free_port()
    with subprocess.Popen([*OVER_A_PORT, str(port), "dies_at_call_50"], stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        run = load("--duration", 200, f"http://127.0.0.1:{port}/mcp")

    (finding,) = run.findings()
    assert (run.code, finding["rule"], finding["blame"]) == (1, "server-stays-up", "server")
    assert "Connection refused" in finding["message"]


@pytest.mark.slow
@pytest.mark.parametrize("how", ["hangs at the last call", "hangs once its sessions end"])
def test_a_server_that_is_no_use_after_the_load_does_not_pass(how):
    calls, has_hung, released = count(1), threading.Event(), threading.Event()

    def hang(exchange):
        is_last = exchange.method == "tools/call" and next(calls) == 100 and "last" in how
        if is_last or (exchange.command == "DELETE" and sent_to(server)["tools/call"]):
            has_hung.set()
        if has_hung.is_set():
            released.wait()

    with served(on_http=hang) as server:
        run = load("--calls", 100, "--max-errors", 0.5, "--timeout", 1, server.url)
        released.set()

    assert (run.code, run.findings("server-stays-up")[0]["level"]) == (1, "error")


@pytest.mark.slow
def test_a_process_on_stdio_that_dies_is_replaced_and_never_excused(folder):
    run = load("--calls", 160, "--max-errors", 0.5, *stdio("legacy", "dies_at_call_50"), sessions=1)

    assert (run.code, rules_of(run)) == (1, [("server-stays-up", "error")])
    assert (run.json["load"]["calls"], run.json["load"]["errors_by_kind"]) == (160, {"session lost": 3})
    assert processes_in(folder) == []


@pytest.mark.slow
@pytest.mark.parametrize("tools", [["stalls"], ["stalls", "add"]])
def test_a_tool_that_hangs_does_not_cost_a_timeout_for_each_call(tools):
    calls, released = count(), threading.Event()
    with served(stalls=lambda request: next(calls) < 10 or released.wait()) as server:
        run = load("--calls", 600, "--timeout", 1, *(f"--tool={name}" for name in tools), server.url)
        released.set()

    assert (run.code, rules_of(run)) == (1, [("request-answered", "error")])
    assert 3 <= run.json["load"]["errors_by_kind"]["timeout"] <= 15
    assert run.json["load"]["latency_ms"]["max"] >= 990
    assert bool(run.json["load"]["stopped"]) == (len(tools) == 1)


@pytest.mark.slow
def test_an_event_stream_that_opens_and_stays_silent_is_no_answer():
    calls, released = count(1), threading.Event()

    def stall(exchange):
        if exchange.method == "tools/call" and next(calls) > 10:
            exchange.stream(b": open\n\n")
            released.wait()

    with served(on_http=stall) as server:
        run = load("--calls", 100, "--max-errors", 1, "--timeout", 1, server.url)
        released.set()

    assert (run.code, rules_of(run)) == (1, [("request-answered", "error")])
    assert run.json["load"]["stopped"].startswith("nothing was answered")


@pytest.mark.slow
def test_a_session_that_does_not_open_under_the_load_is_not_blamed_on_the_url():
    opened, released = count(), threading.Event()

    def stall_one(exchange):
        if exchange.method == "initialize" and next(opened) == 2:
            released.wait()

    with served(on_http=stall_one) as server:
        run = load("--calls", 20, "--timeout", 1, "--startup-timeout", 1, server.url)
        released.set()

    assert "Look for a limit on sessions" in run.findings("server-starts")[0]["fix"]


@pytest.mark.parametrize(("allowed", "code"), [quick_if(True, 0, 1), quick_if(False, 0.25, 0)])
def test_429_is_counted_by_its_status_and_costs_no_further_request(allowed, code):
    is_refused = every(4)

    def limit(exchange):
        if exchange.method == "tools/call" and is_refused():
            exchange.reply(429, b"slow down", "text/plain")

    with served(on_http=limit) as server:
        run = load("--calls", 80, "--max-errors", allowed, server.url)

    assert (run.code, run.json["load"]["errors_by_kind"]) == (code, {"HTTP 429": 20})
    assert "HTTP 429" in run.findings("server-reachable")[0]["message"]
    assert sent_to(server)["initialize"] == sent_to(server)["DELETE"] == 5


@pytest.mark.slow
def test_sessions_that_are_refused_are_errors_and_the_others_go_on():
    opened = count()

    def admit_three(exchange):
        if exchange.method == "initialize" and next(opened) >= 3:
            exchange.reply(503, b"full", "text/plain")

    with served(on_http=admit_three) as server:
        run = load("--calls", 200, server.url, sessions=4)

    figures = run.json["load"]
    assert (figures["unserved_sessions"], run.findings("server-reachable")[0]["blame"]) == (2, "server")
    assert (run.code, figures["sessions_opened"], list(figures["errors_by_kind"])) == (1, 2, ["HTTP 503"])
    assert {each["name"]: each["errors"] for each in figures["tools"]} == {
        "add": 0,
        "open a session": figures["errors"],
    }


def test_a_server_that_was_never_there_has_no_verdict():
    run = load("--calls", 10, f"http://127.0.0.1:{free_port()}/mcp")

    assert (run.code, run.json["load"], rules_of(run)) == (3, None, [("server-reachable", "error")])


@pytest.mark.parametrize("flags", [quick_if(True, []), quick_if(False, ["--arrival-rate", "50"])])
def test_ctrl_c_reports_what_had_finished_and_ends_each_session(flags):
    with served() as server:
        words = [*MCPRIG, "load", "--json", "--sessions", "5", "--duration", "200", *flags, server.url]
        with subprocess.Popen(words, stdout=subprocess.PIPE, **INTERRUPTIBLE) as process:
            wait_until(lambda: sent_to(server)["tools/call"] > 30, 150)  # Wine lists sockets very slowly
            interrupt(process)
            report = json.loads(process.communicate()[0])

    assert (process.returncode, report["interrupted"], report["load"]["errors"]) == (130, True, 0)
    assert report["load"]["calls"] >= 25
    assert sent_to(server)["DELETE"] == sent_to(server)["initialize"] == 6


@pytest.mark.slow
def test_ctrl_c_leaves_no_process_and_runs_the_teardown(folder):
    spec = write_spec(ADDS, head="teardown: [{exec: [touch, torn-down]}]\n")
    words = [*MCPRIG, "load", "--json", "--sessions", "6", "--duration", "200", spec]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **INTERRUPTIBLE
    ) as process:
        assert "calls from 6 sessions" in process.stderr.readline()
        interrupt(process)
        report = json.loads(process.communicate()[0])

    assert (process.returncode, report["load"]["errors"]) == (130, 0)
    assert (folder / "torn-down").exists()
    assert processes_in(folder) == []
