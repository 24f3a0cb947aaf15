"""Runs the sessions that have an agent: many at once, and last, one at a time, those that must be alone."""

import asyncio
from collections.abc import Iterator, Sequence
from pathlib import Path

from mcprig.core.plan import SessionPlan
from mcprig.engine.context import RunContext
from mcprig.engine.spec.file_runner import SpecFileRunner
from mcprig.engine.spec.services import SharedServices


async def run_matrix(run: RunContext, sessions: Sequence[SessionPlan]) -> None:
    """A session is set up only when its turn comes, so that a large matrix takes no more memory."""
    by_file: dict[str, list[SessionPlan]] = {}
    for session in sessions:  # the services of two files may want one port
        assert session.suite is not None
        by_file.setdefault(session.suite.file if session.suite.services else "", []).append(session)
    run.gate.widen(run.plan.concurrency)
    for file, group in by_file.items():
        services = SharedServices(Path(file).parent)
        try:
            together = (session for session in group if not session.is_alone)
            async with asyncio.TaskGroup() as workers:
                for _ in range(min(run.plan.concurrency, len(group))):
                    workers.create_task(_work(run, together, services))
            await _work(run, (session for session in group if session.is_alone), services)
        finally:
            await services.stop_for_good()


async def _work(run: RunContext, sessions: Iterator[SessionPlan], services: SharedServices) -> None:
    for session in sessions:
        assert session.suite is not None
        await SpecFileRunner(run, session, session.suite, services).run()
        await asyncio.sleep(0)  # one that is refused at once never waits, and Ctrl-C must get a turn
