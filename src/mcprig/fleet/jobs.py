"""Submitting a run to the workers, following it, and cancelling it."""

import asyncio
import os
import time
from contextlib import closing, suppress
from pathlib import Path

from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from mcprig.actions.history import find_run, load_run
from mcprig.actions.run import PreparedRun
from mcprig.core.credentials import find_secrets
from mcprig.core.errors import Unavailable, UsageError
from mcprig.core.events import Listener, TrialFinished
from mcprig.core.results import Report
from mcprig.core.secrets import redactor_for
from mcprig.core.target import ServerFlags
from mcprig.engine.context import new_run_id
from mcprig.engine.executor import ResumedRun
from mcprig.fleet.artifact_store import ArtifactStore
from mcprig.fleet.budget import BudgetState, BudgetWorkflow
from mcprig.fleet.connection import PATIENCE, connect, require_workers
from mcprig.fleet.executor import Say, TemporalExecutor, workflow_of
from mcprig.fleet.job_spec import job_spec_for, need_of, phase_of, read_job_spec
from mcprig.fleet.workflows import (
    PLAIN,
    RunInput,
    RunWorkflow,
    SessionRef,
    budget_workflow_id,
    packed,
    queue_for,
)
from mcprig.store.attachments import files_of
from mcprig.store.history import STORAGE_ERRORS, History, reading_history
from mcprig.store.records import JobAddress, RunHeader, outline_of


async def submit(
    prepared: PreparedRun, naming: ServerFlags | None, address: str, store: str | None, say: Say
) -> TemporalExecutor:
    """Whatever can be seen to be in the way is told before anything starts."""
    resumed, plan = prepared.resumed(), prepared.plan
    done = {trial.session for trial in resumed.trials} if resumed else set()
    job = JobAddress(new_run_id(), address, _store_at(store))
    order = job_spec_for(
        resumed.run if resumed else job.id,
        prepared,
        naming,
        [each for each in plan.sessions if each.id not in done],
    )
    sessions = [plan.sessions[index] for index in order.sessions]
    needs = list(dict.fromkeys((PLAIN, *map(need_of, sessions))))
    shelf, client = ArtifactStore(job.store, job.id), await connect(address)
    await asyncio.to_thread(shelf.put, "order", order)
    await require_workers(client, needs, SessionRef(job.id, job.store))
    kinds = packed([(phase_of(each), needs.index(need_of(each))) for each in sessions])
    work = RunInput(
        job.id, job.store, needs, kinds, [plan.jobs, plan.concurrency, 1], plan.bail, _has_caps(prepared)
    )
    _note(prepared, order.run, job)  # first, so that there is no job that `attach` and `cancel` cannot find
    try:
        if work.has_ledger:
            books = BudgetState(order.evals.max_cost, order.evals.max_total_tokens)
            await client.start_workflow(
                BudgetWorkflow.run, books, id=budget_workflow_id(job.id), task_queue=queue_for(PLAIN)
            )
        await client.start_workflow(RunWorkflow.run, work, id=workflow_of(job), task_queue=queue_for(PLAIN))
    except RPCError as error:
        raise Unavailable(f"Temporal refuses the run: {error.message}") from None
    return TemporalExecutor(client, job, order, say)


async def run_on_workers(
    prepared: PreparedRun,
    naming: ServerFlags | None,
    address: str,
    store: str | None,
    say: Say,
    listener: Listener,
    stop: asyncio.Event,
) -> Report:
    return await prepared.execute(listener, stop, await submit(prepared, naming, address, store, say))


class AttachedRun:
    def __init__(self, run: str, address: str | None, store: str | None) -> None:
        self._job = job = job_named(run, address, store)
        if (order := read_job_spec(ArtifactStore(job.store, job.id))) is None:
            raise UsageError(f"there is no run {run} in the store {job.store}")
        self._order, self.prepared = order, order.prepared(is_for_others=True)

    async def follow(self, say: Say, listener: Listener, stop: asyncio.Event) -> Report:
        order, plan, earlier = self._order, self.prepared.plan, None
        with suppress(UsageError):
            stored = load_run(order.run)
            own = {plan.sessions[index].id for index in order.sessions}
            trials = (each for each in stored.trials if each.session not in own)  # if the job resumes a run
            earlier = ResumedRun(
                order.run, [TrialFinished(each.session, each.result, each.findings, []) for each in trials]
            )
            self.prepared.words = stored.header.words
        executor = TemporalExecutor(await connect(self._job.address), self._job, order, say)
        return await self.prepared.execute(listener, stop, executor, earlier)


def job_named(run: str, address: str | None, store: str | None) -> JobAddress:
    """From the history, or else from the flags."""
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
    """Whether it was still going. Returns once the workers have ended its sessions."""
    client: Client = await connect(job.address)
    workflow = client.get_workflow_handle(workflow_of(job))
    try:
        if (await workflow.describe(rpc_timeout=PATIENCE)).close_time:
            return False
        await workflow.cancel(rpc_timeout=PATIENCE)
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


def _note(prepared: PreparedRun, run: str, job: JobAddress) -> None:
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
    )
    with (
        suppress(*STORAGE_ERRORS),
        closing(History()) as history,
    ):  # the run itself says so, if it cannot be kept
        history.begin(header, outline_of(plan, redactor))
