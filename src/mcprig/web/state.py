"""The UI's state between requests. All state is here or in the history, so a reload loses nothing."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from mcprig.core.credentials import find_secrets
from mcprig.core.errors import UsageError
from mcprig.core.events import Event, Listener, RunStarted
from mcprig.core.results import Report
from mcprig.core.secrets import Redactor
from mcprig.core.settings import RunSettings
from mcprig.models.providers import KEY_VARIABLES
from mcprig.web.flags import FlagReader
from mcprig.web.pending import PendingActions
from mcprig.web.server.state import ConnectedServer
from mcprig.web.setup.state import Setup
from mcprig.web.suites.state import UnsavedSuites

T = TypeVar("T")


class UiState:
    def __init__(self, port: int, settings: RunSettings, sandbox: bool, flags: FlagReader) -> None:
        self.port, self.settings, self.flags = port, settings, flags
        self.sandbox = sandbox  # whether `mcprig ui --sandbox` confines every server
        self.variables: dict[str, str] = {}  # values typed into the UI, which saved suites refer to
        self.run_notes: dict[str, list[str]] = {}  # by id, for finished runs that the UI started
        self.notices: dict[str, list[str]] = {}  # by id, for runs on workers
        self.redactor = Redactor(find_secrets((name, os.environ.get(name, "")) for name in KEY_VARIABLES))
        self.server = ConnectedServer(settings, sandbox, self.redactor)
        self.unsaved = UnsavedSuites()
        self.setup = Setup()
        self.resuming = asyncio.Lock()
        self.pending = PendingActions()
        self._tasks: dict[asyncio.Task[Any], asyncio.Event | None] = {}

    def start_task(self, work: Coroutine[Any, Any, T], stop: asyncio.Event | None = None) -> asyncio.Task[T]:
        """Starts a task that outlives its request. `close` sets `stop`, or else cancels the task."""
        self._tasks[task := asyncio.create_task(work)] = stop
        task.add_done_callback(self._tasks.pop)
        return task

    async def start_run(self, action: Callable[[Listener, asyncio.Event], Awaitable[Report]]) -> str:
        """Returns the run's id as soon as the run is in the history."""
        started, stop = asyncio.get_running_loop().create_future(), asyncio.Event()

        def listen(event: Event) -> None:
            if type(event) is RunStarted and not started.done():
                started.set_result(event.run)
                self.run_notes.pop(event.run, None)  # of the time before it was resumed

        async def run() -> None:
            try:
                report = await action(listen, stop)
                self.run_notes[report.run] = report.notes
            except Exception as error:
                if not started.done():
                    started.set_exception(error)
                elif not isinstance(error, UsageError):  # which the history has
                    logging.exception("a run has failed")

        self.start_task(run(), stop)
        return str(await asyncio.shield(started))

    async def close(self) -> None:
        for task, stop in list(self._tasks.items()):
            if stop:
                stop.set()
            else:
                task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.server.disconnect()
