"""The server that is connected, and what was called on it."""

import asyncio
from contextlib import AsyncExitStack

from msgspec import Struct, structs

from mcprig.actions.playground import Playground
from mcprig.actions.tried_calls import TriedCall
from mcprig.core.secrets import Redactor
from mcprig.core.settings import RunSettings
from mcprig.core.target import ServerFlags
from mcprig.planning.servers import name_server
from mcprig.planning.spec_flag import NamedSpec
from mcprig.web.server.frame_host import AppFrame
from mcprig.wire.objects.loading import forget_project_modules

_MAX_REPLACED = 5


class ConnectChoice(Struct, frozen=True):
    flags: ServerFlags
    settings: RunSettings
    spec: NamedSpec | None = None  # whose services the server needs


class ConnectedServer:
    def __init__(self, settings: RunSettings, sandbox: bool, redactor: Redactor) -> None:
        self._settings, self._sandbox, self._redactor = settings, sandbox, redactor
        self.playground: Playground | None = None
        self.choice: ConnectChoice | None = None  # that `playground` was opened with
        self.app_frames: dict[str, AppFrame] = {}
        self._replaced: list[Playground] = []  # another tab may still show one of their calls
        self._connecting: asyncio.Task[object] | None = None
        self._changing = asyncio.Lock()

    async def connect(self, flags: ServerFlags) -> None:
        """With the settings that `mcprig ui` was given."""
        await self.connect_to(ConnectChoice(flags, self._settings))

    async def connect_to(self, choice: ConnectChoice) -> None:
        """Cancels a connect that is under way. A server that is named wrongly changes nothing."""
        forget_project_modules()
        flags = structs.replace(choice.flags, sandbox=choice.flags.sandbox or self._sandbox)
        server = name_server(flags)
        self._redactor.add(server.secrets)
        self._cancel_connecting()
        self._connecting = task = asyncio.current_task()
        try:
            async with self._changing, AsyncExitStack() as services:
                await self._close()
                if choice.spec:
                    await services.enter_async_context(choice.spec.running_services())
                self.playground = await Playground.open(flags, server, choice.settings)
                self.playground.services, self.choice = services.pop_all(), choice
        finally:
            if self._connecting is task:
                self._connecting = None

    async def disconnect(self) -> None:
        self._cancel_connecting()
        async with self._changing:
            await self._close()

    def find_call(self, id: str) -> tuple[Playground, TriedCall] | None:
        playgrounds = filter(None, (self.playground, *self._replaced))
        return next(((each, call) for each in playgrounds for call in each.calls if call.id == id), None)

    def _cancel_connecting(self) -> None:
        # A second time would cut its clean-up short.
        if self._connecting and not self._connecting.cancelling():
            self._connecting.cancel()

    async def _close(self) -> None:
        playground, self.playground, self.app_frames = self.playground, None, {}
        if playground is None:
            return
        if playground.calls:
            self._replaced = [playground, *self._replaced][:_MAX_REPLACED]
        closing = asyncio.create_task(playground.close())
        try:
            await asyncio.shield(closing)
        finally:
            await closing  # even if this is cancelled, since nothing else would end that server
