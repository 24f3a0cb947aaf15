"""The loopback page that the browser comes back to after a login."""

import asyncio
import socket
from collections.abc import Callable, Mapping
from types import TracebackType
from typing import Self

from aiohttp import web
from yarl import URL

from mcprig.core.errors import UsageError
from mcprig.core.text import quote, seconds
from mcprig.wire.auth import AuthFailed

_WRONG_STATE = (
    "the browser came back without this login's `state`. The authorization server must copy that parameter, "
    "unchanged, into its redirect"
)


class LoginCallback:
    def __init__(self, port: int, show: Callable[[str], None], timeout: float) -> None:
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise UsageError(f"cannot listen on port {port}: {error.strerror}") from error
        self.uri = f"http://127.0.0.1:{self._socket.getsockname()[1]}/callback"
        self._show = show
        self._timeout = timeout
        self._state: str | None = None
        self._has_seen_wrong_state = False
        self._queries: asyncio.Queue[Mapping[str, str]] = asyncio.Queue()

    async def __aenter__(self) -> Self:
        app = web.Application()
        app.router.add_get("/callback", self._on_callback)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.SockSite(self._runner, self._socket).start()
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        await self._runner.cleanup()

    async def consent(self, url: str) -> Mapping[str, str]:
        if URL(url).scheme not in ("http", "https"):  # a browser would hand it to another program
            raise AuthFailed(f"the authorization endpoint is not a web address: {quote(url)}")
        self._state = URL(url).query.get("state")
        self._show(url)
        try:
            return await asyncio.wait_for(self._queries.get(), self._timeout)
        except TimeoutError:
            if self._has_seen_wrong_state:
                raise AuthFailed(_WRONG_STATE) from None
            raise AuthFailed(f"nobody logged in within {seconds(self._timeout)}") from None

    async def _on_callback(self, request: web.Request) -> web.Response:
        if self._state is None or request.query.get("state") != self._state:
            # The wait goes on, since a tab of an earlier login may have sent this.
            self._has_seen_wrong_state |= "code" in request.query or "error" in request.query
            text = f"This is not the login that mcprig is waiting for: {_WRONG_STATE}."
            return web.Response(status=400, text=text)
        self._queries.put_nowait(dict(request.query))
        return web.Response(text="You can close this page. The terminal says how it went.")
