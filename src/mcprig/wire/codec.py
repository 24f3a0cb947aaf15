"""Bytes to frames and back. No I/O."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import Any, NoReturn

import msgspec

from mcprig.core.evidence import FrameFlaw

_decode = msgspec.json.Decoder().decode
encode = msgspec.json.Encoder().encode
_CR, _LF = b"\r\n"
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class TooLarge(Exception):
    """A message passed the size limit. `head` is how it began."""

    def __init__(self, head: bytes | bytearray) -> None:
        super().__init__()
        self.head = bytes(head[:1024])


def decode(raw: bytes, max_depth: int) -> tuple[Any, FrameFlaw | None]:
    """The JSON value in `raw`, and what is wrong with it. Bad UTF-8 gives both, so that work can go on."""
    flaw = None
    try:
        try:
            value = _decode(raw)
        except (msgspec.DecodeError, UnicodeDecodeError):
            value, flaw = _decode_leniently(raw)
    except RecursionError:
        return None, FrameFlaw.TOO_DEEP
    if len(raw) > 2 * max_depth and _brackets(raw) > max_depth and _is_deeper(value, max_depth):
        return None, FrameFlaw.TOO_DEEP
    return value, flaw


def _decode_leniently(raw: bytes) -> tuple[Any, FrameFlaw | None]:
    """JavaScript reads what msgspec refuses: half a surrogate pair, and numbers out of range."""
    if not raw.strip():
        return None, FrameFlaw.BLANK
    try:
        text, flaw = raw.decode(), None
    except UnicodeDecodeError:
        text, flaw = raw.decode(errors="replace"), FrameFlaw.NOT_UTF8
    try:
        value = json.loads(text, parse_constant=_reject_constant)
    except ValueError:
        return None, flaw or FrameFlaw.NOT_JSON
    return json.loads(_LONE_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False))), flaw


def _reject_constant(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def _is_deeper(value: Any, max_depth: int) -> bool:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(max_depth):
        level = [
            member
            for container in level
            for member in (container.values() if type(container) is dict else container)
            if type(member) is dict or type(member) is list
        ]
        if not level:
            return False
    return True


class LineSplitter:
    """Splits a byte stream at LF, and refuses to hold more than `max_bytes` bytes of one line."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self.rest = bytearray()

    def feed(self, data: bytes) -> Iterator[bytes]:
        *lines, tail = data.split(b"\n")
        for line in lines:
            if self.rest or len(line) > self._max_bytes:
                self._buffer(line)
                line = bytes(self.rest)
                self.rest.clear()
            yield line
        if tail:
            self._buffer(tail)

    def _buffer(self, part: bytes) -> None:
        self.rest += part
        if len(self.rest) > self._max_bytes:
            error = TooLarge(self.rest)
            self.rest.clear()
            raise error


class EventStream:
    """Reads server-sent events, as the WHATWG defines them."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._max_line = max_bytes + len("data: ")
        self._rest = bytearray()  # of a line that has not ended
        self._after_cr = False
        self._is_first_line = True
        self._name = b""
        self._data = bytearray()
        self._next_id: str | None = None
        self.last_id: str | None = None
        self.retry: float | None = None  # seconds

    @property
    def is_mid_event(self) -> bool:
        return bool(self._data or self._rest)

    @property
    def unfinished(self) -> bytes:
        return bytes(self._data + self._rest.removeprefix(b"data:")).strip()

    def feed(self, data: bytes) -> Iterator[tuple[str, bytes]]:
        """Each complete event that has data, as its name and its data."""
        if not data:
            return
        lines = data.splitlines()  # at CR, LF and CRLF
        if self._after_cr and data[0] == _LF:
            del lines[0]
        self._after_cr = data[-1] == _CR
        tail = b"" if self._after_cr or data[-1] == _LF else lines.pop()
        if lines and self._rest:
            lines[0] = b"".join((self._rest, lines[0]))
            self._rest.clear()
        if lines and self._is_first_line:
            lines[0], self._is_first_line = lines[0].removeprefix(BOM_UTF8), False
        for line in lines:
            if line:
                self._read_line(line)
                continue
            name, payload = self._name, bytes(self._data)[:-1]
            self.last_id, self._name = self._next_id, b""
            self._data.clear()
            if payload and not payload.isspace():
                yield name.decode(errors="replace") or "message", payload
        if tail:
            self._rest += tail
            if len(self._rest) > self._max_line:
                raise TooLarge(self._rest)

    def _read_line(self, line: bytes) -> None:
        if len(line) > self._max_line:
            raise TooLarge(line)
        field, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if field == b"data":
            self._data += value
            if len(self._data) > self._max_bytes:
                raise TooLarge(self._data)
            self._data += b"\n"
        elif field == b"event":
            self._name = value
        elif field == b"id" and b"\0" not in value:
            self._next_id = value.decode(errors="replace") or None
        elif field == b"retry" and value.isdigit() and len(value) < 12:
            self.retry = int(value) / 1000


_MEMBERS = frozenset({"id", "method", "params", "result", "error"})


def is_message(value: Any, status: int | None) -> bool:
    """Whether a value is meant as JSON-RPC. A log line or a proxy's error page can be a JSON object too."""
    if type(value) is not dict or "jsonrpc" in value:
        return type(value) is dict
    return (status or 200) < 300 and "id" in value and len(value) > 1 and value.keys() <= _MEMBERS


def weight(raw: bytes) -> int:
    """Roughly the memory that a frame takes once it is decoded."""
    return 2 * len(raw) + 180 * _brackets(raw)


def _brackets(raw: bytes) -> int:
    return raw.count(b"{") + raw.count(b"[")
