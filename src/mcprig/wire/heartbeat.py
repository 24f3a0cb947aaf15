"""A plain request whose answer shows that the server is alive."""

import asyncio

from mcprig.core.catalog import ListKind
from mcprig.core.evidence import Exchange, NoResponseReason
from mcprig.core.intents import Intent
from mcprig.wire.peer import Peer
from mcprig.wire.transport import PendingExchange

_REPEAT_AFTER = 0.5


class Heartbeat:
    answers_ping: bool | None = None  # None until a probe has tried

    def method(self, peer: Peer) -> str:
        """The cheapest request that this server answers."""
        if peer.is_modern:
            return "server/discover"
        lists = (kind.method for kind in ListKind if peer.catalog.items(kind))
        return "ping" if self.answers_ping else next(lists, "tools/list")

    async def send(self, peer: Peer, timeout: float | None = None) -> Exchange:
        connection, method = peer.connection, self.method(peer)
        first = peer.start(method, intent=Intent.HEARTBEAT)
        if connection.transport.kind.is_over_http:
            return await connection.wait(first, timeout)
        # A Python server that has crashed lingers until its reader thread gets one more line.
        repeats: list[PendingExchange] = []
        timer = asyncio.get_running_loop().call_later(
            _REPEAT_AFTER, lambda: repeats.append(peer.start(method, intent=Intent.HEARTBEAT))
        )
        try:
            return await connection.wait(first, timeout)
        finally:
            timer.cancel()
            for repeat in repeats:
                connection.settle(repeat, NoResponseReason.CANCELLED)
