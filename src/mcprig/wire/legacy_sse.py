"""The HTTP+SSE transport of 2024-11-05: one GET for everything from the server, POSTs for the rest."""

import asyncio

from mcprig.core.evidence import HttpReply, NoResponseReason
from mcprig.core.target import TransportKind
from mcprig.core.text import quote
from mcprig.wire.codec import EventStream, TooLarge
from mcprig.wire.http.client import HttpAddress
from mcprig.wire.http.failures import HttpFailure
from mcprig.wire.http.fetch import Fetch
from mcprig.wire.http_base import GET_HEADERS, Delivery, HttpBase
from mcprig.wire.transport import HttpOptions, PendingExchange, Receiver

_POST_HEADERS = {"Content-Type": "application/json"}


class LegacySseTransport(HttpBase):
    kind = TransportKind.SSE
    _stream: "_ServerStream | None" = None

    async def start(self, receiver: Receiver) -> None:
        await super().start(receiver)
        self._stream = _ServerStream(self)
        self._stream.send(self.client.home, HttpOptions(verb="GET"), GET_HEADERS)

    def send(self, pending: PendingExchange) -> None:
        assert self._stream is not None
        _PostedMessage(self, pending, self._stream).start()

    async def close(self, grace: float) -> None:
        if self._stream:
            self._stream.cancel()
        await super().close(grace)


class _ServerStream(Fetch):
    def __init__(self, transport: HttpBase) -> None:
        super().__init__(transport.client)
        self._transport = transport
        self._events = EventStream(transport.receiver.limits.message_bytes)
        self.post_to: HttpAddress | None = None
        self.opening_reply: HttpReply | None = None
        self.end = (NoResponseReason.CLOSED, "the event stream ended")
        self.has_endpoint_or_ended = asyncio.Event()

    def on_reply(self, reply: HttpReply) -> bool:
        self.opening_reply = reply
        if not reply.opens_a_stream:
            self.end = (NoResponseReason.HTTP_STATUS, f"GET gave HTTP {reply.status} and no event stream")
            self.drop_socket()
            self.on_end(b"")
        return True

    def on_piece(self, data: bytes) -> None:
        for name, payload in self._events.feed(data):
            if name == "message":
                self._transport.receiver.receive(payload, None, self.reply.status)
            elif name == "endpoint" and not self.post_to:
                address = self.client.resolve(payload.decode(errors="replace").strip())
                if address.is_foreign:
                    raise HttpFailure(f"the endpoint event names another origin, {quote(address.text)}")
                self.post_to, self._transport.has_named_endpoint = address, True
                self.has_endpoint_or_ended.set()

    def on_end(self, body: bytes) -> None:
        if self.post_to:
            self._transport.receiver.lose(NoResponseReason.CLOSED, "the server closed its event stream")
        self.has_endpoint_or_ended.set()

    def on_failure(self, failure: HttpFailure | TooLarge) -> None:
        if isinstance(failure, TooLarge):
            self._transport.receiver.refuse_too_large(failure.head)
        else:
            self.end = (failure.reason, failure.detail)
        self.on_end(b"")


class _PostedMessage(Delivery):
    def __init__(self, transport: HttpBase, pending: PendingExchange, stream: _ServerStream) -> None:
        super().__init__(transport, pending)
        self._stream = stream

    def start(self) -> None:
        stream, pending = self._stream, self.pending
        if stream.post_to:
            options = HttpOptions(headers=pending.http.headers)
            self.send(stream.post_to, options, _POST_HEADERS, pending.exchange.request.raw)
        elif stream.has_endpoint_or_ended.is_set():
            self.finish()
            pending.exchange.http = stream.opening_reply
            self.transport.receiver.settle(pending, *stream.end)
        else:
            self.continue_with(self._start_later)

    async def _start_later(self) -> None:
        await self._stream.has_endpoint_or_ended.wait()
        self.start()

    def on_reply(self, reply: HttpReply) -> bool:
        return False

    def on_end(self, body: bytes) -> None:
        self.finish()
        reply, pending, receiver = self.reply, self.pending, self.transport.receiver
        if not reply.ok:
            pending.exchange.http = reply
            reply.body = receiver.receive(body, pending, reply.status) if body.strip() else None
            receiver.settle(pending, NoResponseReason.HTTP_STATUS, f"HTTP {reply.status}")
        elif not pending.awaited and pending.exchange.intent is None:
            receiver.settle(pending)
