"""A sandboxed process that exchanges lines of JSON with us, and is stopped if it exceeds a limit."""

import asyncio
import secrets
from contextlib import suppress
from typing import Any, Self

import msgspec
import psutil

from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.limits import MEGABYTE
from mcprig.core.text import ELLIPSIS, reason_in, seconds, without_colour
from mcprig.sandbox.process import Process
from mcprig.workspaces.progress import RunnerProgress, RunnerStep
from mcprig.workspaces.sandbox import MAX_PROCESSES, MEMORY_MB, Isolation, WorkspaceSandbox

_OUTPUT_MB, _RESPONSE_MB = 4, 64
_OUTPUT_KEPT = 32_000  # bytes from the start of the output, and as many from its end
_CHECK_INTERVAL = 0.15
_OUT_OF_MEMORY = (
    b"heap out of memory",
    b"Allocation failed",
    b"MemoryError",
    b"bad_alloc",
    b"process out of memory",
)


class WorkerStopped(Exception):
    """The message says why there is no response. It completes a sentence such as "The compiler ..."."""


class WorkerTimedOut(WorkerStopped):
    pass


class RunnerProcess:
    _process: Process

    def __init__(self, sandbox: WorkspaceSandbox) -> None:
        self.sandbox = sandbox
        self.progress = RunnerProgress()
        self._token = secrets.token_hex(16).encode()
        self._stdout = bytearray()  # holds both responses and the tests' own output
        self._output = bytearray()
        self._responses: list[JsonObject] = []
        self._stop_reason: str | None = None
        self._changed = asyncio.Event()

    @classmethod
    async def start(cls, sandbox: WorkspaceSandbox, script: str) -> Self:
        worker = cls(sandbox)
        try:
            worker._process = await Process.start(
                sandbox.command(script), worker._on_stdout, worker._add_output
            )
        except BaseException:
            sandbox.remove()
            raise
        worker._process.exited.add_done_callback(lambda _: worker._changed.set())
        worker.send({"token": worker._token.decode()})
        return worker

    @property
    def has_exited(self) -> bool:
        return self._process.exited.done()

    @property
    def output(self) -> str:
        whole = self._output + (b"" if self._token in self._stdout else self._stdout)
        if len(whole) > 2 * _OUTPUT_KEPT:
            whole[_OUTPUT_KEPT:-_OUTPUT_KEPT] = f"\n{ELLIPSIS}\n".encode()
        return without_colour(whole.decode(errors="replace")).replace("\r\n", "\n").strip("\n")

    def send(self, message: Any) -> None:
        self._process.write(msgspec.json.encode(message) + b"\n")

    async def receive(self, timeout: float) -> JsonObject:
        loop = asyncio.get_running_loop()
        deadline, next_check = loop.time() + timeout, loop.time() + _CHECK_INTERVAL
        while not self._responses or self._stop_reason:
            if self._stop_reason:
                raise WorkerStopped(self._stop_reason)
            if self.has_exited:
                await self._process.drain()
                if not self._responses:
                    raise WorkerStopped(self._exit_reason())
            elif loop.time() >= deadline:
                raise WorkerTimedOut(f"did not end within {seconds(timeout)}")
            elif loop.time() >= next_check:
                next_check, self._stop_reason = loop.time() + _CHECK_INTERVAL, self._exceeded_limit()
            else:
                self._changed.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), min(next_check, deadline) - loop.time())
        return self._responses.pop(0)

    async def stop(self) -> None:
        try:
            if self.sandbox.isolation is Isolation.BUBBLEWRAP and not self.has_exited:
                # Kill the inner process first, so that bubblewrap reaps it and no zombie is left.
                with suppress(psutil.Error):
                    for child in psutil.Process(self._process.pid).children():
                        child.kill()
                await asyncio.wait([self._process.exited], timeout=0.5)
        finally:
            await self._process.kill()
            self.sandbox.remove()

    def _on_stdout(self, data: bytes) -> None:
        stdout = self._stdout
        stdout += data
        while (
            b"\n" in data
            and (start := stdout.find(b"\n" + self._token)) >= 0
            and (end := stdout.find(b"\n", start + 1)) >= 0
        ):
            self._add_output(bytes(stdout[:start]))
            try:
                self._on_message(as_object(msgspec.json.decode(stdout[start + 1 + len(self._token) : end])))
            except msgspec.DecodeError:
                self._stop_reason = "had its result garbled by a child process that was still writing"
                self._changed.set()
            del stdout[: end + 1]
        if len(stdout) > MEGABYTE and stdout.find(self._token, 0, 2 * MEGABYTE) < 0:
            self._add_output(bytes(stdout[:-100]))  # the rest may be the start of a response
            del stdout[:-100]
        if len(stdout) > _RESPONSE_MB * MEGABYTE:
            self._stop_reason = f"gave a result of over {_RESPONSE_MB} MB"
            stdout.clear()

    def _on_message(self, message: JsonObject) -> None:
        if "step" in message:
            self.progress.add(msgspec.convert(message["step"], RunnerStep))
        else:
            self._responses.append(message)
            self._changed.set()

    def _add_output(self, data: bytes) -> None:
        if len(self._output) <= _OUTPUT_MB * MEGABYTE:
            self._output += data
        if len(self._output) > _OUTPUT_MB * MEGABYTE:
            self._stop_reason = f"wrote over {_OUTPUT_MB} MB of output, and was stopped"
            self._changed.set()

    def _exceeded_limit(self) -> str | None:
        """The system's own limits are for each process, and some do not hold for root."""
        with suppress(psutil.Error):
            leader = psutil.Process(self._process.pid)
            if len(tree := [leader, *leader.children(recursive=True)]) > MAX_PROCESSES:
                return f"started over {MAX_PROCESSES} processes, and was stopped"
            if sum(process.memory_info().rss for process in tree) > 1.5 * MEMORY_MB * MEGABYTE:
                return f"ran out of memory: it may use {MEMORY_MB} MB"
        return None

    def _exit_reason(self) -> str:
        if any(message in self._output[-_OUTPUT_KEPT:] for message in _OUT_OF_MEMORY):
            return f"ran out of memory: it may use {MEMORY_MB} MB"
        reason = reason_in(self._output[-_OUTPUT_KEPT:].decode(errors="replace"))
        hint = (
            f"Its output says: {reason}"
            if reason
            else "Look for an exit call or an uncaught error in its output"
        )
        return f"{self._process.describe_exit()} before it had a result. {hint}"
