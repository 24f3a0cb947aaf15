"""A run that is stopped or killed keeps what its trials had done, and what they had cost."""

import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from mcprig.actions.history import load_run
from mcprig.core.errors import UsageError
from tests.engine.evals.every_outcome import COUNTS, waiting_after_the_order, write_suite
from tests.engine.evals.support import trial
from tests.support import MCPRIG, mcprig, stdio, wait_until, write_spec
from tests.systems import INTERRUPTIBLE, interrupt

ORDERING = "order [good #1]"


def cost_of_trials(report):
    return sum(
        each[part]["cost"] for each in report["results"] for part in ("usage", "judge_usage") if each[part]
    )


def assert_the_order_is_kept(shown):
    (call,) = shown["report"]["transcript"]["rounds"][0]["turns"][0]["calls"]
    assert (call["name"], call["fate"]) == ("place_order", "ran")
    assert '"name": "place_order"' in json.dumps(shown["trace"])
    assert shown["result"]["usage"]["cost"] > 0


def test_a_stopped_trial_keeps_its_calls_and_its_cost_and_a_resume_pays_for_both(scripted):
    write_suite(scripted)
    with waiting_after_the_order("--json", "--junit", "report.xml") as process:
        interrupt(process)
        stopped = json.loads(process.communicate()[0])

    assert (stopped["state"], stopped["summary"]["stopped"], stopped["summary"]["not_run"]) == (
        "stopped",
        1,
        7,
    )
    assert {(each["name"], each["model"]): each["trials"] for each in stopped["not_run"]} == {
        ("order", "good"): 1,
        ("order", "weak"): 2,
        ("later", "good"): 2,
        ("later", "weak"): 2,
    }
    assert stopped == mcprig("show", "--json").json
    assert ElementTree.parse("report.xml").find(".//testcase[@name='later [weak]']/skipped") is not None
    assert_the_order_is_kept(first := trial(ORDERING))

    started = load_run(None).header.started
    resumed = mcprig("run", "--resume", "last", "--json").json
    assert (resumed["state"], resumed["summary"]["total"], resumed["not_run"]) == ("ended", 23, [])
    assert resumed["usage"]["cost"] == pytest.approx(
        cost_of_trials(resumed) + first["result"]["usage"]["cost"]
    )
    assert "attempts before it was resumed $0.0" in " ".join(mcprig("show").out.split())
    assert load_run(None).header.started == started


@pytest.mark.slow
def test_a_killed_trial_keeps_them_too(scripted):
    write_suite(scripted)
    with waiting_after_the_order() as process:
        assert "RUNNING  2 failed, 8 passed, 4 undecided, 1 running, 7 waiting" in mcprig("show").out
        process.kill()
        process.wait()

    assert f"UNFINISHED  {COUNTS}" in mcprig("show").out
    assert_the_order_is_kept(first := trial(ORDERING))
    assert "killed" in first["result"]["reason"]
    resumed = mcprig("run", "--resume", "last", "--json").json
    assert resumed["summary"]["stopped"] == 0
    assert resumed["usage"]["cost"] == pytest.approx(
        cost_of_trials(resumed) + first["result"]["usage"]["cost"]
    )


@pytest.mark.slow
def test_judging_a_stopped_run_again_leaves_it_stopped_and_costs_only_the_judge(scripted):
    write_suite(scripted)
    with waiting_after_the_order() as process:
        assert "still going on" in mcprig("regrade").err
        interrupt(process)
        process.communicate()

    for _ in range(2):
        again = mcprig("regrade", "--json")
        judged = [each["judge_usage"]["cost"] for each in again.json["results"] if each["judge_usage"]]
        assert (again.code, again.json["state"], len(judged)) == (1, "stopped", 4)
        assert again.json["usage"]["cost"] == pytest.approx(sum(judged))
    assert f"STOPPED  {COUNTS}" in mcprig("show").out
    assert mcprig("runs").out.count("(judged again)") == 2


def has_sent(words):
    try:
        return any(words in line[2] for each in load_run(None).trials for line in each.lines)
    except UsageError:
        return False


@pytest.mark.parametrize("command", ["run", pytest.param("check", marks=pytest.mark.slow)])
@pytest.mark.parametrize("ending", [interrupt, pytest.param(subprocess.Popen.kill, marks=pytest.mark.slow)])
def test_a_call_that_waits_for_its_answer_is_stopped_and_blames_nobody(command, ending):
    server = ("legacy", "waits_at_a_gate")
    write_spec(
        """
        - name: waits
          call: look
          teardown: [{call: add, with: {a: 1, b: 2}, expect: {data: {sum: 0}}}]
        - {name: after, call: add, with: {a: 1, b: 2}}
        """,
        server,
    )
    words = ["run"] if command == "run" else ["check", "--protocol", "2025-11-25", *stdio(*server)]
    with subprocess.Popen([*MCPRIG, *words], stdout=subprocess.DEVNULL, **INTERRUPTIBLE) as process:
        try:
            wait_until(lambda: has_sent(b'"name":"look"') and Path("calls").exists())
            ending(process)
            process.wait()
        finally:
            process.kill()

    report = mcprig("show", "--json").json
    assert (report["verdict"], report["summary"]["failed"]) == ("inconclusive", 0)
    assert report["summary"]["stopped"] >= 1
    assert report["summary"]["not_run"] == (command == "run")
    assert [each for each in report["findings"] if each["level"] == "error"] == []
    assert has_sent(b'"name":"look"')


def stop_at_the_gate(*flags):
    Path("calls").unlink(missing_ok=True)
    with subprocess.Popen(
        [*MCPRIG, "run", "--json", *flags], stdout=subprocess.PIPE, **INTERRUPTIBLE
    ) as process:
        try:
            wait_until(Path("calls").exists)
            interrupt(process)
            Path("calls").unlink()
            return json.loads(process.communicate()[0])
        finally:
            process.kill()


@pytest.mark.slow
def test_an_accepted_fault_does_not_excuse_a_stopped_test():
    write_spec("- {name: waits, call: look}", ("legacy", "waits_at_a_gate", "prints_a_banner"))
    (result,) = stop_at_the_gate("--ignore", "stdout-clean")["results"]

    assert (result["verdict"], result["reason"]) == ("error", "it was stopped on request")


@pytest.mark.slow
def test_a_check_after_the_test_that_failed_before_the_stop_stands():
    test = (
        "- {name: adds, call: is_open, teardown: [{call: add, with: {a: 1, b: 2}, expect: {data: {sum: 0}}}]}"
    )
    write_spec(test, ("legacy", "waits_at_a_gate"), head="teardown: [{call: look}]\n")

    assert [each["verdict"] for each in stop_at_the_gate()["results"]] == ["failed"]


@pytest.mark.slow
def test_a_resumed_run_that_is_stopped_again_still_has_its_earlier_attempts():
    tests = """
    - name: waits the second time
      setup: [{exec: [sh, -c, "test -e once && touch calls && sleep 600 || touch once"]}]
      call: is_open
    - {name: miscounts, call: add, with: {a: 1, b: 2}, expect: {data: {sum: 0}}}
    - {name: waits, call: look}
    """
    write_spec(tests, ("legacy", "waits_at_a_gate"))
    stop_at_the_gate()
    again, shown = stop_at_the_gate("--resume", "last"), mcprig("show", "--json").json

    assert [each["verdict"] for each in again["results"]] == ["error", "failed", "error"]
    assert (again["summary"], again["not_run"]) == (shown["summary"], [])
