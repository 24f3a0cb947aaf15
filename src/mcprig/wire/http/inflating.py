"""Undoes a Content-Encoding in small pieces, so that a limit can stop a body that inflates without end."""

import zlib
from collections.abc import Iterator

from mcprig.wire.http.failures import HttpFailure

ACCEPTED = "gzip, deflate"
_PIECE_BYTES = 1 << 18
_DEFLATE_METHOD = 8


class Inflater:
    def __init__(self, encoding: str) -> None:
        self._encoding = encoding
        self._stream: zlib._Decompress | None = None

    def feed(self, data: bytes) -> Iterator[bytes]:
        if data and self._encoding not in ("gzip", "deflate"):
            raise HttpFailure(f"the response is encoded as {self._encoding}, but only {ACCEPTED} are read")
        piece = b""
        while data or len(piece) == _PIECE_BYTES:
            if self._stream is None or self._stream.eof:  # a gzip body may have several members
                if not data:
                    return
                # Some servers send "deflate" without the zlib header.
                has_header = self._encoding == "gzip" or data[0] & 0x0F == _DEFLATE_METHOD
                self._stream = zlib.decompressobj(32 + zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
            try:
                piece = self._stream.decompress(data, _PIECE_BYTES)
            except zlib.error:
                raise HttpFailure(f"the response is not valid {self._encoding}") from None
            data = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
            yield piece


def inflater_for(content_encoding: str) -> Inflater | None:
    """A name that is no compression, such as "identity" or "utf-8", is ignored."""
    encoding = content_encoding.lower()
    return Inflater(encoding) if encoding in ("gzip", "deflate", "br", "zstd") else None
