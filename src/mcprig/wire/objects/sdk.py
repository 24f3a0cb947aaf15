"""All that mcprig knows of the SDKs' internals. The version matrix in the tests checks it."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import import_module
from typing import Any


def low_level_server(given: Any) -> Any:
    """The SDK's `Server` inside any of the frameworks' objects, or None."""
    if inspect.isclass(given) or inspect.ismodule(given):
        return None
    for server in (getattr(given, "_lowlevel_server", None), getattr(given, "_mcp_server", None), given):
        if hasattr(type(server), "create_initialization_options"):
            return server
    return None


async def serve_connection(
    given: Any, receive: Callable[[], Awaitable[bytes | None]], send: Callable[[bytes], None]
) -> None:
    """Serves one connection as the SDK's stdio runner does, until `receive` returns None."""
    anyio, types = import_module("anyio"), import_module("mcp.types")
    wrap = import_module("mcp.shared.message").SessionMessage
    adapter = getattr(types, "jsonrpc_message_adapter", None)  # from 2.0
    parse = adapter.validate_json if adapter else types.JSONRPCMessage.model_validate_json
    dump_options = {"exclude_unset": True} if adapter else {"exclude_none": True}
    to_server, inbound = anyio.create_memory_object_stream(0)
    outbound, from_server = anyio.create_memory_object_stream(0)

    async def feed() -> None:
        async with to_server:
            while (raw := await receive()) is not None:
                try:
                    message = wrap(parse(raw))
                except ValueError as error:
                    message = error
                await to_server.send(message)

    async def drain() -> None:
        async with from_server:
            async for sent in from_server:
                send(sent.message.model_dump_json(by_alias=True, **dump_options).encode())

    server = low_level_server(given)
    async with AsyncExitStack() as stack:
        if lifespan := getattr(given, "_lifespan_manager", None):  # FastMCP
            await stack.enter_async_context(lifespan())
        async with anyio.create_task_group() as tasks, inbound, outbound:
            tasks.start_soon(feed)
            tasks.start_soon(drain)
            await server.run(inbound, outbound, _options(given, server))
            tasks.cancel_scope.cancel()


def _options(given: Any, server: Any) -> Any:
    if not hasattr(given, "http_app"):
        return server.create_initialization_options()
    # FastMCP says that its tools can change.
    notifications = import_module("mcp.server.lowlevel.server").NotificationOptions(tools_changed=True)
    return server.create_initialization_options(
        getattr(server, "notification_options", None) or notifications
    )


def asgi_app(given: Any, path: str) -> Any:
    """An app that serves `given` over Streamable HTTP at `path`. An app is served as it is."""
    if low_level_server(given) is None:
        return given
    if hasattr(given, "http_app"):  # FastMCP
        return given.http_app(path=path)
    if not hasattr(given, "streamable_http_app"):
        return _low_level_app(given, path)
    if "streamable_http_path" in inspect.signature(given.streamable_http_app).parameters:  # mcp 2
        return given.streamable_http_app(streamable_http_path=path)
    original, given.settings.streamable_http_path = given.settings.streamable_http_path, path
    given._session_manager = None  # a session manager can run only once
    try:
        return given.streamable_http_app()
    finally:
        given.settings.streamable_http_path = original


def _low_level_app(server: Any, path: str) -> Any:
    """mcp 1 has no app for its low-level server."""
    manager = import_module("mcp.server.streamable_http_manager").StreamableHTTPSessionManager(server)

    class AsgiEndpoint:  # Starlette takes a function for a request handler, and anything else for an app
        async def __call__(self, *connection: Any) -> None:
            await manager.handle_request(*connection)

    @asynccontextmanager
    async def lifespan(_: Any) -> AsyncIterator[None]:
        async with manager.run():
            yield

    route = import_module("starlette.routing").Route(path, AsgiEndpoint())
    return import_module("starlette.applications").Starlette(routes=[route], lifespan=lifespan)
