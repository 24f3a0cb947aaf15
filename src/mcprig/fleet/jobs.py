"""Submitting a run to the workers, following it, and cancelling it."""

import asyncio
import os
import time
from contextlib import closing, suppress
from pathlib import Path

from temporalio.service import RPCError, RPCStatusCode

from mcprig.actions.history import find_run, load_run
from mcprig.actions.run import PreparedRun
from mcprig.core.credentials import find_secrets
from mcprig.core.errors import Unavailable, UsageError
from mcprig.core.events import Listener
from mcprig.core.outline import RunOutline
from mcprig.core.results import Report
from mcprig.core.secrets import redactor_for
from mcprig.core.target import ServerFlags
from mcprig.engine.context import new_run_id
from mcprig.engine.resumed import ResumedRun
from mcprig.fleet.artifact_store import ArtifactStore
from mcprig.fleet.budget import BudgetState, BudgetWorkflow
from mcprig.fleet.connection import RPC_TIMEOUT, connect, require_workers
from mcprig.fleet.executor import Notify, TemporalExecutor, run_workflow_id
from mcprig.fleet.job_spec import JOB_SPEC, job_spec_for, need_of, phase_of, read_job_spec
from mcprig.fleet.workflows import (
    PLAIN,
    JobSessionRef,
    RunInput,
    RunWorkflow,
    budget_workflow_id,
    packed,
    queue_for,
)
from mcprig.store.attachments import files_of
from mcprig.store.history import STORAGE_ERRORS, History, reading_history
from mcprig.store.records import JobAddress, RunHeader


async def submit(
    prepared: PreparedRun, server_flags: ServerFlags | None, address: str, store: str | None, notify: Notify
) -> TemporalExecutor:
    """Reports every problem that can be foreseen before it starts the workflows."""
    resumed, plan = prepared.resumed(), prepared.plan
    done = {trial.session for trial in resumed.trials} if resumed else set()
    job = JobAddress(new_run_id(), address, _store_at(store))
    remaining = [session for session in plan.sessions if session.id not in done]
    job_spec = job_spec_for(
        resumed.stored.header.id if resumed else job.id, prepared, server_flags, remaining
    )
    sessions = [plan.sessions[index] for index in job_spec.sessions]
    needs = list(dict.fromkeys((PLAIN, *map(need_of, sessions))))
    artifacts, client = await asyncio.to_thread(ArtifactStore, job.store, job.id), await connect(address)
    await asyncio.to_thread(artifacts.put, JOB_SPEC, job_spec)
    await require_workers(client, needs, JobSessionRef(job.id, job.store))
    kinds = packed([(phase_of(each), needs.index(need_of(each))) for each in sessions])
    concurrency = [plan.jobs, plan.concurrency, 1]
    run_input = RunInput(job.id, job.store, needs, kinds, concurrency, plan.bail, _has_caps(prepared))
    # First, so that there is no job that `attach` and `cancel` cannot find.
    _add_to_history(prepared, job_spec.run, job)
    try:
        if run_input.has_budget:
            budget = BudgetState(job_spec.evals.max_cost, job_spec.evals.max_total_tokens)
            await client.start_workflow(
                BudgetWorkflow.run, budget, id=budget_workflow_id(job.id), task_queue=queue_for(PLAIN)
            )
        await client.start_workflow(
            RunWorkflow.run, run_input, id=run_workflow_id(job), task_queue=queue_for(PLAIN)
        )
    except RPCError as error:
        _add_to_history(prepared, job_spec.run, job, problem := f"Temporal refuses the run: {error.message}")
        raise Unavailable(problem) from None
    except asyncio.CancelledError:
        _add_to_history(prepared, job_spec.run, job, "it was cancelled while it was handed to the workers")
        raise
    return TemporalExecutor(client, job, job_spec, notify)


async def run_on_workers(
    prepared: PreparedRun,
    server_flags: ServerFlags | None,
    address: str,
    store: str | None,
    notify: Notify,
    listener: Listener,
    stop: asyncio.Event,
) -> Report:
    return await prepared.execute(
        listener, stop, await submit(prepared, server_flags, address, store, notify)
    )


class AttachedRun:
    def __init__(self, run: str, address: str | None, store: str | None) -> None:
        self._job = job = job_named(run, address, store)
        if (job_spec := read_job_spec(ArtifactStore(job.store, job.id))) is None:
            raise UsageError(f"there is no run {run} in the store {job.store}")
        self._job_spec, self.prepared = job_spec, job_spec.prepared(runs_remotely=True)

    async def follow(self, notify: Notify, listener: Listener, stop: asyncio.Event) -> Report:
        job_spec, plan, earlier = self._job_spec, self.prepared.plan, None
        with suppress(UsageError):
            stored = load_run(job_spec.run)
            own = {plan.sessions[index].id for index in job_spec.sessions}
            # A job that resumes a run leaves the other sessions' results as they are.
            earlier = ResumedRun(stored, {trial.session for trial in stored.trials} - own)
            self.prepared.words = stored.header.words
        executor = TemporalExecutor(await connect(self._job.address), self._job, job_spec, notify)
        return await self.prepared.execute(listener, stop, executor, earlier)


def job_named(run: str, address: str | None, store: str | None) -> JobAddress:
    """Finds the job in the history, or else builds its address from the flags."""
    try:
        with reading_history() as history:
            header = find_run(history, run)
    except UsageError as error:
        if address is None:
            raise UsageError(f"{error} For a run from elsewhere, give its whole id and --temporal.") from None
        return JobAddress(run, address, _store_at(store))
    if header.job is None:
        raise UsageError(f"the run {header.id} was not given to workers")
    return JobAddress(
        header.job.id, address or header.job.address, _store_at(store) if store else header.job.store
    )


async def cancel(job: JobAddress) -> bool:
    """Waits until the workers have ended the job's sessions. Returns whether it was still running."""
    client = await connect(job.address)
    workflow = client.get_workflow_handle(run_workflow_id(job))
    try:
        if (await workflow.describe(rpc_timeout=RPC_TIMEOUT)).close_time:
            return False
        await workflow.cancel(rpc_timeout=RPC_TIMEOUT)
        async with asyncio.timeout(20):
            await asyncio.gather(workflow.result(), return_exceptions=True)
    except TimeoutError:
        raise Unavailable("it is cancelled, but no worker has confirmed that yet") from None
    except RPCError as error:
        if error.status is RPCStatusCode.NOT_FOUND:
            raise UsageError(f"Temporal at {job.address} has no run {job.id}") from None
        raise Unavailable(f"Temporal does not answer: {error.message}") from None
    return True


def _store_at(given: str | None) -> str:
    if given and "://" in given and find_secrets((), [given]):
        raise UsageError("--store cannot hold a credential. Each machine takes its own from its environment.")
    return given if given and "://" in given else str((Path(given) if given else files_of("")).absolute())


def _has_caps(prepared: PreparedRun) -> bool:
    evals, accesses = prepared.options.evals, prepared.models.accesses.values() if prepared.models else ()
    is_capped = evals.max_cost is not None or evals.max_total_tokens or prepared.plan.settings.tools.rate
    return bool(is_capped or any(each.requests_per_minute or each.concurrency for each in accesses))


def _add_to_history(prepared: PreparedRun, run: str, job: JobAddress, breakdown: str | None = None) -> None:
    redactor, plan = redactor_for(prepared.servers.values()), prepared.plan
    header = RunHeader(
        id=run,
        started=time.time(),
        command=plan.command,
        label=prepared.label,
        folder=str(Path.cwd()),
        pid=os.getpid(),
        trials=sum(len(session.cases) for session in plan.sessions),
        words=prepared.words if redactor.data(prepared.words) == prepared.words else None,
        job=job,
        breakdown=breakdown,
    )
    # If the history cannot be written, the run itself warns of that.
    with suppress(*STORAGE_ERRORS), closing(History()) as history:
        history.begin(header, RunOutline.of(plan, redactor))
