"""Calls a tool again while its API fails, within bounds on the time that this may take."""

import asyncio
import math
from collections import Counter, deque
from contextlib import suppress
from itertools import count
from time import monotonic
from typing import TYPE_CHECKING

from mcprig.core.evidence import NoResponseReason
from mcprig.core.http_messages import Fault
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.text import seconds
from mcprig.core.upstream_evidence import FaultLeftOut
from mcprig.wire.client import McpClient
from mcprig.wire.errors import WireError
from mcprig.wire.session import SessionProtocol
from mcprig.wire.transport import PendingExchange

if TYPE_CHECKING:
    from mcprig.upstream.stand_in import StandIn

_PATIENCE = 5.0  # for a call's first request. A server that limits its own rate may sleep for a minute
_SLOW_CALL = 0.5
_SLOW_TIME = 10.0  # for the slow calls under one fault, for each 50 tools
_TOOLS_PER_BUDGET = 50
_FIRST_DELAY = 0.03  # a result that comes before the answer did not depend on it
_HEARTBEAT_TIMEOUT = 1.0
_MAX_GRACE = 2.0  # a tool's own timeout is often just as long as ours
_LATER_FAULTS = (Fault.SERVER_ERROR, Fault.EMPTY)
_MAX_LATER_REQUESTS = 3


class FaultInjector:
    def __init__(self, session: SessionProtocol, stand_in: "StandIn", tools: int = 1) -> None:
        self._session, self._stand_in = session, stand_in
        self._timeout = stand_in.limits.request_seconds
        self._scale = math.ceil(tools / _TOOLS_PER_BUDGET)
        self._slow_time = Counter[Fault]()
        self.known_to_wait: set[str] = set()  # for their requests
        self._times_left_out = Counter[str]()
        self._silent: set[str] = set()  # the tools that make no request, even in a new process

    def in_order(self, fault: Fault, calls: list[JsonObject]) -> list[JsonObject]:
        """Time may run out. Writes go first where they might be repeated, and then the least tried."""
        first_requests, shows_retries = (
            self._stand_in.first_requests,
            fault in (Fault.SERVER_ERROR, Fault.RESET),
        )

        def rank(params: JsonObject) -> tuple[bool, int]:
            writes = first_requests[params["name"]].request.method in ("POST", "PATCH")
            return shows_retries and not writes, -self._times_left_out[params["name"]]

        return sorted(calls, key=rank)

    def points_of_failure(self, fault: Fault, tool: str) -> range:
        """After how many requests the API is to fail. A login or a lookup would otherwise shield the rest."""
        later = self._stand_in.later_requests[tool] if fault in _LATER_FAULTS else 0
        return range(1 + min(later, _MAX_LATER_REQUESTS))

    async def call_under(self, fault: Fault, params: JsonObject, after: int = 0) -> str | None:
        """Returns why the call was left out, if it was."""
        tool, began = params["name"], monotonic()
        if fault is Fault.HANG:
            await self.hang([params])
            return None
        if fault is Fault.CERTIFICATE and self._stand_in.first_requests[tool].request.url.startswith("http:"):
            return "it does not use TLS"
        if tool in self._silent:
            return self._leave_out(tool, fault, "it made no request when it was called again")
        if self._slow_time[fault] > _SLOW_TIME * self._scale:
            return self._leave_out(tool, fault, "the server is slow to retry, or to start again")
        try:
            for _ in range(2):  # a cache, a rate limit or a circuit breaker may hold the request back
                if await self._makes_a_request(fault, params, after):
                    return None
                if after:  # it has kept its token, so the earlier trial has met this request
                    return "it made fewer requests when it was called again"
                await self._session.close(0)
        finally:
            if (taken := monotonic() - began) > _SLOW_CALL:
                self._slow_time[fault] += math.ceil(taken)
        self._silent.add(tool)
        return await self.call_under(fault, params)

    async def _makes_a_request(self, fault: Fault, params: JsonObject, after: int) -> bool:
        session, arrived, seen = self._session, asyncio.Event(), count(1)

        def note_request(_: object) -> None:
            if next(seen) > after:
                arrived.set()

        client = await session.client()
        await session.before_call(params["name"])
        # Some clients silently try again if a connection that they had kept is reset.
        if fault in (Fault.RESET, Fault.CERTIFICATE) and await self._stand_in.close_idle_connections():
            await self._is_alive(client, self._timeout)  # so that it has noticed
        delay = _FIRST_DELAY * (fault is Fault.UNAUTHORIZED and params["name"] not in self.known_to_wait)
        with self._stand_in.failing(fault, delay, after), self._stand_in.watching(note_request):
            pending = client.start_call(params)
            if not await self._wait_for(pending, arrived, self._patience):
                client.connection.settle(pending, NoResponseReason.CANCELLED)
                return False
            exchange = await client.connection.wait(pending)
            if not arrived.is_set() and delay:  # its request may still be under way
                await self._wait_for(None, arrived, 5 * delay)
            if exchange.response is None or not await self._is_alive(client, self._timeout):
                await session.close(0)  # or its retries would count as the next call's
                with suppress(WireError):
                    await session.client()
        return arrived.is_set()

    async def hang(self, calls: list[JsonObject]) -> None:
        """All wait at once, so that they take one timeout together, unless the first blocks the server."""
        waiting = deque(each for each in calls if each["name"] not in self._silent)
        deadline = monotonic() + max(_SLOW_TIME, self._timeout) * self._scale
        try:
            while waiting and monotonic() < deadline:
                with self._stand_in.failing(Fault.HANG):
                    await self._hang_together(waiting, deadline)
        finally:
            for params in waiting:
                self._leave_out(params["name"], Fault.HANG, "an earlier call that hung held it up")

    async def _hang_together(self, waiting: deque[JsonObject], deadline: float) -> None:
        session, hanging, until = self._session, list[PendingExchange](), 0.0
        client, arrived = await session.client(), asyncio.Event()
        while waiting and not client.connection.lost and monotonic() < deadline:
            await session.before_call(waiting[0]["name"])
            arrived.clear()
            with self._stand_in.watching(lambda _: arrived.set()):
                pending = client.start_call(waiting[0])
                is_behind = any(not each.done.done() for each in hanging)
                await self._wait_for(
                    pending, arrived, max(0, until - monotonic()) if is_behind else self._patience
                )
            if arrived.is_set():
                session.recorder.end_call(
                    pending.exchange.call
                )  # so that the next request is the next call's
                hanging.append(pending)
                until = monotonic() + self._timeout + min(_MAX_GRACE, self._timeout / 10)
            elif is_behind and not pending.done.done():
                client.connection.settle(pending, NoResponseReason.CANCELLED)
                break
            else:
                client.connection.settle(pending, NoResponseReason.CANCELLED)
                self._leave_out(waiting[0]["name"], Fault.HANG, "it made no request when it was called again")
            waiting.popleft()
        if hanging:
            await asyncio.wait([each.done for each in hanging], timeout=max(0, until - monotonic()))
        await self._give_up(client, [each for each in hanging if not each.done.done()], bool(waiting))

    async def _give_up(self, client: McpClient, unanswered: list[PendingExchange], has_more: bool) -> None:
        """The last call may have blocked the server, so that the others' own timeouts could not fire."""
        is_blocked = len(unanswered) > 1 and not await self._is_alive(client, _HEARTBEAT_TIMEOUT)
        for pending in unanswered:
            if is_blocked and pending is not unanswered[-1]:
                client.connection.settle(pending, NoResponseReason.CANCELLED)
                self._leave_out(pending.exchange.subject or "", Fault.HANG, "a later call blocked the server")
            else:
                client.connection.settle(
                    pending, NoResponseReason.TIMEOUT, f"within {seconds(self._timeout)}"
                )
        if unanswered or has_more or not await self._is_alive(client, self._timeout):
            await self._session.close(0)

    @property
    def _patience(self) -> float:
        return min(self._timeout, _PATIENCE)

    async def _wait_for(
        self, pending: PendingExchange | None, arrived: asyncio.Event, timeout: float
    ) -> bool:
        """Until the call has made a request, or has been answered."""
        arrival = asyncio.ensure_future(arrived.wait())
        awaited: list[asyncio.Future[object]] = [arrival, *([pending.done] if pending else ())]  # type: ignore[list-item]
        try:
            done, _ = await asyncio.wait(awaited, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        finally:
            arrival.cancel()
        return bool(done)

    async def _is_alive(self, client: McpClient, timeout: float) -> bool:
        """A process can answer, and then die of the same failure."""
        return not client.connection.lost and bool(
            (await self._session.heartbeat.send(client.peer, timeout)).response
        )

    def _leave_out(self, tool: str, fault: Fault, reason: str) -> str:
        self._times_left_out[tool] += 1
        self._session.recorder.add(FaultLeftOut(tool, fault, reason))
        return reason
