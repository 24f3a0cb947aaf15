"""Decides the verdict of a trial and of a run, for every front end."""

from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from mcprig.core.evidence import Exchange
from mcprig.core.finding import Blame, Finding, Level, is_fault
from mcprig.core.registry import REGISTRY, RuleKind
from mcprig.core.results import (
    BAILED,
    EXPECTED_FAILURE,
    STOPPED,
    Report,
    RunState,
    Summary,
    TrialResult,
    TrialStatus,
    Verdict,
)
from mcprig.core.settings import RunSettings
from mcprig.engine.cancellation import TrialStopped
from mcprig.probes import Incomplete, NotApplicable, ServerUnresponsive
from mcprig.rules.stand_ins import without_consequences
from mcprig.rules.upstream import UPSTREAM_TIMEOUT
from mcprig.wire.errors import CannotOpen

Outcome = str | Exception | None  # a remark on a trial that finished, or why it did not finish
_NEVER_EXCUSED = ("sessions-isolated", "secrets-kept", "server-stays-up")
_NOT_ABOUT_CONTENT = ("expect-error", "expect-max-seconds")
_WORST_FIRST = (Verdict.FAILED, Verdict.ERROR, Verdict.INCONCLUSIVE, Verdict.SKIPPED, Verdict.PASSED)


class Decision(NamedTuple):
    verdict: Verdict
    reason: str | None = None
    findings: Sequence[Finding] = ()  # that led to it


PASSED = Decision(Verdict.PASSED)


def decide(
    findings: Sequence[Finding],
    settings: RunSettings,
    outcome: Outcome = None,
    fixture_failures: Sequence[Finding] = (),
) -> Decision:
    """`fixture_failures` come from a test's setup or teardown. They leave it undecided, and never fail it."""
    if not (findings or outcome or fixture_failures):
        return PASSED
    causes: dict[Verdict, list[Finding]] = {}
    for finding in sorted(without_consequences(findings), key=lambda finding: finding.level.rank):
        causes.setdefault(_verdict_for(finding, settings), []).append(finding)
    for finding in fixture_failures:
        verdict = Verdict.INCONCLUSIVE if finding.blame is Blame.EVIDENCE else Verdict.ERROR
        causes.setdefault(verdict, []).append(finding)
    causes.pop(Verdict.PASSED, None)
    decisions = [
        Decision(verdict, ("accepted: " if verdict is Verdict.SKIPPED else "") + found[0].message, found)
        for verdict, found in causes.items()
    ]
    return worst([*decisions, _decide_outcome(outcome, findings)])


def worst(decisions: Iterable[Decision]) -> Decision:
    """Of several that are equally bad, the first."""
    return min(decisions, key=lambda decision: _WORST_FIRST.index(decision.verdict))


def _verdict_for(finding: Finding, settings: RunSettings) -> Verdict:
    if finding.level is Level.INFO:
        return Verdict.PASSED
    # Accepting an obstacle does not make the server's answer known.
    if finding.blame is Blame.ENVIRONMENT or (_is_protocol(finding) and finding.blame is not Blame.SERVER):
        return Verdict.ERROR
    if finding.blame is Blame.EVIDENCE:
        return Verdict.INCONCLUSIVE
    if settings.counts(finding):
        return Verdict.FAILED
    # A test ends at the step that fails, so it has not passed even if that failure is accepted.
    ends_the_test = REGISTRY.rules[finding.rule].kind in (RuleKind.EXPECTATION, RuleKind.STEP)
    return Verdict.SKIPPED if ends_the_test else Verdict.PASSED


def _is_protocol(finding: Finding) -> bool:
    return REGISTRY.rules[finding.rule].kind is RuleKind.PROTOCOL


def _decide_outcome(outcome: Outcome, findings: Sequence[Finding]) -> Decision:
    if not isinstance(outcome, Exception):
        return Decision(Verdict.PASSED, outcome)
    if isinstance(outcome, TrialStopped):
        return Decision(Verdict.ERROR, STOPPED)
    if isinstance(outcome, NotApplicable):
        return Decision(Verdict.SKIPPED, str(outcome))
    if isinstance(outcome, Incomplete):
        return Decision(Verdict.INCONCLUSIVE, str(outcome))
    faults = {
        each.level: each for each in reversed(findings) if each.blame is Blame.SERVER and _is_protocol(each)
    }
    if isinstance(outcome, ServerUnresponsive) and (warning := faults.get(Level.WARNING)):
        return Decision(Verdict.PASSED, warning.message)
    if hang := next((each for each in findings if each.rule == UPSTREAM_TIMEOUT.id), None):
        return Decision(Verdict.SKIPPED if hang.suppressed else Verdict.FAILED, hang.message, [hang])
    if accepted := faults.get(Level.ERROR):
        verdict = Verdict.INCONCLUSIVE if isinstance(outcome, CannotOpen) else Verdict.SKIPPED
        return Decision(verdict, f"accepted: {accepted.message}")
    return Decision(Verdict.ERROR, str(outcome))


def decide_xfail(
    result: TrialResult,
    findings: Sequence[Finding],
    settings: RunSettings,
    reason: str,
    subjects: Container[str] | None = None,
) -> None:
    """Excuses a failure that is expected."""
    failing = list(filter(settings.counts, findings))
    if result.verdict is Verdict.FAILED and all(xfail_excuses(each, subjects) for each in failing):
        for finding in failing:
            finding.suppressed = True
        result.verdict, result.reason = Verdict.SKIPPED, f"{EXPECTED_FAILURE} ({reason}): {result.reason}"


def xfail_excuses(finding: Finding, subjects: Container[str] | None = None) -> bool:
    """Not a mistake in the test, an obstacle, or a fault outside the `subjects` that the test uses."""
    if finding.blame in (Blame.TEST, Blame.ENVIRONMENT):
        return False
    if not _is_protocol(finding):
        return True
    return bool(finding.subject) and (subjects is None or finding.subject in subjects)


def decide_request(decision: Decision, exchange: Exchange) -> Decision:
    """A single request that the user makes, with nothing expected of it, must also succeed."""
    if decision.verdict is Verdict.PASSED and not exchange.succeeded:
        return Decision(Verdict.FAILED, f"{exchange.method} got {exchange.outcome}")
    return decision


def decide_run(report: Report) -> Verdict:
    """Of a run that is not complete, only a failure is known."""
    of_the_run = (each for each in report.findings if not (each.suppressed or each.trials))
    if any(each.level is Level.ERROR for each in of_the_run):
        return Verdict.FAILED
    is_within_max_errors = report.load and report.load.errors and not report.load.has_too_many_errors
    verdict = _decide_within_max_errors(report) if is_within_max_errors else _decide_trials(report)
    is_cut_short = report.state is not RunState.ENDED
    if verdict is Verdict.PASSED and (is_cut_short or _has_bailed(report)):
        return Verdict.INCONCLUSIVE
    errors = (each for each in report.results if each.verdict is Verdict.ERROR)
    if (
        verdict is Verdict.ERROR
        and is_cut_short
        and all(each.status is not TrialStatus.UNDECIDED for each in errors)
    ):
        return Verdict.INCONCLUSIVE
    return verdict


def _decide_trials(report: Report) -> Verdict:
    rated = _rated_trials(report)
    others = Summary.of(each for each in report.results if each.id not in rated) if rated else report.summary
    verdicts = [_decide_by_counts(others)] if not rated or others.total > others.skipped else []
    if rated and report.min_pass is not None:
        verdicts.append(_decide_by_rate(Summary.of(rated.values()), report.min_pass))
    return min(verdicts, key=_WORST_FIRST.index)


def max_errors_excuses(findings: Iterable[Finding], has_tenants: bool) -> bool:
    """It allows for calls that fail under a load, and not for a leak, a crash or a mistake in the test.

    Where there are tenants, a wrong answer may be another's.
    """
    for finding in (each for each in findings if each.level is Level.ERROR and not each.suppressed):
        is_expectation = REGISTRY.rules[finding.rule].kind is RuleKind.EXPECTATION
        may_be_anothers = has_tenants and is_expectation and finding.rule not in _NOT_ABOUT_CONTENT
        if may_be_anothers or finding.blame is Blame.TEST or finding.rule in _NEVER_EXCUSED:
            return False
    return True


def _decide_within_max_errors(report: Report) -> Verdict:
    excused = {trial for each in report.results if each.load for trial in each.load.failed_trials}
    return _decide_by_counts(Summary.of(each for each in report.results if each.id not in excused))


def _rated_trials(report: Report) -> dict[str, TrialResult]:
    """The trials that --min-pass is about. It allows for a model's chance, and for no one's fault."""
    if report.min_pass is None:
        return {}
    faulty = {trial for each in report.findings if is_fault(each) for trial in each.trials}
    with_a_model = (each for each in report.results if each.agent or each.score is not None)
    return {
        each.id: each
        for each in with_a_model
        if each.verdict is not Verdict.SKIPPED and each.id not in faulty
    }


def _has_bailed(report: Report) -> bool:
    return bool(report.summary.skipped) and any(result.reason == BAILED for result in report.results)


def _decide_by_rate(summary: Summary, min_pass: float) -> Verdict:
    """The verdict holds only if no undecided trial could overturn it."""
    needed = min_pass * summary.total - 1e-9
    if summary.passed >= needed and summary.passed + summary.failed:
        return Verdict.PASSED
    return Verdict.FAILED if summary.total - summary.failed < needed else Verdict.INCONCLUSIVE


def _decide_by_counts(summary: Summary) -> Verdict:
    if summary.failed:
        return Verdict.FAILED
    if summary.error:
        return Verdict.ERROR
    return Verdict.PASSED if summary.passed and not summary.inconclusive else Verdict.INCONCLUSIVE


def withhold_pass(report: Report, note: str | None = None) -> None:
    """A run that left out what it was asked for is no pass."""
    if report.verdict is Verdict.PASSED:
        report.verdict = Verdict.INCONCLUSIVE
        report.notes += filter(None, [note])
