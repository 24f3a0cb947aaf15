"""runs, show, prune and explain."""

import os
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from mcprig.actions.history import prune
from mcprig.core.errors import UsageError
from mcprig.store.history import History
from tests.support import MCPRIG, mcprig, named, processes_in, stdio, wait_until, write_spec
from tests.systems import IS_WINDOWS

ADDS = "- {name: adds, call: add, with: {a: 1, b: 2}, expect: {data: {sum: 3}}}\n"


def test_a_run_is_shown_as_it_was_reported():
    write_spec(ADDS + "- {name: wrong, call: complain, expect: {text: fine}}")
    first, second = mcprig("run", "--json").json, mcprig("check", "--json", *stdio()).json

    assert [run["id"] for run in mcprig("runs", "--json").json["runs"]] == [second["run"], first["run"]]
    assert mcprig("show", "--json", first["run"][-6:]).json == first
    assert mcprig("show", "--json").json == second
    trial = mcprig("show", "previous", "wrong").out
    assert '"method":"tools/call"' in trial
    assert "! disk is full" in trial
    assert mcprig("show", "nope").code == 2
    assert mcprig("show", "last", "nope").code == 2
    assert Path(".mcprig/.gitignore").read_text() == "*\n"
    assert [run["id"] for run in mcprig("runs", "prune", "--older-than", "1", "--json").json["runs"]] == []
    assert [run["id"] for run in mcprig("runs", "prune", "--keep", "1", "--json").json["runs"]] == [
        first["run"]
    ]
    assert len(mcprig("runs", "--json").json["runs"]) == 1


def test_several_processes_share_one_store():
    write_spec("".join(ADDS.replace("adds", f"t{number}") for number in range(200)))
    processes = [
        subprocess.Popen([*MCPRIG, "run"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        for _ in range(6)
    ]

    assert [(process.communicate()[1], process.returncode) for process in processes] == [(b"", 0)] * 6
    runs = mcprig("runs", "--json").json["runs"]
    assert [len(mcprig("show", "--json", run["id"]).json["results"]) for run in runs] == [200] * 6


def test_a_killed_run_keeps_what_had_finished(folder):
    write_spec(ADDS + "- {name: waits, call: stuck}", ("both", "hangs_in_a_tool"))
    with subprocess.Popen([*MCPRIG, "run"]) as process:
        wait_until(lambda: len(mcprig("show", "--json").json.get("results", ())) == 2)
        process.kill()

    shown = mcprig("show", "--json")
    assert shown.by_name() == {"adds": "passed", "waits": "error"}
    assert shown.json["verdict"] == "inconclusive"
    wait_until(lambda: not processes_in(folder))


@pytest.mark.parametrize("trouble", ["a file in the way", "not a database", "a newer format", "a full disk"])
def test_trouble_with_the_store_costs_only_the_history(trouble):
    write_spec(ADDS)
    program = MCPRIG
    if trouble == "a file in the way":
        Path(".mcprig").touch()
    elif trouble == "a full disk":
        if IS_WINDOWS:
            pytest.skip("Windows lacks a limit on the size of files")
        program = ["sh", "-c", 'ulimit -f 4; exec "$@"', "-", *MCPRIG]
    else:
        Path(".mcprig").mkdir()
        with closing(sqlite3.connect(".mcprig/history.db")) as database:
            database.execute("PRAGMA user_version = 2")
        if trouble == "not a database":
            Path(".mcprig/history.db").write_text("junk" * 1000)
        assert mcprig("runs").code == 2

    run = mcprig("run", program=program)
    assert run.code == 0
    assert "warning: this run is not kept" in run.err


def causes():
    found, findings = mcprig("explain", "--json").json["causes"], mcprig("show", "--json").findings()
    for cause in found:
        assert cause["blame"] in {each["blame"] for each in findings if cause["trials"][0] in each["trials"]}
    return {cause["cause"]: (cause["blame"], len(cause["trials"])) for cause in found}


def failing_with(text):
    return f"{{isError: true, content: [{{type: text, text: '{text}'}}]}}"


def test_explain_groups_failures_by_cause():
    write_spec(
        f"""
        - {{name: a, call: add, with: {{a: one, b: 2}}}}
        - {{name: b, call: add, with: {{a: 1}}}}
        - {{name: c, call: add, with: {{a: 400, b: 1}}, expect: {{text: token}}}}
        - {{name: d, call: ad}}
        - {{name: e, call: say, with: {failing_with("401 Unauthorized")}}}
        - {{name: f, call: say, with: {failing_with("connect ECONNREFUSED")}}}
        - {{name: g, call: say, with: {failing_with("unexpected token")}}}
        - {{name: h, call: say, with: {{content: 5}}}}
        - {{name: i, call: wait, timeout: 0.2, expect: {{progress: true}}}}
        - {{name: j, call: crash}}
        """
    )
    mcprig("run")
    assert causes() == {
        "bad-arguments": ("test", 2),
        "wrong-expectation": ("server", 1),
        "unknown-name": ("test", 1),
        "auth": ("server", 1),
        "backend-down": ("server", 1),
        "tool-error": ("server", 1),
        "protocol": ("server", 1),
        "timeout": ("server", 1),
        "crash": ("server", 1),
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variant", "tests", "cause"),
    [
        ("subtracts", ADDS, {"changed-result": ("server", 1)}),
        ("add_needs_c", ADDS, {"changed-schema": ("test", 1)}),
        ("logged", ADDS.replace("3", "4"), {"wrong-expectation": ("server", 1)}),
        ("exits_at_start", ADDS + ADDS.replace("adds", "more"), {"server-down": ("server", 2)}),
    ],
)
def test_explain_knows_from_the_last_pass_what_has_changed(variant, tests, cause):
    write_spec(ADDS, ("both",))
    mcprig("run")
    assert causes() == {}
    write_spec(tests, ("both", variant))
    mcprig("run")
    assert causes() == cause


def test_explain_a_401():
    write_spec(ADDS)
    with named("http", "both", "needs_token") as server:
        assert mcprig("run", *server).code == 3
    assert causes() == {"auth": ("environment", 1)}


def test_pruning_leaves_a_run_in_progress_however_old(monkeypatch):
    write_spec(ADDS)
    assert [mcprig("run").code for _ in range(2)] == [0, 0]
    with closing(History()) as history:
        going, ended = history.headers()
        going.report, going.pid = None, os.getpid()
        history.finish(going, {})
        later = time.time() + 3 * 86_400
        monkeypatch.setattr(time, "time", lambda: later)
        assert [run.id for run in prune(0, None).runs] == [ended.id]
        assert len(history.load(going).trials) == 1
        with pytest.raises(UsageError, match="just been pruned"):
            history.load(ended)
