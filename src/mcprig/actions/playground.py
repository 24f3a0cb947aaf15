"""A server that a user is trying out: one connection, kept from call to call."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from typing import TypeVar

from msgspec import convert, structs

from mcprig.actions.evals.adviser import tools_in
from mcprig.actions.evals.review import plain_review
from mcprig.actions.inspect import inspect
from mcprig.actions.tried_calls import Traffic, TriedCall
from mcprig.core.apps import CAPABILITIES
from mcprig.core.catalog import ListKind, is_read_only
from mcprig.core.documents import Inspection, RequestResult, TraceEntry
from mcprig.core.evidence import Exchange
from mcprig.core.finding import Finding, Level
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.policy import ToolPolicy
from mcprig.core.record import NO_CALL, SEVERAL_CALLS, EvidenceRecord
from mcprig.core.results import Verdict
from mcprig.core.settings import RunSettings
from mcprig.core.steps import Step
from mcprig.core.target import Server, ServerFlags
from mcprig.core.trace import trace_of
from mcprig.core.upstream import UpstreamMode
from mcprig.engine.failures import StepFailure
from mcprig.engine.live_session import LiveSession
from mcprig.engine.verdicts import Decision, decide_request
from mcprig.wire.answers import ClientAnswers
from mcprig.wire.connection import call_collector
from mcprig.wire.errors import WireError

T = TypeVar("T")
_MAX_CALLS = 50
_CANCELLED = "It was cancelled, and the server was told so. What it had done by then is not undone."


class Playground:
    def __init__(self, flags: ServerFlags, server: Server, settings: RunSettings, listed: Inspection) -> None:
        self.id = secrets.token_hex(6)
        self.flags, self.server, self.settings, self.inspection = flags, server, settings, listed
        self.review = plain_review(tools_in(listed))
        self.services = AsyncExitStack()  # they end with it
        self.calls: list[TriedCall] = []
        self.live = LiveSession(server, settings, ClientAnswers(declared=CAPABILITIES), command="ui")
        self.live.on_evidence = self._hand_out
        self._under_way: list[Traffic] = []
        self._tasks: set[asyncio.Task[object]] = set()

    @classmethod
    async def open(cls, flags: ServerFlags, server: Server, settings: RunSettings) -> "Playground":
        listing = settings
        if settings.upstream.mode is UpstreamMode.RECORD:
            live = structs.replace(settings.upstream, mode=UpstreamMode.LIVE)
            listing = structs.replace(settings, upstream=live)
        inspection = await inspect(server, listing, lambda event: None, declared=CAPABILITIES)
        return cls(flags, server, settings, inspection)

    @property
    def upstream_mode(self) -> UpstreamMode:
        return self.settings.upstream.mode_for(None)

    async def disconnect(self) -> None:
        """Cancels what is under way, and stops the server. The next request connects again."""
        if others := self._tasks - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others)
        await self.live.session.close(0)

    async def close(self) -> None:
        async with self.services:
            await self.disconnect()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """`disconnect` cancels the task that is in this block, which might start the server again."""
        task = asyncio.current_task()
        assert task is not None
        self._tasks.add(task)
        try:
            yield
        finally:
            self._tasks.discard(task)

    async def request(
        self, verb: str, subject: str, arguments: JsonObject, typed: dict[str, str]
    ) -> TriedCall:
        live, traffic = self.live, Traffic()
        step = convert({verb: subject, "with": None if verb == "read" else arguments}, Step)
        try:
            with self._collecting(traffic):
                operation = await live.perform(lambda: self._noting(traffic, live.request(step)))
        except asyncio.CancelledError:
            call = self._keep(verb, subject, arguments, traffic, Decision(Verdict.ERROR, _CANCELLED), None)
            call.is_cancelled, call.typed = True, typed
            raise
        if isinstance(error := operation.error, WireError | StepFailure):
            decision, exchange = operation.decision, None
        elif error:
            raise error
        else:
            decision = decide_request(operation.decision, exchange := operation.value[0])
        call = self._keep(verb, subject, arguments, traffic, decision, exchange)
        findings = operation.findings[live] + live.verify().findings[live]
        call.reply.findings, call.typed = [each for each in findings if each.level is not Level.INFO], typed
        return call

    async def for_an_app(self, work: Callable[[], Awaitable[None]]) -> tuple[list[TraceEntry], list[Finding]]:
        """Returns the frames and the findings of `work`, which no other call then gets."""
        with self._collecting(traffic := Traffic()):
            operation = await self.live.perform(lambda: self._noting(traffic, work()))
        if operation.error:
            raise operation.error
        for exchange in self.live.tool_calls_of(operation):
            name = exchange.subject or ""
            if exchange.call in traffic.calls and self._may_write(name):  # a later test may depend on it
                decision = decide_request(operation.decision, exchange)
                arguments = exchange.params.get("arguments") or {}
                self._keep("call", name, arguments, traffic, decision, exchange).is_of_an_app = True
        findings = [each for each in operation.findings[self.live] if each.level is not Level.INFO]
        return self._trace_of(traffic), findings

    def settings_for(self, settings: RunSettings, inherited: RunSettings | None = None) -> RunSettings:
        """For a run on this server: `settings`, with what the server's spec says of
        its API, its client and the tools that must never run.

        What the form has changed from the `inherited` flags of `mcprig ui` wins.
        """
        own, asked, inherited = self.settings, settings.upstream, inherited or settings
        mode = own.upstream.mode if asked.mode in (None, inherited.upstream.mode) else asked.mode
        upstream = structs.replace(
            asked,
            mode=None if mode is UpstreamMode.RECORD else mode,  # only single calls are recorded
            openapi=own.upstream.openapi if asked.openapi == inherited.upstream.openapi else asked.openapi,
            spec=own.upstream.spec,
        )
        protocol = own.protocol if settings.protocol == inherited.protocol else settings.protocol
        settings = structs.replace(settings, upstream=upstream, client=own.client, protocol=protocol)
        return settings.over(ToolPolicy(deny=own.tools.deny))

    def calls_before(self, call: TriedCall) -> list[TriedCall]:
        """Those that a test of `call` could repeat first."""
        earlier = self.calls[: self.calls.index(call)] if call in self.calls else []
        return [each for each in earlier if each.is_answered]

    def may_depend_on(self, call: TriedCall, earlier: TriedCall) -> bool:
        """A process that has ended took its state along."""
        has_same_state = earlier.connection == call.connection or not self.live.session.starts_a_process
        return earlier.may_write and earlier.reply.verdict is Verdict.PASSED and has_same_state

    @contextmanager
    def _collecting(self, traffic: Traffic) -> Iterator[None]:
        self.live.grade()  # what came while nothing was asked is no part of it
        self._under_way.append(traffic)
        try:
            with self.in_use():
                yield
        finally:
            self.live.grade()
            self._under_way = [each for each in self._under_way if each is not traffic]

    async def _noting(self, traffic: Traffic, work: Awaitable[T]) -> T:
        if (calls := call_collector.get()) is not None:
            traffic.calls = calls
        return await work

    def _hand_out(self, records: list[EvidenceRecord], findings: list[Finding]) -> None:
        for traffic in self._under_way:
            own = {*traffic.calls, NO_CALL, SEVERAL_CALLS}
            traffic.records += (each for each in records if each.call in own)

    def _trace_of(self, traffic: Traffic) -> list[TraceEntry]:
        return list(trace_of(traffic.records, self.live.redactor))

    def _may_write(self, tool: str) -> bool:
        return not is_read_only(self.live.session.catalog.named(ListKind.TOOLS).get(tool, {}))

    def _keep(
        self,
        verb: str,
        subject: str,
        arguments: JsonObject,
        traffic: Traffic,
        decision: Decision,
        exchange: Exchange | None,
    ) -> TriedCall:
        redact = self.live.redactor.data
        reply = RequestResult(
            kind=verb,
            subject=redact(subject),
            arguments=redact(arguments),
            verdict=decision.verdict,
            reason=redact(decision.reason),
            result=redact(exchange.result) if exchange else None,
            error=redact(exchange.error) if exchange else None,
            duration_ms=round(exchange.duration * 1000, 3) if exchange else None,
            findings=[],
            trace=self._trace_of(traffic),
        )
        call = TriedCall(
            arguments=arguments,
            reply=reply,
            requests=traffic.requests,
            connection=exchange.connection if exchange else 0,
            may_write=verb == "call" and self._may_write(subject),
        )
        self.calls = [*self.calls, call][-_MAX_CALLS:]
        return call
