"""Our end of a connection that a server made.

asyncio's streams cannot start TLS on bytes that were already read, which is how we tell TLS from the rest.
"""

import asyncio
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from mcprig.system.sockets import reset_on_close

T = TypeVar("T")
_CHUNK_BYTES = 1 << 16


class AcceptedSocket:
    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        with suppress(OSError):  # it is closed already
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket, self._loop = connection, asyncio.get_running_loop()
        self._unread = b""
        self._tls: ssl.SSLObject | None = None

    async def peek(self) -> bytes:
        self._unread = await self.read()
        return self._unread

    async def read(self) -> bytes:
        if self._unread:
            data, self._unread = self._unread, b""
            return data
        if (tls := self._tls) is None:
            return await self._receive()
        try:
            return await self._with_tls(lambda: tls.read(_CHUNK_BYTES))
        except (ssl.SSLEOFError, ssl.SSLZeroReturnError):
            return b""

    async def write(self, data: bytes) -> None:
        if self._tls:
            self._tls.write(data)
            data = self._outgoing.read()
        await self._loop.sock_sendall(self._socket, data)

    async def start_tls(self, context: ssl.SSLContext) -> None:
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._incoming.write(await self.read())
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        await self._with_tls(self._tls.do_handshake)

    async def finish(self) -> None:
        if self._tls:
            with suppress(ssl.SSLError):
                self._tls.unwrap()
            await self._loop.sock_sendall(self._socket, self._outgoing.read())

    async def relay_to(self, host: str, port: int) -> None:
        reader, writer = await asyncio.open_connection(host, port)

        async def send_on() -> None:
            with suppress(OSError):
                while data := await self.read():
                    writer.write(data)
                    await writer.drain()
                writer.write_eof()

        sending = asyncio.create_task(send_on())
        try:
            while data := await reader.read(_CHUNK_BYTES):
                await self.write(data)
        finally:
            writer.close()
            sending.cancel()
            await asyncio.wait([sending])

    def reset(self) -> None:
        reset_on_close(self._socket)

    async def _receive(self) -> bytes:
        data = await self._loop.sock_recv(self._socket, _CHUNK_BYTES)
        if len(data) == _CHUNK_BYTES:
            await asyncio.sleep(0)  # an endless upload must not keep the loop from its timers
        return data

    async def _with_tls(self, step: Callable[[], T]) -> T:
        while True:
            try:
                return step()
            except ssl.SSLWantReadError:
                if self._outgoing.pending:
                    await self._loop.sock_sendall(self._socket, self._outgoing.read())
                if data := await self._receive():
                    self._incoming.write(data)
                else:
                    self._incoming.write_eof()
