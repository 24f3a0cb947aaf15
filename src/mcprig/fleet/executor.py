"""The caller's side: hands a plan to the workers, and emits their trials as if they had run here."""

import asyncio
from collections.abc import Callable, Sequence, Set
from contextlib import suppress
from itertools import product
from time import monotonic

from temporalio.client import Client, WorkflowFailureError
from temporalio.exceptions import ApplicationError, CancelledError
from temporalio.service import RPCError, RPCStatusCode

from mcprig.core.errors import Unavailable
from mcprig.core.events import TrialFinished
from mcprig.core.plan import SessionPlan
from mcprig.core.results import BAILED, STOPPED, Verdict
from mcprig.engine.context import RunContext
from mcprig.engine.payload import TrialPayload
from mcprig.engine.spec.results import TrialResultBuilder
from mcprig.fleet.artifact_store import ArtifactStore, artifact_name
from mcprig.fleet.connection import RPC_TIMEOUT, require_workers
from mcprig.fleet.job_spec import JobSpec, need_of
from mcprig.fleet.workflows import MAX_ATTEMPTS, PLAIN, SEGMENT
from mcprig.store.records import JobAddress

Notify = Callable[[str], None]
_POLL_SECONDS = 0.2
_QUIET_SECONDS = 15.0  # after this long without a result, check that there still are workers
_CANCEL_TIMEOUT = 20.0
_LOST = f"no worker brought it to an end: it was stopped, or lost its worker {MAX_ATTEMPTS} times"


def run_workflow_id(job: JobAddress) -> str:
    return f"mcprig-{job.id}"


class TemporalExecutor:
    """Follows a submitted job. Results are read from the store, so none is missed or emitted twice."""

    def __init__(self, client: Client, job: JobAddress, job_spec: JobSpec, notify: Notify) -> None:
        self.run_id = job_spec.run
        self.job = job
        self._client, self._job_spec, self._notify = client, job_spec, notify
        self._workflow = client.get_workflow_handle(run_workflow_id(job))
        self._store = ArtifactStore(job.store, job.id)
        self._segment, self._last_result_time = 0, monotonic()
        self._cancelled_cases: set[str] = set()
        self._cancelled_at: dict[int, float] = {}  # by position

    async def run_sessions(self, run: RunContext) -> bool:
        self._waiting = dict(enumerate(run.plan.sessions[index] for index in self._job_spec.sessions))
        self._has_failed = False
        ending, watching = (
            asyncio.create_task(self._wait_for_workflow()),
            asyncio.create_task(self._watch_workers()),
        )
        try:
            while not (ending.done() or run.stop.is_set()):
                await self._collect(run)
                await self._forward_cancellations(run)
                await self._collect_cancelled(run, _CANCEL_TIMEOUT)
                await asyncio.wait([ending], timeout=_POLL_SECONDS)
            if not ending.done():
                await self._cancel(ending)
            await self._collect(run, is_last=True)
            missing_reason = ending.result() if ending.done() else None
        finally:
            ending.cancel()
            watching.cancel()
        await self._collect_cancelled(run, 0)
        partial = await self._partial_results(self._waiting.keys())
        if run.stop.is_set() or missing_reason is None:
            for trials in partial.values():
                self._emit(run, list(trials.values()))
            return False
        has_bailed = run.plan.bail and self._has_failed and missing_reason == _LOST
        verdict, reason = (Verdict.SKIPPED, BAILED) if has_bailed else (Verdict.ERROR, missing_reason)
        for position, session in self._waiting.items():
            finished = partial.get(position, {}).values()
            failures = [each for each in finished if each.result.verdict is Verdict.FAILED]
            _emit_not_run(run, session, verdict, reason, failures)
        return True

    async def _wait_for_workflow(self) -> str | None:
        """Returns the reason to give for any session without a result, or None if the run was cancelled."""
        while True:
            try:
                await self._workflow.result()
            except WorkflowFailureError as error:
                if isinstance(error.cause, CancelledError):
                    return None
                if isinstance(error.cause, ApplicationError):
                    return error.cause.message
                return f"Temporal ended it: {error.cause}"
            except RPCError as error:
                if error.status is not RPCStatusCode.NOT_FOUND:
                    await asyncio.sleep(1)
                    continue
            return _LOST

    async def _cancel(self, ending: "asyncio.Task[str | None]") -> None:
        with suppress(RPCError):
            await self._workflow.cancel(rpc_timeout=RPC_TIMEOUT)
            await asyncio.wait([ending], timeout=_CANCEL_TIMEOUT)
        if not ending.done():
            self._notify(
                f"the workers have not said that they stopped. Make sure with: mcprig cancel {self.run_id}"
            )

    async def _collect(self, run: RunContext, is_last: bool = False) -> None:
        """A segment begins only when the one before it has ended."""
        final = (len(self._job_spec.sessions) - 1) // SEGMENT
        try:
            while True:
                has_next = self._segment < final and (is_last or await self._done_in(self._segment + 1))
                for position in sorted(await self._done_in(self._segment) & self._waiting.keys()):
                    name = artifact_name("done", position)
                    payloads = await asyncio.to_thread(self._store.get, name, list[TrialPayload])
                    del self._waiting[position]
                    self._emit(run, [payload.event() for payload in payloads or ()])
                if not has_next:
                    return
                self._segment += 1
        except Unavailable as error:
            raise Unavailable(f"{error}. The run goes on: mcprig attach {self.run_id}") from None

    async def _partial_results(self, wanted: Set[int]) -> dict[int, dict[str, TrialFinished]]:
        """The trials of sessions that no worker brought to an end, by position and id. A failure stands."""
        partial: dict[int, dict[str, TrialFinished]] = {}
        segments = sorted({position // SEGMENT for position in wanted})
        for kind, segment in product(("stopped", "failed", "unjudged"), segments):
            positions = await asyncio.to_thread(self._store.positions_in, kind, segment)
            for position in sorted(positions & wanted):
                name = artifact_name(kind, position)
                for payload in await asyncio.to_thread(self._store.get, name, list[TrialPayload]) or ():
                    partial.setdefault(position, {})[payload.trial.result.id] = _unjudged_as_stopped(payload)
        return partial

    async def _collect_cancelled(self, run: RunContext, patience: float) -> None:
        """A worker stores what a stopped session had done. For one that never began, nothing comes."""
        cancelled = self._cancelled_at.keys() & self._waiting.keys()
        partial = await self._partial_results(cancelled)
        for position in sorted(cancelled):
            trials = list(partial.get(position, {}).values())
            has_ended = any(each.result.reason == STOPPED for each in trials)
            if has_ended or monotonic() - self._cancelled_at[position] >= patience:
                _emit_not_run(run, self._waiting.pop(position), Verdict.ERROR, STOPPED, trials)

    async def _done_in(self, segment: int) -> set[int]:
        return await asyncio.to_thread(self._store.positions_in, "done", segment)

    def _emit(self, run: RunContext, trials: list[TrialFinished]) -> None:
        self._last_result_time = monotonic()
        for trial in trials:
            self._has_failed |= trial.result.verdict in (Verdict.FAILED, Verdict.ERROR)
            run.emit(trial)

    async def _forward_cancellations(self, run: RunContext) -> None:
        if (cases := set(run.cancellations.cases)) == self._cancelled_cases:
            return
        positions = [
            position
            for position, session in self._waiting.items()
            if session.suite
            and not session.load
            and all(session.case_id(case.id) in cases for case in session.tests)
        ]
        with suppress(RPCError):
            await self._workflow.signal("cancel_sessions", positions, rpc_timeout=RPC_TIMEOUT)
            self._cancelled_cases = cases
            self._cancelled_at = dict.fromkeys(positions, monotonic()) | self._cancelled_at

    async def _watch_workers(self) -> None:
        last_message = None
        while True:
            await asyncio.sleep(_QUIET_SECONDS / 3)
            if monotonic() - self._last_result_time > _QUIET_SECONDS:
                try:
                    await require_workers(self._client, {PLAIN, *map(need_of, self._waiting.values())})
                    last_message = None
                except Unavailable as error:
                    if last_message != (last_message := str(error)):
                        self._notify(f"the run is waiting: {last_message}")
                self._last_result_time = monotonic()


def _unjudged_as_stopped(payload: TrialPayload) -> TrialFinished:
    result, evaluation = payload.trial.result, payload.trial.evaluation
    if evaluation and evaluation.awaits_the_judge and result.verdict is not Verdict.FAILED:
        result.verdict, result.reason = Verdict.ERROR, STOPPED
    return payload.event()


def _emit_not_run(
    run: RunContext,
    session: SessionPlan,
    verdict: Verdict,
    reason: str,
    known: Sequence[TrialFinished],
) -> None:
    results = TrialResultBuilder(run, session)
    by_id = {each.result.id: each for each in known}
    for case in session.reported_cases:
        event = results.not_run(case, verdict, reason)
        run.emit(by_id.get(event.result.id, event))
