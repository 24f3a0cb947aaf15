"""From how a step ended, and what the rules found, to a verdict."""

from mcprig.core.finding import Acceptance, Blame, Finding, Level
from mcprig.core.results import Verdict
from mcprig.probes import NotApplicable, ServerUnresponsive
from mcprig.wire.errors import CannotOpen

Outcome = str | Exception | None  # a remark, or why the step did not finish


def verdict_of(
    outcome: Outcome, findings: list[Finding], acceptance: Acceptance
) -> tuple[Verdict, str | None]:
    if outcome is None and not findings:
        return Verdict.PASSED, None
    faults = [finding for finding in findings if finding.blame is Blame.SERVER]
    if failing := next(filter(acceptance.counts, sorted(faults, key=lambda fault: fault.level.rank)), None):
        return Verdict.FAILED, failing.message
    # Accepting an obstacle does not make the server's answer known.
    obstacles = (each for each in findings if each.blame is not Blame.SERVER and each.level is not Level.INFO)
    if obstacle := next(obstacles, None):
        return Verdict.ERROR, obstacle.message
    if not isinstance(outcome, Exception):
        return Verdict.PASSED, outcome
    if isinstance(outcome, NotApplicable):
        return Verdict.SKIPPED, str(outcome)
    if isinstance(outcome, ServerUnresponsive) and (
        warning := next((f for f in faults if f.level is Level.WARNING), None)
    ):
        return Verdict.PASSED, warning.message
    if accepted := next((fault for fault in faults if fault.level is Level.ERROR), None):
        verdict = Verdict.INCONCLUSIVE if isinstance(outcome, CannotOpen) else Verdict.SKIPPED
        return verdict, f"accepted: {accepted.message}"
    return Verdict.ERROR, str(outcome)
