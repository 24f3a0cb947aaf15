"""Serves one connection that a server made: finds out what it speaks, and reads its HTTP requests."""

import asyncio
import re
import socket
from contextlib import suppress
from http import HTTPStatus
from time import monotonic
from urllib.parse import urlsplit

import h11

from mcprig.core.http_messages import ApiAnswer, ApiRequest, Fault, origin_of
from mcprig.system.trust import why_authority_is_refused
from mcprig.upstream.authority import context_for
from mcprig.upstream.sockets import AcceptedSocket
from mcprig.upstream.stand_in import StandIn

_TLS_HELLO = b"\x16\x03"
_HTTP_2 = b"PRI * HTTP/2"
_REQUEST_LINE = re.compile(rb"[A-Z]{3,12} (?:/|\* HTTP|https?://|\S+:\d+ HTTP)")
_WEB_PORTS = (80, 443)
_SILENCE = 1.0  # in some protocols, such as MySQL's, the other side speaks first
_REFUSAL_TIME = 5.0  # a connection that is closed later than this was only kept in reserve
_MAX_HEAD_BYTES = 1 << 20
_FRAMING_HEADERS = ("content-length", "transfer-encoding", "connection", "keep-alive")
_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_NOT_HTTP, _GRPC = "it does not speak HTTP", "it speaks only HTTP/2, as gRPC does"
_PINNED = f"it refuses mcprig's certificate: {why_authority_is_refused()}"


class InterceptedConnection:
    def __init__(self, connection: socket.socket, stand_in: StandIn, is_sandboxed: bool) -> None:
        self._socket, self._stand_in = AcceptedSocket(connection), stand_in
        self._is_sandboxed = is_sandboxed
        self._caller = stand_in.caller()
        self._host, self._port = "", 0
        self._scheme = "http"
        self._is_untrusted = False

    async def serve(self, destination: tuple[str, int] | None) -> None:
        """A client of our proxy has no destination yet."""
        with suppress(OSError, ValueError, h11.ProtocolError):
            await (self._serve_for(*destination) if destination else self._serve_http())

    async def _serve_for(self, host: str, port: int) -> None:
        self._host, self._port, stand_in = host, port, self._stand_in
        if stand_in.lets_out(host, port):
            return await self._let_out("it is under `pass`")
        is_web = port in _WEB_PORTS or (host, port) in stand_in.web_addresses
        try:
            async with asyncio.timeout(None if is_web else _SILENCE):
                start = await self._socket.peek()
        except TimeoutError:
            return await self._serve_other_protocol()
        if start.startswith(_TLS_HELLO):
            await self._serve_tls(start)
        elif _REQUEST_LINE.match(start) and not start.startswith(_HTTP_2):
            await self._serve_http()
        elif start.startswith(_HTTP_2):
            self._not_intercepted(_GRPC)
        elif start:
            await self._serve_other_protocol()
        return None

    async def _serve_other_protocol(self) -> None:
        """A database is no part of the upstream, so only the sandbox keeps the server from it."""
        if self._is_sandboxed or self._stand_in.ignores(self._host, self._port):
            self._not_intercepted(_NOT_HTTP)
        else:
            await self._let_out(_NOT_HTTP)

    async def _let_out(self, reason: str) -> None:
        self._stand_in.not_intercepted(self._caller, self._host, self._port, reason, was_let_out=True)
        await self._socket.relay_to(self._host, self._port)

    def _not_intercepted(self, reason: str) -> None:
        self._stand_in.not_intercepted(self._caller, self._host, self._port, reason)

    async def _serve_tls(self, hello: bytes) -> None:
        obstacle = _GRPC if b"\x02h2" in hello and b"http/1.1" not in hello else _PINNED
        self._scheme, began, start = "https", monotonic(), b""
        self._is_untrusted = self._stand_in.fault_for(self._caller) is Fault.CERTIFICATE
        with suppress(OSError, ValueError):
            await self._socket.start_tls(context_for(self._host, not self._is_untrusted))
            start = await self._socket.peek()
        if start.startswith(_HTTP_2):
            self._not_intercepted(_GRPC)
        elif _REQUEST_LINE.match(start):
            await self._serve_http()
        elif start:
            self._not_intercepted(_NOT_HTTP)
        elif self._is_untrusted:
            self._stand_in.certificate_refused(self._caller, self._host, self._port)
        elif self._is_new and monotonic() - began < _REFUSAL_TIME:
            self._not_intercepted(obstacle)

    @property
    def _is_new(self) -> bool:
        return (self._host, self._port) not in self._stand_in.web_addresses

    async def _serve_http(self) -> None:
        parser = h11.Connection(h11.SERVER, _MAX_HEAD_BYTES)
        while isinstance(head := await self._next_request(parser), h11.Request):
            if head.method == b"CONNECT":
                await self._socket.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
                address = urlsplit(f"//{head.target.decode()}")
                return await self._serve_for(address.hostname or "", address.port or 443)
            self._stand_in.web_addresses.add((self._host, self._port))
            caller, request = self._stand_in.caller(), self._request_of(head)
            if request.headers.get("upgrade", "").lower() == "websocket":
                return self._stand_in.not_intercepted(caller, request.host, request.port, "it is a WebSocket")
            if not await self._read_body(parser, request):
                return self._stand_in.refuse_too_large(caller, request)
            answer = await self._stand_in.answer(caller, request, self._is_untrusted)
            if not await self._send(parser, request, answer):
                return None
            parser.start_next_cycle()
        return None

    async def _next_request(self, parser: h11.Connection) -> object:
        task = asyncio.current_task()
        assert task is not None
        self._stand_in.idle_connections.add(task)
        try:
            return await self._next_event(parser)
        finally:
            self._stand_in.idle_connections.remove(task)

    async def _next_event(self, parser: h11.Connection) -> object:
        while (event := parser.next_event()) is h11.NEED_DATA:
            parser.receive_data(await self._socket.read())
        return event

    def _request_of(self, head: h11.Request) -> ApiRequest:
        headers: dict[str, str] = {}
        for raw_name, raw_value in head.headers:
            name, value = raw_name.decode(), raw_value.decode(errors="replace")
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        target = head.target.decode()
        scheme, authority = self._scheme, headers.get("host") or f"{self._host}:{self._port}"
        if whole := re.fullmatch(r"(https?)://(?:[^/?]*@)?([^/?]+)(.*)", target):  # as sent to a proxy
            scheme, authority, target = whole.groups()
        url = origin_of(scheme, authority) + (target if target.startswith("/") else f"/{target}")
        return ApiRequest(head.method.decode(), url, headers=headers)

    async def _read_body(self, parser: h11.Connection, request: ApiRequest) -> bool:
        """Returns False if it is too large."""
        limit, body = self._stand_in.limits.message_bytes, bytearray()
        if int(request.headers.get("content-length", 0)) > limit:
            return False
        if parser.they_are_waiting_for_100_continue:
            await self._socket.write(parser.send(h11.InformationalResponse(status_code=100, headers=[])))
        while isinstance(event := await self._next_event(parser), h11.Data):
            body += event.data
            if len(body) > limit:
                return False
        request.body = bytes(body)
        return True

    async def _send(self, parser: h11.Connection, request: ApiRequest, answer: ApiAnswer) -> bool:
        """Returns whether the connection can take another request."""
        if answer.fault is Fault.HANG:
            while await self._socket.read():
                pass
        elif answer.delay:
            await asyncio.sleep(answer.delay)
        if answer.fault in (Fault.HANG, Fault.RESET):
            self._socket.reset()
            return False
        has_body = request.method != "HEAD" and answer.status not in (204, 304)
        body = answer.body if has_body else b""
        headers = [
            (name.encode(), line.encode())
            for name, value in answer.headers.items()
            for line in value.split("\n")
            if name not in _FRAMING_HEADERS or (name == "content-length" and not has_body)
        ]
        headers += [(b"content-length", b"%d" % len(body))] * has_body
        headers += [(b"connection", b"close")] * self._stand_in.closes_connections
        head = h11.Response(
            status_code=answer.status, headers=headers, reason=_PHRASES.get(answer.status, "")
        )
        if answer.fault is Fault.TRUNCATED:
            await self._socket.write(parser.send(head) + body[: len(body) // 2])
            return False
        await self._socket.write(b"".join(map(parser.send, (head, h11.Data(body), h11.EndOfMessage()))))  # type: ignore[arg-type]
        if parser.our_state is h11.MUST_CLOSE:
            await self._socket.finish()
        return parser.our_state is h11.DONE
