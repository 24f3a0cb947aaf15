"""Executes a plan, and keeps it in the history."""

import asyncio
import os
import time
from collections.abc import Callable

from msgspec import structs

from mcprig.actions.stopping import poll_stop_requests
from mcprig.core.events import Event, Listener, RunFinished, TrialFinished
from mcprig.core.results import Report
from mcprig.engine import RunContext, execute
from mcprig.engine.executor import RemoteExecutor
from mcprig.engine.resumed import ResumedRun
from mcprig.store.attachments import copy_files
from mcprig.store.history import reading_history
from mcprig.store.history_writer import HistoryWriter
from mcprig.store.records import StoredRun

_UNDER_WAY_SECONDS = 0.25
_UNDER_WAY_SHARE = 0.02  # of the run's time, at most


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
    writer.resumes = resumed.stored if resumed else None

    def store(event: Event) -> None:
        if amend and type(event) is RunFinished:
            writer.commit()  # the listener gets the last trials first, since `amend` may rest on them
            amend(event.report)
        writer(event)

    chores = [
        asyncio.create_task(poll_stop_requests(writer, run.stop, run.cancellations)),
        asyncio.create_task(_keep_trials_under_way(run, writer, resumed)),
    ]
    try:
        report = await execute(run, store, remote, resumed)
    except BaseException as error:
        writer.break_off(str(error) or "it was cancelled")
        raise
    finally:
        for chore in chores:
            chore.cancel()
    report.notes += filter(None, [writer.warning])
    return report


async def _keep_trials_under_way(run: RunContext, writer: HistoryWriter, resumed: ResumedRun | None) -> None:
    """Stores their evidence now and then, for the pages and in case mcprig is killed."""
    pause, stored = _UNDER_WAY_SECONDS, list[object]()
    while True:
        await asyncio.sleep(pause)
        began = time.monotonic()
        trials = list(filter(None, (so_far() for so_far in run.under_way.values())))
        if stored != (stored := list(map(_progress_of, trials))):
            writer.keep_under_way(list(map(resumed.after_earlier_attempt, trials)) if resumed else trials)
        pause = max(_UNDER_WAY_SECONDS, (time.monotonic() - began) / _UNDER_WAY_SHARE)


def _progress_of(trial: TrialFinished) -> object:
    transcript = trial.evaluation and trial.evaluation.transcript
    conversation = transcript and (len(transcript.rounds), [use.fate for use in transcript.calls])
    return trial.result.id, len(trial.evidence), trial.result.charged, conversation


def store_copy(run: StoredRun, report: Report) -> None:
    """Stores the trials of `run` as a new run that has `report`."""
    header = structs.replace(run.header, id=report.run, started=time.time(), resumed=None, pid=os.getpid())
    header.set_report(report)
    with reading_history() as history:
        copy_files(run.header.id, header.id, (trial.result for trial in run.trials))
        history.begin(header, run.outline)
        history.append(header, run.trials, (), ())
        history.finish(header, run.tools)
