"""Decides the verdict of a trial and of a run, for every front end."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mcprig.core.evidence import Exchange
from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.registry import REGISTRY, RuleKind
from mcprig.core.results import Report, Summary, TrialResult, Verdict
from mcprig.core.settings import RunSettings
from mcprig.probes import Incomplete, NotApplicable, ServerUnresponsive
from mcprig.wire.errors import CannotOpen

Outcome = str | Exception | None  # a remark on a trial that finished, or why it did not finish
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
    for finding in sorted(findings, key=lambda finding: finding.level.rank):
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
    if isinstance(outcome, NotApplicable):
        return Decision(Verdict.SKIPPED, str(outcome))
    if isinstance(outcome, Incomplete):
        return Decision(Verdict.INCONCLUSIVE, str(outcome))
    faults = {
        each.level: each for each in reversed(findings) if each.blame is Blame.SERVER and _is_protocol(each)
    }
    if isinstance(outcome, ServerUnresponsive) and (warning := faults.get(Level.WARNING)):
        return Decision(Verdict.PASSED, warning.message)
    if accepted := faults.get(Level.ERROR):
        verdict = Verdict.INCONCLUSIVE if isinstance(outcome, CannotOpen) else Verdict.SKIPPED
        return Decision(verdict, f"accepted: {accepted.message}")
    return Decision(Verdict.ERROR, str(outcome))


def decide_xfail(
    result: TrialResult, findings: Sequence[Finding], settings: RunSettings, reason: str
) -> None:
    """Excuses a failure that is expected. A mistake in the test is not, and nor is an unrelated fault."""
    failing = list(filter(settings.counts, findings))
    is_unrelated = any(
        each.blame is Blame.TEST or (_is_protocol(each) and not each.subject) for each in failing
    )
    if result.verdict is Verdict.FAILED and not is_unrelated:
        for finding in failing:
            finding.suppressed = True
        result.verdict, result.reason = Verdict.SKIPPED, f"expected failure ({reason}): {result.reason}"


def decide_request(decision: Decision, exchange: Exchange) -> Decision:
    """A single request that the user makes, with nothing expected of it, must also succeed."""
    if decision.verdict is Verdict.PASSED and not exchange.succeeded:
        return Decision(Verdict.FAILED, f"{exchange.method} got {exchange.outcome}")
    return decision


def decide_run(
    summary: Summary, run_findings: Sequence[Finding], min_pass: float | None, is_complete: bool
) -> Verdict:
    """`run_findings` belong to no trial. Of a run that is not complete, only a failure is known."""
    if any(not finding.suppressed for finding in run_findings):
        return Verdict.FAILED
    verdict = _decide_by_counts(summary, min_pass)
    return Verdict.INCONCLUSIVE if verdict is Verdict.PASSED and not is_complete else verdict


def _decide_by_counts(summary: Summary, min_pass: float | None) -> Verdict:
    if min_pass is not None and (trials := summary.total - summary.skipped):
        # The verdict holds only if no undecided trial could overturn it.
        needed = min_pass * trials - 1e-9
        if summary.passed >= needed and summary.passed + summary.failed:
            return Verdict.PASSED
        return Verdict.FAILED if trials - summary.failed < needed else Verdict.INCONCLUSIVE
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
