"""One TCP or TLS connection, which carries one request at a time."""

import asyncio
import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Protocol, cast

from httptools import HttpParserCallbackError, HttpParserError, HttpParserUpgrade, HttpResponseParser

from mcprig.core.limits import MEGABYTE
from mcprig.system.sockets import was_refused
from mcprig.wire.http.failures import Closing, HttpFailure

_MAX_BYTES_WITHOUT_BODY = MEGABYTE  # of headers, 1xx responses, chunk extensions and trailers
_MAX_REPEATED_HEADER = 1 << 16
_TOO_LONG = "its headers are too long"


class ResponseReader(Protocol):
    def on_head(self, status: int, headers: dict[str, str], cookies: list[str]) -> bool:
        """Returns False if the connection is no longer HTTP's, as after CONNECT."""

    def on_data(self, data: bytes, is_last: bool) -> None: ...

    def on_no_response(self, closing: Closing, was_reused: bool) -> None: ...

    def on_error(self, failure: HttpFailure) -> None: ...


class _ReadBuffer(threading.local):
    """What is read is parsed at once, so a thread's sockets share it. That spares an allocation a read."""

    def __init__(self) -> None:
        self.view = memoryview(bytearray(1 << 18))


_read_buffer = _ReadBuffer()


class HttpSocket(asyncio.BufferedProtocol):
    """The parser's callbacks only take notes. The reader is told afterwards, so it is free to do anything."""

    transport: asyncio.Transport

    def __init__(
        self,
        on_open: Callable[["HttpSocket"], None],
        on_free: Callable[["HttpSocket", bool], None] = lambda *_: None,
    ) -> None:
        """`on_open` sends the first request before anything is read, since a busy server may answer unasked.

        `on_free` is called after each response and at the end, with whether the socket can be used again.
        """
        self._on_open: Callable[[HttpSocket], None] | None = on_open
        self.keep_alive: str | None = None  # the latest response's header of that name
        self.is_reusable = False  # as far as the latest response's head tells
        self.requests = 0
        self.was_dropped = False  # the server closed it after a response that had not said so
        self._is_closed = True  # until it has opened
        self._on_free = on_free
        self._reader: ResponseReader | None = None
        self._buffer = _read_buffer.view
        self._has_begun = self._is_complete = self._is_unread = self._ends_at_close = False
        self._bytes_without_body = 0
        self._status = 0
        self._headers: dict[str, str] = {}
        self._cookies: list[str] = []
        self._head: tuple[int, dict[str, str], list[str]] | None = None
        self._chunks: list[bytes] = []
        self.on_body = self._chunks.append
        self._parser = HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(
            lenient_headers=True, lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )

    def send(self, request: bytes, reader: ResponseReader) -> None:
        self._reader = reader
        self.requests += 1
        self._status = self._bytes_without_body = 0
        self._has_begun = self._is_complete = False
        self.transport.write(request)
        self._is_unread = self.transport.is_closing()

    def close(self) -> None:
        """The reader hears no more."""
        self._reader = None
        if not self._is_closed:
            self._is_closed = True
            self.transport.abort()
            self._on_free(self, False)

    def give_up(self) -> None:
        """Ends the response where it is."""
        self._end(None)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._is_closed = False
        on_open, self._on_open = self._on_open, None
        if on_open:
            on_open(self)

    def get_buffer(self, size_hint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, size: int) -> None:
        reader = self._reader
        if reader is None:  # nothing was asked, so it must not pass for the next response
            self.close()
            return
        self._has_begun = True
        if flaw := self._parse(self._buffer[:size]):
            self.close()
            reader.on_error(HttpFailure(f"the reply is not valid HTTP: {flaw}"))
            return
        if head := self._head:
            self._head = None
            if not reader.on_head(*head):
                return
        body = b"".join(self._chunks)
        self._chunks.clear()
        if self._reader is not reader:
            return
        if self._is_complete:
            self._release()
            reader.on_data(body, True)
        elif body:
            reader.on_data(body, False)

    def eof_received(self) -> None:
        if self._reader and not self._has_begun:
            self._is_unread |= was_refused(self.transport.get_extra_info("socket"))
        self._end(None)

    def connection_lost(self, error: Exception | None) -> None:
        self._end(error)
        del self._parser  # it refers to us

    def _parse(self, data: memoryview) -> str | None:
        """Returns what is wrong with the data."""
        try:
            self._parser.feed_data(data)
        except HttpParserCallbackError:
            if not self._is_complete:
                return _TOO_LONG
            self.is_reusable = False
        except HttpParserUpgrade:
            return "it switches to another protocol"
        except HttpParserError as error:
            return f"{error}, in {bytes(data[:60])!r}"
        self._bytes_without_body = 0 if self._chunks else self._bytes_without_body + len(data)
        return _TOO_LONG if self._bytes_without_body > _MAX_BYTES_WITHOUT_BODY else None

    def _release(self) -> None:
        self._reader = None
        if self.is_reusable and not self.transport.get_write_buffer_size():
            self._on_free(self, True)
        else:
            self.close()

    def _end(self, error: Exception | None) -> None:
        reader = self._reader
        self.was_dropped = self.is_reusable and not (reader and self._has_begun)
        self.close()
        if reader is None:
            return
        if not self._has_begun:
            closing = Closing.RESET if isinstance(error, ConnectionError) else Closing.AFTER_REQUEST
            reader.on_no_response(Closing.UNREAD if self._is_unread else closing, self.requests > 1)
        elif not self._status:
            reader.on_error(HttpFailure("the server closed the connection"))
        elif self._ends_at_close:
            reader.on_data(b"", True)
        else:
            reader.on_error(HttpFailure("the response was cut off before its end"))

    # The parser's callbacks

    def on_message_begin(self) -> None:
        if self._is_complete:
            raise ValueError("a second response")

    def on_header(self, raw_name: bytes, raw_value: bytes) -> None:
        if self._status:  # a trailer
            return
        name, value = _decode_header(raw_name, raw_value)
        if name == "set-cookie":
            self._cookies.append(value)
        if name in self._headers:
            value = f"{self._headers[name]}, {value}"
            if len(value) > _MAX_REPEATED_HEADER:
                raise ValueError(_TOO_LONG)
        self._headers[name] = value

    def on_headers_complete(self) -> None:
        status, headers, cookies = self._parser.get_status_code(), self._headers, self._cookies
        self._headers, self._cookies = {}, []
        if status >= 200:
            self._status, self._head = status, (status, headers, cookies)
            self.keep_alive = headers.get("keep-alive")
            # Servers often close the connection after a 5xx, unannounced.
            self.is_reusable = status < 500 and self._parser.should_keep_alive()
            self._ends_at_close = (
                "content-length" not in headers
                and "chunked" not in headers.get("transfer-encoding", "").lower()
            )

    def on_message_complete(self) -> None:
        self._is_complete = self._status != 0


@lru_cache(maxsize=64)  # a server sends nearly the same headers each time
def _decode_header(name: bytes, value: bytes) -> tuple[str, str]:
    return name.decode("latin-1").lower(), value.strip().decode("utf-8", "surrogateescape")
