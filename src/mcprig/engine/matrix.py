"""Runs the sessions that have an agent: many at once, and last, one at a time, those that must be alone."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from mcprig.core.plan import SessionPlan
from mcprig.engine.context import RunContext
from mcprig.engine.scheduling import run_in_pool
from mcprig.engine.spec.file_runner import SpecFileRunner
from mcprig.engine.spec.services import SharedServices


async def run_matrix(run: RunContext, sessions: Sequence[SessionPlan]) -> None:
    """A session is set up only when its turn comes, so that a large matrix takes no more memory."""
    by_file: dict[str, list[SessionPlan]] = {}
    for session in sessions:  # the services of two files may want one port
        assert session.suite is not None
        by_file.setdefault(session.suite.file if session.suite.services else "", []).append(session)
    run.concurrency.size = run.plan.concurrency
    for file, group in by_file.items():
        services = SharedServices(Path(file).parent)
        work, workers = partial(_run_session, run, services), min(run.plan.concurrency, len(group))
        try:
            await run_in_pool((session for session in group if not session.is_alone), work, workers)
            await run_in_pool((session for session in group if session.is_alone), work, 1)
        finally:
            await services.shut_down()


async def _run_session(run: RunContext, services: SharedServices, session: SessionPlan) -> None:
    await SpecFileRunner(run, session, services).run()
