"""What the pages remember between requests. It is all here or in the history, so a reload loses nothing."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from msgspec import Struct, structs

from mcprig.actions.playground import Playground
from mcprig.core.credentials import find_secrets
from mcprig.core.documents import RequestResult
from mcprig.core.errors import UsageError
from mcprig.core.events import Event, Listener, RunStarted
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.results import Report
from mcprig.core.secrets import Redactor
from mcprig.core.settings import RunSettings
from mcprig.core.target import ServerFlags
from mcprig.models.providers import KEY_VARIABLES
from mcprig.planning.servers import name_server
from mcprig.specs.ask_test import AskTest
from mcprig.store.history import STORAGE_ERRORS, home
from mcprig.store.index import TrialIndex
from mcprig.web.frame_host import AppFrame
from mcprig.wire.objects.loading import forget_project_modules

T = TypeVar("T")
_MOST_CALLS = 50


class SuggestedTests(Struct):
    tests: dict[int, AskTest] = {}
    warnings: list[str] = []
    is_done: bool = False


@contextmanager
def reading_index() -> Iterator[TrialIndex]:
    try:
        with closing(TrialIndex()) as index:
            yield index
    except STORAGE_ERRORS as error:
        raise UsageError(f"the history cannot be used: {error}", str(home() / "history.db")) from error


class UiState:
    def __init__(self, port: int, settings: RunSettings, sandbox: bool) -> None:
        self.port, self.settings = port, settings
        self.sandbox = sandbox  # for every server, if `mcprig ui` was given the flag
        self.variables: dict[str, str] = {}  # that suites saved here refer to, and that were typed here
        self.connected: Playground | None = None
        self.calls: dict[int, RequestResult] = {}
        self.framed: dict[str, AppFrame] = {}
        self.drafts: dict[str, JsonObject] = {}  # suites that have no test yet
        self.suggested: dict[str, SuggestedTests] = {}
        self.remarks: dict[str, list[str]] = {}  # on runs that were started here and have ended
        self.notices: dict[str, list[str]] = {}  # from those that workers have
        self.redactor = Redactor(find_secrets((name, os.environ.get(name, "")) for name in KEY_VARIABLES))
        self._tasks: dict[asyncio.Task[Any], asyncio.Event | None] = {}

    def begin(self, work: Coroutine[Any, Any, T], stop: asyncio.Event | None = None) -> asyncio.Task[T]:
        """It goes on whatever becomes of the request that asked for it."""
        self._tasks[task := asyncio.create_task(work)] = stop
        task.add_done_callback(self._tasks.pop)
        return task

    async def connect(self, naming: ServerFlags) -> None:
        forget_project_modules()
        naming = structs.replace(naming, sandbox=naming.sandbox or self.sandbox)
        server = name_server(naming)
        self.redactor.add(server.secrets)
        await self.disconnect()
        self.connected = await Playground.open(naming, server, self.settings)

    async def disconnect(self) -> None:
        connected, self.connected, self.calls, self.framed = self.connected, None, {}, {}
        if connected:
            await connected.disconnect()

    def keep(self, reply: RequestResult) -> int:
        self.calls[number := max(self.calls, default=0) + 1] = reply
        self.calls.pop(number - _MOST_CALLS, None)
        return number

    async def start_run(self, action: Callable[[Listener, asyncio.Event], Awaitable[Report]]) -> str:
        """Its id, once it is in the history."""
        started, stop = asyncio.get_running_loop().create_future(), asyncio.Event()

        def listen(event: Event) -> None:
            if type(event) is RunStarted and not started.done():
                started.set_result(event.run)

        async def run() -> None:
            try:
                remarks = (await action(listen, stop)).notes
            except Exception as error:
                if not started.done():
                    return started.set_exception(error)
                if not isinstance(error, UsageError):
                    logging.exception("a run has failed")
                remarks = [f"It ended early: {error}"]
            self.remarks[started.result()] = remarks
            return None

        self.begin(run(), stop)
        return str(await asyncio.shield(started))

    async def close(self) -> None:
        for task, stop in list(self._tasks.items()):
            stop.set() if stop else task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.disconnect()
