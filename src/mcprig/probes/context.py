"""What a probe works with: a connection on demand, and a way to tell an ignored request from a crash."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from mcprig.apps.browser import SharedBrowser
from mcprig.core.catalog import ListKind, is_read_only, is_task_only
from mcprig.core.evidence import Exchange, NoResponseReason
from mcprig.core.finding import Finding
from mcprig.core.intents import MALFORMED
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.plan import Plan
from mcprig.core.record import EvidenceRecord
from mcprig.core.target import Endpoint
from mcprig.rules.context import ServerRuleState
from mcprig.rules.request_kinds import is_named_as_a_read
from mcprig.schemas.validate import Schema
from mcprig.wire.client import McpClient
from mcprig.wire.errors import NoAnswer
from mcprig.wire.peer import Peer
from mcprig.wire.session import SessionProtocol
from mcprig.wire.transport import PendingExchange

# Once a later request has been answered, how much longer an earlier one may take.
_OUT_OF_ORDER_GRACE = 0.03
SHORT_GRACE = 3.0  # seconds for a request that needs no work
_BEFORE_HEARTBEAT = 0.25
_PING_TIMEOUT = 10.0
_AFTER_A_503 = 1.0


class ServerUnresponsive(NoAnswer):
    """The server stopped answering after a deliberately odd request."""


class NotApplicable(Exception):
    """There is nothing here to test. The trial is skipped, with this reason."""


class Repeats:
    """What the probes that send a request again have learned. The sets hold subjects."""

    def __init__(self) -> None:
        self.has_first_exchanges = False
        self.hold_others_up: set[str | None] = set()
        self.lack_event_ids: set[str | None] = set()


class ProbeContext:
    def __init__(
        self, session: SessionProtocol, plan: Plan, server: ServerRuleState, browser: SharedBrowser
    ) -> None:
        self.session, self.plan, self.server, self.browser = session, plan, server, browser
        self.selects: Callable[[str], bool] = lambda tool: True
        self.has_hung_on_its_api = False
        self.settings = plan.settings
        self.catalog = session.catalog
        self.client = session.client
        self.heartbeat = session.heartbeat
        self.first_exchanges: dict[tuple[str, str], Exchange] = {}  # of ordinary use, by method and subject
        self.ended_tasks: list[Exchange] = []  # the calls of ordinary use that ran as a task
        self.repeats = Repeats()
        self.client_named: Callable[[str], SessionProtocol] = lambda name: session.another_client()
        # What this trial's other clients recorded, and what the rules made of that.
        self.of_other_clients: list[tuple[list[EvidenceRecord], list[Finding]]] = []

    def input_schema(self, tool: JsonObject) -> Schema:
        assert self.session.identity is not None
        return self.server.schemas.get(as_object(tool.get("inputSchema")), self.session.identity.protocol)

    def refusal(self, tool: JsonObject) -> str | None:
        """Why the tool may not run, or None if it may."""
        return self.settings.tools.refusal_among(tool, self.catalog.named(ListKind.TOOLS))

    def why_not_called(self, tool: JsonObject) -> str | None:
        """As `refusal`, and also for a tool that no client can call."""
        has_no_way = is_task_only(tool) and not (self.session.identity and self.session.identity.runs_tasks)
        return self.refusal(tool) or ("it runs only as a task" if has_no_way else None)

    @property
    def is_remote(self) -> bool:
        return isinstance(target := self.session.target, Endpoint) and not target.is_loopback

    @property
    def ping_timeout(self) -> float:
        return self._capped(_PING_TIMEOUT)

    def may_repeat(self, tool: JsonObject) -> bool:
        """Of the tools that may run, those whose further calls should change nothing."""
        if is_read_only(tool):
            return True
        if self.session.current and self.session.current.connection.transport.write_watch:
            return False  # the sandbox could not tell whose a change is
        hints = as_object(tool.get("annotations"))
        says_nothing = not hints.keys() & {"readOnlyHint", "destructiveHint", "idempotentHint"}
        only_repeats_itself = hints.get("idempotentHint") is True and hints.get("destructiveHint") is False
        return only_repeats_itself or (says_nothing and is_named_as_a_read(ListKind.TOOLS.name_of(tool)))

    def _capped(self, timeout: float) -> float:
        return min(timeout, self.settings.limits.request_seconds)

    @asynccontextmanager
    async def unless_api_holds_it_up(self) -> AsyncIterator[None]:
        """Once one call has hung after a 503, the others do not each cost a whole timeout."""
        if not (self.has_hung_on_its_api and self.session.stand_in):
            yield
            return

        def hurry(_: object) -> None:
            if limit.when() is None:
                limit.reschedule(asyncio.get_running_loop().time() + _AFTER_A_503)

        try:
            async with asyncio.timeout(None) as limit:
                with self.session.stand_in.watching(hurry):
                    yield
        except TimeoutError:
            await self.session.close(0)
            raise NotApplicable("it was not waited for, since another call had hung after a 503") from None

    async def ping(self, client: McpClient) -> Exchange:
        self.heartbeat.answers_ping = False
        exchange = await client.connection.wait(client.peer.start("ping"), self.ping_timeout)
        if client.connection.lost:
            raise NoAnswer(exchange)
        self.heartbeat.answers_ping = exchange.response is not None
        return exchange

    async def prepare(self) -> Peer:
        """Connects, and chooses the heartbeat request before any odd input can upset the server."""
        client = await self.client()
        if self.heartbeat.answers_ping is None and not client.peer.is_modern:
            await self.ping(client)
        return client.peer

    def has_cheap_heartbeat(self, peer: Peer) -> bool:
        return peer.is_modern or bool(self.heartbeat.answers_ping)

    async def confirm_alive(self, peer: Peer) -> None:
        """A process can answer and then die. Find out now, so that the next request is not blamed."""
        if self.has_cheap_heartbeat(peer) and not peer.connection.transport.kind.is_over_http:
            heartbeat = await self.heartbeat.send(peer)
            if heartbeat.response is None:
                raise NoAnswer(heartbeat)

    async def observe(self, peer: Peer, pending: PendingExchange, grace: float | None = None) -> Exchange:
        """Waits for the outcome of an odd request, and checks that the server is still alive.

        `grace` is how long an answer may trail the heartbeat's. Servers need not answer malformed
        input or a notification, so those get almost none.
        """
        connection = peer.connection
        may_go_unanswered = pending.exchange.intent in MALFORMED or not pending.awaited
        if peer.is_http:  # every POST has a reply of its own
            await connection.wait(pending, self.ping_timeout if may_go_unanswered else grace)
        elif not may_go_unanswered:
            await asyncio.wait([pending.done], timeout=_BEFORE_HEARTBEAT)
        timeout = self.ping_timeout if may_go_unanswered else None
        heartbeat = await self.heartbeat.send(peer, timeout)
        if heartbeat.response is None and heartbeat.failure is not NoResponseReason.HTTP_STATUS:
            connection.settle(pending, NoResponseReason.CANCELLED)
            raise ServerUnresponsive(heartbeat)
        if not pending.done.done():
            default = _OUT_OF_ORDER_GRACE if may_go_unanswered else self.settings.limits.request_seconds
            await asyncio.wait([pending.done], timeout=self._capped(grace or default))
            connection.settle(pending, NoResponseReason.IGNORED, "though a later request had one")
        if pending.exchange.failure in (NoResponseReason.CLOSED, NoResponseReason.LIMIT):
            raise ServerUnresponsive(pending.exchange)
        return pending.exchange
