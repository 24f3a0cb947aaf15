"""`explain`, in both its forms, and the summaries of `serve` agree with the run."""

from itertools import product

import pytest

from mcprig.actions.compat.explain_workbench import failures_in, groups_in, groups_of, has_passed
from mcprig.actions.explain import explanation_of
from mcprig.actions.history import report_of
from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.outline import RunOutline
from mcprig.core.results import Coverage, KindCoverage, Report, TrialResult, Verdict
from mcprig.core.settings import RunSettings
from mcprig.engine.verdicts import decide
from mcprig.planning.registry import load_registry
from mcprig.serve.bench_tools import summarize_report
from mcprig.store.records import RunHeader, StoredRun, StoredTrial
from tests.support import mcprig, write_spec

MISLEADING = "401 Unauthorized, connection timed out, unknown tool"


def finding(rule, blame=Blame.SERVER, level=Level.ERROR, message=MISLEADING):
    words = {"message": message, "fix": f"Mend {rule}.", "fingerprint": rule + message}
    return Finding(rule=rule, level=level, blame=blame, subject=None, trials=["f::t"], **words)


def run_with(findings, outcome=None, verdict=None, of_the_run=()):
    load_registry()
    decision = decide(findings, RunSettings(), outcome)
    result = TrialResult(id="f::t", case="f::t", name="t", verdict=decision.verdict, reason=decision.reason)
    coverage = Coverage(*[KindCoverage()] * 3)
    report = Report(
        run="r", verdict=verdict or decision.verdict, coverage=coverage, findings=list(of_the_run)
    )
    header = RunHeader(id="r", started=0, command="check", label="", folder="", pid=0, report=report)
    return StoredRun(header, RunOutline([]), [StoredTrial("s", result, findings, [])], {})


def summary_of(run):
    return summarize_report(report_of(run))[0].text("en")


def test_every_rule_with_every_blame_is_explained_as_the_run_decided():
    beside = finding("server-stays-up", level=Level.WARNING, message="only a warning")
    for rule, blame in product(load_registry().rules, Blame):
        run = run_with([beside, finding(rule, blame)])
        explanation = explanation_of(run)
        (cause,) = explanation.causes
        assert (explanation.verdict, cause.blame) == (run.trials[0].result.verdict, blame), rule
        assert cause.trials == ["f::t"]
        assert MISLEADING in cause.examples[0]
        assert f"{rule}: {MISLEADING}" in summary_of(run)
        (group,) = groups_of(explanation)
        assert (group.description, group.advice, group.tests) == (cause.summary, cause.advice, ["t"])
        assert (group.category == "auth") == (rule == "access-granted"), rule
        is_tool_error = blame is Blame.SERVER and rule in ("recording-fresh", "agent-answers")
        if not (rule.startswith("expect-") or is_tool_error):
            assert cause.advice == f"Mend {rule}."
            assert group.category != "assertion" or blame is Blame.AGENT, rule


def test_a_failure_comes_before_an_obstacle_and_a_warning_is_never_the_cause():
    obstacle = finding("server-reachable", Blame.ENVIRONMENT, message="no route")
    assert [each.cause for each in explanation_of(run_with([obstacle, finding("secrets-kept")])).causes] == [
        "leak"
    ]
    run = run_with([finding("server-stays-up", level=Level.WARNING)], OSError("the disk is full"))
    (cause,) = explanation_of(run).causes
    assert (cause.blame, cause.examples) == (Blame.EVIDENCE, ["t: the disk is full"])
    assert "the disk is full" in summary_of(run)


def test_a_run_that_did_not_pass_always_has_a_cause():
    assert explanation_of(run_with([])).causes == []
    for verdict in (Verdict.INCONCLUSIVE, Verdict.ERROR):
        assert [each.cause for each in explanation_of(run_with([], verdict=verdict)).causes] == ["undecided"]
    gate = finding("min-coverage", Blame.TEST)
    gate.trials = []
    run = run_with([], verdict=Verdict.FAILED, of_the_run=[gate])
    assert [each.cause for each in explanation_of(run).causes] == ["coverage"]
    assert "min-coverage" in summary_of(run)


@pytest.mark.parametrize(
    ("test", "category"),
    [
        ({"assertionResults": [{"assertion": {"kind": "expect-text"}, "message": MISLEADING}]}, "assertion"),
        ({"assertionResults": [{"assertion": {"kind": "rule", "label": "secrets-kept"}}]}, "protocol"),
        ({"assertionResults": [{"message": MISLEADING}], "rawResult": {}}, "assertion"),
        ({"error": MISLEADING}, "auth"),
    ],
)
def test_a_report_that_is_not_stored_is_read_by_its_rules_before_its_words(test, category):
    (group,) = groups_in(failures_in({"tests": [{"testId": "t", "status": "failed"} | test]}))
    assert group.category == category


def test_a_report_has_passed_only_if_a_test_has():
    assert has_passed({"tests": [{"status": "passed"}]})
    for report in (
        {"failures": []},
        {"tests": [{"status": "skipped"}]},
        {"passed": 1, "verdict": "inconclusive"},
    ):
        assert not has_passed(report)


def test_a_refusal_of_wrong_arguments_is_the_tests_fault_unless_it_was_expected():
    write_spec(
        """
        - {name: wrong, call: add, with: {a: one, b: 2}, expect: {data: {sum: 3}}}
        - {name: excused, call: add, with: {a: one, b: 2}, xfail: true}
        - {name: on purpose, call: add, with: {a: one, b: 2}, expect: {error: {contains: never said}}}
        """
    )
    run = mcprig("run", "--json")
    blames = {trial.partition("::")[2]: each["blame"] for each in run.findings() for trial in each["trials"]}
    assert blames == {"wrong": "test", "excused": "test", "on purpose": "server"}
    assert set(run.by_name().values()) == {"failed"}
