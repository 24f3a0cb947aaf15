"""What the sync and the async client share. Every coroutine here runs on the portal's loop."""

import asyncio
import atexit
from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC, datetime
from time import monotonic
from typing import Any, TypeVar

from mcprig.core.catalog import Identity, ListKind, no_such_tool
from mcprig.core.errors import UsageError
from mcprig.core.evidence import Frame, Intent, Stderr
from mcprig.core.finding import Blame, Finding
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.limits import STDERR_BYTES, Limits
from mcprig.core.plan import Plan, SessionPlan
from mcprig.core.secrets import Redactor
from mcprig.core.target import Server, ServerObject
from mcprig.core.text import seconds, some_of
from mcprig.engine.live_session import LiveSession
from mcprig.engine.server_session import ServerSession
from mcprig.matchers import Observed
from mcprig.matchers.activity import full_method
from mcprig.planning.acceptance import acceptance_of
from mcprig.testing.errors import NoVerdict, ServerFault
from mcprig.testing.handlers import RequestHandlers
from mcprig.testing.jsonable import arguments_of
from mcprig.testing.portal import wait_for
from mcprig.testing.results import Notification, Result, Tool, ToolCall, ToolResult, notification_of
from mcprig.testing.scope import RunningTest
from mcprig.testing.targets import ConnectOptions, refuse_unless_positive
from mcprig.wire.client import McpClient
from mcprig.wire.errors import InputUnavailable, NoAnswer, WireError
from mcprig.wire.subscription import Subscription

T = TypeVar("T")
R = TypeVar("R", bound=Result)
_EXIT_PATIENCE = 2.0
_LIFESPAN_PATIENCE = 10.0  # an object that is cut short leaves its clean-up undone
_MOST_RECORDS = 5000  # kept for one test's report
_open: set["Conversation"] = set()


@atexit.register
def _close_what_is_left() -> None:
    for conversation in list(_open):
        wait_for(conversation.close(verify=False))


class Conversation:
    def __init__(self, server: Server, options: ConnectOptions) -> None:
        self.server = server
        self.handlers = RequestHandlers(options)
        self.history: list[ToolCall] = []
        self.heard: list[JsonObject] = []
        self.findings: list[Finding] = []
        self.stderr = ""
        ignore = options.get("ignore", ())
        self._plan = Plan(
            sessions=(SessionPlan(id="python", cases=()),),
            limits=Limits(
                timeout=options.get("timeout"),
                startup_timeout=options.get("startup_timeout"),
                message_mb=options.get("max_message_mb", Limits().message_mb),
            ),
            acceptance=acceptance_of(
                options.get("strict", False), [ignore] if isinstance(ignore, str) else ignore, None
            ),
        )
        self._awaited: set[int] = set()  # the notifications that a wait has given out
        self._subscriptions: list[Subscription] = []
        self.last_test: str | None = None

    @property
    def identity(self) -> Identity:
        assert self._live.link.identity is not None
        return self._live.link.identity

    @property
    def link(self) -> ServerSession:
        return self._live.link

    @property
    def redactor(self) -> Redactor:
        return self._live.redactor

    async def open(self) -> None:
        self._live = LiveSession(self._plan, self.server, self.handlers.answers)
        self._connecting, self._arrived = asyncio.Lock(), asyncio.Event()
        _open.add(self)
        try:
            await self._do(lambda client: asyncio.sleep(0))
        except BaseException:
            await self.close(verify=False)
            raise

    async def close(self, verify: bool = True) -> None:
        if self in _open:
            _open.remove(self)
            is_object = isinstance(self.server.target, ServerObject)
            await self._live.link.close(_LIFESPAN_PATIENCE if is_object else _EXIT_PATIENCE)
            self._judge(may_raise=verify)

    async def verify(self) -> None:
        """Raises for what came after the last answer."""
        if self in _open:
            self._judge()

    @property
    def has_news(self) -> bool:
        return self in _open and bool(self._live.link.recorder.records)

    def clear(self) -> None:
        self.history, self.heard, self._awaited, self.stderr = [], [], set(), ""

    async def end_subscriptions(self) -> None:
        while self._subscriptions and self._live.link.is_open:
            await self._do(lambda client: self._subscriptions.pop().close())

    @property
    def is_subscribed(self) -> bool:
        return bool(self._subscriptions)

    async def listed(self, kind: ListKind) -> list[JsonObject]:
        async def work(client: McpClient) -> list[JsonObject]:
            return await client.list_all(kind) if client.identity.declares(kind.capability) else []

        return await self._do(work)

    async def tool(self, name: str) -> Tool:
        return Tool.all_of([await self._do(lambda client: _definition(client, name))])[0]

    async def call(
        self, name: str, given: Mapping[str, Any] | None, named: JsonObject, timeout: float | None
    ) -> ToolResult:
        arguments = arguments_of(given, named)

        async def work(client: McpClient) -> ToolResult:
            tool = await _definition(client, name)
            is_also_its_own = "timeout" in as_object(as_object(tool.get("inputSchema")).get("properties"))
            if timeout is not None and given is None and is_also_its_own:
                raise UsageError(f'{name} has an argument "timeout" too. Give its arguments as one dict.')
            result, time, began = None, datetime.now(UTC), monotonic()
            try:
                params = {"name": name, "arguments": arguments}
                result = await self._ask(client, ToolResult, "tools/call", params, timeout)
                return result
            finally:
                self.history.append(
                    ToolCall(name, arguments, result, monotonic() - began, time, self._live.redactor)
                )

        return await self._do(work)

    async def ask(
        self, kind: type[R], method: str, params: Mapping[str, Any] | None, timeout: float | None
    ) -> R:
        sent = None if params is None else arguments_of(params, {})
        return await self._do(lambda client: self._ask(client, kind, method, sent, timeout))

    async def set_log_level(self, level: str) -> None:
        await self._do(lambda client: client.set_log_level(level))

    async def subscribe(self, uris: tuple[str, ...]) -> None:
        async def work(client: McpClient) -> None:
            lists = (
                name
                for name in ("tools", "prompts", "resources")
                if client.identity.supports(name, "listChanged")
            )
            wanted: JsonObject = {f"{name}ListChanged": True for name in lists}
            wanted |= {"resourceSubscriptions": list(uris)} if uris else {}
            self._subscriptions.append(await client.subscribe(wanted))

        await self._do(work)

    async def notification(self, method: str, timeout: float | None) -> Notification:
        refuse_unless_positive("timeout", timeout)
        patience = timeout or self._plan.limits.request_seconds
        try:
            async with asyncio.timeout(patience):
                while True:
                    for index, message in enumerate(self.heard):
                        if index not in self._awaited and message.get("method") in (
                            method,
                            full_method(method),
                        ):
                            self._awaited.add(index)
                            return notification_of(message)
                    self._arrived.clear()
                    await self._arrived.wait()
        except TimeoutError:
            self._judge()
        came = some_of(sorted({str(message.get("method")) for message in self.heard})) or "none"
        raise ServerFault(
            f"no {full_method(method)} came within {seconds(patience)}. Those that came: {came}"
        )

    async def _ask(
        self, client: McpClient, kind: type[R], method: str, params: JsonObject | None, timeout: float | None
    ) -> R:
        refuse_unless_positive("timeout", timeout)
        mark = len(self.heard)
        exchange = await client.exchange(method, params, timeout=timeout)
        if exchange.result is None and exchange.error is None:
            raise NoAnswer(exchange)
        error = exchange.error if exchange.result is None else None
        observed = Observed(
            method, exchange.result, error, exchange.duration, self.heard[mark:], kind is Result
        )
        return kind(observed, f"{method} {exchange.subject or ''}".rstrip(), self._live.redactor)

    async def _do(self, work: Callable[[McpClient], Awaitable[T]]) -> T:
        if self not in _open:
            raise UsageError("the client is closed. Use it inside its `with` block.")
        try:
            result = await self._live.step(await self._client(), work)
        except WireError as error:
            failure = error
        except Exception:
            self._judge()
            raise
        else:
            self._judge()
            return result
        self._judge()
        if isinstance(failure, InputUnavailable):
            raise UsageError(f"{failure}. Give connect() roots, sampling or elicitation.")
        raise ServerFault(self._live.redactor.text(str(failure)))

    async def _client(self) -> McpClient:
        link = self._live.link
        if link.current and link.is_open:
            return link.current
        async with self._connecting:
            client = await link.client()
            if self._hear not in client.peer.listeners:
                client.peer.listeners.append(self._hear)
                self._subscriptions.clear()
            return client

    def _hear(self, frame: Frame) -> None:
        self.heard.append(frame.message)
        self._arrived.set()

    def _judge(self, may_raise: bool = True) -> None:
        records, findings = self._live.grade()
        self.findings += findings
        if said := "".join([record.text for record in records if type(record) is Stderr]):
            self.stderr = (self.stderr + self._live.redactor.text(said))[-STDERR_BYTES:]
        if scope := RunningTest.current:
            scope.conversations[self], self.last_test = None, scope.nodeid
            scope.findings += findings
            scope.records += records
            del scope.records[:-_MOST_RECORDS]
        error, self.handlers.error = self.handlers.error, None
        if error and may_raise:
            raise error
        if may_raise and (serious := list(filter(self._plan.acceptance.counts, findings))):
            is_servers = any(finding.blame is Blame.SERVER for finding in serious)
            raise (ServerFault if is_servers else NoVerdict)(findings=serious)


async def _definition(client: McpClient, name: str) -> JsonObject:
    """A tool that is not there may have come since the last list."""
    if name not in client.catalog.named(ListKind.TOOLS) and client.identity.declares("tools"):
        page = (await client.listing(ListKind.TOOLS, Intent.SURVEY)).pages[-1]
        if page.result is None:
            raise NoAnswer(page)
    if name not in (tools := client.catalog.named(ListKind.TOOLS)):
        raise UsageError(f"{no_such_tool(name, tools)} request() can call one that is not listed.")
    return tools[name]
