"""The sync and the async client. They have the same names, and differ only in how they wait."""

from collections.abc import Coroutine, Mapping
from types import TracebackType
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from msgspec import structs

from mcprig.core.catalog import Identity
from mcprig.core.finding import Finding
from mcprig.core.target import ServerObject
from mcprig.testing import requests
from mcprig.testing.conversation import Conversation
from mcprig.testing.portal import CallerLoop, wait_for
from mcprig.testing.results import (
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
from mcprig.testing.targets import ConnectOptions, server_for

__tracebackhide__ = True
T = TypeVar("T")
Arguments = Mapping[str, Any] | None


class _ClientBase:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation

    @property
    def info(self) -> Identity:
        """The server's `name`, `version`, `protocol`, `capabilities` and `instructions`."""
        return self._conversation.identity

    @property
    def history(self) -> list[ToolCall]:
        return list(self._conversation.history)

    @property
    def notifications(self) -> list[Notification]:
        return [notification_of(message) for message in list(self._conversation.heard)]

    @property
    def findings(self) -> list[Finding]:
        """All that the rules have found, warnings too."""
        return list(self._conversation.findings)

    @property
    def stderr(self) -> str:
        """Up to its latest answer."""
        return self._conversation.stderr

    def clear_history(self) -> None:
        """Forget the calls, the notifications and stderr."""
        self._conversation.clear()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._conversation.server.label}>"


class Client(_ClientBase):
    """A connection to a server. A request that breaks a rule raises `ServerFault`."""

    def call(
        self, tool: str, arguments: Arguments = None, /, *, timeout: float | None = None, **named: Any
    ) -> ToolResult:
        """Call a listed tool. A tool with an argument called `timeout` needs the dict."""
        return wait_for(self._conversation.call(tool, arguments, named, timeout))

    def read(self, uri: str, *, timeout: float | None = None) -> ResourceResult:
        return wait_for(self._conversation.ask(ResourceResult, "resources/read", {"uri": uri}, timeout))

    def prompt(
        self, name: str, arguments: Arguments = None, /, *, timeout: float | None = None, **named: Any
    ) -> PromptResult:
        return wait_for(requests.prompt(self._conversation, name, arguments, named, timeout))

    def complete(
        self, argument: str, value: str = "", *, prompt: str | None = None, resource: str | None = None
    ) -> list[str]:
        """The server's suggestions for an argument of a prompt or of a resource template."""
        return wait_for(requests.complete(self._conversation, argument, value, prompt, resource))

    def request(self, method: str, params: Arguments = None, *, timeout: float | None = None) -> Result:
        """Any request, as it is written."""
        return wait_for(self._conversation.ask(Result, method, params, timeout))

    def tool(self, name: str) -> Tool:
        return wait_for(self._conversation.tool(name))

    def list_tools(self) -> list[Tool]:
        return wait_for(requests.listed(self._conversation, Tool, "tools"))

    def list_resources(self) -> list[Resource]:
        return wait_for(requests.listed(self._conversation, Resource, "resources"))

    def list_resource_templates(self) -> list[Resource]:
        return wait_for(requests.listed(self._conversation, Resource, "templates"))

    def list_prompts(self) -> list[Prompt]:
        return wait_for(requests.listed(self._conversation, Prompt, "prompts"))

    def subscribe(self, *uris: str) -> None:
        """Ask to be told of changes to these resources, and to the lists."""
        wait_for(self._conversation.subscribe(uris))

    def set_log_level(self, level: str) -> None:
        wait_for(self._conversation.set_log_level(level))

    def wait_for_notification(self, method: str, *, timeout: float | None = None) -> Notification:
        """The first such that no earlier wait has given out."""
        return wait_for(self._conversation.notification(method, timeout))


class AsyncClient(_ClientBase):
    """`Client`, for asyncio and Trio."""

    async def call(
        self, tool: str, arguments: Arguments = None, /, *, timeout: float | None = None, **named: Any
    ) -> ToolResult:
        return await self._wait_for(self._conversation.call(tool, arguments, named, timeout))

    async def read(self, uri: str, *, timeout: float | None = None) -> ResourceResult:
        return await self._wait_for(
            self._conversation.ask(ResourceResult, "resources/read", {"uri": uri}, timeout)
        )

    async def prompt(
        self, name: str, arguments: Arguments = None, /, *, timeout: float | None = None, **named: Any
    ) -> PromptResult:
        return await self._wait_for(requests.prompt(self._conversation, name, arguments, named, timeout))

    async def complete(
        self, argument: str, value: str = "", *, prompt: str | None = None, resource: str | None = None
    ) -> list[str]:
        return await self._wait_for(requests.complete(self._conversation, argument, value, prompt, resource))

    async def request(self, method: str, params: Arguments = None, *, timeout: float | None = None) -> Result:
        return await self._wait_for(self._conversation.ask(Result, method, params, timeout))

    async def tool(self, name: str) -> Tool:
        return await self._wait_for(self._conversation.tool(name))

    async def list_tools(self) -> list[Tool]:
        return await self._wait_for(requests.listed(self._conversation, Tool, "tools"))

    async def list_resources(self) -> list[Resource]:
        return await self._wait_for(requests.listed(self._conversation, Resource, "resources"))

    async def list_resource_templates(self) -> list[Resource]:
        return await self._wait_for(requests.listed(self._conversation, Resource, "templates"))

    async def list_prompts(self) -> list[Prompt]:
        return await self._wait_for(requests.listed(self._conversation, Prompt, "prompts"))

    async def subscribe(self, *uris: str) -> None:
        await self._wait_for(self._conversation.subscribe(uris))

    async def set_log_level(self, level: str) -> None:
        await self._wait_for(self._conversation.set_log_level(level))

    async def wait_for_notification(self, method: str, *, timeout: float | None = None) -> Notification:
        return await self._wait_for(self._conversation.notification(method, timeout))

    async def _wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        self._conversation.handlers.home = home = CallerLoop()
        return await home.wait_for(work)


class ClientContextManager:
    """`with` gives a `Client`, and `async with` an `AsyncClient`."""

    def __init__(self, target: Any, options: ConnectOptions) -> None:
        self._server = server_for(target, options)
        self._options = options
        self._entered: list[Conversation] = []

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            hint = " Use it as: with connect(...) as server" if hasattr(Client, name) else ""
            raise AttributeError(f"what connect() gives has no {name!r}.{hint}")

    def __enter__(self) -> Client:
        wait_for((conversation := Conversation(self._server, self._options)).open())
        self._entered.append(conversation)
        return Client(conversation)

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        wait_for(self._entered.pop().close(verify=error is None))

    async def __aenter__(self) -> AsyncClient:
        home, server = CallerLoop(), self._server
        if isinstance(server.target, ServerObject):  # where the test's own connections and mocks live
            server = structs.replace(server, target=structs.replace(server.target, loop=home.loop))
        conversation = Conversation(server, self._options)
        conversation.handlers.home = home
        await home.wait_for(conversation.open())
        self._entered.append(conversation)
        return AsyncClient(conversation)

    async def __aexit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        await CallerLoop().wait_for(self._entered.pop().close(verify=error is None), must_finish=True)


def connect(target: Any, **options: Unpack[ConnectOptions]) -> ClientContextManager:
    """Connect to a command, a URL, a server object, an ASGI app or "module:attribute"."""
    return ClientContextManager(target, options)
