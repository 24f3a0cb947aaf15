"""Programs that a spec runs beside its server: a command to its end, or a service until it is stopped."""

import asyncio
from typing import Self

from mcprig.core.limits import MEGABYTE
from mcprig.core.target import Command
from mcprig.core.text import last_lines
from mcprig.sandbox.process import Process

_KEPT = 4 * MEGABYTE


class HelperProcess:
    process: Process

    def __init__(self) -> None:
        self.stdout = bytearray()
        self.output = bytearray()  # both streams

    @classmethod
    async def start(cls, command: Command) -> Self:
        helper = cls()
        helper.process = await Process.start(command, helper._take_stdout, helper._take)
        return helper

    def _take_stdout(self, data: bytes) -> None:
        self.stdout += data[: _KEPT - len(self.stdout)]
        self._take(data)

    def _take(self, data: bytes) -> None:
        self.output += data
        del self.output[:-_KEPT]

    def tail(self) -> str | None:
        return last_lines(self.output.decode(errors="replace"))

    async def finish(self, timeout: float) -> bool:
        """Whether it exited in time. Either way, it and its children are gone afterwards."""
        try:
            self.process.close_stdin()
            await asyncio.wait([self.process.exited], timeout=timeout)
            return self.process.exited.done()
        finally:
            await self.process.stop(0)
