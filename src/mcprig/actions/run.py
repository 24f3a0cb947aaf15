"""Does the server do what its specs say?"""

import asyncio
from typing import TYPE_CHECKING

from mcprig.actions.stored_run import execute_and_store
from mcprig.core.errors import UsageError
from mcprig.core.evals import MANUAL
from mcprig.core.events import Listener
from mcprig.core.plan import SessionPlan
from mcprig.core.results import Report
from mcprig.engine import RunContext
from mcprig.engine.executor import RemoteExecutor
from mcprig.engine.resumed import ResumedRun
from mcprig.planning.spec_run import PlannedRun

if TYPE_CHECKING:
    from mcprig.agents.manual import ManualConsole
    from mcprig.store.timelines import TimelineWriter


class PreparedRun(PlannedRun):
    """A planned run that can be executed and stored."""

    async def execute(
        self,
        listener: Listener,
        stop: asyncio.Event | None = None,
        remote: RemoteExecutor | None = None,
        resumed: ResumedRun | None = None,
    ) -> Report:
        models = self.models.model_pool() if self.models and not self.options.runs_remotely else None
        run = RunContext(
            self.plan, self.servers, stop, locate=self.locate, models=models, variables=self.options.variables
        )
        run.run_action = self.run_gate
        run.manual_console, resumed = self._manual_console(), resumed or self.resumed()
        timelines = self._timeline_writer(listener)
        try:
            report = await execute_and_store(
                run,
                self.label,
                timelines or listener,
                remote=remote,
                resumed=resumed,
                words=self.words,
                specs=self.file_digests(),
            )
        finally:
            if timelines:
                timelines.close()
            if run.manual_console:
                await run.manual_console.close()
            if models:
                await models.close()
        report.notes += self.notes
        return report

    async def run_gate(self, run: RunContext, session: SessionPlan) -> None:
        from mcprig.actions.gate.runner import GateRunner

        assert session.suite is not None
        await GateRunner(run, session, self.specs[session.suite.file]).run()

    def _timeline_writer(self, listener: Listener) -> "TimelineWriter | None":
        if not self.plan.load:
            return None
        from mcprig.store.timelines import TimelineWriter

        return TimelineWriter(listener)

    def _manual_console(self) -> "ManualConsole | None":
        if not any(session.variant and session.variant.agent == MANUAL for session in self.plan.sessions):
            return None
        if self.options.operator is None:
            raise UsageError("the agent `manual` needs a person at a terminal. Use `mcprig run`.")
        from mcprig.agents.manual import ManualConsole

        return ManualConsole(self.options.operator, self.options.evals.manual_port)
