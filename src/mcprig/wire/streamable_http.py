"""The Streamable HTTP transport, in both eras: one POST a message."""

import asyncio
from collections.abc import Awaitable, Callable

from mcprig.core.evidence import Exchange, Frame, FrameFlaw, HttpReply, NoResponseReason, SessionRenewed
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import as_object, as_text
from mcprig.core.protocol import EVENT_STREAM, Era, era_of
from mcprig.core.target import Endpoint, TransportKind
from mcprig.wire import codec
from mcprig.wire.auth import TokenProvider
from mcprig.wire.codec import EventStream, TooLarge
from mcprig.wire.headers import SESSION
from mcprig.wire.http.failures import HttpFailure
from mcprig.wire.http_base import GET_HEADERS, Delivery, HttpBase
from mcprig.wire.session_end import end_session
from mcprig.wire.transport import HttpOptions, PendingExchange

_POST_HEADERS = {"Content-Type": "application/json", "Accept": f"application/json, {EVENT_STREAM}"}
_DEFAULT_RETRY = 1.0
_MAX_EMPTY_RECONNECTS = 2
_ABOUT_THE_SESSION = frozenset(
    {
        Intent.RENEWAL,
        Intent.ENDED_SESSION,
        Intent.KEPT_SESSION,
        Intent.NO_SESSION,
        Intent.MADE_UP_TOKEN,
        Intent.SESSION_WITHOUT_TOKEN,
        Intent.SESSION_WITH_OTHER_TOKEN,
    }
)
_SETS_UP_A_SESSION = ("initialize", "logging/setLevel", "resources/subscribe", "resources/unsubscribe")


class StreamableHttpTransport(HttpBase):
    kind = TransportKind.HTTP

    def __init__(self, endpoint: Endpoint, auth: TokenProvider | None) -> None:
        super().__init__(endpoint, auth)
        self.setup: list[Exchange] = []  # what a new session must be told again
        self.renewing = asyncio.Lock()

    def send(self, pending: PendingExchange) -> None:
        _MessageDelivery(self, pending).start()

    async def close(self, grace: float) -> None:
        try:
            if SESSION in self.default_headers:
                await end_session(self.client, free_descriptors=self._abandon_all)
        finally:
            await super().close(grace)

    def note_setup(self, exchange: Exchange, reply: HttpReply) -> None:
        if exchange.method == "initialize":
            if SESSION.lower() in reply.headers:
                self.default_headers[SESSION] = reply.headers[SESSION.lower()]
            self.setup = [exchange, *self.setup[1:]]
        elif self.setup and exchange.intent is None:
            # The latest word on the log level, or on one resource, takes the place of the earlier ones.
            others = (each for each in self.setup[1:] if each.params.get("uri") != exchange.params.get("uri"))
            self.setup = [self.setup[0], *others, exchange]


class _MessageDelivery(Delivery):
    transport: StreamableHttpTransport

    _session: str | None = None  # set if the message is to be sent again should this session have ended
    _has_renewed = False
    _events: EventStream | None = None  # of the response that is being read
    # These are for resuming an event stream.
    _first_events: EventStream | None = None
    _retry = _DEFAULT_RETRY
    _empty_reconnects = 0

    def start(self) -> None:
        transport, pending = self.transport, self.pending
        if pending.awaited and transport.setup and pending.exchange.intent not in _ABOUT_THE_SESSION:
            if transport.renewing.locked():
                self.continue_with(self._send_after_renewal)
                return
            self._session = transport.default_headers.get(SESSION)
        self._send()

    def _send(self) -> None:
        options = self.pending.http
        try:
            address = self.client.resolve(options.url) if options.url else self.client.home
        except HttpFailure as failure:
            self.on_failure(failure)
            return
        usual = _POST_HEADERS if options.verb == "POST" else GET_HEADERS
        self.send(address, options, usual, self.pending.exchange.request.raw)

    def on_reply(self, reply: HttpReply) -> bool:
        is_stream = reply.media_type == EVENT_STREAM and reply.status != 404
        if self._first_events is None:
            self._note_reply(reply, is_stream)
        elif not (is_stream and reply.ok):  # it cannot be resumed
            self.drop_socket()
            self._conclude()
            return False
        if is_stream:
            self._events = EventStream(self.client.limits.message_bytes)
        return is_stream

    def on_piece(self, data: bytes) -> None:
        events, pending = self._events, self.pending
        assert events is not None
        via = None if pending.http.verb == "GET" else pending
        for name, payload in events.feed(data):
            if name == "message":
                self.transport.receiver.receive(payload, via, self.reply.status)
        pending.last_event_id = events.last_id or pending.last_event_id
        if via and self.socket and pending.done.done():
            self.linger()

    def on_end(self, body: bytes) -> None:
        if events := self._events:
            self._on_stream_end(events)
        elif self.reply.status == 404 and self._session is not None and not self._is_about_the_request(body):
            self.continue_with(self._send_in_new_session)
        else:
            self._receive_body(body)
            self._conclude()

    def on_failure(self, failure: HttpFailure | TooLarge) -> None:
        if self._events and isinstance(failure, HttpFailure):  # a cut stream may yet be resumed
            self._on_stream_end(self._events)
        else:
            super().on_failure(failure)

    def _note_reply(self, reply: HttpReply, is_stream: bool) -> None:
        transport, exchange = self.transport, self.pending.exchange
        exchange.http = reply
        if self._has_renewed and reply.status != 404:
            transport.receiver.recorder.add(SessionRenewed(exchange.request, call=exchange.call))
        if exchange.method in _SETS_UP_A_SESSION and reply.ok:
            transport.note_setup(exchange, reply)
        if is_stream and self.pending.http.verb != "POST":
            transport.receiver.settle(self.pending)

    def _receive_body(self, body: bytes) -> None:
        if not body or body.isspace():
            return
        pending, reply, receiver = self.pending, self.reply, self.transport.receiver
        if pending.http.verb == "POST" and (pending.awaited or b'"jsonrpc"' in body or not reply.ok):
            reply.body = receiver.receive(body, pending, reply.status)
        else:  # no JSON-RPC is due here, so it is kept with the reply and not as a frame
            reply.body = Frame(receiver.recorder.now(), False, body, status=reply.status)

    def _is_about_the_request(self, body: bytes) -> bool:
        """Some servers send "no such method" or "no such tool" with a 404 too."""
        message = as_object(codec.decode(body, self.client.limits.depth)[0])
        words = as_text(as_object(message.get("error")).get("message"))
        return message.get("id") in self.pending.awaited and "session" not in words.lower()

    async def _send_after_renewal(self) -> None:
        async with self.transport.renewing:
            self._session = self.transport.default_headers.get(SESSION)
        self._send()

    async def _send_in_new_session(self) -> None:
        """A server may end a session at any time. The request is then sent once more, in a new one."""
        transport = self.transport
        async with transport.renewing:
            # A request that ran beside this one may have replaced it already.
            self._has_renewed = transport.default_headers.get(SESSION) == self._session
            if self._has_renewed and not await transport.renew_session(transport.setup):
                self.finish()
                detail = "the server ended the session, and opened no new one"
                transport.receiver.lose(NoResponseReason.CLOSED, detail)
                return
        self._session = None
        self._send()

    def _on_stream_end(self, events: EventStream) -> None:
        """Before 2026-07-28 a dropped stream is no cancellation: the rest comes on a GET."""
        pending, exchange = self.pending, self.pending.exchange
        if self._first_events:
            # A server may close and be polled any number of times, as long as it says so with an id.
            self._empty_reconnects = 0 if events.last_id else self._empty_reconnects + 1
        self._first_events, self._events = self._first_events or events, None
        is_get_stream = pending.http.verb == "GET" and exchange.intent is Intent.OPEN_STREAM
        has_more = is_get_stream or (pending.last_event_id and not pending.done.done())
        is_resumable = has_more and era_of(exchange.revision) is Era.LEGACY and self.reply.ok
        if is_resumable and self._empty_reconnects < _MAX_EMPTY_RECONNECTS:
            self._retry = self._retry if events.retry is None else max(events.retry, 0.01)
            self.continue_with(self._resume)
        else:
            self._conclude()

    async def _resume(self) -> None:
        await asyncio.sleep(self._retry)
        options = HttpOptions(verb="GET", headers={"Last-Event-ID": self.pending.last_event_id})
        self.send(self.client.home, options, GET_HEADERS)

    def _conclude(self) -> None:
        pending, reply = self.pending, self.pending.exchange.http
        assert reply is not None
        if pending.done.done() and reply.status != 404:
            self.finish()
        elif self.transport.notice_exit and pending.awaited and reply.ok:
            self.continue_with(self._settle_unless_crashed, self.transport.notice_exit, reply)
        else:
            self._settle_unanswered(reply)

    async def _settle_unless_crashed(
        self, notice_exit: Callable[[], Awaitable[None]], reply: HttpReply
    ) -> None:
        await notice_exit()
        self._settle_unanswered(reply)

    def _settle_unanswered(self, reply: HttpReply) -> None:
        transport, pending, events = self.transport, self.pending, self._first_events
        receiver, exchange = transport.receiver, pending.exchange
        self.finish()
        is_unknown_session = reply.status == 404 and (exchange.response is None or exchange.response.stray)
        is_request = exchange.method and "id" in as_object(exchange.request.message)
        is_needed = is_request or exchange.method == "notifications/initialized"
        is_ordinary = exchange.intent in (None, Intent.HEARTBEAT) and is_needed
        if is_unknown_session and is_ordinary and SESSION in transport.default_headers:
            receiver.lose(
                NoResponseReason.CLOSED, "the server ended the session (HTTP 404) as soon as it began"
            )
        elif not pending.awaited:
            receiver.settle(pending)
        elif not reply.ok:
            receiver.settle(pending, NoResponseReason.HTTP_STATUS, f"HTTP {reply.status}")
        elif events is None:
            detail = f"HTTP {reply.status} held no JSON-RPC response"
            receiver.settle(pending, NoResponseReason.GARBLED, detail)
        elif not pending.done.done():
            if events.is_mid_event:
                cut = Frame(receiver.recorder.now(), False, events.unfinished, None, FrameFlaw.UNTERMINATED)
                cut.status = reply.status
                receiver.recorder.add(cut)
            where = "in the middle of an event" if events.is_mid_event else "before the response"
            receiver.settle(pending, NoResponseReason.CUT, f"the event stream ended {where}")
