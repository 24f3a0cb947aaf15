"""The caller's side: hands a plan to the workers, and emits their trials as if they had run here."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from temporalio.client import Client, WorkflowFailureError
from temporalio.exceptions import ApplicationError, CancelledError
from temporalio.service import RPCError, RPCStatusCode

from mcprig.core.errors import Unavailable
from mcprig.core.events import TrialFinished
from mcprig.core.plan import SessionPlan
from mcprig.core.results import Verdict
from mcprig.engine.cancellation import STOPPED
from mcprig.engine.context import RunContext
from mcprig.engine.spec.file_runner import BAILED
from mcprig.engine.spec.results import ResultBuilder
from mcprig.fleet.artifact_store import ArtifactStore, name_of
from mcprig.fleet.connection import PATIENCE, require_workers
from mcprig.fleet.job_spec import JobSpec, need_of
from mcprig.fleet.payload import TrialPayload
from mcprig.fleet.workflows import MOST_ATTEMPTS, PLAIN, SEGMENT
from mcprig.store.records import JobAddress

Say = Callable[[str], None]
_POLL = 0.2
_QUIET_SECONDS = 15.0  # with no result, after which it looks whether anyone is still there
_ENDING_SECONDS = 20.0
_LOST = f"no worker brought it to an end: it was stopped, or lost its worker {MOST_ATTEMPTS} times"


def workflow_of(job: JobAddress) -> str:
    return f"mcprig-{job.id}"


class TemporalExecutor:
    """For a job that has been submitted. Results are read from the store, so none is missed or seen twice."""

    def __init__(self, client: Client, job: JobAddress, order: JobSpec, say: Say) -> None:
        self.run_id = order.run
        self.job = job
        self._client, self._order, self._say = client, order, say
        self._workflow, self._shelf = (
            client.get_workflow_handle(workflow_of(job)),
            ArtifactStore(job.store, job.id),
        )
        self._segment, self._last_news = 0, monotonic()
        self._halted: set[str] = set()

    async def run_sessions(self, run: RunContext) -> bool:
        self._waiting = {
            position: run.plan.sessions[index] for position, index in enumerate(self._order.sessions)
        }
        self._has_failed = False
        ending, watching = asyncio.create_task(self._end()), asyncio.create_task(self._watch())
        try:
            while not (ending.done() or run.stop.is_set()):
                await self._collect(run)
                await self._pass_halts_on(run)
                await asyncio.wait([ending], timeout=_POLL)
            if not ending.done():
                await self._cancel(ending)
            await self._collect(run, is_last=True)
            why_not = ending.result() if ending.done() else None
        finally:
            ending.cancel()
            watching.cancel()
        if run.stop.is_set() or why_not is None:
            return False
        for session in list(self._waiting.values()):
            has_bailed = run.plan.bail and self._has_failed and why_not == _LOST
            _give_up(
                run,
                session,
                *((Verdict.SKIPPED, BAILED) if has_bailed else (Verdict.ERROR, why_not)),
            )
        return True

    async def _end(self) -> str | None:
        """Why any session that has no result has none. None if the run was cancelled."""
        while True:
            try:
                await self._workflow.result()
            except WorkflowFailureError as error:
                if isinstance(error.cause, CancelledError):
                    return None
                return (
                    error.cause.message
                    if isinstance(error.cause, ApplicationError)
                    else f"Temporal ended it: {error.cause}"
                )
            except RPCError as error:
                if error.status is not RPCStatusCode.NOT_FOUND:
                    await asyncio.sleep(1)
                    continue
            return _LOST

    async def _cancel(self, ending: "asyncio.Task[str | None]") -> None:
        with suppress(RPCError):
            await self._workflow.cancel(rpc_timeout=PATIENCE)
            await asyncio.wait([ending], timeout=_ENDING_SECONDS)
        if not ending.done():
            self._say(
                f"the workers have not said that they stopped. Make sure with: mcprig cancel {self.run_id}"
            )

    async def _collect(self, run: RunContext, is_last: bool = False) -> None:
        """A segment begins only when the one before it has ended."""
        final = (len(self._order.sessions) - 1) // SEGMENT
        try:
            while True:
                later = (
                    await asyncio.to_thread(self._shelf.done_in, self._segment + 1)
                    if self._segment < final
                    else None
                )
                has_next = self._segment < final and (is_last or later)
                done = await asyncio.to_thread(self._shelf.done_in, self._segment)
                for position in sorted(done & self._waiting.keys()):
                    parcels = await asyncio.to_thread(
                        self._shelf.get, name_of("done", position), list[TrialPayload]
                    )
                    del self._waiting[position]
                    self._emit(run, [parcel.event() for parcel in parcels or ()])
                if not has_next:
                    return
                self._segment += 1
        except Unavailable as error:
            raise Unavailable(f"{error}. The run goes on: mcprig attach {self.run_id}") from None

    def _emit(self, run: RunContext, trials: list[TrialFinished]) -> None:
        self._last_news = monotonic()
        for trial in trials:
            self._has_failed |= trial.result.verdict in (Verdict.FAILED, Verdict.ERROR)
            run.emit(trial)

    async def _pass_halts_on(self, run: RunContext) -> None:
        if (cases := set(run.cancellations.cases)) == self._halted:
            return
        positions = [
            position
            for position, session in self._waiting.items()
            if session.suite and all(f"{session.suite.file}::{case.id}" in cases for case in session.tests)
        ]
        with suppress(RPCError):
            await self._workflow.signal("halt", positions, rpc_timeout=PATIENCE)
            self._halted = cases
            for position in positions:
                _give_up(run, self._waiting.pop(position), Verdict.ERROR, STOPPED)

    async def _watch(self) -> None:
        told = None
        while True:
            await asyncio.sleep(_QUIET_SECONDS / 3)
            if monotonic() - self._last_news > _QUIET_SECONDS:
                try:
                    await require_workers(self._client, {PLAIN, *map(need_of, self._waiting.values())})
                    told = None
                except Unavailable as error:
                    if told != (told := str(error)):
                        self._say(f"the run is waiting: {told}")
                self._last_news = monotonic()


def _give_up(run: RunContext, session: SessionPlan, verdict: Verdict, reason: str) -> None:
    results = ResultBuilder(run, session)
    for case in session.tests:
        run.emit(results.not_run(case, verdict, reason))
