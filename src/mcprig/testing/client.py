"""The sync and the async client. They have the same names, and differ only in how they wait."""

import asyncio
from collections.abc import Coroutine, Mapping
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from msgspec import structs

from mcprig.core.catalog import Identity, ListKind
from mcprig.core.errors import UsageError
from mcprig.core.finding import Finding
from mcprig.core.steps import Step
from mcprig.core.target import ServerObject
from mcprig.testing.client_core import ClientCore
from mcprig.testing.jsonable import arguments_of
from mcprig.testing.portal import CallerLoop, wait_for
from mcprig.testing.results import (
    Items,
    Notification,
    Prompt,
    PromptResult,
    Resource,
    ResourceResult,
    Result,
    Tool,
    ToolCall,
    ToolResult,
    notification_of,
)
from mcprig.testing.scope import awaited
from mcprig.testing.targets import ConnectOptions, server_for
from mcprig.testing.unreceived import receiving
from mcprig.testing.upstream import NOT_INTERCEPTED, Request, upstream_entry

__tracebackhide__ = True
T = TypeVar("T")
Arguments = Mapping[str, Any] | None


def _prompt_step(name: str, arguments: Arguments, named: dict[str, Any]) -> Step:
    return Step(prompt=name, arguments=arguments_of(arguments, named))


def _raw_step(method: str, params: Arguments) -> Step:
    return Step(request=method, arguments=None if params is None else arguments_of(params, {}))


class _ClientBase:
    def __init__(self, session: ClientCore) -> None:
        self._session = session

    @property
    def info(self) -> Identity:
        """The server's `name`, `version`, `protocol`, `capabilities` and `instructions`."""
        assert self._session.live.session.identity is not None
        return self._session.live.session.identity

    @property
    def history(self) -> list[ToolCall]:
        return Items(self._session.history)

    @property
    def notifications(self) -> list[Notification]:
        return Items(notification_of(frame.message) for frame in list(self._session.live.notifications))

    @property
    def findings(self) -> list[Finding]:
        """All that the rules have found, warnings too."""
        return Items(self._session.live.findings)

    @property
    def stderr(self) -> str:
        """What the server has written, up to its latest answer."""
        return self._session.live.stderr

    @property
    def requests(self) -> list[Request]:
        """All that the server has made to its API, up to its latest answer."""
        live = self._session.live
        return Items(Request.all_of(live.requests if live.session.stand_in else None, live.redactor))

    def stub(self, request: str, *replies: Mapping[str, Any], **reply: Any) -> None:
        """Answer such requests from now on, before any earlier stub. Several `replies` come in turn."""
        if (stand_in := self._session.live.session.stand_in) is None:
            raise UsageError(NOT_INTERCEPTED)
        given = [*replies, reply] if reply or not replies else replies
        stand_in.stubs = [
            *upstream_entry([{"request": request, "reply": given}], Path()).stubs,
            *stand_in.stubs,
        ]

    def clear_history(self) -> None:
        """Forget the calls, the requests, the notifications and stderr."""
        self._session.clear()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._session.server.label}>"


class Client(_ClientBase):
    """A connection to a server. A request that breaks a rule raises `ServerFault`."""

    def call(
        self, tool: str, arguments: Arguments = None, /, *, timeout: float | None = None, **named: Any
    ) -> ToolResult:
        """Call a listed tool. A tool with an argument called `timeout` needs the dict."""
        return wait_for(self._session.call(tool, arguments, named, timeout))

    def call_as_task(
        self, tool: str, arguments: Arguments = None, /, *, cancel: bool = False, timeout: float | None = None
    ) -> ToolResult:
        """Ask for a task, and follow it to its end. With `cancel`, cancel it as soon as it has started."""
        return wait_for(self._session.call(tool, arguments or {}, {}, timeout, "cancel" if cancel else True))

    def read(self, uri: str, *, timeout: float | None = None) -> ResourceResult:
        return wait_for(self._session.request(ResourceResult, Step(read=uri), timeout))

    def prompt(
        self, name: str, arguments: Arguments = None, /, *, timeout: float | None = None, **named: Any
    ) -> PromptResult:
        return wait_for(self._session.request(PromptResult, _prompt_step(name, arguments, named), timeout))

    def complete(
        self, argument: str, value: str = "", *, prompt: str | None = None, resource: str | None = None
    ) -> list[str]:
        """The server's suggestions for an argument of a prompt or of a resource template."""
        return wait_for(self._session.complete(argument, value, prompt, resource))

    def request(self, method: str, params: Arguments = None, *, timeout: float | None = None) -> Result:
        """Any request, as it is written."""
        return wait_for(self._session.request(Result, _raw_step(method, params), timeout))

    def tool(self, name: str) -> Tool:
        return wait_for(self._session.tool(name))

    def list_tools(self) -> list[Tool]:
        return wait_for(self._session.listed(Tool, ListKind.TOOLS))

    def list_resources(self) -> list[Resource]:
        return wait_for(self._session.listed(Resource, ListKind.RESOURCES))

    def list_resource_templates(self) -> list[Resource]:
        return wait_for(self._session.listed(Resource, ListKind.TEMPLATES))

    def list_prompts(self) -> list[Prompt]:
        return wait_for(self._session.listed(Prompt, ListKind.PROMPTS))

    def subscribe(self, *uris: str) -> None:
        """Ask to be told of changes to these resources, and to the lists."""
        wait_for(self._session.subscribe(uris))

    def set_log_level(self, level: str) -> None:
        wait_for(self._session.set_log_level(level))

    def wait_for_notification(self, method: str, *, timeout: float | None = None) -> Notification:
        """Returns the first with this method that no earlier wait has returned."""
        return wait_for(self._session.notification(method, timeout))


class AsyncClient(_ClientBase):
    """`Client`, for asyncio and Trio."""

    @awaited
    async def call(
        self, tool: str, arguments: Arguments = None, /, *, timeout: float | None = None, **named: Any
    ) -> ToolResult:
        return await self._wait_for(self._session.call(tool, arguments, named, timeout))

    @awaited
    async def call_as_task(
        self, tool: str, arguments: Arguments = None, /, *, cancel: bool = False, timeout: float | None = None
    ) -> ToolResult:
        call = self._session.call(tool, arguments or {}, {}, timeout, "cancel" if cancel else True)
        return await self._wait_for(call)

    @awaited
    async def read(self, uri: str, *, timeout: float | None = None) -> ResourceResult:
        return await self._wait_for(self._session.request(ResourceResult, Step(read=uri), timeout))

    @awaited
    async def prompt(
        self, name: str, arguments: Arguments = None, /, *, timeout: float | None = None, **named: Any
    ) -> PromptResult:
        return await self._wait_for(
            self._session.request(PromptResult, _prompt_step(name, arguments, named), timeout)
        )

    @awaited
    async def complete(
        self, argument: str, value: str = "", *, prompt: str | None = None, resource: str | None = None
    ) -> list[str]:
        return await self._wait_for(self._session.complete(argument, value, prompt, resource))

    @awaited
    async def request(self, method: str, params: Arguments = None, *, timeout: float | None = None) -> Result:
        return await self._wait_for(self._session.request(Result, _raw_step(method, params), timeout))

    @awaited
    async def tool(self, name: str) -> Tool:
        return await self._wait_for(self._session.tool(name))

    @awaited
    async def list_tools(self) -> list[Tool]:
        return await self._wait_for(self._session.listed(Tool, ListKind.TOOLS))

    @awaited
    async def list_resources(self) -> list[Resource]:
        return await self._wait_for(self._session.listed(Resource, ListKind.RESOURCES))

    @awaited
    async def list_resource_templates(self) -> list[Resource]:
        return await self._wait_for(self._session.listed(Resource, ListKind.TEMPLATES))

    @awaited
    async def list_prompts(self) -> list[Prompt]:
        return await self._wait_for(self._session.listed(Prompt, ListKind.PROMPTS))

    @awaited
    async def subscribe(self, *uris: str) -> None:
        await self._wait_for(self._session.subscribe(uris))

    @awaited
    async def set_log_level(self, level: str) -> None:
        await self._wait_for(self._session.set_log_level(level))

    @awaited
    async def wait_for_notification(self, method: str, *, timeout: float | None = None) -> Notification:
        return await self._wait_for(self._session.notification(method, timeout))

    async def _wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        self._session.handlers.caller = caller = CallerLoop()
        with receiving(asyncio.current_task() if caller.loop else None):
            return await caller.wait_for(work)


class ClientContextManager:
    """`with` gives a `Client`, and `async with` an `AsyncClient`."""

    def __init__(self, target: Any, options: ConnectOptions) -> None:
        self._server = server_for(target, options)
        self._target, self._options = target, options
        self._entered: list[ClientCore] = []

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            hint = " Use it as: with connect(...) as server" if hasattr(Client, name) else ""
            raise AttributeError(f"what connect() gives has no {name!r}.{hint}")

    def __enter__(self) -> Client:
        wait_for((session := ClientCore(self._server, self._options, self._target)).open())
        self._entered.append(session)
        return Client(session)

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        wait_for(self._entered.pop().close(verify=error is None))

    async def __aenter__(self) -> AsyncClient:
        caller, server = CallerLoop(), self._server
        if isinstance(server.target, ServerObject):  # where the test's own connections and mocks live
            server = structs.replace(server, target=structs.replace(server.target, loop=caller.loop))
        session = ClientCore(server, self._options, self._target)
        session.handlers.caller = caller
        await caller.wait_for(session.open())
        self._entered.append(session)
        return AsyncClient(session)

    async def __aexit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        await CallerLoop().wait_for(self._entered.pop().close(verify=error is None), must_finish=True)


def connect(target: Any, **options: Unpack[ConnectOptions]) -> ClientContextManager:
    """Connect to a command, a URL, a server object, an ASGI app or "module:attribute"."""
    return ClientContextManager(target, options)
