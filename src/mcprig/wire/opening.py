"""Opening a connection: finding the transport, the era and the revision."""

import asyncio
from collections.abc import Callable
from typing import NoReturn

from msgspec import Struct

from mcprig.core import protocol
from mcprig.core.catalog import Catalog, Identity
from mcprig.core.evidence import Exchange, NoResponseReason, NotOpened, Opened, OpenFailure
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text
from mcprig.core.limits import Limits
from mcprig.core.protocol import LEGACY, MODERN, Era, ErrorCode, era_of
from mcprig.core.target import Command, Endpoint, ServerObject, Target, TransportKind
from mcprig.core.text import quote, seconds
from mcprig.wire import headers
from mcprig.wire.answers import ClientAnswers
from mcprig.wire.auth import TokenProvider
from mcprig.wire.client import McpClient
from mcprig.wire.connection import Connection
from mcprig.wire.errors import CannotOpen
from mcprig.wire.peer import Peer
from mcprig.wire.recorder import Recorder
from mcprig.wire.transport import PendingExchange, Transport

# Some legacy servers ignore unknown requests, so this much silence after reading one suggests that era.
_DISCOVER_SILENCE = 2.0
_LATE_DISCOVER_WAIT = 1.0
_MODERN_CODES = (ErrorCode.HEADER_MISMATCH, ErrorCode.MISSING_CAPABILITY, ErrorCode.UNSUPPORTED_VERSION)
_SILENT = (NoResponseReason.TIMEOUT, NoResponseReason.UNREACHABLE)
_ALIASES = {"2024-10-07": "2024-11-05"}  # a pre-release name that the TypeScript SDK still accepts


class OpenOptions(Struct, frozen=True, kw_only=True):
    era: Era | None = None
    revision: str | None = None
    offer: str | None = None  # the legacy revision to ask for; the server may answer with another
    offer_unknown: bool = False  # first ask `initialize` for a revision that does not exist
    may_restart: Callable[[], bool] = lambda: True  # asked if the era probe has ended the process
    on_connection: Callable[[Connection], None] = lambda connection: None  # before its first request


async def connect(
    target: Target,
    options: OpenOptions | None = None,
    *,
    limits: Limits | None = None,
    recorder: Recorder | None = None,
    answers: ClientAnswers | None = None,
    auth: TokenProvider | None = None,
    catalog: Catalog | None = None,
) -> McpClient:
    """Open a connection, or raise `CannotOpen` with nothing left running."""
    options, limits, recorder = options or OpenOptions(), limits or Limits(), recorder or Recorder()
    answers, catalog = answers or ClientAnswers(), catalog or Catalog()
    opener = _Opener(target, options, limits, recorder, answers, auth, catalog)
    try:
        return await opener.open()
    except BaseException:
        await opener.close()
        raise


class _Opener(Struct):
    target: Target
    options: OpenOptions
    limits: Limits
    recorder: Recorder
    answers: ClientAnswers
    auth: TokenProvider | None
    catalog: Catalog
    current: Peer | None = None
    began: float = 0.0

    @property
    def peer(self) -> Peer:
        assert self.current is not None
        return self.current

    async def open(self) -> McpClient:
        options = self.options
        era = era_of(options.revision) if options.revision else options.era
        named = self.target.transport if isinstance(self.target, Endpoint) else None
        await self._start(named)
        if era is Era.LEGACY or (era is None and named is TransportKind.SSE):
            return await self._open_legacy(self._initialize())
        if era is Era.MODERN:
            return await self._open_modern(await self._wait(self._discover()))
        return await self._open_either()

    async def close(self) -> None:
        if self.current:
            await self.current.close(0)

    async def _start(self, kind: TransportKind | None = None) -> None:
        await self.close()
        self.current = new_peer(
            self.target, kind, self.recorder, self.limits, self.answers, self.catalog, self.auth
        )
        self.began = self.recorder.now()
        await self.current.connection.start()
        self.options.on_connection(self.peer.connection)

    async def _open_either(self) -> McpClient:
        probe = self._discover(Intent.ERA)
        connection = self.peer.connection
        initialize = None
        if await self._wait_until_read(probe):
            await asyncio.wait([probe.done], timeout=min(_DISCOVER_SILENCE, self.limits.request_seconds / 2))
            if not probe.done.done():
                initialize = await self._initialize_behind(probe)
        connection.settle(probe, NoResponseReason.TIMEOUT)
        answer = probe.exchange
        if _is_modern(answer):
            if initialize and not isinstance(self.target, Endpoint):  # `initialize` may have fixed the era
                await self._start()
                answer = await self._wait(self._discover())
            elif initialize:
                connection.settle(initialize, NoResponseReason.CANCELLED)
                self.peer.connection.transport.default_headers.clear()
                self.peer.set_revision(answer.revision)
            return await self._open_modern(answer)
        if answer.failure is NoResponseReason.CLOSED and self.options.may_restart():
            await self._start()
            initialize = None
        elif not initialize and (connection.lost or answer.failure in _SILENT):
            self._fail(answer)
        return await self._open_legacy(initialize or self._initialize())

    async def _initialize_behind(self, probe: PendingExchange) -> PendingExchange:
        """Send `initialize` behind a silent probe. A slow modern server still answers the probe first."""
        initialize = self._initialize()
        connection = self.peer.connection
        either = [probe.done, initialize.done]
        await asyncio.wait(either, timeout=self._timeout(), return_when=asyncio.FIRST_COMPLETED)
        if initialize.done.done():
            refused = initialize.exchange.error is not None and not initialize.exchange.intent
            await asyncio.wait([probe.done], timeout=self._timeout() if refused else _LATE_DISCOVER_WAIT)
            connection.settle(probe, NoResponseReason.IGNORED)
        elif not probe.done.done():
            connection.settle(initialize, NoResponseReason.TIMEOUT, f"within {seconds(self._elapsed)}")
        return initialize

    def _discover(self, intent: Intent | None = None) -> PendingExchange:
        self.peer.set_revision(self.options.revision or MODERN[-1])
        return self.peer.start("server/discover", intent=intent)

    async def _open_modern(self, answer: Exchange) -> McpClient:
        may_fall_back = self.options.era is None and self.options.revision is None
        offered = as_list(as_object((answer.error or {}).get("data")).get("supported"))
        if answer.code == ErrorCode.UNSUPPORTED_VERSION and answer.revision in offered:
            answer = await self._wait(self._discover())
        elif answer.code == ErrorCode.UNSUPPORTED_VERSION and may_fall_back:
            if any(revision in LEGACY for revision in offered):
                return await self._open_legacy(self._initialize())
            known = ", ".join(protocol.REVISIONS)
            reason = f"the server speaks only {quote(offered)}, and mcprig only {known}"
            self._fail(answer, OpenFailure.OTHER_REVISION, reason)
        listed = as_list((answer.result or {}).get("supportedVersions"))
        if answer.revision not in listed and any(revision in LEGACY for revision in listed):
            # The Go SDK, when it keeps sessions, answers the probe only to say that it is a legacy server.
            if may_fall_back:
                return await self._open_legacy(self._initialize())
            self._fail(answer, OpenFailure.OTHER_REVISION, f"it lists only {quote(listed)}")
        if answer.result is None or not _is_modern(answer):
            self._fail(answer)
        return self._opened(answer, answer.revision)

    def _initialize(self, *, real_revision: bool = False) -> PendingExchange:
        revision = self.options.revision or self.options.offer or LEGACY[-1]
        self.peer.set_revision(revision)
        offers_unknown = self.options.offer_unknown and not real_revision
        params = {
            "protocolVersion": protocol.UNKNOWN_REVISION if offers_unknown else revision,
            "capabilities": self.answers.capabilities(revision),
            "clientInfo": self.answers.info,
        }
        if offers_unknown:
            label = "initialize with an unknown revision"
            return self.peer.start("initialize", params, intent=Intent.UNKNOWN_REVISION, label=label)
        return self.peer.start("initialize", params)

    async def _open_legacy(self, pending: PendingExchange) -> McpClient:
        answer = await self._wait(pending)
        if answer.intent and not self._accepts(answer):
            answer = await self._retry_with_real_revision(answer)
        if answer.status in (400, 404, 405) and answer.code not in _MODERN_CODES and self._may_try_sse():
            answer = await self._try_sse(answer)
        if answer.result is None:
            self._fail(answer)
        revision = _revision_in(answer)
        if revision not in LEGACY:
            reason = f"initialize answers with protocolVersion {quote(answer.result.get('protocolVersion'))}"
            self._fail(answer, OpenFailure.UNKNOWN_REVISION, f"{reason}, which is no revision that opens so")
        if not self._accepts(answer):
            reason = f"asked for {self.options.revision}, the server answered with {revision}"
            self._fail(answer, OpenFailure.OTHER_REVISION, reason)
        peer = self.peer
        peer.set_revision(revision)
        if revision >= "2025-06-18":
            peer.connection.transport.default_headers[headers.VERSION] = revision
        client = self._opened(answer, revision)
        await peer.connection.wait(peer.notify("notifications/initialized"))
        if peer.is_http:
            await peer.open_stream()
        return client

    async def _retry_with_real_revision(self, first_attempt: Exchange) -> Exchange:
        connection = self.peer.connection
        never_answered = first_attempt.failure in _SILENT and not connection.has_answered
        if never_answered or first_attempt.failure in (NoResponseReason.LIMIT, NoResponseReason.GARBLED):
            return first_attempt
        if first_attempt.failure is NoResponseReason.CLOSED and not self.options.may_restart():
            return first_attempt
        if first_attempt.result is not None or connection.lost:
            await self._start(connection.transport.kind)
        return await self._wait(self._initialize(real_revision=True))

    def _may_try_sse(self) -> bool:
        return isinstance(self.target, Endpoint) and self.target.transport is None and self.peer.is_http

    async def _try_sse(self, refusal: Exchange) -> Exchange:
        """Returns the original refusal, unless a GET reveals an HTTP+SSE server."""
        await self._start(TransportKind.SSE)
        answer = await self._wait(self._initialize())
        if answer.intent and answer.response and not self._accepts(answer):
            answer = await self._retry_with_real_revision(answer)
        is_sse = answer.response or answer.failure is NoResponseReason.CUT or answer.status in (401, 403)
        return answer if is_sse or self.peer.connection.transport.has_named_endpoint else refusal

    def _accepts(self, answer: Exchange) -> bool:
        return _revision_in(answer) in ((self.options.revision,) if self.options.revision else LEGACY)

    @property
    def _elapsed(self) -> float:
        return self.recorder.now() - self.began

    @property
    def _startup_timeout(self) -> float:
        return self.limits.startup_seconds(self.peer.connection.transport.may_download)

    async def _wait_until_read(self, pending: PendingExchange) -> bool:
        """Wait while the server is starting, which is until it reads its stdin. False if it never does."""
        transport = self.peer.connection.transport
        while not pending.done.done() and transport.has_unread_input():
            if self._elapsed > self._startup_timeout:
                detail = f"the server did not read its stdin within {seconds(self._startup_timeout)}"
                self.peer.connection.settle(pending, NoResponseReason.TIMEOUT, detail)
                return False
            await asyncio.wait([pending.done], timeout=0.05)
        return True

    def _timeout(self) -> float:
        """The request timeout, or the remaining start-up time if the server may still be starting."""
        connection = self.peer.connection
        transport = connection.transport
        unsure = transport.may_download or transport.has_unread_input() is None or self.limits.startup_timeout
        starting = self._startup_timeout - self._elapsed if unsure and not connection.has_answered else 0
        return max(self.limits.request_seconds, starting)

    async def _wait(self, pending: PendingExchange) -> Exchange:
        connection = self.peer.connection
        if not connection.has_answered:
            await self._wait_until_read(pending)
        return await connection.wait(pending, self._timeout())

    def _opened(self, answer: Exchange, revision: str) -> McpClient:
        identity = identity_in(answer.result or {}, revision, self.peer.connection.transport.kind)
        self.recorder.add(Opened(identity, answer, self._elapsed, call=answer.call))
        return McpClient(self.peer, identity, answer.result or {})

    def _fail(self, answer: Exchange, obstacle: OpenFailure | None = None, reason: str = "") -> NoReturn:
        refused = answer.response is not None or answer.failure is NoResponseReason.HTTP_STATUS
        default = OpenFailure.REFUSED if refused and not self.peer.connection.lost else OpenFailure.NO_ANSWER
        reason = reason or f"{answer.method} got {answer.outcome}"
        record = NotOpened(obstacle or default, answer, reason, call=answer.call)
        self.recorder.add(record)
        raise CannotOpen(record)


def identity_in(result: JsonObject, revision: str, transport: TransportKind) -> Identity:
    in_meta = as_object(result.get("_meta")).get(protocol.META_SERVER) if revision in MODERN else None
    info = as_object(in_meta or result.get("serverInfo"))
    return Identity(
        name=as_text(info.get("name")),
        version=as_text(info.get("version")),
        title=as_text(info.get("title")) or None,
        protocol=revision,
        transport=transport,
        capabilities=as_object(result.get("capabilities")),
        instructions=as_text(result.get("instructions")) or None,
    )


def _is_modern(answer: Exchange) -> bool:
    """Some legacy servers answer every unknown method with an empty result."""
    result = answer.result or {}
    return answer.code in _MODERN_CODES or "supportedVersions" in result or "resultType" in result


def _revision_in(answer: Exchange) -> str:
    revision = as_text((answer.result or {}).get("protocolVersion"))
    return _ALIASES.get(revision, revision)


def new_peer(
    target: Target,
    kind: TransportKind | None,
    recorder: Recorder,
    limits: Limits,
    answers: ClientAnswers,
    catalog: Catalog,
    auth: TokenProvider | None = None,
) -> Peer:
    """Our end of a connection that is yet to be started."""
    return Peer(Connection(transport_for(target, kind, auth), recorder, limits), answers, catalog)


def transport_for(target: Target, kind: TransportKind | None, auth: TokenProvider | None) -> Transport:
    # Imported here: a command should not wait for the transports that it does not use.
    if isinstance(target, Command):
        from mcprig.wire.stdio import StdioTransport

        return StdioTransport(target)
    if isinstance(target, ServerObject) and target.new_transport:
        relayed: Transport = target.new_transport()
        return relayed
    if isinstance(target, ServerObject):
        from mcprig.wire.objects.transport import InProcessTransport

        return InProcessTransport(target)
    if kind is TransportKind.SSE:
        from mcprig.wire.legacy_sse import LegacySseTransport

        return LegacySseTransport(target, auth)
    from mcprig.wire.streamable_http import StreamableHttpTransport

    return StreamableHttpTransport(target, auth)
