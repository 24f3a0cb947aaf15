"""A confined process that takes and gives lines of JSON, and is ended if it takes too much of anything."""

import asyncio
import secrets
from contextlib import suppress
from typing import Any, Self

import msgspec
import psutil

from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.limits import MEGABYTE
from mcprig.core.text import ELLIPSIS, seconds, without_colour
from mcprig.sandbox.process import Process
from mcprig.workspaces.sandbox import MEMORY_MB, MOST_PROCESSES, Isolation, WorkspaceSandbox

_OUTPUT_MB, _ANSWER_MB = 4, 64
_OUTPUT_KEPT = 32_000  # bytes of its start, and as many of its end
_LOOK_EVERY = 0.15
_OUT_OF_MEMORY = (
    b"heap out of memory",
    b"Allocation failed",
    b"MemoryError",
    b"bad_alloc",
    b"process out of memory",
)


class WorkerStopped(Exception):
    """Why there is no answer, as the end of a sentence that starts with the process."""


class Worker:
    _process: Process

    def __init__(self, jail: WorkspaceSandbox) -> None:
        self.jail = jail
        self._token = secrets.token_hex(16).encode()
        self._unsorted = bytearray()  # from stdout, where answers and a test's own output both come
        self._output = bytearray()
        self._answers: list[JsonObject] = []
        self._excess: str | None = None
        self._news = asyncio.Event()

    @classmethod
    async def start(cls, jail: WorkspaceSandbox, script: str) -> Self:
        worker = cls(jail)
        try:
            worker._process = await Process.start(jail.command(script), worker._sort, worker._keep)
        except BaseException:
            jail.remove()
            raise
        worker._process.exited.add_done_callback(lambda _: worker._news.set())
        worker.send({"token": worker._token.decode()})
        return worker

    @property
    def has_exited(self) -> bool:
        return self._process.exited.done()

    @property
    def output(self) -> str:
        whole = self._output + (b"" if self._token in self._unsorted else self._unsorted)
        if len(whole) > 2 * _OUTPUT_KEPT:
            whole[_OUTPUT_KEPT:-_OUTPUT_KEPT] = f"\n{ELLIPSIS}\n".encode()
        return without_colour(whole.decode(errors="replace")).strip("\n")

    def send(self, message: Any) -> None:
        self._process.write(msgspec.json.encode(message) + b"\n")

    async def receive(self, patience: float) -> JsonObject:
        loop = asyncio.get_running_loop()
        deadline, next_look = loop.time() + patience, loop.time() + _LOOK_EVERY
        while not self._answers or self._excess:
            if self._excess:
                raise WorkerStopped(self._excess)
            if self.has_exited:
                await self._process.drain()
                if not self._answers:
                    raise WorkerStopped(self._why_it_ended())
            elif loop.time() >= deadline:
                raise WorkerStopped(
                    f"did not end within {seconds(patience)}. Look for an endless loop, or raise timeoutMs"
                )
            elif loop.time() >= next_look:
                next_look, self._excess = loop.time() + _LOOK_EVERY, self._overuse()
            else:
                self._news.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._news.wait(), min(next_look, deadline) - loop.time())
        return self._answers.pop(0)

    async def end(self) -> None:
        try:
            if self.jail.isolation is Isolation.BUBBLEWRAP and not self.has_exited:
                with suppress(
                    psutil.Error
                ):  # from the inside, so that bubblewrap reaps it and no zombie is left
                    for first in psutil.Process(self._process.pid).children():
                        first.kill()
                await asyncio.wait([self._process.exited], timeout=0.5)
        finally:
            await self._process.kill()
            self.jail.remove()

    def _sort(self, data: bytes) -> None:
        unsorted = self._unsorted
        unsorted += data
        while (
            b"\n" in data
            and (start := unsorted.find(b"\n" + self._token)) >= 0
            and (end := unsorted.find(b"\n", start + 1)) >= 0
        ):
            self._keep(bytes(unsorted[:start]))
            try:
                self._answers.append(
                    as_object(msgspec.json.decode(unsorted[start + 1 + len(self._token) : end]))
                )
            except msgspec.DecodeError:
                self._excess = "had its result garbled by a child process that was still writing"
            del unsorted[: end + 1]
            self._news.set()
        if len(unsorted) > MEGABYTE and unsorted.find(self._token, 0, 2 * MEGABYTE) < 0:
            self._keep(bytes(unsorted[:-100]))  # the rest may be the start of an answer
            del unsorted[:-100]
        if len(unsorted) > _ANSWER_MB * MEGABYTE:
            self._excess = f"gave a result of over {_ANSWER_MB} MB"
            unsorted.clear()

    def _keep(self, data: bytes) -> None:
        if len(self._output) <= _OUTPUT_MB * MEGABYTE:
            self._output += data
        if len(self._output) > _OUTPUT_MB * MEGABYTE:
            self._excess = f"wrote over {_OUTPUT_MB} MB of output, and was stopped"
            self._news.set()

    def _overuse(self) -> str | None:
        """The system's own limits are for each process, and some do not hold for root."""
        with suppress(psutil.Error):
            leader = psutil.Process(self._process.pid)
            if len(tree := [leader, *leader.children(recursive=True)]) > MOST_PROCESSES:
                return f"started over {MOST_PROCESSES} processes, and was stopped"
            if sum(process.memory_info().rss for process in tree) > 1.5 * MEMORY_MB * MEGABYTE:
                return f"ran out of memory: it may use {MEMORY_MB} MB"
        return None

    def _why_it_ended(self) -> str:
        if any(words in self._output[-_OUTPUT_KEPT:] for words in _OUT_OF_MEMORY):
            return f"ran out of memory: it may use {MEMORY_MB} MB"
        return (
            f"{self._process.describe_exit()} before it had a result. Look for an exit call or an uncaught "
            "error in its output"
        )
