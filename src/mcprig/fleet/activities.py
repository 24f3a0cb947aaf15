"""What a worker does: the same trial code as a local run, one session at a time."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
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
from mcprig.engine.executor import run_session
from mcprig.engine.payload import TrialPayload
from mcprig.engine.spec.results import TrialResultBuilder
from mcprig.fleet.artifact_store import ArtifactStore, artifact_name
from mcprig.fleet.budget import SharedBudget, SharedRateLimit
from mcprig.fleet.job_spec import read_job_spec
from mcprig.fleet.workflows import JobSessionRef, SessionStatus, budget_workflow_id
from mcprig.store.records import StoredTrial

_HEARTBEAT_SECONDS = 1.0
_IDLE_SECONDS = 60.0  # after which a job's models are closed
_NOT_REPEATED = (
    "its worker was lost after it may have written to the server, so it was not run again. "
    "`repeatable: true` in the spec allows that"
)
_LOAD_NOT_REPEATED = "its worker was lost. It was not sent again, as that would pass the load's bounds"


class WorkerJob:
    """What the sessions of one run share on this worker."""

    def __init__(self, ref: JobSessionRef, client: Client) -> None:
        self.store, self.users, self.last_used = ArtifactStore(ref.store, ref.job), 0, monotonic()
        if (job_spec := read_job_spec(self.store)) is None:
            raise UsageError(
                f"it does not find the run in the store {ref.store}. Give a --store that all can reach."
            )
        self.store.put("written", True)  # fails early if this worker cannot write to the store
        self._job_spec, self._prepared = job_spec, job_spec.prepared(runs_remotely=False)
        self._budget_handle = client.get_workflow_handle(budget_workflow_id(ref.job))
        self._listed_for_coverage: set[str] = set()
        budget = SharedBudget(self._budget_handle, job_spec.evals.max_cost, job_spec.evals.max_total_tokens)
        self.model_pool = self._prepared.models.model_pool(budget) if self._prepared.models else None
        models = self.model_pool.models if self.model_pool else {}
        for label, model in models.items():
            if rate := model.access.requests_per_minute:
                model.wait_for_fleet = SharedRateLimit(self._budget_handle, f"model {label}", 60 / rate).wait

    def run_for(
        self, ref: JobSessionRef, emit: Listener, browser: SharedBrowser
    ) -> tuple[RunContext, SessionPlan]:
        prepared = self._prepared
        session = prepared.plan.sessions[self._job_spec.sessions[ref.position]]
        # A baseline that was written here would be on this machine alone.
        plan = structs.replace(prepared.plan, sessions=(session,), snapshots=SnapshotMode.COMPARE)
        run = RunContext(plan, prepared.servers, locate=prepared.locate, models=self.model_pool)
        run.id, run.emit, run.run_action = self._job_spec.run, emit, prepared.run_gate
        run.browser, run.listed_for_coverage, run.defers_judging = browser, self._listed_for_coverage, True
        if plan.settings.tools.rate:
            run.rate_limit = SharedRateLimit(self._budget_handle, "tools", 1 / plan.settings.tools.rate)
        return run, session


class Activities:
    def __init__(self, client: Client) -> None:
        self._client, self._browser = client, SharedBrowser()
        self._jobs: dict[str, WorkerJob] = {}
        self._preparing = asyncio.Lock()

    async def close(self) -> None:
        await self._release_idle_jobs(0)
        await self._browser.close()

    @activity.defn
    async def prepare(self, ref: JobSessionRef) -> None:
        async with self._working_on(ref):
            pass

    @activity.defn
    async def run_session(self, ref: JobSessionRef) -> int:
        async with self._working_on(ref) as job:
            is_retry = activity.info().attempt > 1
            if is_retry:
                earlier = await _load_results(job, "done", ref) or await _load_results(job, "unjudged", ref)
                if earlier:
                    return _status_of(earlier)
            return await _store_results(job, ref, await self._run_session(job, ref, is_retry))

    @activity.defn
    async def judge(self, ref: JobSessionRef) -> int:
        async with self._working_on(ref) as job:
            if done := await _load_results(job, "done", ref):
                return _status_of(done)
            run, session = job.run_for(ref, lambda event: None, self._browser)
            for payload in (payloads := await _load_results(job, "unjudged", ref)):
                await _judge(run, session, payload.trial)
            return await _store_results(job, ref, payloads)

    async def _run_session(self, job: WorkerJob, ref: JobSessionRef, is_retry: bool) -> list[TrialPayload]:
        """A failure that a lost worker had recorded stands, even if the test passes on this attempt."""
        earlier = await _load_results(job, "failed", ref) if is_retry else []
        standing = {payload.trial.result.id: payload for payload in earlier}
        failures, finished = dict(standing), list[TrialPayload]()
        write_marker: asyncio.Task[None] | None = None
        storing, writes = asyncio.Lock(), list[asyncio.Task[None]]()

        async def keep_failure(event: TrialFinished) -> None:
            if event.result.id not in failures:
                failures[event.result.id] = TrialPayload.of(event, run.redactor)
                async with storing:
                    with suppress(
                        Unavailable
                    ):  # the teardown must go on, and storing the results will say it
                        name = artifact_name("failed", ref.position)
                        await asyncio.to_thread(job.store.put, name, list(failures.values()))

        def collect(event: Event) -> None:
            if type(event) is TrialFinished:
                finished.append(standing.get(event.result.id) or TrialPayload.of(event, run.redactor))
                if event.result.verdict is Verdict.FAILED:
                    writes.append(asyncio.create_task(keep_failure(event)))

        async def record_write() -> None:
            nonlocal write_marker
            name = artifact_name("wrote", ref.position)
            write_marker = write_marker or asyncio.create_task(asyncio.to_thread(job.store.put, name, True))
            await asyncio.shield(write_marker)

        run, session = job.run_for(ref, collect, self._browser)
        assert session.suite is not None
        if not session.load:
            run.before_write = None if session.suite.is_repeatable else record_write
            run.keep_failure = keep_failure
        if is_retry and await asyncio.to_thread(job.store.has, artifact_name("wrote", ref.position)):
            results = TrialResultBuilder(run, session)
            for case in session.reported_cases:
                collect(
                    results.not_run(
                        case, Verdict.ERROR, _LOAD_NOT_REPEATED if session.load else _NOT_REPEATED
                    )
                )
        else:
            try:
                if session.load:
                    await record_write()
                await run_session(run, session)
            except asyncio.CancelledError:
                if finished:
                    with suppress(Unavailable):  # it must still end as cancelled
                        name = artifact_name("stopped", ref.position)
                        await asyncio.to_thread(job.store.put, name, finished)
                raise
            finally:
                await asyncio.gather(*writes)
        return finished

    @asynccontextmanager
    async def _working_on(self, ref: JobSessionRef) -> AsyncIterator[WorkerJob]:
        """Cancellations arrive through heartbeats. An error that the user must fix ends the whole run."""
        heartbeats, job = asyncio.create_task(_send_heartbeats()), None
        try:
            async with self._preparing:
                if ref.job not in self._jobs:
                    await self._release_idle_jobs(_IDLE_SECONDS)
                    self._jobs[ref.job] = await asyncio.to_thread(WorkerJob, ref, self._client)
                job = self._jobs[ref.job]
                job.users += 1
            yield job
        except UsageError as error:
            message = Redactor({}).text(f"on the worker {socket.gethostname()}: {error}")
            can_retry = isinstance(error, Unavailable) and activity.info().attempt < 3
            raise ApplicationError(message, non_retryable=not can_retry) from None
        finally:
            heartbeats.cancel()
            if job:
                job.users, job.last_used = job.users - 1, monotonic()

    async def _release_idle_jobs(self, idle_for: float) -> None:
        for name, job in list(self._jobs.items()):
            if not job.users and monotonic() - job.last_used >= idle_for:
                del self._jobs[name]
                if job.model_pool:
                    await job.model_pool.close()


async def _judge(run: RunContext, session: SessionPlan, trial: StoredTrial) -> None:
    evaluation, result = trial.evaluation, trial.result
    if evaluation and evaluation.awaits_the_judge and session.suite and run.models:
        judge, redact = run.models.models[evaluation.judge or ""], run.redactor.text
        case = next(case for case in session.tests if redact(session.case_id(case.id)) == result.case)
        finalize = partial(TrialResultBuilder(run, session).finalize, case)
        trial.findings += await judge_trial(result, evaluation, judge, run.settings, finalize)


async def _send_heartbeats() -> None:
    while True:
        await asyncio.sleep(_HEARTBEAT_SECONDS)
        activity.heartbeat()


async def _load_results(job: WorkerJob, kind: str, ref: JobSessionRef) -> list[TrialPayload]:
    return await asyncio.to_thread(job.store.get, artifact_name(kind, ref.position), list[TrialPayload]) or []


async def _store_results(job: WorkerJob, ref: JobSessionRef, payloads: list[TrialPayload]) -> SessionStatus:
    status = _status_of(payloads)
    kind = "unjudged" if status is SessionStatus.AWAITS_JUDGE else "done"
    await asyncio.to_thread(job.store.put, artifact_name(kind, ref.position), payloads)
    return status


def _status_of(payloads: list[TrialPayload]) -> SessionStatus:
    if any(each.trial.evaluation and each.trial.evaluation.awaits_the_judge for each in payloads):
        return SessionStatus.AWAITS_JUDGE
    has_failed = any(each.trial.result.verdict in (Verdict.FAILED, Verdict.ERROR) for each in payloads)
    return SessionStatus.FAILED if has_failed else SessionStatus.OK
