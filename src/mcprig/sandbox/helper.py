"""Programs that a spec runs beside its server: a command to its end, or a service until it is stopped."""

import asyncio
from collections.abc import Mapping
from typing import Self

from mcprig.core.limits import MEGABYTE
from mcprig.core.target import Command
from mcprig.core.text import last_lines
from mcprig.sandbox.process import Process
from mcprig.system.child_output import text_of_output

_MAX_OUTPUT_BYTES = 4 * MEGABYTE


class HelperProcess:
    process: Process

    def __init__(self) -> None:
        self.stdout = bytearray()
        self.output = bytearray()  # both streams

    @classmethod
    async def start(cls, command: Command, defaults: Mapping[str, str] = {}) -> Self:
        helper = cls()
        helper.process = await Process.start(command, helper._on_stdout, helper._on_output, defaults=defaults)
        return helper

    def _on_stdout(self, data: bytes) -> None:
        self.stdout += data[: _MAX_OUTPUT_BYTES - len(self.stdout)]
        self._on_output(data)

    def _on_output(self, data: bytes) -> None:
        self.output += data
        del self.output[:-_MAX_OUTPUT_BYTES]

    def tail(self) -> str | None:
        return last_lines(text_of_output(self.output))

    async def finish(self, timeout: float) -> bool:
        """Returns whether the process exited in time. Either way, it and its children are gone afterwards."""
        try:
            self.process.close_stdin()
            await asyncio.wait([self.process.exited], timeout=timeout)
            return self.process.exited.done()
        finally:
            await self.process.stop(0)
