"""Turns an attempt at a test into its findings and its verdict."""

from collections.abc import Iterable

from msgspec import Struct

from mcprig.core.app_evidence import AppGone
from mcprig.core.events import TrialFinished
from mcprig.core.evidence import Record, ServerLabel, Stderr
from mcprig.core.finding import Blame, Finding, Level, fingerprint
from mcprig.core.plan import SessionPlan, SuiteConfig, TestCase
from mcprig.core.results import Mutations, TrialResult, Verdict
from mcprig.core.secrets import redacted_finding
from mcprig.core.text import count, last_lines
from mcprig.engine.context import RunContext
from mcprig.engine.failures import StepFailure, StepProblem
from mcprig.engine.reproduce import rerun
from mcprig.engine.server_session import ServerSession
from mcprig.engine.verdicts import verdict_of
from mcprig.matchers import Mismatch
from mcprig.rules import RULES, Grader
from mcprig.rules.liveness import STARTS_IN_TIME
from mcprig.wire.errors import CannotOpen, WireError

_EITHER = "Correct the server. If its answer is right, correct the expectation."


class TestAttempt(Struct, gc=False):
    case: TestCase
    stops: list[
        tuple[StepFailure | WireError | AppGone, str | None]
    ]  # each with its phase, if not the test itself
    records: list[Record]
    breaches: list[Finding]
    duration: float = 0.0
    snapshots_written: int = 0
    mutations: Mutations | None = None


class ResultBuilder:
    def __init__(
        self, run: RunContext, session: SessionPlan, suite: SuiteConfig, links: Iterable[ServerSession]
    ) -> None:
        self._run = run
        self._session = session
        self._file = suite.file
        quiet = (Level.INFO,) if run.plan.acceptance.strict else (Level.INFO, Level.WARNING)
        self._graders = [
            (
                link,
                ServerLabel(link.name),
                Grader(run.settings[link.name], is_pinned=bool(link.revision), told_once=quiet),
            )
            for link in links
        ]
        self._protocol: str | None = None
        self._ungraded: list[tuple[Grader, list[Record]]] = []

    def unattempted(self, case: TestCase, verdict: Verdict, reason: str) -> TrialFinished:
        return TrialFinished(self._session.id, self._result(case, verdict, reason, 0), [], [])

    def collect(self, attempt: TestAttempt) -> None:
        """Whatever has been recorded since the last time belongs to this attempt."""
        for link, source, grader in self._graders:
            if records := link.recorder.take():
                attempt.records.append(source)
                attempt.records += records
                self._ungraded.append((grader, records))
                self._protocol = link.identity.protocol if link.identity else None

    def mark(self, attempt: TestAttempt, heeds_xfail: bool = True) -> TrialFinished:
        """Grades what was collected. An attempt may be collected for and marked again."""
        case = attempt.case
        self._grade(attempt)
        findings: list[Finding] = []
        verdict, reason = Verdict.PASSED, None
        if attempt.stops or attempt.breaches:
            verdict, reason, findings = self._weigh(attempt)
        if attempt.snapshots_written and reason is None:
            reason = f"{count(attempt.snapshots_written, 'snapshot')} written"
        result = self._result(case, verdict, reason, attempt.duration)
        if (mutations := attempt.mutations) and mutations.tried and verdict is Verdict.PASSED:
            result.mutations = Mutations(mutations.tried, self._run.redactor.data(mutations.unnoticed))
        finished = TrialFinished(self._session.id, result, findings, attempt.records)
        finished.snapshots_written = attempt.snapshots_written
        if case.xfail and heeds_xfail:
            self.heed_xfail(attempt, finished)
        return finished

    def is_sound(self, attempt: TestAttempt) -> bool:
        """Whether the server has answered all, and broken no rule that fails a test."""
        self._grade(attempt)
        acceptance = self._run.plan.acceptance
        return all(isinstance(stop, StepFailure) for stop, _ in attempt.stops) and not any(
            acceptance.counts(each) and not acceptance.suppresses(each) for each in attempt.breaches
        )

    def _grade(self, attempt: TestAttempt) -> None:
        for grader, records in self._ungraded:
            attempt.breaches += grader.grade(records)
        self._ungraded.clear()
        if self._session.entrant:  # many start at once, beside a model that may be local
            attempt.breaches = [each for each in attempt.breaches if each.rule != STARTS_IN_TIME.id]

    def _weigh(self, attempt: TestAttempt) -> tuple[Verdict, str | None, list[Finding]]:
        case, acceptance = attempt.case, self._run.plan.acceptance
        stderr = last_lines("".join(record.text for record in attempt.records if type(record) is Stderr))
        breaches = [self.owned(finding, case, stderr) for finding in attempt.breaches]
        missed: dict[bool, list[Finding]] = {True: [], False: []}  # by whether the test itself missed it
        for stop, phase in attempt.stops:
            for problem in stop.problems if isinstance(stop, StepFailure) else ():
                is_own = phase is None and problem.blame not in (Blame.ENVIRONMENT, Blame.EVIDENCE)
                missed[is_own].append(self.owned(self._finding(problem, case, phase), case, stderr))
        unanswered = next((stop for stop, _ in attempt.stops if not isinstance(stop, StepFailure)), None)
        verdict, reason = verdict_of(unanswered, breaches, acceptance)
        if verdict is not Verdict.FAILED and (failure := next(filter(acceptance.counts, missed[True]), None)):
            verdict, reason = Verdict.FAILED, failure.message
        elif verdict is Verdict.PASSED and missed[False]:
            first = missed[False][0]
            verdict, reason = (
                Verdict.INCONCLUSIVE if first.blame is Blame.EVIDENCE else Verdict.ERROR,
                first.message,
            )
        elif verdict is Verdict.PASSED and missed[True]:
            verdict, reason = Verdict.SKIPPED, f"accepted: {missed[True][0].message}"
        return verdict, reason, [*breaches, *missed[True], *missed[False]]

    def heed_xfail(self, attempt: TestAttempt, finished: TrialFinished) -> None:
        case, result, counts = attempt.case, finished.result, self._run.plan.acceptance.counts
        if case.xfail and result.verdict is Verdict.PASSED:
            place = ("tests", case.index, "xfail")
            mismatch = Mismatch(
                f"it passed, but it is marked xfail: {case.xfail}", None, place, "Take xfail out."
            )
            finding = self._finding(StepProblem("expect-failure", mismatch, blame=Blame.TEST), case, None)
            finished.findings.append(self.owned(finding, case, None))
            result.verdict, result.reason = Verdict.FAILED, finished.findings[-1].message
        elif (
            case.xfail
            and result.verdict is Verdict.FAILED
            and _is_its_own_failure(attempt, list(filter(counts, finished.findings)))
        ):
            for finding in finished.findings:
                finding.suppressed |= counts(finding)
            result.verdict = Verdict.SKIPPED
            result.reason = self._run.redactor.text(f"expected failure ({case.xfail}): {result.reason}")

    def _finding(self, problem: StepProblem, case: TestCase, phase: str | None) -> Finding:
        mismatch, locate = problem.mismatch, self._run.locate
        within = mismatch.place[2:] if mismatch.place[:1] == ("tests",) else mismatch.place
        return Finding(
            rule=problem.rule,
            level=Level.ERROR,
            blame=Blame.TEST if phase and problem.blame is Blame.SERVER else problem.blame,
            subject=problem.subject,
            message=f"in {phase}, {mismatch.message}"
            if phase and problem.rule.startswith("expect")
            else mismatch.message,
            fix=mismatch.fix or _EITHER,
            protocol=self._protocol,
            fingerprint=fingerprint(
                problem.rule,
                f"{self._file}::{case.id}{within}" if problem.rule.startswith("expect") else mismatch.message,
            ),
            line=locate(self._file, mismatch.place) if locate and mismatch.place else None,
            diff=mismatch.diff,
            request=problem.request,
            stderr=problem.output,
        )

    def owned(self, finding: Finding, case: TestCase, stderr: str | None) -> Finding:
        run, name = self._run, f"{self._file}::{case.id}"
        finding.trials, finding.reproduce = [self._id_of(name)], rerun(run.plan, self._session, name)
        finding.file, finding.line = self._file, finding.line or case.line
        if finding.level is Level.ERROR:
            finding.stderr = finding.stderr or stderr
        finding = redacted_finding(finding, run.redactor)
        finding.suppressed = run.plan.acceptance.suppresses(finding)
        return finding

    def _id_of(self, case: str) -> str:
        return f"{case} [{self._session.entrant}]" if self._session.entrant else case

    def _result(self, case: TestCase, verdict: Verdict, reason: str | None, duration: float) -> TrialResult:
        redact, entrant = self._run.redactor.text, self._session.entrant
        name = redact(f"{self._file}::{case.id}")
        return TrialResult(
            id=self._id_of(name),
            agent=entrant.agent if entrant else None,
            model=entrant.model if entrant else None,
            repeat=entrant.repeat if entrant else 1,
            case=name,
            name=redact(case.name),
            file=self._file,
            line=case.line,
            verdict=verdict,
            reason=reason and self._run.redactor.for_reports.text(reason),
            duration_ms=round(duration * 1000, 3),
            protocol=self._protocol,
        )


def _is_its_own_failure(attempt: TestAttempt, findings: list[Finding]) -> bool:
    """Not a server that does not start, a broken setup, a mistake in the test, or a breach about nothing in
    it.
    """
    if any(phase or isinstance(stop, CannotOpen) for stop, phase in attempt.stops):
        return False
    return not any(each.blame is Blame.TEST or (each.rule in RULES and not each.subject) for each in findings)
