"""The only HTTP server that an external agent can reach: the proxy at a secret path, and the gateway."""

import re
import secrets
import socket
from collections.abc import Callable, Iterable

from aiohttp import web

from mcprig.core.limits import MEGABYTE
from mcprig.models.gateway import ModelGateway
from mcprig.wire.proxy.over_http import HttpProxyEndpoint


class ProxyServer:
    def __init__(self, redact: Callable[[bytes], bytes], gateway: ModelGateway | None = None) -> None:
        self._redact = redact
        self._gateway = gateway
        self._secret = secrets.token_urlsafe(18)
        self._endpoints: dict[str, HttpProxyEndpoint] = {}
        self._runner: web.ServerRunner | None = None
        self.url = ""

    async def open(self, listener: socket.socket, url: str) -> None:
        self.url = url
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.SockSite(self._runner, listener).start()

    async def close(self) -> None:
        if self._runner:
            await self._runner.cleanup()

    def endpoint(self, alias: str) -> HttpProxyEndpoint:
        return self._endpoints.setdefault(self._path(alias), HttpProxyEndpoint(self._redact))

    def url_of(self, alias: str) -> str:
        return self.url + self._path(alias)

    def _path(self, alias: str) -> str:
        return f"/{self._secret}/{alias}/mcp"

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        request = request.clone(client_max_size=64 * MEGABYTE)
        if endpoint := self._endpoints.get(request.path):
            return await endpoint.handle(request)
        if self._gateway and request.path.startswith("/v1/"):
            return await self._gateway.handle(request)
        return web.Response(status=404)


def aliases_of(servers: Iterable[str]) -> dict[str, str]:
    """Gives each server a name that every client accepts unchanged."""
    aliases: dict[str, str] = {}
    for name in servers:
        alias = "sut" if name == "default" else re.sub(r"[^a-z0-9]", "", name.lower())[:20] or "server"
        aliases[name] = f"{alias}{len(aliases)}" if alias in aliases.values() else alias
    return aliases
