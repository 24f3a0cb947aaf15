"""What a probe works with: a connection on demand, and a way to tell silence from death."""

import asyncio
from typing import Protocol

from mcprig.apps.browser import SharedBrowser
from mcprig.core.catalog import Catalog, Identity, ListKind
from mcprig.core.evidence import MALFORMED, Exchange, Intent, NoResponseReason
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.plan import Plan
from mcprig.core.secrets import Redactor
from mcprig.core.target import Target
from mcprig.schemas.cache import SchemaCache
from mcprig.schemas.validate import Schema
from mcprig.wire.client import McpClient
from mcprig.wire.errors import NoAnswer
from mcprig.wire.peer import Peer
from mcprig.wire.recorder import Recorder
from mcprig.wire.transport import PendingExchange

# Once a later request has been answered, how much longer an earlier one may take.
OUT_OF_ORDER = 0.03
BRIEF = 3.0  # for a request that needs no work
_BEFORE_HEARTBEAT = 0.25
_NUDGE = 0.5
_SIGN_OF_LIFE = 2.0
_PING_TIME = 10.0


class Link(Protocol):
    """A session's connection, which is replaced when it is lost."""

    target: Target
    recorder: Recorder
    catalog: Catalog
    identity: Identity | None
    redactor: Redactor

    @property
    def browser(self) -> SharedBrowser: ...

    async def client(self, *, offer_unknown: bool = False) -> McpClient: ...

    async def close(self, patience: float) -> None: ...

    async def pace(self, tool: str | None = None) -> None:
        """Wait until `--rate` allows another tool call."""


class ServerUnresponsive(NoAnswer):
    """The server did not survive a provocation."""


class ProbeContext:
    def __init__(self, link: Link, plan: Plan, schemas: SchemaCache) -> None:
        self.link = link
        self.plan = plan
        self.catalog = link.catalog
        self.client = link.client
        self._schemas = schemas
        self._answers_ping: bool | None = None

    def input_schema(self, tool: JsonObject) -> Schema:
        assert self.link.identity is not None
        return self._schemas.get(as_object(tool.get("inputSchema")), self.link.identity.protocol)

    def patience(self, most: float) -> float:
        return min(most, self.plan.limits.request_seconds)

    async def ping(self, client: McpClient) -> Exchange:
        self._answers_ping = False
        exchange = await client.connection.wait(client.peer.start("ping"), self.patience(_PING_TIME))
        if client.connection.lost:
            raise NoAnswer(exchange)
        self._answers_ping = exchange.response is not None
        return exchange

    async def prepare(self) -> Peer:
        """Connect, and settle which request serves as a heartbeat before anything has upset the server."""
        client = await self.client()
        if self._answers_ping is None and not client.peer.is_modern:
            await self.ping(client)
        return client.peer

    def plain_method(self, peer: Peer) -> str:
        """The cheapest request that this server answers."""
        if peer.is_modern:
            return "server/discover"
        lists = (kind.method for kind in ListKind if self.catalog.items(kind))
        return "ping" if self._answers_ping else next(lists, "tools/list")

    async def heartbeat(self, peer: Peer, timeout: float | None = None) -> Exchange:
        connection, method = peer.connection, self.plain_method(peer)
        beat = peer.start(method, intent=Intent.HEARTBEAT)
        if connection.transport.kind.is_over_http:
            return await connection.wait(beat, timeout)
        # A Python server that has crashed lingers until its reader thread gets one more line.
        nudges: list[PendingExchange] = []
        timer = asyncio.get_running_loop().call_later(
            _NUDGE, lambda: nudges.append(peer.start(method, intent=Intent.HEARTBEAT))
        )
        try:
            return await connection.wait(beat, timeout)
        finally:
            timer.cancel()
            for nudge in nudges:
                connection.settle(nudge, NoResponseReason.CANCELLED)

    async def confirm_alive(self, peer: Peer) -> None:
        """A process can answer and then die. Find out now, so that the next request is not blamed."""
        is_cheap = peer.is_modern or self._answers_ping
        if is_cheap and not peer.connection.transport.kind.is_over_http:
            beat = await self.heartbeat(peer)
            if beat.response is None:
                raise NoAnswer(beat)

    async def recover(self, client: McpClient, error: NoAnswer) -> bool:
        """Whether the server still works. If not it is stopped, so that the next trial starts a new one."""
        is_usable = not client.connection.lost and error.exchange.intent is None
        if is_usable and error.exchange.failure in (
            NoResponseReason.TIMEOUT,
            NoResponseReason.CUT,
            NoResponseReason.HTTP_STATUS,
        ):
            is_usable = (await self.heartbeat(client.peer, self.patience(_SIGN_OF_LIFE))).response is not None
        is_usable &= not client.connection.lost
        if not is_usable:
            await self.link.close(0)
        return is_usable

    async def provoke(self, peer: Peer, pending: PendingExchange, patience: float | None = None) -> Exchange:
        """See what comes of something odd, and that the server is alive after it.

        `patience` is how long an answer may trail the heartbeat's. Servers need not answer malformed
        input or a notification, so those get almost none.
        """
        connection = peer.connection
        may_go_unanswered = pending.exchange.intent in MALFORMED or not pending.awaited
        if peer.is_http:  # every POST has a reply of its own
            await connection.wait(pending, self.patience(_PING_TIME) if may_go_unanswered else patience)
        elif not may_go_unanswered:
            await asyncio.wait([pending.done], timeout=_BEFORE_HEARTBEAT)
        beat = await self.heartbeat(peer, self.patience(_PING_TIME) if may_go_unanswered else None)
        if beat.response is None and beat.failure is not NoResponseReason.HTTP_STATUS:
            connection.settle(pending, NoResponseReason.CANCELLED)
            raise ServerUnresponsive(beat)
        if not pending.done.done():
            usual = OUT_OF_ORDER if may_go_unanswered else self.plan.limits.request_seconds
            await asyncio.wait([pending.done], timeout=self.patience(patience or usual))
            connection.settle(pending, NoResponseReason.IGNORED, "though a later request had one")
        if pending.exchange.failure in (NoResponseReason.CLOSED, NoResponseReason.LIMIT):
            raise ServerUnresponsive(pending.exchange)
        return pending.exchange
