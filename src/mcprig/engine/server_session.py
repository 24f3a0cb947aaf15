"""One session with one server. It connects, lists, recovers and feeds the rules for every runner."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import structs

from mcprig.core.catalog import Catalog, Identity, ListKind, is_read_only, no_such_tool
from mcprig.core.events import EvidenceRecorded
from mcprig.core.evidence import Exchange, Frame, NoResponseReason, OpenFailure, is_crash
from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.plan import SessionPlan
from mcprig.core.policy import ALL_TOOLS
from mcprig.core.protocol import Era
from mcprig.core.record import EvidenceRecord
from mcprig.core.target import Endpoint, Target, command_of, with_command
from mcprig.engine.context import RunContext
from mcprig.engine.failures import StepFailure
from mcprig.engine.scheduling import Slot
from mcprig.rules import Grader
from mcprig.rules.steps import TOOL_ALLOWED, TOOL_LISTED
from mcprig.wire.answers import ClientAnswers
from mcprig.wire.client import McpClient
from mcprig.wire.connection import Connection
from mcprig.wire.errors import CannotOpen, NoAnswer
from mcprig.wire.heartbeat import Heartbeat
from mcprig.wire.opening import OpenOptions, connect, new_peer
from mcprig.wire.peer import Peer
from mcprig.wire.recorder import Recorder

if TYPE_CHECKING:
    from mcprig.wire.http_server import HttpServer

_HEARTBEAT_TIMEOUT = 2.0
_COVERAGE_TIMEOUT = 5.0
_MAY_BE_ALIVE = (NoResponseReason.TIMEOUT, NoResponseReason.CUT, NoResponseReason.HTTP_STATUS)


class SessionNotNeeded(Exception):
    """The session could not open, for a reason that another session reports or that is no fault."""


class ServerSession:
    """The connection is opened on demand, and replaced when it is lost."""

    def __init__(
        self, run: RunContext, plan: SessionPlan, name: str, slot: Slot, owner: "ServerSession | None" = None
    ) -> None:
        """`owner` is the session that starts and stops the HTTP server, which this one only connects to."""
        self.run, self._plan, self.name, self._slot, self._owner = run, plan, name, slot, owner
        self._server = run.servers[name].in_sandbox() if plan.needs_sandbox else run.servers[name]
        self.target = self._server.target
        self.era = plan.era or self._server.era
        self.revision = plan.revision or self._server.revision
        self.limits, self.redactor = run.settings.limits, run.redactor
        self.schemas = run.rule_states[name].schemas
        self.answers = ClientAnswers.scripted(plan.script.over(run.settings.client))
        self.recorder = Recorder(self._trace if run.settings.trace else None)
        upstreams = None if owner else run.upstreams
        self.stand_in = upstreams.stand_in_for(plan, self.recorder) if upstreams else None
        if self.stand_in:
            self.target = with_command(self.target, stand_in=self.stand_in)
            self.stand_in.on_limit = self._exceed_limit
        self.catalog = Catalog()
        self.heartbeat = Heartbeat()
        self.listeners: list[Callable[[Frame], None]] = []  # for the notifications of every connection
        self.connecting = asyncio.Lock()
        self.identity: Identity | None = None
        self.current: McpClient | None = None
        self._http_server: HttpServer | None = None
        self._may_call_any_tool = run.plan.named_tools == ALL_TOOLS
        has_probes = bool(plan.cases) and not plan.suite  # their report lists every trial of a finding
        self._grader = Grader(
            run.rule_states[name],
            is_pinned=bool(self.revision),
            review_catalog=plan.review_catalog,
            reported_once=[level for level in Level if not (has_probes or run.settings.is_serious(level))],
            has_stand_in=self.stand_in is not None,
        )

    def grade(
        self, records: list[EvidenceRecord] | None = None
    ) -> tuple[list[EvidenceRecord], list[Finding]]:
        """Applies the rules to `records`. The default is all that was recorded since the last time."""
        records = self.recorder.take() if records is None else records
        return records, self._grader.grade(records)

    def grade_by_call(self) -> tuple[list[EvidenceRecord], list[tuple[int, Finding]]]:
        records = self.recorder.take()
        return records, self._grader.grade_by_call(records)

    # Connecting

    @property
    def is_open(self) -> bool:
        return self.current is not None and not self.current.connection.lost

    @property
    def starts_a_process(self) -> bool:
        """Whether a new connection finds a new server, which has lost its state."""
        return self._owner is None and command_of(self.target) is not None

    @property
    def process_id(self) -> int | None:
        """Of the server, if mcprig has started its program."""
        if server := (self._owner or self)._http_server:
            return server.process_id
        return self.current.connection.transport.process_id if self.current else None

    @property
    def how_it_exited(self) -> str | None:
        """Set once the HTTP server that this session started has exited by itself."""
        return self._http_server.how_it_exited if self._http_server else None

    def another_client(self) -> "ServerSession":
        """A session with evidence of its own. It shares an HTTP server, and on stdio starts a process."""
        owner = (self._owner or self) if isinstance(self.target, Endpoint) else None
        other = ServerSession(self.run, self._plan, self.name, self._slot, owner)
        other.identity, other.answers = self.identity, self.answers
        other.heartbeat.answers_ping = self.heartbeat.answers_ping
        return other

    async def client(self, *, offer_unknown: bool = False) -> McpClient:
        if self.current and not self.current.connection.lost:
            return self.current
        async with self.connecting:
            if not self.is_open:
                if self.current:
                    await self.close(0)
                self.adopt(client := await self._open(offer_unknown))
                if self._plan.log_level:
                    await client.ask_for_logs(self._plan.log_level)
            assert self.current is not None
            return self.current

    async def connect_without_handshake(self) -> Peer:
        """For the proxy, whose client sends the opening itself. Give the result to `adopt`."""
        await self.close(0)
        await self._download()
        kind = self.target.transport if isinstance(self.target, Endpoint) else None
        peer = new_peer(self.target, kind, self.recorder, self.limits, self.answers, self.catalog)
        await peer.connection.start()
        return peer

    def adopt(self, client: McpClient) -> None:
        self.current, self.identity = client, client.identity
        client.peer.listeners += self.listeners
        if not self._plan.suite:
            self.run.announce_era(self._plan.id, client.identity.era)

    async def running_target(self) -> Target:
        """Where to connect. An HTTP server that is ours to start is started first, if it is not running."""
        await self._download()
        target = self.target
        if not (isinstance(target, Endpoint) and target.launch):
            return target
        if self._owner:
            shared = self._owner._http_server
            return structs.replace(target, url=shared.url) if shared else await self._owner.running_target()
        if self._http_server is None or self._http_server.how_it_exited:
            from mcprig.wire.http_server import launch

            await self.close(0)
            self._http_server = await launch(target, self.recorder, self.limits)
        return structs.replace(target, url=self._http_server.url)

    async def _download(self) -> None:
        """With a stand-in, npx and uvx have no network when they start the server."""
        command = command_of(self.target)
        if self.stand_in and self.run.upstreams and command and command.is_launcher:
            problem = await self.run.upstreams.download(command)
            self.recorder.add_stderr(f"{problem}\n".encode() if problem else b"")

    def _exceed_limit(self, what: str, flag: str) -> None:
        if self.current:
            self.current.connection.exceed_limit(what, flag)

    async def disconnect(self, grace: float) -> None:
        """Closes the connection, and leaves an HTTP server running for other clients."""
        if client := self.current:
            self.current = None
            await client.close(grace)

    async def close(self, grace: float) -> None:
        """Closes the connection, and stops the server if this session started it."""
        server, self._http_server = self._http_server, None
        try:
            await self.disconnect(grace)
        finally:
            if server:
                await server.stop()

    async def _open(self, offer_unknown: bool) -> McpClient:
        await self.run.concurrency.acquire(self._slot)
        start = len(self.recorder.records)
        try:
            self.current = client = await self._connect(offer_unknown)
        except CannotOpen as error:
            await self._raise_if_not_needed(error)
            if not self._crashed_beside_another(start):
                raise
        else:
            if not self._crashed_beside_another(start):
                return client
        await self.retry_alone(start)
        return await self._open(offer_unknown)

    async def _connect(self, offer_unknown: bool) -> McpClient:
        options = OpenOptions(
            era=self.identity.era if self.identity else self.era,
            revision=self.revision,
            offer=self._plan.offer or self._server.offer,
            offer_unknown=offer_unknown,
            may_restart=lambda: not self._slot.was_shared,
            on_connection=self._attach,
        )
        try:
            target, recorder, catalog = await self.running_target(), self.recorder, self.catalog
            return await connect(
                target, options, limits=self.limits, recorder=recorder, answers=self.answers, catalog=catalog
            )
        except BaseException:
            await self.close(0)
            raise
        finally:
            self.run.concurrency.first_has_started()

    def _attach(self, connection: Connection) -> None:
        connection.may_block_the_loop = self.run.plan.load is None
        if server := (self._owner or self)._http_server:
            server.attach(connection)

    async def _raise_if_not_needed(self, error: CannotOpen) -> None:
        if self._plan.defers_to is None or self.identity is not None:
            return
        was_shared = self._slot.was_shared
        self.run.concurrency.release(self._slot)  # the other session may be waiting for it
        era = await self.run.era_of(self._plan.defers_to)
        is_modern_only = era is Era.MODERN and self._plan.era is Era.LEGACY
        if era is None or (is_modern_only and error.kind is not OpenFailure.NO_ANSWER):
            raise SessionNotNeeded
        self._slot.was_shared = was_shared

    # Recovering

    async def recover(self, error: NoAnswer) -> bool:
        """Returns whether the server still works. If not it is stopped, so that a new one is started."""
        client, exchange = self.current, error.exchange
        if client is None or exchange.connection != client.connection.number:
            return False  # it was another session's, or has been replaced already
        is_alive = not client.connection.lost and exchange.intent is None
        # Under a load, the other sessions' calls show whether it is alive.
        if is_alive and exchange.failure in _MAY_BE_ALIVE and not self.run.plan.load:
            timeout = min(_HEARTBEAT_TIMEOUT, self.limits.request_seconds)
            is_alive = (await self.heartbeat.send(client.peer, timeout)).response is not None
        is_alive &= not client.connection.lost
        if not is_alive and self.current is client:
            await self.close(0)
        return is_alive

    async def retry_alone(self, start: int) -> None:
        """Forgets the records from `start` on, and has the run start one process at a time from now on.

        A server may take a lock or a port that only one process can have, and hosts start only one.
        """
        await self.close(0)
        del self.recorder.records[start:]
        self.run.concurrency.release(self._slot)
        self.run.concurrency.size = 1

    def _crashed_beside_another(self, start: int) -> bool:
        return self._slot.was_shared and any(map(is_crash, self.recorder.records[start:]))

    # Listing and calling

    async def ensure_listed(self, kind: ListKind, *, refresh: bool = False) -> Exchange | None:
        """Fills the catalog, for a step that did not ask for a list. Returns the last page sent for."""
        client = await self.client()
        if not client.identity.declares(kind.capability) or (self.catalog.has_listed(kind) and not refresh):
            return None
        page = (await client.listing(kind, Intent.SURVEY)).pages[-1]
        if page.response is None:
            raise NoAnswer(page)
        return page

    async def tools(self, *, refresh: bool) -> dict[str, JsonObject]:
        if (page := await self.ensure_listed(ListKind.TOOLS, refresh=refresh)) and page.result is None:
            fix = "Repair tools/list. `mcprig check` says more."
            raise StepFailure.of(TOOL_LISTED, f"tools/list got {page.outcome}", fix=fix, blame=Blame.SERVER)
        return self.catalog.named(ListKind.TOOLS)

    async def tool(self, name: str) -> JsonObject:
        """A tool that is not in the catalog may have been added since the last list."""
        tools = self.catalog.named(ListKind.TOOLS)
        if name not in tools and name not in (tools := await self.tools(refresh=True)):
            raise StepFailure.of(TOOL_LISTED, no_such_tool(name, tools), name).at("call")
        return tools[name]

    async def list_for_coverage(self) -> None:
        """Learns what there was to test. This is done once for each server of the run."""
        if not (self.current and self.is_open) or self.name in self.run.listed_for_coverage:
            return
        self.run.listed_for_coverage.add(self.name)
        client, timeout = self.current, min(_COVERAGE_TIMEOUT, self.limits.request_seconds)
        for kind in (ListKind.TOOLS, ListKind.RESOURCES, ListKind.PROMPTS):
            if client.identity.declares(kind.capability) and not self.catalog.has_listed(kind):
                await client.listing(kind, Intent.COVERAGE, timeout)

    def require_allowed(self, tool: str) -> None:
        """For a call that a test names."""
        if self._may_call_any_tool:
            return
        names = self._plan.suite.servers.items() if self._plan.suite else ()
        server = next((in_spec for in_spec, in_plan in names if in_plan == self.name), None)
        definition = self.catalog.named(ListKind.TOOLS).get(tool, {"name": tool})
        if refusal := self.run.plan.named_tools.refusal(definition, server):
            raise StepFailure.of(TOOL_ALLOWED, f"{tool} was not called: it is {refusal}", tool)

    async def before_call(self, tool: str | None = None) -> None:
        """Waits until --rate allows another call, and tells a fleet's worker of one that may write."""
        if tool is not None and self.run.before_write:
            definition = self.catalog.named(ListKind.TOOLS).get(tool, {})
            if not (self._server.is_sandboxed or is_read_only(definition)):
                await self.run.before_write()
        await self.run.rate_limit.wait()

    def _trace(self, record: EvidenceRecord) -> None:
        self.run.emit(EvidenceRecorded(self._plan.id, record))
