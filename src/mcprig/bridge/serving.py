"""Serves one client on stdin and stdout, until either has ended."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO

from mcprig.bridge.channel import Channel
from mcprig.bridge.dispatch import Dispatcher
from mcprig.system.stopping import reaping_orphans
from mcprig.system.streams import loop_can_read, take_stdio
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
    requests, output = take_stdio()
    dispatcher = Dispatcher(Channel(output))
    with reaping_orphans():
        with suppress(KeyboardInterrupt):
            _read_lines(requests, dispatcher.receive)
        wait_for(dispatcher.close())


def _read_lines(requests: BinaryIO, on_line: Callable[[bytes], None]) -> None:
    """Where it can, the loop reads by itself. Waking it from this thread doubles the time of a matcher."""

    async def on_the_loop() -> None:
        _, reader = await portal().loop.connect_read_pipe(lambda: _LineReader(on_line), requests)
        await reader.ended.wait()

    if loop_can_read(requests):
        wait_for(on_the_loop())
    else:
        for line in requests:
            portal().loop.call_soon_threadsafe(on_line, line)
