"""Passes another client's messages to a server and back, through a connection of ours, which records them."""

import asyncio
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from mcprig.core import protocol
from mcprig.core.catalog import LISTED_BY, ListKind
from mcprig.core.evidence import (
    Exchange,
    Frame,
    ListEnd,
    Listing,
    NoResponseReason,
    NotOpened,
    Opened,
    OpenFailure,
)
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, objects_in
from mcprig.core.protocol import Era, ErrorCode
from mcprig.core.target import Endpoint
from mcprig.core.transcript import CallOutcome
from mcprig.wire import codec, headers
from mcprig.wire.client import McpClient
from mcprig.wire.errors import CannotOpen, NoAnswer, WireError
from mcprig.wire.interception import ToolInterceptor
from mcprig.wire.opening import identity_in
from mcprig.wire.peer import Peer
from mcprig.wire.session import SessionProtocol
from mcprig.wire.transport import HttpOptions, PendingExchange

OPENINGS = ("initialize", "server/discover")
_LISTEN_TIMEOUT = 86_400.0


class ProxiedCall(Struct):
    """A tool call that came to the proxy."""

    params: JsonObject
    tool: JsonObject
    outcome: CallOutcome = CallOutcome.UNANSWERED
    result: JsonObject | None = None
    error: JsonObject | None = None
    seconds: float = 0.0
    exchange: Exchange | None = None  # if it went on to the server


class Relay:
    def __init__(
        self,
        session: SessionProtocol,
        name: str,
        interceptor: ToolInterceptor | None = None,
        timeout: float | None = None,
    ) -> None:
        self._session = session
        self._name = name
        self._interceptor = interceptor
        self._timeout = timeout
        self._unopened: Peer | None = None
        self._probe: PendingExchange | None = None
        self._pending: dict[Any, PendingExchange] = {}
        self._pages: dict[ListKind, Listing] = {}
        self._connecting = asyncio.Lock()
        self._was_initialized = session.current is not None
        self.on_frame: Callable[[Frame], None] = lambda frame: None  # the server's requests and notifications
        self.on_call: Callable[[ProxiedCall], None] = lambda call: None
        self.on_exchange: Callable[[Exchange], None] = lambda exchange: None
        self.has_listed_tools = False
        self.failure: WireError | None = None  # the first failure that the server caused
        self.has_failed = asyncio.Event()

    async def close(self) -> None:
        """Cancels the client's requests. The connection stays open for the session's next step."""
        for pending in list(self._pending.values()):
            self._peer().connection.settle(pending, NoResponseReason.CANCELLED, "the client had left")
        if self._unopened:
            await self._unopened.close(0)
        elif client := self._session.current:
            client.peer.take_over()

    async def finish_listing(self) -> None:
        """A client may stop before the last page, as some do at an empty cursor."""
        if self._pages.pop(ListKind.TOOLS, None) and self._session.current and not self.failure:
            await self._session.ensure_listed(ListKind.TOOLS, refresh=True)

    async def forward(self, raw: bytes, message: JsonObject) -> bytes | None:
        """The response, if the message is a request."""
        is_request = "method" in message and isinstance(message.get("id"), int | str)
        try:
            if is_request:
                return await self._request(raw, message)
            await self._send_one_way(raw, message)
        except WireError as error:
            self.failure = self.failure or error
            self.has_failed.set()
            if is_request:
                return _error_reply(message, ErrorCode.INTERNAL_ERROR, str(error))
        return None

    def _peer(self) -> Peer:
        if self._unopened:
            return self._unopened
        assert self._session.current is not None
        return self._session.current.peer

    async def _connect_for(self, method: str, params: JsonObject) -> Peer:
        """Lets the client do the handshake, unless the connection is open or mcprig must open it itself."""
        session, target = self._session, self._session.target
        async with self._connecting:
            if self._unopened and self._unopened.connection.lost:  # as a host would, after its era probe
                await self._unopened.close(0)
                self._unopened = None
            is_open = session.current is not None and not session.current.connection.lost
            if is_open or self._unopened:
                pass
            elif method in OPENINGS and not (isinstance(target, Endpoint) and target.launch):
                self._began, self._was_initialized = session.recorder.now(), False
                self._unopened = await session.connect_without_handshake()
            else:  # the client continues from an earlier trial, in its own era
                if protocol.META_VERSION in as_object(params.get("_meta")):
                    session.era = Era.MODERN
                await session.client()
                self._was_initialized = True
            peer = self._peer()
            peer.connection.on_message = lambda frame: self.on_frame(frame)
            return peer

    async def _send_one_way(self, raw: bytes, message: JsonObject) -> None:
        method = as_text(message.get("method"))
        if method == "notifications/initialized" and self._was_initialized:
            return
        peer = await self._connect_for(method, as_object(message.get("params")))
        connection = peer.connection
        sent = connection.send(message, raw=_one_line(raw, message), http=peer.options_for(message))
        pending = self._pending.get(str(as_object(message.get("params")).get("requestId")))
        if method == "notifications/cancelled" and pending:
            pending.on_abandon = None
            connection.settle(pending, NoResponseReason.CANCELLED, "the client cancelled it")
        await connection.wait(sent)
        if method == "notifications/initialized":
            self._was_initialized = True
            if peer.is_http:
                connection.send_bodiless(Intent.OPEN_STREAM, HttpOptions(verb="GET"))

    async def _request(self, raw: bytes, message: JsonObject) -> bytes | None:
        method, params = as_text(message["method"]), as_object(message.get("params"))
        peer, client = await self._connect_for(method, params), self._session.current
        if method == "initialize" and client and not self._unopened and client.identity.era is Era.LEGACY:
            # The client of a later turn must not start the server anew.
            return _reply(message, result=client.opening)
        if method == "tools/call":
            return await self._call(peer, raw, message, params)
        probe = self._probe if method == "initialize" and self._unopened else None
        exchange = await self._exchange(peer, raw, message)
        if probe and await self._has_opened_first(probe, peer, exchange):
            return _response_to(exchange)
        if method in OPENINGS and (self._unopened or method == "initialize"):
            return await self._after_opening(peer, message, exchange)
        if (kind := LISTED_BY.get(method)) and exchange.result is not None:
            return self._after_listing(kind, message, exchange)
        return _response_to(exchange)

    async def _exchange(self, peer: Peer, raw: bytes, message: JsonObject) -> Exchange:
        connection, method, params = peer.connection, message["method"], as_object(message.get("params"))
        is_probe = method == "server/discover" and not (peer.is_modern and not self._unopened)
        in_meta = as_object(params.get("_meta")).get(protocol.META_VERSION)
        revision = as_text(in_meta or params.get("protocolVersion"))
        if (self._unopened or method == "initialize") and revision in protocol.REVISIONS:
            peer.set_revision(revision)
        pending = connection.send(
            message,
            raw=_one_line(raw, message),
            awaited=(message["id"],),
            intent=Intent.ERA if is_probe else None,
            http=peer.options_for(message),
        )
        self._probe = pending if is_probe else None
        if method not in OPENINGS and not peer.is_modern_http:
            pending.on_abandon = peer.cancel
        timeout = self._timeout
        if method == "subscriptions/listen":
            timeout = _LISTEN_TIMEOUT
        elif self._unopened:
            timeout = connection.limits.startup_seconds(connection.transport.may_download)
        self._pending[key := str(message["id"])] = pending
        try:
            exchange = await connection.wait(pending, timeout)
        finally:
            self._pending.pop(key, None)
        self.on_exchange(exchange)
        return exchange

    async def _has_opened_first(self, probe: PendingExchange, peer: Peer, initialize: Exchange) -> bool:
        """A client sends `initialize` behind a silent probe. A slow modern server then rightly refuses it."""
        if initialize.error:
            await asyncio.wait([probe.done], timeout=peer.connection.limits.request_seconds)
        peer.connection.settle(probe, NoResponseReason.IGNORED)
        offered = as_list((probe.exchange.result or {}).get("supportedVersions"))
        return bool(initialize.error) and probe.exchange.revision in offered

    async def _after_opening(self, peer: Peer, message: JsonObject, exchange: Exchange) -> bytes | None:
        result, recorder = exchange.result or {}, self._session.recorder
        is_probe = exchange.method == "server/discover"
        revision = exchange.revision if is_probe else as_text(result.get("protocolVersion"))
        if revision in (as_list(result.get("supportedVersions")) if is_probe else protocol.LEGACY):
            peer.set_revision(revision)
            if not is_probe and revision >= "2025-06-18":
                peer.connection.transport.default_headers[headers.VERSION] = revision
            identity = identity_in(result, revision, peer.connection.transport.kind)
            recorder.add(Opened(identity, exchange, recorder.now() - self._began if self._unopened else 0))
            self._unopened, self._was_initialized = None, is_probe
            self._session.adopt(McpClient(peer, identity, result))
        elif is_probe and exchange.response is None:
            return _error_reply(message, ErrorCode.METHOD_NOT_FOUND, "Method not found")
        elif not is_probe and exchange.status in (404, 405) and self._unopened:  # perhaps HTTP+SSE
            await self._unopened.close(0)
            self._unopened, self._was_initialized = None, True
            return _reply(message, result=(await self._session.client()).opening)
        elif not is_probe:
            refused = exchange.response or exchange.failure is NoResponseReason.HTTP_STATUS
            obstacle = OpenFailure.REFUSED if refused else OpenFailure.NO_ANSWER
            recorder.add(record := NotOpened(obstacle, exchange, f"initialize got {exchange.outcome}"))
            raise CannotOpen(record)
        return _response_to(exchange)

    def _after_listing(self, kind: ListKind, message: JsonObject, page: Exchange) -> bytes | None:
        result = page.result or {}
        items = objects_in(result.get(kind.field))
        if "cursor" not in page.params or kind not in self._pages:
            self._pages[kind] = Listing(kind, [], [], ListEnd.COMPLETE)
        listing = self._pages[kind]
        listing.items += items
        listing.pages.append(page)
        self._session.catalog.update(kind, listing.items)
        if not isinstance(result.get("nextCursor"), str):
            self._session.recorder.add(self._pages.pop(kind))
        if kind is not ListKind.TOOLS:
            return _response_to(page)
        self.has_listed_tools = True
        if not self._interceptor:
            return _response_to(page)
        shown = [seen for tool in items if (seen := self._interceptor.shown_to_client(self._name, tool))]
        return _response_to(page) if shown == items else _reply(message, result=result | {"tools": shown})

    async def _call(self, peer: Peer, raw: bytes, message: JsonObject, params: JsonObject) -> bytes | None:
        session, interceptor, name = self._session, self._interceptor, as_text(params.get("name"))
        if interceptor and session.current:  # the client may remember a list from an earlier trial
            await session.ensure_listed(ListKind.TOOLS)
        listed = session.catalog.named(ListKind.TOOLS).get(name)
        self.on_call(call := ProxiedCall(params, listed or {"name": name}))
        if interceptor and not (listed and interceptor.shown_to_client(self._name, listed)):
            call.outcome = CallOutcome.INVENTED
            call.error = {"code": ErrorCode.INVALID_PARAMS.value, "message": f"Unknown tool: {name}"}
            return _reply(message, error=call.error)
        if interceptor and (intercepted := interceptor.intercept(self._name, call.tool)):
            call.outcome, call.result = intercepted
            result_type = {"resultType": "complete"} if peer.is_modern else {}
            return _reply(message, result=call.result | result_type)
        await session.before_call(name)
        call.exchange = exchange = await self._exchange(peer, raw, message)
        call.result, call.error, call.seconds = exchange.result, exchange.error, exchange.duration
        call.outcome = CallOutcome.RAN if exchange.response else CallOutcome.UNANSWERED
        return _response_to(exchange)


def _one_line(raw: bytes, message: JsonObject) -> bytes:
    """A body over HTTP may have line breaks, which over stdio would end it."""
    return codec.encode(message) if b"\n" in raw else raw


def _response_to(exchange: Exchange) -> bytes | None:
    if exchange.response is None and exchange.failure is not NoResponseReason.CANCELLED:
        raise NoAnswer(exchange)
    if (response := exchange.response) and response.stray:  # an error with no id, which over HTTP needs none
        return codec.encode(response.message | {"id": exchange.request.message["id"]})
    return _one_line(response.raw, response.message) if response else None


def _error_reply(request: JsonObject, code: ErrorCode, text: str) -> bytes:
    return _reply(request, error={"code": code.value, "message": text})


def _reply(request: JsonObject, **outcome: JsonObject) -> bytes:
    return codec.encode({"jsonrpc": "2.0", "id": request["id"], **outcome})
