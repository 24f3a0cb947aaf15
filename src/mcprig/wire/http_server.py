"""An HTTP server that mcprig starts itself. Any number of connections can share one."""

import asyncio
import atexit
import time
from abc import ABC, abstractmethod
from contextlib import ExitStack, nullcontext
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from weakref import WeakSet

from msgspec import structs

from mcprig.core.errors import UsageError
from mcprig.core.evidence import (
    Connected,
    Exchange,
    Frame,
    NoResponseReason,
    NotOpened,
    OpenFailure,
    StopMethod,
)
from mcprig.core.limits import MEGABYTE, Limits
from mcprig.core.protocol import LEGACY
from mcprig.core.target import PORT, Command, Endpoint, Launch, Readiness, ServerObject, TransportKind
from mcprig.core.text import seconds
from mcprig.sandbox.ports import reserved_port
from mcprig.sandbox.readiness import POLL_INTERVAL, is_port_open, is_ready
from mcprig.wire.connection import Connection
from mcprig.wire.errors import CannotOpen
from mcprig.wire.objects.asgi import AsgiServer
from mcprig.wire.objects.loading import is_asgi_app
from mcprig.wire.objects.output import output_to
from mcprig.wire.objects.sdk import asgi_app
from mcprig.wire.recorder import Recorder
from mcprig.wire.server_process import ServerProcess

if TYPE_CHECKING:
    from mcprig.sandbox.writes import WriteWatch

_running_apps: dict[int, AsgiServer] = {}


class NotReady(Exception):
    def __init__(self, failure: NoResponseReason, detail: str) -> None:
        super().__init__(detail)
        self.failure = failure


class HttpServer(ABC):
    port: int
    process_id: int | None = None
    how_it_exited: str | None = None
    write_watch: "WriteWatch | None" = None
    has_crashed = False  # it exited by itself, and not with status 0

    def __init__(self, url: str, recorder: Recorder) -> None:
        self._address = urlsplit(url)
        self._recorder = recorder
        self._connections: WeakSet[Connection] = WeakSet()

    @property
    def url(self) -> str:
        hostname = self._address.netloc.rpartition(":")[0]
        return self._address._replace(netloc=f"{hostname}:{self.port}").geturl()

    def attach(self, connection: Connection) -> None:
        """If the server exits, the connection is lost with that reason."""
        self._connections.add(connection)
        connection.transport.notice_exit = self.notice_exit
        connection.transport.write_watch = self.write_watch
        if self.how_it_exited:
            connection.lose(NoResponseReason.CLOSED, self.how_it_exited)

    @abstractmethod
    async def start(self) -> None: ...

    @abstractmethod
    async def is_ready(self) -> bool:
        """Raises `NotReady` if the server can no longer become ready."""

    @abstractmethod
    async def stop(self) -> None: ...

    async def notice_exit(self) -> None:  # noqa: B027
        """Waits briefly after a failed request, in case the server has crashed."""


async def launch(endpoint: Endpoint, recorder: Recorder, limits: Limits) -> HttpServer:
    """Starts an endpoint's server. If it never gets ready, that is evidence, and `CannotOpen` is raised."""
    assert endpoint.launch is not None
    is_sandboxed = isinstance(runs := endpoint.launch.runs, Command) and runs.sandbox
    recorder.add(
        Connected(recorder.now(), endpoint.transport or TransportKind.HTTP, is_sandboxed=is_sandboxed)
    )
    try:
        return await start_http_server(endpoint.launch, endpoint.url, recorder, limits)
    except NotReady as error:
        nothing = Frame(recorder.now(), True, b"")
        unsent = Exchange(nothing, "", {}, LEGACY[-1], failure=error.failure, detail=str(error))
        recorder.add(record := NotOpened(OpenFailure.NO_ANSWER, unsent, str(error)))
        raise CannotOpen(record) from None


async def start_http_server(
    launch: Launch, url: str, recorder: Recorder, limits: Limits, keep: bool = True
) -> HttpServer:
    """Starts the server and waits until it is ready. Port 0 in `url` stands for a free port.

    With `keep`, an ASGI app stays up, because the SDKs' apps can start only once.
    """
    runs = launch.runs
    timeout = limits.startup_seconds(isinstance(runs, Command) and runs.is_launcher)
    if not isinstance(runs, Command):
        return await _started(_HttpObject(runs, url, recorder, keep and is_asgi_app(runs)), timeout)
    given = urlsplit(url).port
    with nullcontext(given) if given else reserved_port() as port:
        return await _started(_HttpProcess(runs, launch.ready, url, port, recorder), timeout)


async def _started(server: HttpServer, timeout: float) -> HttpServer:
    await server.start()
    deadline = time.monotonic() + timeout
    try:
        while not await server.is_ready():
            if time.monotonic() > deadline:
                detail = f"it was not ready on port {server.port} within {seconds(timeout)}"
                raise NotReady(NoResponseReason.TIMEOUT, detail)
            await asyncio.sleep(POLL_INTERVAL)
    except BaseException:
        await server.stop()
        raise
    return server


class _HttpProcess(HttpServer):
    def __init__(
        self, command: Command, ready: Readiness | None, url: str, port: int, recorder: Recorder
    ) -> None:
        super().__init__(url, recorder)
        self.port = port
        self._command = structs.replace(
            command,
            argv=tuple(word.replace(PORT, str(port)) for word in command.argv),
            env={
                name: value.replace(PORT, str(port)) for name, value in ({"PORT": PORT} | command.env).items()
            },
        )
        ready = ready or Readiness()
        self._ready = structs.replace(ready, port=port, url=ready.url and ready.url.replace(PORT, str(port)))
        self._output = bytearray()

    async def start(self) -> None:
        if await is_port_open(self.port):  # otherwise the tests would run against another program
            raise UsageError(f"port {self.port} is in use before the server has started")
        self._process = await ServerProcess.start(
            self._command, self._recorder, self._on_output, self._on_output, self.port
        )
        self.process_id = self._process.child.pid
        self.write_watch = sandbox.watch if (sandbox := self._process.sandbox) else None
        self._watcher = asyncio.create_task(self._watch())

    async def is_ready(self) -> bool:
        if self._watcher.done():
            raise NotReady(NoResponseReason.CLOSED, self._watcher.result())
        return await is_ready(self._ready, self._output)

    async def notice_exit(self) -> None:
        await asyncio.wait([self._watcher], timeout=0.5)

    async def stop(self) -> None:
        self._watcher.cancel()
        await self._process.stop(0, clean_up=5)
        self._recorder.flush_stderr()

    def _on_output(self, data: bytes) -> None:
        self._output += data[: MEGABYTE - len(self._output)]
        self._recorder.add_stderr(data)

    async def _watch(self) -> str:
        how = await self._process.wait()
        self.how_it_exited, self.has_crashed = how, self._process.child.status != 0
        self._process.record_end(StopMethod.ITSELF)
        for connection in list(self._connections):
            connection.lose(NoResponseReason.CLOSED, how)
        return how


class _HttpObject(HttpServer):
    def __init__(self, target: ServerObject, url: str, recorder: Recorder, keep: bool) -> None:
        super().__init__(url, recorder)
        self._target = target
        self._keep = keep
        self._redirection = ExitStack()

    async def start(self) -> None:
        target, loop = self._target, asyncio.get_running_loop()
        if target.failure:
            raise self._failed(target.failure)
        running = _running_apps.get(id(target.instance)) if self._keep else None
        self._server = running or AsgiServer(
            asgi_app(target.instance, self._address.path), self._address.port or 0
        )
        self.port = self._server.port
        if self._keep and not running:
            _running_apps[id(target.instance)] = self._server
            atexit.register(self._server.stop)

        def record(text: str) -> None:
            loop.call_soon_threadsafe(self._recorder.add_stderr, text.encode(errors="replace"))

        self._redirection.enter_context(output_to(record))

    async def is_ready(self) -> bool:
        if self._server.served.done():
            raise self._failed("".join(self._server.errors))
        return self._server.has_started

    async def stop(self) -> None:
        with self._redirection:
            if not self._keep:
                self._server.request_stop()
                await asyncio.wait([asyncio.wrap_future(self._server.served)], timeout=5)
                self._server.stop(timeout=0)

    def _failed(self, output: str) -> NotReady:
        self._recorder.add_stderr(output.encode(errors="replace"))
        self._recorder.flush_stderr()
        return NotReady(NoResponseReason.CLOSED, "the server raised an exception")
