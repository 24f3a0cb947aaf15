"""Several models and runs: the grid, the exit code, comparing, resuming and replaying."""

import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.engine.evals.support import SEARCH, entry, errors, expects, part, run, write
from tests.support import MCPRIG, command, mcprig, processes_in, wait_until
from tests.systems import open_terminal

CALLS = expects(calls=["search"])


def two_models(scripted, tests):
    model = scripted(
        part("sometimes", "No.", model="^weak", times=2),
        part("never", "No.", model="^weak"),
        part(".", SEARCH),
    )
    write(
        model,
        dict.fromkeys(tests, CALLS),
        models={name: entry(model, model=name) for name in ("good", "weak")},
        matrix={"models": ["good", "weak"], "runs": 3},
    )


def test_the_grid_the_scorecard_and_the_figures(scripted):
    two_models(scripted, ["always", "sometimes", "never <b>|"])
    finished = mcprig("run", "--markdown", "a.md", "--html", "a.html", "--junit", "a.xml")
    rows = [" ".join(line.split()) for line in finished.out.splitlines()]

    assert finished.code == 1
    assert {
        "always 3/3 3/3",
        "sometimes 3/3 1/3 flaky",
        "never <b>| 3/3 0/3",
        "pass rate 100% (9/9) 44% (4/9)",
        "pass^3 100% 33%",
    } <= set(rows)
    assert "| never \\<b\\>\\| | ✅ 3/3 | ❌ 0/3 |" in Path("a.md").read_text()
    assert ">never &lt;b&gt;|</th>" in Path("a.html").read_text()
    assert 'name="always [weak #3]"' in Path("a.xml").read_text()
    assert [cause["cause"] for cause in mcprig("explain", "--json").json["causes"]] == ["agent-choice"]


def test_the_grid_fills_in_a_terminal_as_trials_end(scripted):
    write(scripted(part(".", SEARCH), latency=0.2), {"slow": CALLS})
    ours, theirs = open_terminal()
    with subprocess.Popen(
        [*MCPRIG, "run", "--runs", "3", "--concurrency", "1"],
        stdout=subprocess.DEVNULL,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    ):
        os.close(theirs)
        seen = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                seen += chunk
    os.close(ours)
    assert 0 < seen.index(b"1/1") < seen.index(b"2/2")


@pytest.mark.slow
@pytest.mark.parametrize(("least", "code"), [("0.5", 0), ("75%", 3), ("0.8", 1)])
def test_min_pass_holds_only_if_no_undecided_trial_could_overturn_it(scripted, least, code):
    model = scripted(part("down", {"status": 500}), part("wrong", "No."), part(".", SEARCH))
    write(model, dict.fromkeys(["one", "two", "wrong", "down"], CALLS))
    assert run("--min-pass", least).code == code


def test_min_pass_allows_for_a_model_and_not_for_a_server(scripted):
    model = scripted(part("wrong", "No."), part(".", SEARCH))
    asks = dict.fromkeys(["one", "two", "three", "wrong"], CALLS)
    write(model, asks)
    assert run("--min-pass", "50%", "--junit", "out.xml").code == 0
    assert 'failures="0"' in Path("out.xml").read_text()
    write(model, asks | {"scripted": SEARCH | {"expect": {"text": "no such thing"}}})
    assert run("--min-pass", "50%").code == 1
    write(model, {name: asks[name] for name in ("one", "wrong", "two", "three")})
    assert run("--min-pass", "50%", "--bail", "--concurrency", "1").code == 3


def test_compare_tells_a_regression_from_noise(scripted):
    def saved(name, failing):
        write(
            scripted(part(f"^t[0-{failing - 1}]" if failing else "^$", "No."), part(".", SEARCH)),
            {f"t{n}": CALLS for n in range(6)},
        )
        Path(name).write_text(run("--runs", 2).out)

    saved("good.json", 0)
    saved("one.json", 1)
    saved("five.json", 5)
    for old, new, code, outcome in [
        ("good.json", "one.json", 0, "too-few"),
        ("good.json", "last", 1, "worse"),
        ("five.json", "good.json", 0, "better"),
    ]:
        compared = mcprig("compare", old, new, "--json")
        assert compared.code == code
        assert compared.json["overall"]["outcome"] == outcome
    assert (
        "REGRESSION  100% to 17% on 6 tests (0 up, 5 down, p = 0.031)"
        in mcprig("compare", "good.json", "last").out
    )
    assert mcprig("compare", "mcprig.yaml", "last").code == 2


@pytest.mark.slow
def test_a_killed_run_is_resumed_with_only_what_it_had_not_finished(scripted, folder):
    write(model := scripted(part(".", SEARCH), latency=0.05), {"t": CALLS})
    with subprocess.Popen(
        [*MCPRIG, "run", "--runs", "30", "--concurrency", "2"], stdout=subprocess.DEVNULL
    ) as first:
        wait_until(lambda: len(model.requests) >= 20)
        first.kill()
    kept, asked = mcprig("show", "--json").json, len(model.requests)
    resumed = run("--resume", kept["run"])

    assert 0 < kept["summary"]["passed"] < 30
    assert resumed.code == 0
    assert resumed.json["run"] == kept["run"]
    assert [each["repeat"] for each in resumed.json["results"]] == list(range(1, 31))
    assert len(model.requests) - asked == 2 * (30 - kept["summary"]["passed"])
    assert mcprig("show", "--json").json["summary"] == resumed.json["summary"]
    wait_until(lambda: not processes_in(folder))
    write(model, {"t": expects(never=["search"])})
    assert "has changed" in run("--resume", "last").json["message"]


def test_a_replay_blames_a_tool_that_has_broken_since(scripted):
    model = scripted(part(".", SEARCH, "${result}"))
    write(model, {"tea": CALLS})
    assert run("--record").code == 0

    write(model, {"tea": CALLS}, server={"command": command("legacy", "shop", "search_has_no_database")})
    assert errors(run("--replay")) == {("recording-fresh", "server")}
    assert [each["cause"] for each in mcprig("explain", "--json").json["causes"]] == ["tool-error"]

    write(model, {"tea": CALLS}, inject={"search": "fetch failed"})
    injected = run("--replay")
    assert errors(injected) == {("recording-fresh", "evidence")}
    assert "fetch failed" in injected.json["results"][0]["reason"]


def test_a_recording_replays_with_no_model_until_a_request_changes(scripted):
    model = scripted(part(".", SEARCH, "${result}"))
    tests, keyed = {"tea": expects(mentions="count")}, {"m": entry(model, api_key="${env:MINE}")}
    write(model, tests, models=keyed)
    assert errors(run("--replay")) == {("recording-fresh", "evidence")}
    assert run("--record", env={"MINE": "sk-12345678"}).code == 0
    (recording,) = Path("__recordings__").rglob("*.json")

    replayed = run("--replay")
    assert replayed.code == 0
    assert replayed.json["usage"]["cost"] == 0
    assert len(model.requests) == 2
    assert json.loads(recording.read_text())["format"] == 1
    for changed, says in [
        ({"agent": {"system": "New."}}, "system prompt"),
        ({"stubs": {"search": "count 4"}}, "result of search"),
        ({"server": {"command": command("legacy", "shop", "another_dotted_name")}}, "tools"),
    ]:
        write(model, tests, models=keyed, **changed)
        stale = run("--replay")
        assert stale.code == 3, stale.out
        assert says in stale.json["results"][0]["reason"], stale.out
