"""The Streamable HTTP transport, in both eras: one POST a message."""

import asyncio
from contextlib import suppress

import aiohttp
from yarl import URL

from mcprig.core.evidence import (
    Exchange,
    Frame,
    FrameFlaw,
    HttpReply,
    Intent,
    NoResponseReason,
    SessionRenewed,
)
from mcprig.core.jsonvalue import as_object, as_text
from mcprig.core.protocol import Era, era_of
from mcprig.core.target import Endpoint, TransportKind
from mcprig.wire import codec
from mcprig.wire.auth import TokenProvider
from mcprig.wire.codec import EventStream
from mcprig.wire.headers import SESSION
from mcprig.wire.http_base import EVENT_STREAM, HttpBase
from mcprig.wire.network import NETWORK_ERRORS
from mcprig.wire.transport import PendingExchange

_POST_HEADERS = {"Content-Type": "application/json", "Accept": f"application/json, {EVENT_STREAM}"}
_DEFAULT_RETRY = 1.0
_MAX_EMPTY_RECONNECTS = 2
_LINGER = 1.0  # seconds to keep reading a stream after its response, to catch frames that should not come
_ABOUT_THE_SESSION = (
    Intent.RENEWAL,
    Intent.ENDED_SESSION,
    Intent.KEPT_SESSION,
    Intent.NO_SESSION,
    Intent.MADE_UP_TOKEN,
    Intent.SESSION_WITHOUT_TOKEN,
    Intent.SESSION_WITH_OTHER_TOKEN,
)
_SETS_UP_A_SESSION = ("initialize", "logging/setLevel", "resources/subscribe", "resources/unsubscribe")


class StreamableHttpTransport(HttpBase):
    kind = TransportKind.HTTP

    def __init__(self, endpoint: Endpoint, auth: TokenProvider | None) -> None:
        super().__init__(endpoint, auth)
        self._setup: list[Exchange] = []  # what a new session must be told again
        self._renewing = asyncio.Lock()

    async def close(self, grace: float) -> None:
        try:
            if SESSION in self.default_headers:
                with suppress(*NETWORK_ERRORS):
                    async with asyncio.timeout(2), self._fetch("DELETE", self._url, {}):
                        pass
        finally:
            await super().close(grace)

    async def _deliver(self, pending: PendingExchange) -> None:
        """A server may end a session at any time. The request is then sent once more, in a new one."""
        exchange = pending.exchange
        may_renew = bool(pending.awaited and self._setup) and exchange.intent not in _ABOUT_THE_SESSION
        if may_renew and self._renewing.locked():
            async with self._renewing:
                pass
        session = self.default_headers.get(SESSION)
        if await self._send(pending, stops_if_ended=may_renew and session is not None):
            return
        async with self._renewing:
            is_replaced = self.default_headers.get(SESSION) != session  # by a request that ran beside it
            if not (is_replaced or await self.renew_session(self._setup)):
                self._receiver.lose(
                    NoResponseReason.CLOSED, "the server ended the session, and opened no new one"
                )
                return
        await self._send(pending, has_renewed=not is_replaced)

    async def _send(
        self, pending: PendingExchange, *, stops_if_ended: bool = False, has_renewed: bool = False
    ) -> bool:
        """Returns False if it stopped because the session has ended."""
        options, exchange = pending.http, pending.exchange
        defaults = _POST_HEADERS if options.verb == "POST" else {"Accept": EVENT_STREAM}
        headers = {**defaults, **options.headers}
        url = URL(options.url) if options.url else self._url
        events = None
        async with self._fetch(options.verb, url, headers, exchange.request.raw, options.anonymous) as opened:
            response, reply = opened
            exchange.http = reply
            if has_renewed and reply.status != 404:
                self._receiver.recorder.add(SessionRenewed(exchange.request, call=exchange.call))
            if reply.ok and exchange.method in _SETS_UP_A_SESSION:
                self._note_setup(exchange, reply)
            if reply.media_type != EVENT_STREAM or reply.status == 404:
                body = await self._read_body(response, reply)
                if stops_if_ended and reply.status == 404 and not self._is_about_the_request(body, pending):
                    return False
                self._receive_body(pending, body, reply)
            else:
                if options.verb != "POST":
                    self._receiver.settle(pending)
                events = await self._receive_events(pending, response)
        if events and era_of(exchange.revision) is Era.LEGACY and reply.ok:
            await self._resume(pending, events)
        if self.notice_exit and pending.awaited and reply.ok and not pending.done.done():
            await self.notice_exit()
        self._settle_unanswered(pending, reply, events)
        return True

    def _note_setup(self, exchange: Exchange, reply: HttpReply) -> None:
        if exchange.method == "initialize":
            if SESSION.lower() in reply.headers:
                self.default_headers[SESSION] = reply.headers[SESSION.lower()]
            self._setup = [exchange, *self._setup[1:]]
        elif self._setup and exchange.intent is None:
            # The latest word on the log level, or on one resource, takes the place of the earlier ones.
            others = (
                each for each in self._setup[1:] if each.params.get("uri") != exchange.params.get("uri")
            )
            self._setup = [self._setup[0], *others, exchange]

    def _is_about_the_request(self, body: bytes, pending: PendingExchange) -> bool:
        """Some servers send "no such method" or "no such tool" with a 404 too."""
        message = as_object(codec.decode(body, self._receiver.limits.depth)[0])
        words = as_text(as_object(message.get("error")).get("message"))
        return message.get("id") in pending.awaited and "session" not in words.lower()

    def _receive_body(self, pending: PendingExchange, body: bytes, reply: HttpReply) -> None:
        if not body.strip():
            return
        if pending.http.verb == "POST" and (pending.awaited or b'"jsonrpc"' in body or not reply.ok):
            reply.body = self._receiver.receive(body, pending, reply.status)
        else:  # no JSON-RPC is due here, so it is kept with the reply and not as a frame
            reply.body = Frame(self._receiver.recorder.now(), False, body, status=reply.status)

    async def _receive_events(
        self, pending: PendingExchange, response: aiohttp.ClientResponse
    ) -> EventStream:
        events = EventStream(self._receiver.limits.message_bytes)
        is_get_stream = pending.http.verb == "GET"
        with suppress(*NETWORK_ERRORS):  # a cut stream may yet be resumed
            async with asyncio.timeout(None) as deadline:
                async for chunk in response.content.iter_any():
                    for name, data in events.feed(chunk):
                        if name == "message":
                            self._receiver.receive(data, None if is_get_stream else pending, response.status)
                    pending.last_event_id = events.last_id or pending.last_event_id
                    if pending.done.done() and not is_get_stream and deadline.when() is None:
                        deadline.reschedule(asyncio.get_running_loop().time() + _LINGER)
        return events

    async def _resume(self, pending: PendingExchange, events: EventStream) -> None:
        """Before 2026-07-28 a dropped stream is no cancellation: the rest comes on a GET."""
        is_get_stream = pending.http.verb == "GET" and pending.exchange.intent is Intent.OPEN_STREAM
        last_id, retry, empty = events.last_id, events.retry, 0
        while (is_get_stream or (last_id and not pending.done.done())) and empty < _MAX_EMPTY_RECONNECTS:
            await asyncio.sleep(_DEFAULT_RETRY if retry is None else max(retry, 0.01))
            headers = {"Accept": EVENT_STREAM, "Last-Event-ID": last_id}
            async with self._fetch("GET", self._url, headers) as (response, reply):
                if not reply.ok or reply.media_type != EVENT_STREAM:
                    return
                events = await self._receive_events(pending, response)
            # A server may close and be polled any number of times, as long as it says so with an id.
            empty = 0 if events.last_id else empty + 1
            last_id, retry = events.last_id or last_id, retry if events.retry is None else events.retry

    def _settle_unanswered(
        self, pending: PendingExchange, reply: HttpReply, events: EventStream | None
    ) -> None:
        receiver, exchange = self._receiver, pending.exchange
        is_unknown_session = reply.status == 404 and (exchange.response is None or exchange.response.stray)
        is_request = exchange.method and "id" in as_object(exchange.request.message)
        is_needed = is_request or exchange.method == "notifications/initialized"
        is_ordinary = exchange.intent in (None, Intent.HEARTBEAT) and is_needed
        if is_unknown_session and is_ordinary and SESSION in self.default_headers:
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
