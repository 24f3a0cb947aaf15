"""The HTTP+SSE transport of 2024-11-05: one GET for everything from the server, POSTs for the rest."""

import asyncio

from yarl import URL

from mcprig.core.evidence import HttpReply, NoResponseReason
from mcprig.core.target import TransportKind
from mcprig.core.text import quote
from mcprig.wire.codec import EventStream, TooLarge
from mcprig.wire.http_base import EVENT_STREAM, HttpBase
from mcprig.wire.network import NETWORK_ERRORS, same_origin
from mcprig.wire.transport import PendingExchange, Receiver


class LegacySseTransport(HttpBase):
    kind = TransportKind.SSE

    async def start(self, receiver: Receiver) -> None:
        await super().start(receiver)
        self._post_url: URL | None = None
        self._stream_reply: HttpReply | None = None
        self._stream_end = (NoResponseReason.CLOSED, "the event stream ended")
        self._endpoint_known = asyncio.Event()
        self._spawn(self._listen())

    async def _listen(self) -> None:
        try:
            await self._read_stream()
        except TooLarge as error:
            self._receiver.refuse_too_large(error.head)
        except NETWORK_ERRORS as error:
            self._stream_end = self._describe_error(error)
        if self._post_url:
            self._receiver.lose(NoResponseReason.CLOSED, "the server closed its event stream")
        self._endpoint_known.set()

    async def _read_stream(self) -> None:
        async with self._fetch("GET", self._url, {"Accept": EVENT_STREAM}) as (response, reply):
            self._stream_reply = reply
            if not reply.ok or reply.media_type != EVENT_STREAM:
                reason = f"GET gave HTTP {reply.status} and no event stream"
                self._stream_end = (NoResponseReason.HTTP_STATUS, reason)
                return
            events = EventStream(self._receiver.limits.message_bytes)
            async for chunk in response.content.iter_any():
                for name, data in events.feed(chunk):
                    if name == "message":
                        self._receiver.receive(data, None, reply.status)
                    elif name == "endpoint" and not self._post_url:
                        url = self._url.join(URL(data.decode(errors="replace").strip()))
                        if not same_origin(url, self._url):
                            reason = f"the endpoint event names another origin, {quote(str(url))}"
                            self._stream_end = (NoResponseReason.CUT, reason)
                            return
                        self._post_url, self.has_named_endpoint = url, True
                        self._endpoint_known.set()

    async def _deliver(self, pending: PendingExchange) -> None:
        await self._endpoint_known.wait()
        exchange, receiver = pending.exchange, self._receiver
        if self._post_url is None:
            exchange.http = self._stream_reply
            receiver.settle(pending, *self._stream_end)
            return
        headers = {"Content-Type": "application/json", **pending.http.headers}
        async with self._fetch("POST", self._post_url, headers, exchange.request.raw) as (response, reply):
            body = await self._read_body(response, reply)
        if not reply.ok:
            exchange.http = reply
            reply.body = receiver.receive(body, pending, reply.status) if body.strip() else None
            receiver.settle(pending, NoResponseReason.HTTP_STATUS, f"HTTP {reply.status}")
        elif not pending.awaited and exchange.intent is None:
            receiver.settle(pending)
