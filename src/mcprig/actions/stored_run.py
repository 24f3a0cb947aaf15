"""Executes a plan, and keeps it in the history."""

import asyncio
import os
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from msgspec import structs

from mcprig.actions.stopping import poll_stop_requests
from mcprig.core.events import Event, Listener, RunFinished
from mcprig.core.plan import Plan
from mcprig.core.results import Report
from mcprig.core.secrets import redactor_for
from mcprig.core.target import Server
from mcprig.engine import execute
from mcprig.engine.cancellation import Cancellations
from mcprig.engine.context import LineLocator
from mcprig.engine.executor import Executor, ResumedRun
from mcprig.store.attachments import copy_files
from mcprig.store.history import reading_history
from mcprig.store.history_writer import HistoryWriter
from mcprig.store.records import StoredRun

if TYPE_CHECKING:
    from mcprig.agents.manual import ManualConsole
    from mcprig.models.model import ModelPool


async def execute_and_store(
    plan: Plan,
    servers: Mapping[str, Server],
    label: str,
    listener: Listener,
    stop: asyncio.Event | None,
    locate: LineLocator | None = None,
    *,
    roster: "ModelPool | None" = None,
    resumed: ResumedRun | None = None,
    desk: "ManualConsole | None" = None,
    executor: Executor | None = None,
    amend: Callable[[Report], None] | None = None,
    words: list[str] | None = None,
    specs: dict[str, str] | None = None,
    variables: Mapping[str, str] = {},
) -> Report:
    """`words` and `specs` are kept for a later --resume. `amend` has the report before it is kept."""
    keeper = HistoryWriter(plan.command, label, redactor_for(servers.values()))
    keeper.words, keeper.specs, keeper.job = words, specs or {}, executor.job if executor else None
    keeper.listener = listener

    def keep(event: Event) -> None:
        if amend and type(event) is RunFinished:
            amend(event.report)
        keeper(event)

    stop, halts = stop or asyncio.Event(), Cancellations()
    heeding = asyncio.create_task(poll_stop_requests(keeper, stop, halts))
    try:
        report = await execute(
            plan, servers, keep, stop, locate, roster, resumed, desk, halts, executor, variables
        )
    finally:
        heeding.cancel()
        keeper.commit()  # a run that is cancelled or breaks down has no last event
    report.notes += filter(None, [keeper.warning])
    return report


def store_copy(run: StoredRun, report: Report) -> None:
    """As a new run, whose report is this."""
    brief = structs.replace(
        report, results=[], findings=[each for each in report.findings if not each.trials]
    )
    header = structs.replace(run.header, id=report.run, started=time.time(), pid=os.getpid(), report=brief)
    with reading_history() as history:
        copy_files(run.header.id, header.id, (trial.result for trial in run.trials))
        history.begin(header, run.outline)
        history.append(header, run.trials, (), ())
        history.finish(header, run.tools)
