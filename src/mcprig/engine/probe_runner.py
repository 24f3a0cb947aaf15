"""Runs one session: each step, then the rules over what it recorded."""

import asyncio

from msgspec import Struct

from mcprig.core.events import TrialFinished, TrialStarted
from mcprig.core.evidence import (
    MALFORMED,
    Exchange,
    Listing,
    NoResponseReason,
    ProcessEnded,
    Record,
    StopMethod,
)
from mcprig.core.finding import Finding
from mcprig.core.plan import PlannedCase, ProbeCase, SessionPlan
from mcprig.core.protocol import ErrorCode
from mcprig.core.results import TrialResult, Verdict
from mcprig.core.secrets import redacted_finding
from mcprig.core.text import count
from mcprig.engine.context import RunContext
from mcprig.engine.probe_trials import trials_of
from mcprig.engine.reproduce import reproduction
from mcprig.engine.scheduling import SlotHolder
from mcprig.engine.server_session import ServerSession, SessionNotNeeded
from mcprig.engine.verdicts import Outcome, verdict_of
from mcprig.probes import GradedOutcome, NotApplicable, ProbeContext, ProbeTrial, ServerUnresponsive
from mcprig.rules import Grader
from mcprig.wire.errors import CannotOpen, NoAnswer, WireError

# Each costs a timeout or a restart, and a server that fails them all would otherwise take hours.
_MOST_HANGS = 3
_MOST_CRASHES_PER_CASE = 5


class _FinishedProbe(Struct):
    case: PlannedCase
    step: ProbeTrial
    outcome: Outcome | GradedOutcome
    duration: float


class ProbeRunner:
    def __init__(self, run: RunContext, session: SessionPlan) -> None:
        self._run = run
        self._session = session
        self._ticket = SlotHolder(run.gate)
        self._link = ServerSession(run, session, session.server, self._ticket)
        setting = run.settings[session.server]
        self._bench = ProbeContext(self._link, run.plan, setting.schemas)
        self._grader = Grader(
            setting, is_pinned=bool(session.revision), review_catalog=session.review_catalog
        )
        self._unreported: _FinishedProbe | None = (
            None  # the last trial owns what happens as the session closes
        )
        self._hangs = 0
        self._is_mute = False
        self._has_worked = False

    async def run(self) -> None:
        run, session, link = self._run, self._session, self._link
        try:
            for condition in session.only_if:
                if await run.era_of(condition.session) is not condition.era:
                    return
            await self._ticket.take()
            await self._run_cases()
            await link.close(session.exit_patience)
        except SessionNotNeeded:
            pass
        finally:
            try:
                await link.close(0)
            finally:
                self._report()
                self._ticket.leave()
                run.announce(session.id, None)

    async def _run_cases(self) -> None:
        for case in self._session.cases:
            crashes = 0
            for step in trials_of(case, self._bench, self._grader):
                self._report()
                if self._hangs >= _MOST_HANGS or self._is_mute:
                    return self._give_up(case, step, "the server keeps hanging")
                if crashes >= _MOST_CRASHES_PER_CASE:
                    self._give_up(case, step, f"the server has crashed {count(crashes, 'time')} on the like")
                    break
                outcome = await self._attempt(case, step)
                if isinstance(outcome, CannotOpen):
                    return None
                crashes += isinstance(outcome, NoAnswer) and self._link.current is None
        return None

    async def _attempt(self, case: PlannedCase, step: ProbeTrial) -> Outcome | GradedOutcome:
        recorder = self._link.recorder
        self._run.emit(TrialStarted(self._session.id, self._run.redactor.text(step.name)))
        was_open, began = self._link.identity is not None, recorder.now()
        outcome: Outcome | GradedOutcome
        try:
            outcome = await step.run()
            self._has_worked |= was_open and not any(_hung(record) for record in recorder.records)
        except (WireError, NotApplicable) as error:
            outcome = error
            if isinstance(error, NoAnswer):
                await self._recover(error)
        except asyncio.CancelledError:
            if so_far := step.so_far():
                self._unreported = _FinishedProbe(case, step, so_far, recorder.now() - began)
            raise
        if (
            was_open
            and step.is_repeatable
            and self._ticket.was_crowded
            and _may_be_contention(recorder.records)
        ):
            await self._link.withdraw(0)
            return await self._attempt(case, step)
        self._unreported = _FinishedProbe(case, step, outcome, recorder.now() - began)
        return outcome

    async def _recover(self, error: NoAnswer) -> None:
        is_usable = self._link.current is not None and await self._bench.recover(self._link.current, error)
        if error.exchange.failure is NoResponseReason.TIMEOUT and not isinstance(error, ServerUnresponsive):
            self._hangs += 1
            self._is_mute = not (is_usable or self._has_worked)

    def _give_up(self, case: PlannedCase, step: ProbeTrial, why: str) -> None:
        rest = ProbeTrial(f"{step.name} and the rest", step.run)
        self._emit(
            _FinishedProbe(case, rest, None, 0), Verdict.INCONCLUSIVE, f"not run, because {why}", [], []
        )

    def _report(self) -> None:
        if (trial := self._unreported) is None:
            return None
        self._unreported = None
        records = self._link.recorder.take()
        findings = self._grader.grade(records)
        cut_short = None
        if isinstance(outcome := trial.outcome, GradedOutcome):
            cut_short = outcome.remark if outcome.is_cut_short else None
            findings, records, outcome = (
                outcome.findings + findings,
                outcome.evidence + records,
                outcome.remark,
            )
        findings = [self._finish(finding, trial) for finding in findings]
        verdict, reason = verdict_of(outcome, findings, self._run.plan.acceptance)
        if cut_short and verdict is Verdict.PASSED:
            verdict, reason = Verdict.INCONCLUSIVE, cut_short
        return self._emit(trial, verdict, reason, findings, records)

    def _finish(self, finding: Finding, trial: _FinishedProbe) -> Finding:
        run, session = self._run, self._session
        finding.trials = [self._id_of(trial.step)]
        finding.reproduce = reproduction(
            run.plan, session, trial.case, trial.step, run.servers[session.server], finding
        )
        finding = redacted_finding(finding, run.redactor)
        finding.suppressed = run.plan.acceptance.suppresses(finding)
        return finding

    def _id_of(self, step: ProbeTrial) -> str:
        return self._run.redactor.text(f"{self._session.id}/{step.name}")

    def _emit(
        self,
        trial: _FinishedProbe,
        verdict: Verdict,
        reason: str | None,
        findings: list[Finding],
        records: list[Record],
    ) -> None:
        redact, identity = self._run.redactor.text, self._link.identity
        name = redact(trial.step.name)
        result = TrialResult(
            id=self._id_of(trial.step),
            case=f"{self._session.id}::{name}",
            name=name,
            verdict=verdict,
            reason=reason and self._run.redactor.for_reports.text(reason),
            duration_ms=round(trial.duration * 1000, 3),
            protocol=identity.protocol if identity else None,
        )
        probe = trial.case.probe if isinstance(trial.case, ProbeCase) else None
        self._run.emit(TrialFinished(self._session.id, result, findings, records, probe))


def _may_be_contention(records: list[Record]) -> bool:
    """A crash on well-formed input, or a list that fails inside the server."""
    if any(type(record) is Exchange and record.intent in MALFORMED for record in records):
        return False
    lists = (record.pages[-1] for record in records if type(record) is Listing)
    return any(
        type(record) is ProcessEnded and record.stop is StopMethod.ITSELF for record in records
    ) or any(page.error and page.code != ErrorCode.METHOD_NOT_FOUND for page in lists)


def _hung(record: Record) -> bool:
    return isinstance(record, Exchange) and record.failure is NoResponseReason.TIMEOUT
