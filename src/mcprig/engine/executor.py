"""The local executor: every session of a plan as a task on one event loop."""

import asyncio
import os
import time
from collections.abc import Mapping
from typing import Any

from mcprig.core.events import Event, Listener, RunFinished, RunStarted, TrialFinished
from mcprig.core.plan import Plan, Session
from mcprig.core.results import Report
from mcprig.core.target import Server
from mcprig.engine.run import Locate, Run
from mcprig.engine.session import SessionRunner
from mcprig.engine.tally import Tally


async def execute(
    plan: Plan,
    servers: Mapping[str, Server],
    listener: Listener,
    stop: asyncio.Event | None = None,
    locate: Locate | None = None,
) -> Report:
    """Run the plan. Setting `stop` ends it early, with a report of what had finished."""

    def emit(event: Event) -> None:
        if type(event) is TrialFinished:
            tally.add(event)
        listener(event)

    run = Run(plan, servers, emit, locate)
    tally = Tally(plan, run.redactor)
    run_id = new_run_id()
    began = time.monotonic()
    emit(RunStarted(run_id, plan))
    tasks = [asyncio.create_task(_run_session(run, session)) for session in plan.sessions]
    finished = await _until_done(tasks, stop or asyncio.Event())
    report = tally.report(run_id, time.monotonic() - began, interrupted=not finished)
    emit(RunFinished(report))
    return report


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(3).hex()}"


async def _run_session(run: Run, session: Session) -> None:
    if session.suite is None:
        await SessionRunner(run, session).run()
    else:
        from mcprig.engine.suite import SuiteRunner

        await SuiteRunner(run, session, session.suite).run()


async def _until_done(tasks: list[asyncio.Task[None]], stop: asyncio.Event) -> bool:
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
