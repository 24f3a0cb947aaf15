"""`mcprig worker`: takes the sessions that this machine is equipped for."""

import asyncio
import logging
import os
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack
from datetime import timedelta

from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from mcprig.actions.doctor import usable_agents
from mcprig.agents.clis import ADAPTERS
from mcprig.core.events import Listener
from mcprig.core.version import VERSION
from mcprig.fleet.activities import Activities
from mcprig.fleet.budget import BudgetWorkflow
from mcprig.fleet.connection import connect
from mcprig.fleet.job_spec import BROWSER
from mcprig.fleet.workflows import PLAIN, SHARED_QUEUE, RunWorkflow, WorkerCheckWorkflow, queue_for
from mcprig.sandbox.folders import cache_folder


def _capabilities() -> list[str]:
    clis = (folder.name for name in ADAPTERS for folder in sorted(cache_folder().glob(f"{name}-[0-9]*")))
    missing = usable_agents()
    return [PLAIN, *([] if missing["inspector"] else [BROWSER]), *clis]


async def run_worker(
    address: str, slots: int, notify: Callable[[str], None], _: Listener, stop: asyncio.Event
) -> None:
    needs = _capabilities()
    identity = f"mcprig {VERSION} on {socket.gethostname()}:{os.getpid()} ({' '.join(needs)})"
    client = await connect(address, identity)
    os.environ.pop("TEMPORAL_API_KEY", None)  # so that no server under test inherits it
    logging.getLogger("temporalio.activity").addFilter(lambda record: not _is_reported_to_caller(record))
    activities, runner = Activities(client), UnsandboxedWorkflowRunner()
    async with AsyncExitStack() as stack:
        stack.push_async_callback(activities.close)
        workers = [
            Worker(client, task_queue=SHARED_QUEUE, workflows=[WorkerCheckWorkflow], workflow_runner=runner)
        ]
        workers += (
            Worker(
                client,
                task_queue=queue_for(need),
                workflows=[WorkerCheckWorkflow, *([RunWorkflow, BudgetWorkflow] if need == PLAIN else [])],
                activities=[activities.prepare, activities.run_session, activities.judge],
                workflow_runner=runner,
                max_concurrent_activities=slots,
                max_heartbeat_throttle_interval=timedelta(seconds=1),
                sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
                disable_eager_activity_execution=True,  # or whoever has the workflow would take the most
            )
            for need in needs
        )
        for worker in workers:
            await stack.enter_async_context(worker)
        notify(f"mcprig {VERSION} is taking work from {address}, {slots} at once: {', '.join(needs)}")
        await stop.wait()
        await asyncio.gather(*(worker.shutdown() for worker in workers))


def _is_reported_to_caller(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    return isinstance(error, asyncio.CancelledError) or type(error).__module__.startswith("temporalio")
