"""Serves the pages on loopback until it is stopped."""

import asyncio
import pkgutil
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException

from mcprig import web
from mcprig.core.errors import UsageError
from mcprig.core.events import Listener
from mcprig.core.settings import RunSettings
from mcprig.core.target import ServerFlags
from mcprig.sandbox.users_browser import open_in_browser
from mcprig.store.history import opened
from mcprig.store.index import TrialIndex
from mcprig.web.flags import FlagReader
from mcprig.web.guard import AccessMiddleware, own_origin
from mcprig.web.routing import ROUTES, no_such_page, server_error
from mcprig.web.state import UiState


class _UvicornServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the CLI handles signals, so that it can stop the runs first


def application(state: UiState, token: str, ticket: str) -> AccessMiddleware:
    for module in pkgutil.walk_packages(web.__path__, f"{web.__name__}."):
        import_module(module.name)  # which registers its routes
    pages = Starlette(
        routes=ROUTES, exception_handlers={HTTPException: no_such_page, Exception: server_error}
    )
    pages.state.ui = state
    return AccessMiddleware(pages, state.port, token, ticket)


async def serve(
    port: int,
    opens_browser: bool,
    flags: ServerFlags,
    settings: RunSettings,
    flag_reader: FlagReader,
    _: Listener,
    stop: asyncio.Event,
) -> None:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UsageError(f"cannot listen on port {port}: {error.strerror}. Give another --port.") from error
    state = UiState(listener.getsockname()[1], settings, flags.sandbox, flag_reader)
    await asyncio.to_thread(state.setup.restore)
    token, ticket = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
    app = application(state, token, ticket)
    config = uvicorn.Config(app, log_level="error", ws="none", lifespan="off", timeout_graceful_shutdown=1)
    server = _UvicornServer(config)
    serving = asyncio.create_task(server.serve([listener]))
    threading.Thread(target=_update_index, daemon=True).start()
    try:
        if flags.names_a_server:
            tasks = [state.start_task(state.server.connect(flags)), state.start_task(stop.wait())]
            await asyncio.wait(tasks, return_when="FIRST_COMPLETED")
        url = f"{own_origin(state.port)}/?token="
        print(url + token, flush=True)
        if opens_browser:  # any process can read a browser's command line, so it gets a one-time ticket
            open_in_browser(url + ticket)
        await stop.wait()
    finally:
        server.should_exit = True
        await state.close()
        await serving


def _update_index() -> None:
    with suppress(UsageError), opened(TrialIndex):  # the pages report any error
        pass
