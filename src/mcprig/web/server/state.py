"""The server that is connected, and what was called on it."""

from msgspec import structs

from mcprig.actions.playground import Playground
from mcprig.core.documents import RequestResult
from mcprig.core.secrets import Redactor
from mcprig.core.settings import RunSettings
from mcprig.core.target import ServerFlags
from mcprig.planning.servers import name_server
from mcprig.web.server.frame_host import AppFrame
from mcprig.wire.objects.loading import forget_project_modules

_MAX_CALLS = 50


class ConnectedServer:
    def __init__(self, settings: RunSettings, sandbox: bool, redactor: Redactor) -> None:
        self._settings, self._sandbox, self._redactor = settings, sandbox, redactor
        self.playground: Playground | None = None
        self.calls: dict[int, RequestResult] = {}
        self.app_frames: dict[str, AppFrame] = {}

    async def connect(self, flags: ServerFlags) -> None:
        forget_project_modules()
        flags = structs.replace(flags, sandbox=flags.sandbox or self._sandbox)
        server = name_server(flags)
        self._redactor.add(server.secrets)
        await self.disconnect()
        self.playground = await Playground.open(flags, server, self._settings)

    async def disconnect(self) -> None:
        playground, self.playground, self.calls, self.app_frames = self.playground, None, {}, {}
        if playground:
            await playground.disconnect()

    def save_call(self, reply: RequestResult) -> int:
        self.calls[number := max(self.calls, default=0) + 1] = reply
        self.calls.pop(number - _MAX_CALLS, None)
        return number
