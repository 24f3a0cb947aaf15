"""Turns an attempt at a test into its findings and its verdict."""

from collections.abc import Iterable

from msgspec import Struct

from mcprig.core.events import TrialFinished
from mcprig.core.evidence import Record, Source, Stderr
from mcprig.core.finding import Blame, Finding, Level, fingerprint
from mcprig.core.plan import Session, Suite, TestCase
from mcprig.core.results import TrialResult, Verdict
from mcprig.core.secrets import redacted
from mcprig.core.text import count, last_lines
from mcprig.engine.link import SessionLink
from mcprig.engine.reproduce import rerun
from mcprig.engine.run import Run
from mcprig.engine.setbacks import Problem, Setback
from mcprig.engine.verdicts import verdict_of
from mcprig.matchers import Mismatch
from mcprig.rules import Grader
from mcprig.wire.errors import CannotOpen, WireError

_EITHER = "Correct the server. If its answer is right, correct the expectation."


class Attempt(Struct, gc=False):
    case: TestCase
    stops: list[tuple[Setback | WireError, str | None]]  # each with its phase, if not the test itself
    records: list[Record]
    breaches: list[Finding]
    duration: float = 0.0
    snapshots_written: int = 0


class Marker:
    def __init__(self, run: Run, session: Session, suite: Suite, links: Iterable[SessionLink]) -> None:
        self._run = run
        self._session = session
        self._file = suite.file
        quiet = (Level.INFO,) if run.plan.acceptance.strict else (Level.INFO, Level.WARNING)
        self._graders = [
            (
                link,
                Source(link.name),
                Grader(run.settings[link.name], is_pinned=bool(link.revision), told_once=quiet),
            )
            for link in links
        ]
        self._protocol: str | None = None
        self._ungraded: list[tuple[Grader, list[Record]]] = []

    def unattempted(self, case: TestCase, verdict: Verdict, reason: str) -> TrialFinished:
        return TrialFinished(self._session.id, self._result(case, verdict, reason, 0), [], [])

    def collect(self, attempt: Attempt) -> None:
        """Whatever has been recorded since the last time belongs to this attempt."""
        for link, source, grader in self._graders:
            if records := link.recorder.take():
                attempt.records.append(source)
                attempt.records += records
                self._ungraded.append((grader, records))
                self._protocol = link.identity.protocol if link.identity else None

    def mark(self, attempt: Attempt) -> TrialFinished:
        """Grades what was collected. An attempt may be collected for and marked again."""
        case = attempt.case
        for grader, records in self._ungraded:
            attempt.breaches += grader.grade(records)
        self._ungraded.clear()
        findings: list[Finding] = []
        verdict, reason = Verdict.PASSED, None
        if attempt.stops or attempt.breaches or case.xfail:
            verdict, reason, findings = self._weigh(attempt)
        if attempt.snapshots_written and reason is None:
            reason = f"{count(attempt.snapshots_written, 'snapshot')} written"
        return TrialFinished(
            self._session.id, self._result(case, verdict, reason, attempt.duration), findings, attempt.records
        )

    def _weigh(self, attempt: Attempt) -> tuple[Verdict, str | None, list[Finding]]:
        case, acceptance = attempt.case, self._run.plan.acceptance
        stderr = last_lines("".join(record.text for record in attempt.records if type(record) is Stderr))
        breaches = [self._owned(finding, case, stderr) for finding in attempt.breaches]
        missed: dict[bool, list[Finding]] = {True: [], False: []}  # by whether the test itself missed it
        for stop, phase in attempt.stops:
            for problem in stop.problems if isinstance(stop, Setback) else ():
                is_own = phase is None and problem.blame is not Blame.ENVIRONMENT
                missed[is_own].append(self._owned(self._finding(problem, case, phase), case, stderr))
        unanswered = next((stop for stop, _ in attempt.stops if isinstance(stop, WireError)), None)
        verdict, reason = verdict_of(unanswered, breaches, acceptance)
        if verdict is not Verdict.FAILED and (failure := next(filter(acceptance.counts, missed[True]), None)):
            verdict, reason = Verdict.FAILED, failure.message
        elif verdict is Verdict.PASSED and missed[False]:
            verdict, reason = Verdict.ERROR, missed[False][0].message
        elif verdict is Verdict.PASSED and missed[True]:
            verdict, reason = Verdict.SKIPPED, f"accepted: {missed[True][0].message}"
        findings = [*breaches, *missed[True], *missed[False]]
        if case.xfail and verdict is Verdict.PASSED:
            mismatch = Mismatch(
                f"it passed, but it is marked xfail: {case.xfail}",
                None,
                ("tests", case.index, "xfail"),
                "Take xfail out.",
            )
            findings.append(
                self._owned(
                    self._finding(Problem("expect-failure", mismatch, blame=Blame.TEST), case, None),
                    case,
                    None,
                )
            )
            return Verdict.FAILED, mismatch.message, findings
        # A server that does not start, or a broken setup, is not the failure that was expected.
        is_expected = not isinstance(unanswered, CannotOpen) and not any(phase for _, phase in attempt.stops)
        # Nor is a mistake in the test, or a breach that has nothing to do with what it asked for.
        is_expected &= not any(
            acceptance.counts(finding) and (finding.blame is Blame.TEST or not finding.subject)
            for finding in (*breaches, *(finding for finding in missed[True] if finding.blame is Blame.TEST))
        )
        if case.xfail and verdict is Verdict.FAILED and is_expected:
            for finding in findings:
                finding.suppressed |= acceptance.counts(finding)
            return Verdict.SKIPPED, f"expected failure ({case.xfail}): {reason}", findings
        return verdict, reason, findings

    def _finding(self, problem: Problem, case: TestCase, phase: str | None) -> Finding:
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

    def _owned(self, finding: Finding, case: TestCase, stderr: str | None) -> Finding:
        run, name = self._run, f"{self._file}::{case.id}"
        finding.trials, finding.reproduce = [name], rerun(run.plan, self._session, name)
        finding.file, finding.line = self._file, finding.line or case.line
        if finding.level is Level.ERROR:
            finding.stderr = finding.stderr or stderr
        finding = redacted(finding, run.redactor)
        finding.suppressed = run.plan.acceptance.suppresses(finding)
        return finding

    def _result(self, case: TestCase, verdict: Verdict, reason: str | None, duration: float) -> TrialResult:
        redact = self._run.redactor.text
        name = redact(f"{self._file}::{case.id}")
        return TrialResult(
            id=name,
            case=name,
            name=redact(case.name),
            file=self._file,
            line=case.line,
            verdict=verdict,
            reason=reason and redact(reason),
            duration_ms=round(duration * 1000, 3),
            protocol=self._protocol,
        )
