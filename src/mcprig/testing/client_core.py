"""What the sync and the async client share: the engine's live session, with its verdicts as exceptions.

Every coroutine here runs on the portal's loop.
"""

import atexit
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from time import perf_counter
from typing import Any, Literal, TypeVar

from mcprig.core.catalog import ListKind
from mcprig.core.errors import UsageError
from mcprig.core.evidence import Exchange
from mcprig.core.finding import Finding
from mcprig.core.jsonvalue import JsonObject, as_list, as_object
from mcprig.core.record import EvidenceRecord
from mcprig.core.steps import CompletionRequest, Step
from mcprig.core.target import Server, ServerObject
from mcprig.core.text import seconds, some_of
from mcprig.engine.arguments import mistake_in
from mcprig.engine.expected_errors import unmeant_failure
from mcprig.engine.live_session import LiveSession, Operation
from mcprig.matchers import Observed
from mcprig.matchers.activity import full_method
from mcprig.testing.errors import ServerFault, value_of
from mcprig.testing.handlers import RequestHandlers
from mcprig.testing.jsonable import arguments_of
from mcprig.testing.portal import wait_for
from mcprig.testing.results import (
    Notification,
    Prompt,
    Resource,
    Result,
    Tool,
    ToolCall,
    ToolResult,
    notification_of,
)
from mcprig.testing.scope import RunningTest
from mcprig.testing.targets import ConnectOptions, ListeningServer, require_positive, settings_for
from mcprig.testing.unreceived import CallReceiver, UnreceivedFaults, async_receiver
from mcprig.wire.errors import WireError

T = TypeVar("T")
R = TypeVar("R", bound=Result)
Item = TypeVar("Item", Tool, Resource, Prompt)
_EXIT_GRACE = 2.0
_LIFESPAN_GRACE = 10.0  # a server object that is cut short leaves its clean-up undone
_open: set["ClientCore"] = set()


@atexit.register
def _close_open_sessions() -> None:
    for session in list(_open):
        wait_for(session.close(verify=False))


class ClientCore:
    def __init__(self, server: Server, options: ConnectOptions, target: object) -> None:
        self.server = server
        self._listening = target if isinstance(target, ListeningServer) else None
        self.handlers = RequestHandlers(options)
        self.history: list[ToolCall] = []
        self.last_test: str | None = None
        self._unreceived = UnreceivedFaults()
        self.live = LiveSession(server, settings_for(options), self.handlers.answers)
        self.live.on_evidence = self._give_to_running_test

    async def open(self) -> None:
        _open.add(self)
        try:
            await self.perform(self.live.session.client)
        except BaseException:
            await self.close(verify=False)
            raise

    async def close(self, verify: bool = True, grace: float | None = None) -> None:
        if self in _open:
            _open.remove(self)
            is_object = isinstance(self.server.target, ServerObject)
            await self.live.session.close(grace or (_LIFESPAN_GRACE if is_object else _EXIT_GRACE))
            leftovers = self.live.verify()
            if verify:
                self.value_of(leftovers)
                self._unreceived.raise_any(None)

    @property
    def is_open(self) -> bool:
        return self in _open

    @property
    def needs_verifying(self) -> bool:
        return self in _open and bool(self.live.needs_verifying or self.handlers.error or self._unreceived)

    async def verify(self) -> None:
        """Raises for what no call has answered for, such as a message after the last answer."""
        self.value_of(self.live.verify())
        self._unreceived.raise_any(RunningTest.current)

    def clear(self) -> None:
        self.history = []
        self.live.clear()

    def require_open(self) -> None:
        if self not in _open:
            raise UsageError("the client is closed. Use it inside its `with` block.")

    async def perform(self, work: Callable[[], Awaitable[T]]) -> T:
        self.require_open()
        test = RunningTest.current
        began_in_test = test is not None and not test.has_ended
        try:
            operation = await self.live.perform(work)
            is_unanswered = isinstance(operation.error, WireError)
            if is_unanswered and self._listening and (crash := await self._listening._crash()):
                self.live.replace_findings([crash], operation)
            return self.value_of(operation)
        except ServerFault as fault:
            if began_in_test and test and test.has_ended:
                self._unreceived.add(CallReceiver(test, has_left=True), fault)
            elif receiver := async_receiver.get():
                self._unreceived.add(receiver, fault)
            raise

    def value_of(self, operation: Operation[T]) -> T:
        """An exception in one of the user's handlers comes before anything that it brought about.

        Where calls overlap it may not be known whose handler that was, and then `verify` raises it.
        """
        error = self.handlers.error
        if error and (
            not operation.has_overlapped or (operation.error and operation.error.__cause__ is error)
        ):
            self.handlers.error = None
            raise error
        return value_of(operation)

    async def request(self, kind: type[R], step: Step, timeout: float | None = None) -> R:
        return await self.perform(lambda: self._request(kind, step, timeout))

    async def call(
        self,
        name: str,
        given: Mapping[str, Any] | None,
        named: JsonObject,
        timeout: float | None,
        task: bool | Literal["cancel"] = False,
    ) -> ToolResult:
        arguments = arguments_of(given, named)

        async def work() -> ToolResult:
            schema = as_object((await self.live.session.tool(name)).get("inputSchema"))
            if timeout is not None and given is None and "timeout" in as_object(schema.get("properties")):
                raise UsageError(f'{name} has an argument "timeout" too. Give its arguments as one dict.')
            result, time, began = None, datetime.now(UTC), perf_counter()
            try:
                step = Step(call=name, arguments=arguments, task=task)
                result = await self._request(ToolResult, step, timeout)
                return result
            finally:
                self.history.append(
                    ToolCall(name, arguments, result, perf_counter() - began, time, self.live.redactor)
                )

        return await self.perform(work)

    def add_to_history(self, operation: Operation[Any]) -> None:
        """For the calls that an agent made."""
        redactor, now = self.live.redactor, self.live.session.recorder.now()
        for call in self.live.tool_calls_of(operation):
            name, time = call.subject or "", datetime.now(UTC) - timedelta(seconds=now - call.request.at)
            observed = Observed(call.method, call.result, call.error, call.duration)
            result = self._result(ToolResult, call, observed) if call.response else None
            self.history.append(
                ToolCall(name, call.params["arguments"], result, call.duration, time, redactor)
            )

    async def complete(
        self, argument: str, value: str, prompt: str | None, resource: str | None
    ) -> list[str]:
        if bool(prompt) == bool(resource):
            raise UsageError("complete() needs either prompt= or resource=")
        step = Step(
            complete=CompletionRequest(argument=argument, value=value, prompt=prompt, resource=resource)
        )
        if not (result := await self.request(Result, step)):
            raise ServerFault(f"completion/complete got {result!r}")
        return as_list(as_object(result.data.get("completion")).get("values"))

    async def tool(self, name: str) -> Tool:
        return Tool.all_of([await self.perform(lambda: self.live.session.tool(name))])[0]

    async def listed(self, item: type[Item], kind: ListKind) -> list[Item]:
        async def work() -> list[JsonObject]:
            client = await self.live.session.client()
            return await client.list_all(kind) if client.identity.declares(kind.capability) else []

        return item.all_of(await self.perform(work))

    async def set_log_level(self, level: str) -> None:
        async def work() -> None:
            await (await self.live.session.client()).set_log_level(level)

        await self.perform(work)

    async def subscribe(self, uris: Sequence[str]) -> None:
        await self.perform(lambda: self.live.subscribe(uris))

    async def notification(self, method: str, timeout: float | None) -> Notification:
        require_positive("timeout", timeout)
        timeout = timeout or self.live.settings.limits.request_seconds
        if message := await self.live.next_notification(method, timeout):
            return notification_of(message)
        await self.verify()
        came = some_of(sorted({frame.method for frame in self.live.notifications})) or "none"
        raise ServerFault(f"no {full_method(method)} came within {seconds(timeout)}. Those that came: {came}")

    async def _request(self, kind: type[R], step: Step, timeout: float | None) -> R:
        require_positive("timeout", timeout)
        with self.handlers.answers.questions() as questions:
            exchange, observed = await self.live.request(step, timeout)
        result = self._result(kind, exchange, observed)
        result._mistake = await mistake_in(step, exchange, observed, self.live.session, questions)
        result._unmeant = unmeant_failure(exchange, observed, self.live.session)
        return result

    def _result(self, kind: type[R], exchange: Exchange, observed: Observed) -> R:
        live, name = self.live, exchange.subject or ""
        tool = (
            live.session.catalog.named(ListKind.TOOLS).get(name) if exchange.method == "tools/call" else None
        )
        label = f"{exchange.method} {name}".rstrip()
        return kind(observed, label, live.redactor, live.settings, exchange.params, tool)

    def _give_to_running_test(self, records: list[EvidenceRecord], findings: list[Finding]) -> None:
        if test := RunningTest.current:
            self.join(test)
            test.add_evidence(records, findings)

    def join(self, test: RunningTest) -> None:
        self.last_test = test.nodeid
        test.servers[self._verify_after_test] = self.server.secrets

    def _verify_after_test(self) -> None:
        """What a server sends after its answer is this test's, and not the next one's."""
        if self.needs_verifying:
            wait_for(self.verify())
