"""What a probe works with: a connection on demand, and a way to tell silence from death."""

import asyncio

from mcprig.apps.browser import SharedBrowser
from mcprig.core.evidence import MALFORMED, Exchange, NoResponseReason
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.plan import Plan
from mcprig.schemas.cache import SchemaCache
from mcprig.schemas.validate import Schema
from mcprig.wire.client import McpClient
from mcprig.wire.errors import NoAnswer
from mcprig.wire.peer import Peer
from mcprig.wire.session import SessionHandle
from mcprig.wire.transport import PendingExchange

# Once a later request has been answered, how much longer an earlier one may take.
OUT_OF_ORDER = 0.03
BRIEF = 3.0  # for a request that needs no work
_BEFORE_HEARTBEAT = 0.25
_PING_TIME = 10.0


class ServerUnresponsive(NoAnswer):
    """The server did not survive a provocation."""


class ProbeContext:
    def __init__(
        self, session: SessionHandle, plan: Plan, schemas: SchemaCache, browser: SharedBrowser
    ) -> None:
        self.session, self.plan, self.browser = session, plan, browser
        self.settings = plan.settings
        self.catalog = session.catalog
        self.client = session.client
        self.heartbeat = session.heartbeat
        self._schemas = schemas

    def input_schema(self, tool: JsonObject) -> Schema:
        assert self.session.identity is not None
        return self._schemas.get(as_object(tool.get("inputSchema")), self.session.identity.protocol)

    def patience(self, most: float) -> float:
        return min(most, self.settings.limits.request_seconds)

    async def ping(self, client: McpClient) -> Exchange:
        self.heartbeat.answers_ping = False
        exchange = await client.connection.wait(client.peer.start("ping"), self.patience(_PING_TIME))
        if client.connection.lost:
            raise NoAnswer(exchange)
        self.heartbeat.answers_ping = exchange.response is not None
        return exchange

    async def prepare(self) -> Peer:
        """Connect, and settle which request serves as a heartbeat before anything has upset the server."""
        client = await self.client()
        if self.heartbeat.answers_ping is None and not client.peer.is_modern:
            await self.ping(client)
        return client.peer

    async def confirm_alive(self, peer: Peer) -> None:
        """A process can answer and then die. Find out now, so that the next request is not blamed."""
        is_cheap = peer.is_modern or self.heartbeat.answers_ping
        if is_cheap and not peer.connection.transport.kind.is_over_http:
            beat = await self.heartbeat.send(peer)
            if beat.response is None:
                raise NoAnswer(beat)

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
        beat = await self.heartbeat.send(peer, self.patience(_PING_TIME) if may_go_unanswered else None)
        if beat.response is None and beat.failure is not NoResponseReason.HTTP_STATUS:
            connection.settle(pending, NoResponseReason.CANCELLED)
            raise ServerUnresponsive(beat)
        if not pending.done.done():
            usual = OUT_OF_ORDER if may_go_unanswered else self.settings.limits.request_seconds
            await asyncio.wait([pending.done], timeout=self.patience(patience or usual))
            connection.settle(pending, NoResponseReason.IGNORED, "though a later request had one")
        if pending.exchange.failure in (NoResponseReason.CLOSED, NoResponseReason.LIMIT):
            raise ServerUnresponsive(pending.exchange)
        return pending.exchange
