"""What a worker does: the same trial code as a local run, one session at a time."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from time import monotonic

from msgspec import structs
from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError

from mcprig.apps.browser import SharedBrowser
from mcprig.core.errors import Unavailable, UsageError
from mcprig.core.events import Event, Listener, TrialFinished
from mcprig.core.plan import SessionPlan, SnapshotMode
from mcprig.core.results import Verdict
from mcprig.core.secrets import Redactor
from mcprig.engine.context import RunContext
from mcprig.engine.evals.judging import judge_trial
from mcprig.engine.spec.file_runner import SpecFileRunner
from mcprig.engine.spec.results import ResultBuilder
from mcprig.fleet.artifact_store import ArtifactStore, name_of
from mcprig.fleet.budget import SharedBudget, SharedRateLimit
from mcprig.fleet.job_spec import read_job_spec
from mcprig.fleet.payload import TrialPayload, outcome_of
from mcprig.fleet.workflows import SessionRef, SessionStatus, budget_workflow_id
from mcprig.store.records import StoredTrial

_BEAT = 1.0
_IDLE_SECONDS = 60.0  # after which a job's models are let go
_NOT_REPEATED = (
    "its worker was lost after it may have written to the server, so it was not run again. "
    "`repeatable: true` in the spec allows that"
)


class WorkerJob:
    """What the sessions of one run share on this worker."""

    def __init__(self, part: SessionRef, client: Client) -> None:
        self.shelf, self.users, self.last_used = ArtifactStore(part.store, part.job), 0, monotonic()
        if (order := read_job_spec(self.shelf)) is None:
            raise UsageError(
                f"it does not find the run in the store {part.store}. Give a --store that all can reach."
            )
        self.shelf.put("written", True)
        self._order, self._prepared = order, order.prepared(is_for_others=False)
        self._ledger, self._surveyed = client.get_workflow_handle(budget_workflow_id(part.job)), set[str]()
        budget = SharedBudget(self._ledger, order.evals.max_cost, order.evals.max_total_tokens)
        self.model_pool = self._prepared.models.model_pool(budget) if self._prepared.models else None
        for label, model in self.model_pool.models.items() if self.model_pool else ():
            if rate := model.access.requests_per_minute:
                model.wait_for_fleet = SharedRateLimit(self._ledger, f"model {label}", 60 / rate).wait

    def run_for(
        self, part: SessionRef, emit: Listener, browser: SharedBrowser
    ) -> tuple[RunContext, SessionPlan]:
        prepared = self._prepared
        session = prepared.plan.sessions[self._order.sessions[part.position]]
        # A baseline that was written here would be on this machine alone.
        plan = structs.replace(prepared.plan, sessions=(session,), snapshots=SnapshotMode.COMPARE)
        run = RunContext(plan, prepared.servers, locate=prepared.locate, models=self.model_pool)
        run.id, run.emit = self._order.run, emit
        run.browser, run.listed_for_coverage, run.defers_judging = browser, self._surveyed, True
        if plan.settings.tools.rate:
            run.rate_limit = SharedRateLimit(self._ledger, "tools", 1 / plan.settings.tools.rate)
        return run, session


class Activities:
    def __init__(self, client: Client) -> None:
        self._client, self._browser = client, SharedBrowser()
        self._jobs: dict[str, WorkerJob] = {}
        self._preparing = asyncio.Lock()

    async def close(self) -> None:
        await self._let_go(0)
        await self._browser.close()

    @activity.defn
    async def prepare(self, part: SessionRef) -> None:
        async with self._working_on(part):
            pass

    @activity.defn
    async def play(self, part: SessionRef) -> int:
        async with self._working_on(part) as job:
            is_again = activity.info().attempt > 1
            earlier = is_again and (await _get(job, "done", part) or await _get(job, "unjudged", part))
            return (
                outcome_of(earlier)
                if earlier
                else await _deliver(job, part, await self._play(job, part, is_again))
            )

    @activity.defn
    async def judge(self, part: SessionRef) -> int:
        async with self._working_on(part) as job:
            if done := await _get(job, "done", part):
                return outcome_of(done)
            run, session = job.run_for(part, lambda event: None, self._browser)
            for parcel in (parcels := await _get(job, "unjudged", part)):
                await _judge(run, session, parcel.trial)
            return await _deliver(job, part, parcels)

    async def _play(self, job: WorkerJob, part: SessionRef, is_again: bool) -> list[TrialPayload]:
        """A failure that a lost worker had seen stands, whatever becomes of that test now."""
        failures = {
            each.trial.result.id: each for each in (await _get(job, "failed", part) if is_again else ())
        }
        finished: list[TrialPayload] = []
        noting: list[asyncio.Future[None]] = []

        def keep(event: Event) -> None:
            if type(event) is TrialFinished:
                finished.append(
                    parcel := failures.get(event.result.id) or TrialPayload.of(event, run.redactor)
                )
                if event.result.verdict is Verdict.FAILED and event.result.id not in failures:
                    failures[event.result.id] = parcel
                    job.shelf.put(name_of("failed", part.position), list(failures.values()))

        async def note_the_write() -> None:
            if not noting:
                noting.append(
                    asyncio.ensure_future(
                        asyncio.to_thread(job.shelf.put, name_of("wrote", part.position), True)
                    )
                )
            await asyncio.shield(noting[0])

        run, session = job.run_for(part, keep, self._browser)
        assert session.suite is not None
        run.before_write = None if session.suite.is_repeatable else note_the_write
        if is_again and job.shelf.get(name_of("wrote", part.position), bool):
            marker = ResultBuilder(run, session)
            for case in session.tests:
                keep(marker.not_run(case, Verdict.ERROR, _NOT_REPEATED))
        else:
            await SpecFileRunner(run, session).run()
        return finished

    @asynccontextmanager
    async def _working_on(self, part: SessionRef) -> AsyncIterator[WorkerJob]:
        """Heartbeats are how a cancellation gets here. What a user must mend ends the whole run."""
        beating, job = asyncio.create_task(_beat()), None
        try:
            async with self._preparing:
                if part.job not in self._jobs:
                    await self._let_go(_IDLE_SECONDS)
                    self._jobs[part.job] = await asyncio.to_thread(WorkerJob, part, self._client)
                job = self._jobs[part.job]
                job.users += 1
            yield job
        except UsageError as error:
            told = Redactor({}).text(f"on the worker {socket.gethostname()}: {error}")
            may_pass = isinstance(error, Unavailable) and activity.info().attempt < 3
            raise ApplicationError(told, non_retryable=not may_pass) from None
        finally:
            beating.cancel()
            if job:
                job.users, job.last_used = job.users - 1, monotonic()

    async def _let_go(self, idle_for: float) -> None:
        for name, job in list(self._jobs.items()):
            if not job.users and monotonic() - job.last_used >= idle_for:
                del self._jobs[name]
                if job.model_pool:
                    await job.model_pool.close()


async def _judge(run: RunContext, session: SessionPlan, trial: StoredTrial) -> None:
    evaluation, result = trial.evaluation, trial.result
    if evaluation and evaluation.awaits_the_judge and session.suite and run.models:
        file, judge = session.suite.file, run.models.models[evaluation.judge or ""]
        case = next(case for case in session.tests if run.redactor.text(f"{file}::{case.id}") == result.case)
        finalize = partial(ResultBuilder(run, session).finalize, case)
        trial.findings += await judge_trial(result, evaluation, judge, run.settings, finalize)


async def _beat() -> None:
    while True:
        await asyncio.sleep(_BEAT)
        activity.heartbeat()


async def _get(job: WorkerJob, kind: str, part: SessionRef) -> list[TrialPayload]:
    return await asyncio.to_thread(job.shelf.get, name_of(kind, part.position), list[TrialPayload]) or []


async def _deliver(job: WorkerJob, part: SessionRef, parcels: list[TrialPayload]) -> SessionStatus:
    outcome = outcome_of(parcels)
    kind = "unjudged" if outcome is SessionStatus.AWAITS_THE_JUDGE else "done"
    await asyncio.to_thread(job.shelf.put, name_of(kind, part.position), parcels)
    return outcome
