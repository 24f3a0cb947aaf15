"""Serving over HTTP for a test: a server object, an ASGI app, or a program of its own."""

import atexit
from collections.abc import Mapping
from types import TracebackType
from typing import Any, Self

from msgspec import structs

from mcprig.core.errors import UsageError
from mcprig.core.evidence import stderr_in
from mcprig.core.limits import Limits
from mcprig.core.secrets import Redactor
from mcprig.core.target import Endpoint, Readiness, Server
from mcprig.core.text import last_lines
from mcprig.planning.servers import name_server
from mcprig.testing.errors import ServerFault
from mcprig.testing.portal import CallerLoop, wait_for
from mcprig.testing.targets import (
    ConnectOptions,
    ListeningServer,
    StrPath,
    flags_for,
    require_positive,
)
from mcprig.wire.http_server import HttpServer, NotReady, start_http_server
from mcprig.wire.recorder import Recorder

__tracebackhide__ = True


class RunningServer(ListeningServer):
    """It stops at the end of its `with` block, on `stop()`, or at the latest when Python exits."""

    def __init__(self, server: Server, timeout: float | None) -> None:
        self._secrets = server.secrets
        self._redactor = Redactor(server.secrets)
        self._recorder = Recorder()
        self._host = wait_for(self._start(server, timeout))
        self._is_running = True
        atexit.register(self.stop)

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
        wait_for(self._stop())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.stop()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        await CallerLoop().wait_for(self._stop(), must_finish=True)

    async def _start(self, server: Server, timeout: float | None) -> HttpServer:
        endpoint = server.target
        assert isinstance(endpoint, Endpoint)
        assert endpoint.launch is not None
        try:
            return await start_http_server(
                endpoint.launch, endpoint.url, self._recorder, Limits(startup_timeout=timeout), keep=False
            )
        except NotReady as error:
            problem = str(error)
        raise ServerFault(
            f"{server.label} did not start: {problem}\n{last_lines(self.output) or ''}".rstrip()
        )

    async def _stop(self) -> None:
        if self._is_running:
            self._is_running = False
            atexit.unregister(self.stop)
            await self._host.stop()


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
    if (flags := flags_for(target, options)).url:
        raise UsageError("start_server() takes a command, a server object or an ASGI app, not a URL")
    url = f"http://127.0.0.1:{port}/{path.lstrip('/')}"
    flags = structs.replace(flags, url=url, ready=Readiness(url=ready_url, log=ready_log))
    return RunningServer(name_server(flags), timeout)
