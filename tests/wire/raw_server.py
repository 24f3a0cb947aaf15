"""A server that a test scripts byte by byte, and a client of it with no handshake."""

import asyncio
import json
import re
from contextlib import asynccontextmanager, suppress

from mcprig.core.catalog import Catalog
from mcprig.core.limits import Limits
from mcprig.core.target import Endpoint
from mcprig.system.sockets import reset_on_close
from mcprig.wire.answers import ClientAnswers
from mcprig.wire.opening import new_peer
from mcprig.wire.recorder import Recorder
from tests.systems import IS_WINDOWS

OK = b"HTTP/1.1 200 OK\r\n"
JSON = b"Content-Type: application/json\r\n"
STREAM = OK + b"Content-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
LAST_CHUNK = b"0\r\n\r\n"


def whole(body, extra=b"", status=200):
    return b"HTTP/1.1 %d X\r\n%b%bContent-Length: %d\r\n\r\n%b" % (status, JSON, extra, len(body), body)


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


class RawRequest:
    def __init__(self, head, body, reader, writer):
        self.line, *lines = head.decode().strip().split("\r\n")
        self.headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
        self.reader, self.writer, self.write = reader, writer, writer.write
        request_id = json.loads(body or b"{}").get("id")
        self.answer = json.dumps({"jsonrpc": "2.0", "id": request_id, "result": {}}).encode()
        self.event = chunk(b"data: %b\n\n" % self.answer)

    def reset(self):
        reset_on_close(self.writer.get_extra_info("socket"))
        if IS_WINDOWS:  # its loop would shut the socket down first
            self.writer.transport._sock.close()
        self.writer.transport.abort()


class RawServer:
    """`script` gets each request. It writes what it likes, or returns the response. It may be a coroutine."""

    def __init__(self, script):
        self.script = script
        self.requests, self.writers = [], []
        self.ended = asyncio.Queue()  # one item for each connection that has ended

    async def serve(self, reader, writer):
        self.writers.append(writer)
        with suppress(OSError, EOFError):
            while not writer.is_closing():
                head = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"Content-Length: (\d+)", head)
                body = await reader.readexactly(int(length[1]) if length else 0)
                self.requests.append(request := RawRequest(head, body, reader, writer))
                response = self.script(request)
                if response := await response if asyncio.iscoroutine(response) else response:
                    writer.write(response)
        writer.close()
        self.ended.put_nowait(writer)


@asynccontextmanager
async def raw_server(script=lambda request: whole(request.answer), tls=None):
    server = RawServer(script)
    listener = await asyncio.start_server(server.serve, "127.0.0.1", 0, ssl=tls, backlog=1024)
    server.port = listener.sockets[0].getsockname()[1]
    server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.port}/mcp"
    try:
        yield server
    finally:
        listener.close()
        for writer in server.writers:
            writer.transport.abort()
        await asyncio.sleep(0)


@asynccontextmanager
async def peer_of(url, auth=None, limits=None, **endpoint):
    limits = limits or Limits(timeout=10, message_mb=1)
    peer = new_peer(Endpoint(url=url, **endpoint), None, Recorder(), limits, ClientAnswers(), Catalog(), auth)
    await peer.connection.start()
    try:
        yield peer
    finally:
        await peer.close(0)


async def ask(peer, method="tools/call", **options):
    return await peer.connection.wait(peer.start(method, **options))


async def ask_once(script, **options):
    async with raw_server(script) as server, peer_of(server.url) as peer:
        return await ask(peer, **options)
