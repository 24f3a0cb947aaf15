"""Serving over HTTP for a test: a server object, an ASGI app, or a program of its own."""

import atexit
from collections.abc import Mapping
from types import TracebackType
from typing import Any, Self

from msgspec import structs

from mcprig.core.errors import UsageError
from mcprig.core.evidence import stderr_in
from mcprig.core.finding import Finding
from mcprig.core.limits import Limits
from mcprig.core.secrets import Redactor
from mcprig.core.target import Endpoint, Readiness
from mcprig.core.text import last_lines
from mcprig.planning.servers import name_server
from mcprig.rules.liveness import SERVER_STAYS_UP
from mcprig.testing.errors import NoVerdict, ServerFault
from mcprig.testing.portal import CallerLoop, wait_for
from mcprig.testing.targets import (
    ConnectOptions,
    ListeningServer,
    StrPath,
    flags_for,
    require_positive,
)
from mcprig.wire.http_server import NotReady, start_http_server
from mcprig.wire.recorder import Recorder

__tracebackhide__ = True


class RunningServer(ListeningServer):
    """It stops at the end of its `with` block, on `stop()`, or at the latest when Python exits.

    The first two raise `ServerFault` if the program has crashed meanwhile.
    """

    def __init__(self, target: Any, options: ConnectOptions, port: int, path: str, ready: Readiness) -> None:
        """`_start` comes next."""
        if (flags := flags_for(target, options)).url:
            raise UsageError("start_server() takes a command, a server object or an ASGI app, not a URL")
        url = f"http://127.0.0.1:{port}/{path.lstrip('/')}"
        self._server = server = name_server(structs.replace(flags, url=url, ready=ready))
        self._secrets = server.secrets
        self._redactor = Redactor(server.secrets)
        self._recorder = Recorder()
        self._is_running = False

    @property
    def url(self) -> str:
        return self._host.url

    @property
    def port(self) -> int:
        return self._host.port

    @property
    def output(self) -> str:
        """What a program has written to stdout and stderr."""
        records = list(self._recorder.records)
        return self._redactor.text(stderr_in(records))

    def stop(self) -> None:
        _report(wait_for(self._stop(None)), None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        _report(wait_for(self._stop(error)), error)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        _report(await CallerLoop().wait_for(self._stop(error), must_finish=True), error)

    async def _start(self, timeout: float | None) -> None:
        endpoint = self._server.target
        assert isinstance(endpoint, Endpoint)
        assert endpoint.launch is not None
        try:
            self._host = await start_http_server(
                endpoint.launch, endpoint.url, self._recorder, Limits(startup_timeout=timeout), keep=False
            )
        except NotReady as error:
            problem = f"{self._server.label} did not start: {error}\n{last_lines(self.output) or ''}"
            raise ServerFault(problem.rstrip()) from None
        self._is_running = True
        atexit.register(self._stop_at_exit)

    async def _crash(self) -> Finding | None:
        if self._is_running:
            await self._host.notice_exit()
        if not self._host.has_crashed:
            return None
        message = f"the server {self._host.how_it_exited}"
        return SERVER_STAYS_UP.finding(message, cause="exit", stderr=last_lines(self.output))

    async def _stop(self, error: BaseException | None) -> str | None:
        """Describes the crash, if there was one."""
        if self._is_running:
            self._is_running = False
            atexit.unregister(self._stop_at_exit)
            try:
                if isinstance(error, NoVerdict):
                    await self._host.notice_exit()
            finally:
                await self._host.stop()
            if self._host.has_crashed:
                return f"{self._host.how_it_exited}\n{last_lines(self.output) or ''}".rstrip()
        return None

    def _stop_at_exit(self) -> None:
        wait_for(self._stop(None))


def _report(crash: str | None, error: BaseException | None) -> None:
    """A client knows only the URL, so it takes a crash for a server that cannot be reached."""
    if crash is None:
        return
    if error is None or isinstance(error, NoVerdict):
        raise ServerFault(crash) from error
    error.add_note(str(ServerFault(crash)))


def start_server(
    target: Any,
    *,
    port: int = 0,
    path: str = "/mcp",
    env: Mapping[str, str] | None = None,
    inherit_env: bool = False,
    cwd: StrPath | None = None,
    ready_url: str | None = None,
    ready_log: str | None = None,
    timeout: float | None = 30,
) -> RunningServer:
    """Start it on loopback, and wait until it is ready. Port 0 is a free one.

    A command finds its port in the variable PORT, and wherever `${port}` stands in its words or `env`.
    """
    require_positive("timeout", timeout)
    options = ConnectOptions(env=env or {}, inherit_env=inherit_env) | (
        ConnectOptions(cwd=cwd) if cwd else ConnectOptions()
    )
    running = RunningServer(target, options, port, path, Readiness(url=ready_url, log=ready_log))
    wait_for(running._start(timeout))
    return running
