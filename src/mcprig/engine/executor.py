"""Carries out a plan: here, with each session as a task on one event loop, or through another executor."""

import time
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from mcprig.core.events import Event, Listener, RunFinished, RunStarted, TrialFinished
from mcprig.core.plan import SessionPlan
from mcprig.core.results import Report
from mcprig.engine.aggregation import ReportBuilder
from mcprig.engine.context import RunContext
from mcprig.engine.probe_runner import ProbeRunner
from mcprig.engine.scheduling import run_until_stopped

if TYPE_CHECKING:
    from mcprig.store.records import JobAddress


class ResumedRun(Struct):
    """A run to go on with, and the trials of those of its sessions that need not run again."""

    run: str
    trials: list[TrialFinished]


class RemoteExecutor(Protocol):
    run_id: str
    job: "JobAddress"

    async def run_sessions(self, run: RunContext) -> bool:
        """Emits each trial once. Returns whether it got to the end."""


async def execute(
    run: RunContext,
    listener: Listener,
    remote: RemoteExecutor | None = None,
    resumed: ResumedRun | None = None,
) -> Report:
    """A run that is stopped early still gives a report, of what had finished."""
    builder, began = ReportBuilder(run.plan, run.redactor), time.monotonic()

    def emit(event: Event) -> None:
        if type(event) is TrialFinished:
            builder.add(event)
        listener(event)

    run.emit, run.id = emit, resumed.run if resumed else remote.run_id if remote else run.id
    earlier = resumed.trials if resumed else []
    for trial in earlier:
        builder.add(trial)
    emit(RunStarted(run.id, run.plan, [trial.result for trial in earlier] if resumed else None))
    done = {trial.session for trial in earlier}
    sessions = [session for session in run.plan.sessions if session.id not in done]
    try:
        finished = await (remote.run_sessions(run) if remote else _run_locally(run, sessions))
    finally:
        await run.browser.close()
    report = builder.report(run.id, time.monotonic() - began, interrupted=not finished)
    emit(RunFinished(report))
    return report


async def _run_locally(run: RunContext, sessions: list[SessionPlan]) -> bool:
    scripted = (_run_session(run, session) for session in sessions if not session.variant)
    finished = await run_until_stopped(scripted, run.stop)
    if finished and (with_agents := [session for session in sessions if session.variant]):
        from mcprig.engine.matrix import run_matrix

        return await run_until_stopped([run_matrix(run, with_agents)], run.stop)
    return finished


async def _run_session(run: RunContext, session: SessionPlan) -> None:
    if session.suite is None:
        await ProbeRunner(run, session).run()
    else:
        from mcprig.engine.spec.file_runner import SpecFileRunner

        await SpecFileRunner(run, session).run()
