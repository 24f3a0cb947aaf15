"""Serving over stdio, or over HTTP on loopback."""

import asyncio
import hmac
import logging
import os
import secrets
import signal
import socket
import sys
import time
from pathlib import Path
from typing import Any

from mcprig.actions.shutdown import end_now, handled_signals
from mcprig.core.errors import UsageError
from mcprig.core.limits import MEGABYTE
from mcprig.sandbox.environment import TOKEN_VARIABLE
from mcprig.sandbox.orphans import reap_adopted
from mcprig.sandbox.watchdog import watchdog
from mcprig.serve.server import ServeOptions, ToolService, log
from mcprig.serve.tool import TDD
from mcprig.workspaces.sandbox import available_isolation
from mcprig.workspaces.settings import read_settings

_REAP_SECONDS = 2.0
_SHORTEST_TOKEN = 16


def serve(options: ServeOptions, port: int | None) -> None:
    """Over stdio, unless there is a port. 0 is a free one."""
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(
        stream=sys.stderr, format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%SZ"
    )
    log.setLevel(logging.INFO)
    settings = read_settings(os.environ)
    for warning in settings.warnings:
        log.warning("%s", warning)
    isolation, why_not = (
        available_isolation() if TDD in options.toolsets or options.requires_sandbox else (True, "")
    )
    if not isolation and options.requires_sandbox:
        raise UsageError(f"--require-sandbox: {why_not}")
    if not isolation:
        log.warning("code in workspaces is not sandboxed, and can reach the network: %s", why_not)
    if Path.cwd() == Path.cwd().parent or not os.access(".", os.W_OK):  # where desktop hosts start a server
        os.environ.setdefault("MCPRIG_HOME", str(settings.folder / "mcprig-history"))
    asyncio.run(_serve(ToolService(options, settings), port))


async def _serve(service: ToolService, port: int | None) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in handled_signals():
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    async with service.open():
        serving = asyncio.create_task(_over_stdio(service) if port is None else _over_http(service, port))
        stopping = asyncio.create_task(stop.wait())
        zombies: set[int] = set()
        while not (serving.done() or stopping.done()):
            await asyncio.wait(
                [serving, stopping], timeout=_REAP_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
            zombies = reap_adopted(zombies)
        watchdog.send_heartbeats(loop)
        if serving.done() or port is not None:
            stopping.cancel()
            await serving
            return
    end_now(0)  # the SDK reads stdin on a thread that nothing can wake


async def _over_stdio(service: ToolService) -> None:
    from mcp.server.stdio import stdio_server

    async with stdio_server() as (inbound, outbound):
        await service.server.run(inbound, outbound, service.server.create_initialization_options())


async def _over_http(service: ToolService, port: int) -> None:
    import uvicorn

    given = os.environ.pop(TOKEN_VARIABLE, None)  # so that no spec can pass it on by name
    if given is not None and len(given) < _SHORTEST_TOKEN:
        raise UsageError(f"{TOKEN_VARIABLE} must have at least {_SHORTEST_TOKEN} characters")
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UsageError(f"cannot listen on port {port}: {error.strerror}") from error
    token = given or secrets.token_urlsafe(24)
    app = _BearerMiddleware(service.server.streamable_http_app(max_request_body_size=16 * MEGABYTE), token)
    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=1)
    )
    print(
        f"http://127.0.0.1:{listener.getsockname()[1]}/mcp",
        *([] if given else [f"Authorization: Bearer {token}"]),
        sep="\n",
        flush=True,
    )
    await server.serve([listener])


class _BearerMiddleware:
    """The SDK's app checks Host and Origin. This adds the token."""

    def __init__(self, app: Any, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        scheme, _, token = dict(scope.get("headers", ())).get(b"authorization", b"").partition(b" ")
        if scope["type"] == "lifespan" or (
            scheme.lower() == b"bearer" and hmac.compare_digest(token, self._token)
        ):
            await self._app(scope, receive, send)
        else:
            await send(
                {"type": "http.response.start", "status": 401, "headers": [(b"www-authenticate", b"Bearer")]}
            )
            await send(
                {"type": "http.response.body", "body": b"Send the bearer token that mcprig serve printed."}
            )
