"""A session's connection: opened on demand, and replaced when it is lost."""

from mcprig.apps.browser import SharedBrowser
from mcprig.core.catalog import Catalog, Identity, ListKind, is_read_only
from mcprig.core.events import Recorded
from mcprig.core.evidence import OpenFailure, ProcessEnded, Record, StopMethod
from mcprig.core.plan import SessionPlan
from mcprig.core.protocol import Era
from mcprig.core.target import Command, Endpoint
from mcprig.engine.context import RunContext
from mcprig.engine.scheduling import Slot, SlotHolder
from mcprig.wire.answers import ClientAnswers
from mcprig.wire.client import McpClient
from mcprig.wire.errors import CannotOpen
from mcprig.wire.opening import OpenOptions, connect
from mcprig.wire.recorder import Recorder


class SessionNotNeeded(Exception):
    """The session could not open, for a reason that another session reports or that is no fault."""


class ServerSession:
    def __init__(self, run: RunContext, session: SessionPlan, server: str, ticket: SlotHolder) -> None:
        self._run = run
        self._session = session
        self._ticket = ticket
        self._server = run.servers[server].in_sandbox() if session.needs_sandbox else run.servers[server]
        self.name = server
        self.target = self._server.target
        self.era = session.era or self._server.era
        self.revision = session.revision or self._server.revision
        self.answers = ClientAnswers.scripted(session.script)
        self.recorder = Recorder(self._trace if run.plan.trace else None)
        self.catalog = Catalog()
        self.identity: Identity | None = None
        self.current: McpClient | None = None
        self.limits, self.redactor = run.plan.limits, run.redactor

    @property
    def browser(self) -> SharedBrowser:
        return self._run.browser

    @property
    def is_open(self) -> bool:
        return self.current is not None and not self.current.connection.lost

    @property
    def is_own_process(self) -> bool:
        """Whether each connection starts the server anew."""
        target = self.target
        return isinstance(
            target.launch.runs if isinstance(target, Endpoint) and target.launch else target, Command
        )

    async def client(self, *, offer_unknown: bool = False) -> McpClient:
        if self.current is None or self.current.connection.lost:
            await self.close(0)
            self.current = await self._open(offer_unknown)
            self.identity = self.current.identity
            self._run.announce(self._session.id, self.identity.era)
            if self._session.log_level and self.identity.declares("logging"):
                await self.current.set_log_level(self._session.log_level)
        return self.current

    def adopt(self, client: McpClient) -> None:
        """A connection that the proxy has opened."""
        self.current, self.identity = client, client.identity

    def refusal(self, tool: str) -> str | None:
        """Why a call that a test names may not be made."""
        names = self._session.suite.servers.items() if self._session.suite else ()
        server = next((in_spec for in_spec, in_plan in names if in_plan == self.name), None)
        listed = self.catalog.named(ListKind.TOOLS).get(tool, {"name": tool})
        return self._run.plan.named_tools.refusal(listed, server)

    async def pace(self, tool: str | None = None) -> None:
        """Before each call of a tool."""
        if tool is not None and (note := self._run.before_a_write):
            listed = self.catalog.named(ListKind.TOOLS).get(tool, {})
            if not (self._server.is_sandboxed or is_read_only(listed)):
                await note()
        await self._run.pacer.wait()

    async def close(self, patience: float) -> None:
        if client := self.current:
            self.current = None
            await client.close(patience)

    async def _open(self, offer_unknown: bool) -> McpClient:
        seat = await self._ticket.take()
        mark = len(self.recorder.records)
        try:
            client = await self._connect(offer_unknown, seat)
        except CannotOpen as error:
            await self._unless_old_news(error)
            if not self._died_in_a_crowd(mark, seat):
                raise
        else:
            if not self._died_in_a_crowd(mark, seat):
                return client
            await client.close(0)
        await self.withdraw(mark)
        return await self._open(offer_unknown)

    async def withdraw(self, mark: int) -> None:
        """Forget what was recorded since `mark`, and from now on run no two processes at once.

        A server may take a lock or a port that only one process can have, and hosts start only one.
        """
        await self.close(0)
        del self.recorder.records[mark:]
        self._ticket.leave()
        self._run.gate.narrow()

    async def _connect(self, offer_unknown: bool, seat: Slot) -> McpClient:
        session, known = self._session, self.identity
        approach = OpenOptions(
            era=known.era if known else self.era,
            revision=self.revision,
            offer=session.offer or self._server.offer,
            offer_unknown=offer_unknown,
            may_restart=lambda: not seat.was_crowded,
        )
        try:
            return await connect(
                self.target,
                approach,
                limits=self._run.plan.limits,
                recorder=self.recorder,
                answers=self.answers,
                catalog=self.catalog,
            )
        finally:
            self._run.gate.first_has_started()

    async def _unless_old_news(self, error: CannotOpen) -> None:
        if self._session.defers_to is None or self.identity is not None:
            return
        self._ticket.leave()  # the other session may be waiting for it
        spoken = await self._run.era_of(self._session.defers_to)
        is_modern_only = spoken is Era.MODERN and self._session.era is Era.LEGACY
        if spoken is None or (is_modern_only and error.obstacle is not OpenFailure.NO_ANSWER):
            raise SessionNotNeeded

    def _died_in_a_crowd(self, mark: int, seat: Slot) -> bool:
        records = self.recorder.records[mark:]
        return seat.was_crowded and any(
            isinstance(record, ProcessEnded) and record.stop is StopMethod.ITSELF for record in records
        )

    def _trace(self, record: Record) -> None:
        self._run.emit(Recorded(self._session.id, record))
