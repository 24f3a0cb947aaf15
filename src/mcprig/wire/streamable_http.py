"""The Streamable HTTP transport, in both eras: one POST a message."""

import asyncio
from contextlib import suppress

import aiohttp
from yarl import URL

from mcprig.core.evidence import Frame, FrameFlaw, HttpReply, Intent, NoResponseReason
from mcprig.core.protocol import Era, era_of
from mcprig.core.target import TransportKind
from mcprig.wire.codec import EventStream
from mcprig.wire.headers import SESSION
from mcprig.wire.http_base import EVENT_STREAM, HttpBase
from mcprig.wire.network import NETWORK_ERRORS
from mcprig.wire.transport import PendingExchange

_POST_HEADERS = {"Content-Type": "application/json", "Accept": f"application/json, {EVENT_STREAM}"}
_DEFAULT_RETRY = 1.0
_MAX_EMPTY_RECONNECTS = 2
_LINGER = 1.0  # seconds to keep reading a stream after its response, to catch frames that should not come


class StreamableHttpTransport(HttpBase):
    kind = TransportKind.HTTP

    async def close(self, grace: float) -> None:
        try:
            if SESSION in self.default_headers:
                with suppress(*NETWORK_ERRORS):
                    async with asyncio.timeout(2), self._fetch("DELETE", self._url, {}):
                        pass
        finally:
            await super().close(grace)

    async def _deliver(self, pending: PendingExchange) -> None:
        options, exchange = pending.http, pending.exchange
        defaults = _POST_HEADERS if options.verb == "POST" else {"Accept": EVENT_STREAM}
        headers = {**defaults, **options.headers}
        url = URL(options.url) if options.url else self._url
        events = None
        async with self._fetch(options.verb, url, headers, exchange.request.raw, options.anonymous) as opened:
            response, reply = opened
            exchange.http = reply
            if exchange.method == "initialize" and reply.ok and SESSION.lower() in reply.headers:
                self.default_headers[SESSION] = reply.headers[SESSION.lower()]
            if reply.media_type != EVENT_STREAM:
                await self._receive_body(pending, response, reply)
            else:
                if options.verb != "POST":
                    self._receiver.settle(pending)
                events = await self._receive_events(pending, response)
        if events and era_of(exchange.revision) is Era.LEGACY and reply.ok:
            await self._resume(pending, events)
        if self.notice_exit and pending.awaited and reply.ok and not pending.done.done():
            await self.notice_exit()
        self._settle_unanswered(pending, reply, events)

    async def _receive_body(
        self, pending: PendingExchange, response: aiohttp.ClientResponse, reply: HttpReply
    ) -> None:
        body = await self._read_body(response, reply)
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
        is_ordinary = exchange.intent in (None, Intent.HEARTBEAT) and exchange.method
        if is_unknown_session and is_ordinary and SESSION in self.default_headers:
            receiver.lose(NoResponseReason.CLOSED, "the server ended the session (HTTP 404)")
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
