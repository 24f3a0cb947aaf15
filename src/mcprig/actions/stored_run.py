"""Executes a plan, and keeps it in the history."""

import asyncio
import os
import time
from collections.abc import Callable

from msgspec import structs

from mcprig.actions.stopping import poll_stop_requests
from mcprig.core.events import Event, Listener, RunFinished
from mcprig.core.results import Report
from mcprig.engine import RunContext, execute
from mcprig.engine.executor import RemoteExecutor, ResumedRun
from mcprig.store.attachments import copy_files
from mcprig.store.history import reading_history
from mcprig.store.history_writer import HistoryWriter
from mcprig.store.records import StoredRun


async def execute_and_store(
    run: RunContext,
    label: str,
    listener: Listener,
    *,
    remote: RemoteExecutor | None = None,
    resumed: ResumedRun | None = None,
    amend: Callable[[Report], None] | None = None,
    words: list[str] | None = None,
    specs: dict[str, str] | None = None,
    is_experiment: bool = False,
) -> Report:
    """`words` and `specs` are kept for a later --resume. `amend` is given the report before it is stored."""
    writer = HistoryWriter(run.plan.command, label, run.redactor)
    writer.words, writer.specs, writer.job = words, specs or {}, remote.job if remote else None
    writer.listener, writer.is_experiment = listener, is_experiment

    def store(event: Event) -> None:
        if amend and type(event) is RunFinished:
            writer.commit()  # the listener gets the last trials first, since `amend` may rest on them
            amend(event.report)
        writer(event)

    polling = asyncio.create_task(poll_stop_requests(writer, run.stop, run.cancellations))
    try:
        report = await execute(run, store, remote, resumed)
    finally:
        polling.cancel()
        writer.commit()  # a run that is cancelled or breaks down has no last event
    report.notes += filter(None, [writer.warning])
    return report


def store_copy(run: StoredRun, report: Report) -> None:
    """Stores the trials of `run` as a new run that has `report`."""
    run_findings = [finding for finding in report.findings if not finding.trials]
    brief = structs.replace(report, results=[], findings=run_findings)
    header = structs.replace(run.header, id=report.run, started=time.time(), pid=os.getpid(), report=brief)
    with reading_history() as history:
        copy_files(run.header.id, header.id, (trial.result for trial in run.trials))
        history.begin(header, run.outline)
        history.append(header, run.trials, (), ())
        history.finish(header, run.tools)
