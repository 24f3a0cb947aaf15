"""Serves one client on stdin and stdout, until either has ended."""

import asyncio
import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress

from mcprig.bridge.channel import Channel
from mcprig.bridge.dispatch import Dispatcher
from mcprig.system.stopping import reaping_orphans
from mcprig.testing.portal import portal, wait_for


class _LineReader(asyncio.Protocol):
    def __init__(self, on_line: Callable[[bytes], None]) -> None:
        self.ended = asyncio.Event()
        self._on_line = on_line
        self._start: list[bytes] = []  # of a line that has not ended

    def data_received(self, data: bytes) -> None:
        *lines, rest = data.split(b"\n")
        for line in lines:
            whole, self._start = b"".join([*self._start, line]), []
            self._on_line(whole)
        self._start.append(rest)

    def connection_lost(self, exc: Exception | None) -> None:
        self.ended.set()


def serve() -> None:
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever else is printed must not come between the messages
    dispatcher = Dispatcher(Channel(output))
    with reaping_orphans():
        with suppress(KeyboardInterrupt):
            _read_stdin(dispatcher.receive)
        wait_for(dispatcher.close())


def _read_stdin(on_line: Callable[[bytes], None]) -> None:
    """Where it can, the loop reads by itself. Waking it from this thread doubles the time of a matcher."""

    async def on_the_loop() -> None:
        _, reader = await portal().loop.connect_read_pipe(lambda: _LineReader(on_line), sys.stdin)
        await reader.ended.wait()

    if sys.platform != "win32" and stat.S_IFMT(os.fstat(0).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK):
        wait_for(on_the_loop())
    else:
        for line in sys.stdin.buffer:
            portal().loop.call_soon_threadsafe(on_line, line)
