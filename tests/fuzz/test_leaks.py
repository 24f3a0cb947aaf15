"""`mcprig fuzz` against servers that keep growing, and against some that only seem to."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.servers.variants import FAULTS, load
from tests.support import ROOT, free_port, mcprig, processes_in, quick_if, stdio
from tests.systems import not_under_wine

load()
LEAKS = [name for name, fault in FAULTS.items() if fault.rule == "resources-bounded"]


def fuzz(*words):
    return mcprig("fuzz", "--json", "--strict", "--seed", 1, "--examples", 20, *words)


def trial(run, name):
    return next(each for each in run.json["results"] if each["name"] == name)


@contextmanager
def at_a_url(name):
    program = [sys.executable, ROOT / "tests/servers/over_a_port.py", str(port := free_port()), name]
    with subprocess.Popen(program, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            yield ["--tool", "add", f"http://127.0.0.1:{port}/mcp"]
        finally:
            process.kill()


@pytest.mark.parametrize(
    "name", [quick_if(name == "leaves_a_file_open_when_it_fails", name) for name in LEAKS]
)
@not_under_wine("no process has handles, or a name that says how far it may warm up")
def test_a_leak_is_one_finding_that_says_how_much(name, folder):
    (finding,) = fuzz("--tools", "run", "--examples", 100, *stdio("legacy", name)).findings()

    assert (finding["rule"], finding["level"], finding["subject"]) == (
        "resources-bounded",
        "warning",
        "look_up",
    )
    assert FAULTS[name].says in finding["message"]
    assert processes_in(folder) == []


@not_under_wine("no process has a socket, so the server is not found")
def test_sessions_are_opened_and_ended_at_a_url_even_if_the_server_is_modern_too():
    with at_a_url("keeps_memory_for_each_session") as server:
        (finding,) = fuzz(*server).findings("resources-bounded")

    assert "MB for each session" in finding["message"]


@pytest.mark.slow
@not_under_wine("no process has a socket, so the server is not found")
def test_sessions_that_no_client_may_end_are_not_judged():
    with at_a_url("keeps_sessions_that_no_client_may_end") as server:
        run = fuzz(*server)

    assert run.findings("resources-bounded") == []
    assert trial(run, "growth with sessions")["verdict"] == "skipped"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["has_a_cache_with_a_limit", "closes_its_files_a_moment_later"])
def test_what_has_a_limit_is_no_leak(name):
    assert fuzz(*stdio("legacy", name)).findings() == []


def test_a_tool_that_writes_is_not_repeated_and_may_keep_what_it_is_given():
    run = fuzz("--tools", "run", "--examples", 400, *stdio("legacy", "stores_what_it_is_given"))
    assert run.findings() == []
    assert trial(run, "growth with calls")["reason"] == "0 calls repeated; memory not watched: look_up"


@not_under_wine("no process has a name that says how far it may warm up")
def test_a_healthy_server_takes_few_calls_more():
    growth = trial(fuzz(*stdio("legacy")), "growth with calls")
    assert growth["verdict"] == "passed"
    assert int(growth["reason"].split()[0].replace(",", "")) < 300
