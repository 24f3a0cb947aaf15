"""Keeps what a server object prints and logs out of the command line's own output."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

Sink = Callable[[str], None]

_sinks: list[Sink] = []
_importing: list[list[str]] = []


class _RedirectedStream:
    """Our own output comes from the main thread, and a server object's from any other."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        if _importing:
            _importing[-1].append(text)
        elif threading.current_thread() is threading.main_thread():
            return self._stream.write(text)
        else:
            for sink in _sinks[-1:]:  # a slice, since another thread may remove the last sink
                sink(text)
        return len(text)


def divert_output() -> None:
    """This changes the whole process, so it is for the command line alone."""
    sys.stdout, sys.stderr = _RedirectedStream(sys.stdout), _RedirectedStream(sys.stderr)


@contextmanager
def output_to(sink: Sink) -> Iterator[None]:
    _sinks.append(sink)
    try:
        yield
    finally:
        _sinks.remove(sink)


@contextmanager
def output_of_import() -> Iterator[list[str]]:
    printed: list[str] = []
    _importing.append(printed)
    try:
        yield printed
    finally:
        _importing.pop()
