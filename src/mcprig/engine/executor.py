"""Carries out a plan: here, with each session as a task on one event loop, or through another executor."""

import asyncio
import os
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

from msgspec import Struct

from mcprig.core.events import Event, Listener, RunFinished, RunStarted, TrialFinished
from mcprig.core.plan import Plan, SessionPlan
from mcprig.core.results import Report
from mcprig.core.target import Server
from mcprig.engine.aggregation import ReportBuilder
from mcprig.engine.cancellation import Cancellations
from mcprig.engine.context import LineLocator, RunContext
from mcprig.engine.probe_runner import ProbeRunner

if TYPE_CHECKING:
    from mcprig.agents.manual import ManualConsole
    from mcprig.models.model import ModelPool
    from mcprig.store.records import JobAddress


class ResumedRun(Struct):
    """A run to go on with, and the trials of those of its sessions that need not run again."""

    run: str
    trials: list[TrialFinished]


class Executor(Protocol):
    run_id: str
    job: "JobAddress | None"

    async def run_sessions(self, run: RunContext, sessions: list[SessionPlan], stop: asyncio.Event) -> bool:
        """Emits each of their trials, once. Whether it got to the end."""


class LocalExecutor:
    job: "JobAddress | None" = None

    def __init__(self) -> None:
        self.run_id = new_run_id()

    async def run_sessions(self, run: RunContext, sessions: list[SessionPlan], stop: asyncio.Event) -> bool:
        tasks = [
            asyncio.create_task(_run_session(run, session)) for session in sessions if not session.entrant
        ]
        finished = await until_done(tasks, stop)
        if finished and (with_agents := [session for session in sessions if session.entrant]):
            from mcprig.engine.matrix import run_matrix

            return await until_done([asyncio.create_task(run_matrix(run, with_agents))], stop)
        return finished


async def execute(
    plan: Plan,
    servers: Mapping[str, Server],
    listener: Listener,
    stop: asyncio.Event | None = None,
    locate: LineLocator | None = None,
    roster: "ModelPool | None" = None,
    resumed: ResumedRun | None = None,
    desk: "ManualConsole | None" = None,
    halts: Cancellations | None = None,
    executor: Executor | None = None,
    variables: Mapping[str, str] = {},
) -> Report:
    """Run the plan. Setting `stop` ends it early, with a report of what had finished."""

    def emit(event: Event) -> None:
        if type(event) is TrialFinished:
            tally.add(event)
        listener(event)

    executor = executor or LocalExecutor()
    run_id = resumed.run if resumed else executor.run_id
    run = RunContext(plan, servers, emit, locate, roster, run_id, desk, halts, variables)
    tally = ReportBuilder(plan, run.redactor)
    began = time.monotonic()
    earlier = resumed.trials if resumed else []
    for trial in earlier:
        tally.add(trial)
    emit(RunStarted(run_id, plan, [trial.result for trial in earlier] if resumed else None))
    done = {trial.session for trial in earlier}
    sessions = [session for session in plan.sessions if session.id not in done]
    try:
        finished = await executor.run_sessions(run, sessions, stop or asyncio.Event())
    finally:
        await run.browser.close()
    report = tally.report(run_id, time.monotonic() - began, interrupted=not finished)
    emit(RunFinished(report))
    return report


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(3).hex()}"


async def _run_session(run: RunContext, session: SessionPlan) -> None:
    if session.suite is None:
        await ProbeRunner(run, session).run()
    else:
        from mcprig.engine.spec.file_runner import SpecFileRunner

        await SpecFileRunner(run, session, session.suite).run()


async def until_done(tasks: list[asyncio.Task[Any]], stop: asyncio.Event) -> bool:
    """Whether all of them finished. However this ends, none is left running."""
    stopped: asyncio.Future[Any] = asyncio.create_task(stop.wait())
    together: asyncio.Future[Any] = asyncio.gather(*tasks)
    try:
        await asyncio.wait([together, stopped], return_when=asyncio.FIRST_COMPLETED)
        if together.done():
            together.result()
        return together.done()
    finally:
        for task in (stopped, *tasks):
            task.cancel()
        await asyncio.gather(together, *tasks, return_exceptions=True)
