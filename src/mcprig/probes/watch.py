"""Sends cheap requests beside a running call, to see that they reach the server and are not held up."""

import asyncio
from collections.abc import Iterable
from typing import Self

from mcprig.core.evidence import Exchange, NoResponseReason
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.target import TransportKind
from mcprig.probes.context import SHORT_GRACE, ProbeContext
from mcprig.wire.peer import Peer
from mcprig.wire.transport import PendingExchange

_REPEAT_AFTER = 0.25


class CallWatch:
    """`times` are the seconds, from the start of the block, at which one is sent if the block still runs."""

    def __init__(self, context: ProbeContext, peer: Peer, times: Iterable[float]) -> None:
        self._context, self._peer, self._times = context, peer, iter(times)
        self._connection = peer.connection
        is_stdio = peer.connection.transport.kind is TransportKind.STDIO
        self._may_be_taken = is_stdio and context.has_cheap_heartbeat(peer)
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._cheap: list[PendingExchange] = []
        self._others: list[PendingExchange] = []

    @property
    def exchanges(self) -> list[Exchange]:
        return [pending.exchange for pending in (*self._cheap, *self._others)]

    @property
    def has_an_answer(self) -> bool:
        return any(pending.exchange.response for pending in self._cheap)

    @property
    def has_lost_one(self) -> bool:
        return any(
            each.failure in (NoResponseReason.IGNORED, NoResponseReason.TIMEOUT) for each in self.exchanges
        )

    def also_send(self, method: str, params: JsonObject) -> PendingExchange:
        self._others.append(pending := self._peer.start(method, params, intent=Intent.BESIDE_A_CALL))
        return pending

    async def __aenter__(self) -> Self:
        self._began = self._loop.time()
        self._schedule()
        return self

    async def __aexit__(self, error: type[BaseException] | None, *details: object) -> None:
        if self._timer:
            self._timer.cancel()
        try:
            if error is None:
                await self._collect()
            if error is not asyncio.CancelledError:
                await self._give_up_on_the_overtaken()
        finally:
            for pending in (*self._cheap, *self._others):
                self._connection.settle(pending, NoResponseReason.CANCELLED)

    def _schedule(self) -> None:
        if (time := next(self._times, None)) is not None:
            self._timer = self._loop.call_at(self._began + time, self._on_time)

    def _on_time(self) -> None:
        if self._may_be_taken or not self._unanswered():
            self._send()
        self._schedule()

    def _send(self) -> None:
        method = self._context.heartbeat.method(self._peer)
        self._cheap.append(self._peer.start(method, intent=Intent.BESIDE_A_CALL))

    def _unanswered(self) -> list[PendingExchange]:
        return [pending for pending in self._cheap if not pending.done.done()]

    async def _collect(self) -> None:
        if self._may_be_taken:
            # A child process may live on and take the next ones too, so they are sent until one is answered.
            deadline = self._loop.time() + self._context.ping_timeout
            while self._cheap and not (last := self._cheap[-1].done).done() and self._loop.time() < deadline:
                if not (await asyncio.wait([last], timeout=_REPEAT_AFTER))[0]:
                    self._send()
        for pending in self._others if self._may_be_taken else (*self._cheap, *self._others):
            await self._connection.wait(pending)

    async def _give_up_on_the_overtaken(self) -> None:
        answered = (pending.exchange.request.at for pending in self._cheap if pending.exchange.response)
        latest = max(answered, default=0.0)
        if overtaken := [each for each in self._unanswered() if each.exchange.request.at < latest]:
            await asyncio.wait([pending.done for pending in overtaken], timeout=SHORT_GRACE)
            for pending in overtaken:
                self._connection.settle(pending, NoResponseReason.IGNORED, "though a later request had one")
