"""Passes another client's messages to a server and back, through a connection of ours, which records them."""

import asyncio
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from mcprig.core import protocol
from mcprig.core.catalog import ListKind
from mcprig.core.evidence import (
    Exchange,
    Frame,
    Intent,
    ListEnd,
    Listing,
    NoResponseReason,
    NotOpened,
    Opened,
    OpenFailure,
)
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
from mcprig.wire.session import SessionHandle
from mcprig.wire.transport import HttpOptions, PendingExchange

OPENINGS = ("initialize", "server/discover")
_FOR_EVER = 86_400.0
_LISTS = {kind.method: kind for kind in ListKind}


class ProxiedCall(Struct):
    """A tool call that came to the proxy."""

    params: JsonObject
    tool: JsonObject
    fate: CallOutcome = CallOutcome.UNANSWERED
    result: JsonObject | None = None
    error: JsonObject | None = None
    seconds: float = 0.0


class Relay:
    def __init__(
        self,
        session: SessionHandle,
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
        self.failure: WireError | None = None  # the first that was the server's
        self.has_failed = asyncio.Event()

    async def close(self) -> None:
        """The connection stays, for the session's next step."""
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
            await self._tell(raw, message)
        except WireError as error:
            self.failure = self.failure or error
            self.has_failed.set()
            if is_request:
                return _reply(message, error={"code": ErrorCode.INTERNAL_ERROR.value, "message": str(error)})
        return None

    def _peer(self) -> Peer:
        if self._unopened:
            return self._unopened
        assert self._session.current is not None
        return self._session.current.peer

    async def _connected(self, method: str, params: JsonObject) -> Peer:
        """The client's own opening goes through, unless the connection has had one, or it takes ours."""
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
            else:  # the client goes on from an earlier trial, in its own era
                if protocol.META_VERSION in as_object(params.get("_meta")):
                    session.era = Era.MODERN
                await session.client()
                self._was_initialized = True
            peer = self._peer()
            peer.connection.on_message = lambda frame: self.on_frame(frame)
            return peer

    async def _tell(self, raw: bytes, message: JsonObject) -> None:
        method = as_text(message.get("method"))
        if method == "notifications/initialized" and self._was_initialized:
            return
        peer = await self._connected(method, as_object(message.get("params")))
        connection = peer.connection
        sent = connection.send(message, raw=_one_line(raw, message), http=peer.options_for(message))
        if method == "notifications/cancelled" and (
            pending := self._pending.get(str(as_object(message.get("params")).get("requestId")))
        ):
            pending.on_abandon = None
            connection.settle(pending, NoResponseReason.CANCELLED, "the client cancelled it")
        await connection.wait(sent)
        if method == "notifications/initialized":
            self._was_initialized = True
            if peer.is_http:
                connection.send(b"", intent=Intent.OPEN_STREAM, label="GET", http=HttpOptions(verb="GET"))

    async def _request(self, raw: bytes, message: JsonObject) -> bytes | None:
        method, params = as_text(message["method"]), as_object(message.get("params"))
        peer, client = await self._connected(method, params), self._session.current
        if method == "initialize" and client and not self._unopened and client.identity.era is Era.LEGACY:
            return _reply(
                message, result=client.opening
            )  # a later turn's client must not start the server anew
        if method == "tools/call":
            return await self._call(peer, raw, message, params)
        exchange = await self._exchange(peer, raw, message)
        if method in OPENINGS and (self._unopened or method == "initialize"):
            return await self._after_opening(peer, message, exchange)
        if (kind := _LISTS.get(method)) and exchange.result is not None:
            return self._after_listing(kind, message, exchange)
        return _response_to(exchange)

    async def _exchange(self, peer: Peer, raw: bytes, message: JsonObject) -> Exchange:
        connection, method, params = peer.connection, message["method"], as_object(message.get("params"))
        is_probe = method == "server/discover" and not (peer.is_modern and not self._unopened)
        revision = as_text(
            as_object(params.get("_meta")).get(protocol.META_VERSION) or params.get("protocolVersion")
        )
        if (self._unopened or method == "initialize") and revision in protocol.REVISIONS:
            peer.speak(revision)
        if method == "initialize" and self._probe:
            connection.settle(self._probe, NoResponseReason.IGNORED)
        pending = connection.send(
            message,
            raw=_one_line(raw, message),
            awaited=(message["id"],),
            intent=Intent.ERA if is_probe else None,
            http=peer.options_for(message),
        )
        self._probe = pending if is_probe else None
        if method not in OPENINGS and not (peer.is_modern and peer.is_http):
            pending.on_abandon = peer.cancel
        starting = (
            connection.limits.startup_seconds(connection.transport.may_download) if self._unopened else None
        )
        self._pending[key := str(message["id"])] = pending
        try:
            exchange = await connection.wait(
                pending, _FOR_EVER if method == "subscriptions/listen" else starting or self._timeout
            )
        finally:
            self._pending.pop(key, None)
        self.on_exchange(exchange)
        return exchange

    async def _after_opening(self, peer: Peer, message: JsonObject, exchange: Exchange) -> bytes | None:
        result, recorder = exchange.result or {}, self._session.recorder
        is_probe = exchange.method == "server/discover"
        revision = exchange.revision if is_probe else as_text(result.get("protocolVersion"))
        if revision in (as_list(result.get("supportedVersions")) if is_probe else protocol.LEGACY):
            peer.speak(revision)
            if not is_probe and revision >= "2025-06-18":
                peer.connection.transport.standing_headers[headers.VERSION] = revision
            identity = identity_in(result, revision, peer.connection.transport.kind)
            recorder.add(Opened(identity, exchange, recorder.now() - self._began if self._unopened else 0))
            self._unopened, self._was_initialized = None, is_probe
            self._session.adopt(McpClient(peer, identity, result))
        elif is_probe and exchange.response is None:
            return _reply(
                message, error={"code": ErrorCode.METHOD_NOT_FOUND.value, "message": "Method not found"}
            )
        elif (
            not is_probe and exchange.status in (404, 405) and self._unopened
        ):  # it may be an HTTP+SSE server
            await self._unopened.close(0)
            self._unopened, self._was_initialized = None, True
            return _reply(message, result=(await self._session.client()).opening)
        elif not is_probe:
            obstacle = (
                OpenFailure.REFUSED
                if exchange.response or exchange.failure is NoResponseReason.HTTP_STATUS
                else OpenFailure.NO_ANSWER
            )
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
        interceptor = self._interceptor
        shown = (
            [seen for tool in items if (seen := interceptor.shown_to_a_client(self._name, tool))]
            if interceptor
            else items
        )
        return _response_to(page) if shown == items else _reply(message, result=result | {"tools": shown})

    async def _call(self, peer: Peer, raw: bytes, message: JsonObject, params: JsonObject) -> bytes | None:
        session, interceptor, name = self._session, self._interceptor, as_text(params.get("name"))
        if interceptor and session.current:  # the client may remember a list from an earlier trial
            await session.ensure_listed(ListKind.TOOLS)
        listed = session.catalog.named(ListKind.TOOLS).get(name)
        self.on_call(call := ProxiedCall(params, listed or {"name": name}))
        if interceptor and not (listed and interceptor.shown_to_a_client(self._name, listed)):
            call.fate, call.error = (
                CallOutcome.INVENTED,
                {"code": ErrorCode.INVALID_PARAMS.value, "message": f"Unknown tool: {name}"},
            )
            return _reply(message, error=call.error)
        if interceptor and (intercepted := interceptor.intercept(self._name, call.tool)):
            call.fate, call.result = intercepted
            return _reply(
                message, result=call.result | ({"resultType": "complete"} if peer.is_modern else {})
            )
        await session.before_call(name)
        exchange = await self._exchange(peer, raw, message)
        call.result, call.error, call.seconds = exchange.result, exchange.error, exchange.duration
        call.fate = CallOutcome.RAN if exchange.response else CallOutcome.UNANSWERED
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


def _reply(request: JsonObject, **outcome: JsonObject) -> bytes:
    return codec.encode({"jsonrpc": "2.0", "id": request["id"], **outcome})
