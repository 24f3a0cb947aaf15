"""Runs one session of probes, single requests or fuzzing: each trial, then the rules over its evidence."""

import asyncio
from contextlib import suppress
from copy import copy
from functools import partial

from msgspec import Struct, structs

from mcprig.core.events import TrialFinished, TrialStarted
from mcprig.core.evidence import Exchange, Listing, NoResponseReason, is_crash
from mcprig.core.finding import Finding, Level
from mcprig.core.intents import MALFORMED
from mcprig.core.plan import FuzzCase, PlannedCase, ProbeCase, SessionPlan
from mcprig.core.protocol import ErrorCode
from mcprig.core.record import EvidenceRecord
from mcprig.core.results import KILLED, TrialResult, Verdict
from mcprig.core.text import count
from mcprig.core.upstream_evidence import UpstreamRequest
from mcprig.engine.cancellation import TrialStopped
from mcprig.engine.context import RunContext
from mcprig.engine.probe_trials import trials_of
from mcprig.engine.reproduce import command_for_probe
from mcprig.engine.scheduling import Slot
from mcprig.engine.server_session import ServerSession, SessionNotNeeded
from mcprig.engine.upstream_summary import trial_upstream
from mcprig.engine.verdicts import Decision, Outcome, decide
from mcprig.probes import (
    GradedOutcome,
    Incomplete,
    NotApplicable,
    ProbeContext,
    ProbeTrial,
    ServerUnresponsive,
)
from mcprig.rules.overlap import CALLS_OVERLAP, STDIN_KEPT
from mcprig.rules.side_effects import without_side_effects
from mcprig.wire.errors import CannotOpen, NoAnswer, WireError

# Each costs a timeout or a restart, and a server that fails them all would otherwise take hours.
_MAX_HANGS = 3
_MAX_CRASHES_PER_CASE = 5


class _FinishedProbe(Struct):
    case: PlannedCase
    trial: ProbeTrial
    outcome: Outcome | GradedOutcome
    duration: float = 0.0
    is_stopped: bool = False


class ProbeRunner:
    def __init__(self, run: RunContext, plan: SessionPlan) -> None:
        self._run, self._plan, self._slot = run, plan, Slot()
        self._session = ServerSession(run, plan, plan.server, self._slot)
        self._context = ProbeContext(self._session, run.plan, run.rule_states[plan.server], run.browser)
        self._context.client_named = self._client_named
        if fuzzing := next((case for case in plan.cases if isinstance(case, FuzzCase)), None):
            self._context.selects = fuzzing.selects
        # A trial is reported when the next begins, so that the last one gets the evidence of the shutdown.
        self._unreported: _FinishedProbe | None = None
        self._calls: list[ProbeTrial] = []  # the reported trials that called a tool, and may have left state
        self._calls_to_lost_processes = 0
        self._hangs = 0
        self._is_unresponsive = False
        self._has_worked = False

    async def run(self) -> None:
        run, plan = self._run, self._plan
        try:
            for condition in plan.only_if:
                if await run.era_of(condition.session) is not condition.era:
                    return
            await run.concurrency.acquire(self._slot)
            await self._run_cases()
            await self._session.close(plan.exit_grace)
        except SessionNotNeeded:
            pass
        finally:
            try:
                await self._session.close(0)
            finally:
                self._report()
                run.concurrency.release(self._slot)
                run.announce_era(plan.id, None)

    def _client_named(self, name: str) -> ServerSession:
        other = self._session.another_client()
        other.catalog, other.answers = self._session.catalog, copy(other.answers)
        other.answers.info = other.answers.info | {"name": name}
        return other

    async def _run_cases(self) -> None:
        for case in self._plan.cases:
            crashes = 0
            for trial in trials_of(case, self._context):
                self._report()
                if self._hangs >= _MAX_HANGS or self._is_unresponsive:
                    return self._skip_the_rest(case, trial, "the server keeps hanging")
                if crashes >= _MAX_CRASHES_PER_CASE:
                    self._skip_the_rest(
                        case, trial, f"the server has crashed {count(crashes, 'time')} on the like"
                    )
                    break
                outcome = await self._attempt(case, trial)
                if isinstance(outcome, CannotOpen):
                    return None
                crashes += isinstance(outcome, NoAnswer) and self._session.current is None
        return None

    async def _attempt(self, case: PlannedCase, trial: ProbeTrial) -> Outcome | GradedOutcome:
        recorder = self._session.recorder
        self._run.emit(TrialStarted(self._plan.id, self._run.redactor.text(trial.name)))
        was_open, began = self._session.identity is not None, recorder.now()
        self._run.under_way[self._plan.id] = partial(self._so_far, trial, began)
        outcome: Outcome | GradedOutcome
        try:
            outcome = await trial.run()
            self._has_worked |= was_open and not any(map(_is_timeout, recorder.records))
        except (WireError, Incomplete, NotApplicable) as error:
            follows_its_api = isinstance(error, NoAnswer) and self._follows_an_api_failure()
            outcome = str(error) if follows_its_api and isinstance(case, ProbeCase) else error
            # A stop may come while the server is closed or recovered.
            self._unreported = _FinishedProbe(case, trial, outcome, recorder.now() - began)
            if isinstance(error, NoAnswer) and follows_its_api:
                self._context.has_hung_on_its_api |= _is_timeout(error.exchange)
                await self._session.close(0)
            elif isinstance(error, NoAnswer):
                await self._recover(error)
        except asyncio.CancelledError:
            so_far = trial.partial_outcome()
            self._unreported = _FinishedProbe(case, trial, so_far, recorder.now() - began, is_stopped=True)
            raise
        finally:
            del self._run.under_way[self._plan.id]
        if (
            was_open
            and trial.is_repeatable
            and self._slot.was_shared
            and _may_be_contention(recorder.records)
        ):
            self._unreported = None
            await self._session.retry_alone(0)
            await self._repeat_calls()
            return await self._attempt(case, trial)
        self._unreported = _FinishedProbe(case, trial, outcome, recorder.now() - began)
        return outcome

    def _so_far(self, trial: ProbeTrial, began: float) -> TrialFinished:
        """The trial that is under way, as it will read if mcprig is killed."""
        recorder = self._session.recorder
        result = self._result(trial, Decision(Verdict.ERROR, KILLED), recorder.now() - began)
        return TrialFinished(self._plan.id, result, [], list(recorder.records))

    def _result(self, trial: ProbeTrial, decision: Decision, duration: float) -> TrialResult:
        redactor, identity = self._run.redactor, self._session.identity
        name = redactor.text(trial.name)
        return TrialResult(
            id=self._id_of(trial),
            case=f"{self._plan.id}::{name}",
            name=name,
            verdict=decision.verdict,
            reason=decision.reason and redactor.for_reports.text(decision.reason),
            duration_ms=round(duration * 1000, 3),
            protocol=identity.protocol if identity else None,
        )

    def _id_of(self, trial: ProbeTrial) -> str:
        return self._run.redactor.text(f"{self._plan.id}/{trial.name}")

    def _follows_an_api_failure(self) -> bool:
        """A hang or a crash that we brought about has its finding, and must not end the other trials."""
        requests = (each for each in self._session.recorder.records if type(each) is UpstreamRequest)
        return any(each.is_of_a_call and each.answer.is_failure for each in requests)

    async def _repeat_calls(self) -> None:
        """Gives a new process the state of the last one, in case the crash came from that."""
        for call in self._calls[self._calls_to_lost_processes :]:
            if call.is_repeatable:
                with suppress(WireError):
                    await call.run()

    async def _recover(self, error: NoAnswer) -> None:
        is_alive = await self._session.recover(error)
        if _is_timeout(error.exchange) and not isinstance(error, ServerUnresponsive):
            self._hangs += 1
            self._is_unresponsive = not (is_alive or self._has_worked)

    def _skip_the_rest(self, case: PlannedCase, trial: ProbeTrial, why: str) -> None:
        rest = ProbeTrial(f"{trial.name} and the rest", trial.run)
        self._emit(_FinishedProbe(case, rest, Incomplete(f"not run, because {why}")), [], [])

    def _report(self) -> None:
        if finished := self._unreported:
            self._unreported = None
            self._emit(finished, *self._grade())

    def _grade(self) -> tuple[list[EvidenceRecord], list[Finding]]:
        records, findings = self._session.grade()
        has_error = any(finding.level is Level.ERROR for finding in findings)
        for their_records, their_findings in self._context.of_other_clients:
            records += their_records
            findings += () if has_error else their_findings  # they would tell of the same fault
        self._context.of_other_clients.clear()
        return records, without_side_effects(findings)

    def _emit(self, finished: _FinishedProbe, records: list[EvidenceRecord], findings: list[Finding]) -> None:
        run, plan, outcome = self._run, self._plan, finished.outcome
        if isinstance(outcome, GradedOutcome):
            records, findings = outcome.evidence + records, outcome.findings + findings
            outcome = Incomplete(outcome.remark) if outcome.is_cut_short else outcome.remark
        outcome = TrialStopped() if finished.is_stopped else outcome
        for finding in findings:
            finding.trials = [self._id_of(finished.trial)]
            needs_a_watch = finding.rule in (CALLS_OVERLAP.id, STDIN_KEPT.id)  # which `call` does not keep
            trial = structs.replace(finished.trial, command=()) if needs_a_watch else finished.trial
            finding.reproduce = command_for_probe(run, plan, finished.case, trial, finding, self._calls)
        findings = run.finalize(findings)
        result = self._result(finished.trial, decide(findings, run.settings, outcome), finished.duration)
        result.upstream = trial_upstream(records, run.redactor) if self._session.stand_in else None
        probe = finished.case.probe if isinstance(finished.case, ProbeCase) else None
        if probe == "tools" and not isinstance(outcome, NotApplicable):
            self._calls.append(finished.trial)
        if isinstance(outcome, NoAnswer):
            self._calls_to_lost_processes = len(self._calls)
        run.emit(TrialFinished(plan.id, result, findings, records, probe))


def _may_be_contention(records: list[EvidenceRecord]) -> bool:
    """Whether there was a crash on well-formed input, or a list that failed inside the server."""
    if any(type(record) is Exchange and record.intent in MALFORMED for record in records):
        return False
    pages = (record.pages[-1] for record in records if type(record) is Listing)
    return any(map(is_crash, records)) or any(
        page.error and page.code != ErrorCode.METHOD_NOT_FOUND for page in pages
    )


def _is_timeout(record: EvidenceRecord) -> bool:
    return isinstance(record, Exchange) and record.failure is NoResponseReason.TIMEOUT
