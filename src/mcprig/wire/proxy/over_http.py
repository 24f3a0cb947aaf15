"""The proxy's endpoint for a client that speaks Streamable HTTP, in either era."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web

from mcprig.core import protocol
from mcprig.core.evidence import Frame
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.limits import MAX_DEPTH
from mcprig.wire import codec
from mcprig.wire.proxy.relay import Relay


class _Stream:
    """A request's answer, which becomes an event stream only if something comes before it."""

    def __init__(self, request: JsonObject) -> None:
        self.id = request.get("id")
        self.token = as_object(as_object(request.get("params")).get("_meta")).get("progressToken")
        self.frames: asyncio.Queue[bytes | None] = asyncio.Queue()

    def owns(self, frame: Frame) -> bool:
        subscription = as_object(frame.params.get("_meta")).get(protocol.META_SUBSCRIPTION)
        has_token = self.token is not None and self.token == frame.params.get("progressToken")
        return self.id is not None and (self.id == subscription or has_token)


class HttpProxyEndpoint:
    def __init__(self, redact: Callable[[bytes], bytes]) -> None:
        """`redact` is applied to all that the client gets, since it may go on to a model."""
        self._redact = redact
        self._relay: Relay | None = None
        self._streams: list[_Stream] = []  # the GET stream has no id

    def serve(self, relay: Relay | None) -> None:
        self._relay = relay
        if relay:
            relay.on_frame = self._route

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.method == "GET":
            return await self._respond(request, _Stream({}), None)
        if request.method != "POST":
            return web.Response(status=405)
        raw = await request.read()
        message, _ = codec.decode(raw, MAX_DEPTH)
        if not isinstance(message, dict):
            return web.Response(status=400, text="The body is not one JSON-RPC message.")
        if (relay := self._relay) is None:
            return web.Response(status=503, text="No trial is running now.")
        if "method" not in message or "id" not in message:
            await relay.forward(raw, message)
            return web.Response(status=202)
        answer = asyncio.ensure_future(relay.forward(raw, message))
        return await self._respond(request, _Stream(message), answer)

    async def _respond(
        self, request: web.BaseRequest, stream: _Stream, answer: asyncio.Future[bytes | None] | None
    ) -> web.StreamResponse:
        self._streams.append(stream)
        headers = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"}
        response = web.StreamResponse(headers=headers)
        try:
            if answer:
                answer.add_done_callback(lambda _: stream.frames.put_nowait(None))
                if (frame := await stream.frames.get()) is None and (body := answer.result()):
                    return web.Response(body=self._redact(body), content_type="application/json")
            with suppress(ConnectionError):
                await response.prepare(request)
                frame = frame if answer else await stream.frames.get()
                while frame is not None:
                    await self._write(response, frame)
                    frame = await stream.frames.get()
                if answer and (body := answer.result()):
                    await self._write(response, body)
            return response
        finally:
            self._streams.remove(stream)
            if answer:
                answer.cancel()  # from 2026-07-28, closing the stream is how a client cancels

    async def _write(self, response: web.StreamResponse, frame: bytes) -> None:
        data = self._redact(frame).replace(b"\n", b"\ndata: ")
        await response.write(b"event: message\ndata: " + data + b"\n\n")

    def _route(self, frame: Frame) -> None:
        """Sends a frame on its request's stream, or else on the GET stream, or else on the latest stream."""
        related = [stream for stream in self._streams if stream.owns(frame)]
        if streams := related or [each for each in self._streams if each.id is None] or self._streams:
            streams[-1].frames.put_nowait(frame.raw)
