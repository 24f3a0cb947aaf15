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

from mcprig.actions.shutdown import end_now
from mcprig.core.errors import UsageError
from mcprig.core.limits import MEGABYTE
from mcprig.sandbox.environment import TOKEN_VARIABLE
from mcprig.serve.server import ServeOptions, ToolService, log
from mcprig.serve.tool import TDD
from mcprig.system.places import can_write_in
from mcprig.system.stopping import handled_signals, reap_adopted, watchdog
from mcprig.workspaces.sandbox import available_isolation, can_mount_packages
from mcprig.workspaces.settings import read_settings

_REAP_SECONDS = 2.0
_MIN_TOKEN_LENGTH = 16


def serve(options: ServeOptions, port: int | None) -> None:
    """Serves over stdio, or over HTTP if a port is given. Port 0 picks a free one."""
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(
        stream=sys.stderr, format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%SZ"
    )
    log.setLevel(logging.INFO)
    settings = read_settings(os.environ)
    for warning in settings.warnings:
        log.warning("%s", warning)
    if TDD in options.toolsets or options.requires_sandbox:
        isolation, reason = available_isolation()
        if not isolation and options.requires_sandbox:
            raise UsageError(f"--require-sandbox: {reason}")
        if not isolation:
            log.warning("code in workspaces is not sandboxed, and can reach the network: %s", reason)
    if options.project and not can_mount_packages():
        log.warning("workspaces get the project's files but not its packages, which take bubblewrap")
    is_in_project = options.project and Path.cwd().is_relative_to(options.project.resolve())
    # Desktop hosts start a server in the root, or in a folder that it cannot write to.
    if is_in_project or Path.cwd() == Path.cwd().parent or not can_write_in(Path.cwd()):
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
            await asyncio.wait([serving, stopping], timeout=_REAP_SECONDS, return_when="FIRST_COMPLETED")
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

    configured_token = os.environ.pop(TOKEN_VARIABLE, None)  # so that no spec can pass it on by name
    if configured_token is not None and len(configured_token) < _MIN_TOKEN_LENGTH:
        raise UsageError(f"{TOKEN_VARIABLE} must have at least {_MIN_TOKEN_LENGTH} characters")
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UsageError(f"cannot listen on port {port}: {error.strerror}") from error
    token = configured_token or secrets.token_urlsafe(24)
    app = _BearerMiddleware(service.server.streamable_http_app(max_request_body_size=16 * MEGABYTE), token)
    config = uvicorn.Config(app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=1)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    print(url if configured_token else f"{url}\nAuthorization: Bearer {token}", flush=True)
    await uvicorn.Server(config).serve([listener])


class _BearerMiddleware:
    """The SDK's app checks Host and Origin. This middleware also requires the bearer token."""

    def __init__(self, app: Any, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        scheme, _, token = dict(scope.get("headers", ())).get(b"authorization", b"").partition(b" ")
        is_authorized = scheme.lower() == b"bearer" and hmac.compare_digest(token, self._token)
        if scope["type"] == "lifespan" or is_authorized:
            await self._app(scope, receive, send)
        else:
            headers = [(b"www-authenticate", b"Bearer")]
            await send({"type": "http.response.start", "status": 401, "headers": headers})
            body = b"Send the bearer token that mcprig serve printed."
            await send({"type": "http.response.body", "body": body})
