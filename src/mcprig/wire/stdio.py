"""The stdio transport: one message a line, to and from a child process."""

import asyncio
from typing import TYPE_CHECKING

from mcprig.core.evidence import Closing, Frame, FrameFlaw, NoResponseReason, ProcessEnded, StopMethod
from mcprig.core.target import Command, TransportKind
from mcprig.sandbox.permit import refuse_unless_permitted
from mcprig.sandbox.process import Process
from mcprig.wire.codec import LineSplitter, TooLarge
from mcprig.wire.transport import PendingExchange, Receiver, Transport

if TYPE_CHECKING:
    from mcprig.sandbox.server_sandbox import ServerSandbox

_EXIT_AFTER_STDOUT_CLOSES = 2.0


class StdioTransport(Transport):
    kind = TransportKind.STDIO

    def __init__(self, command: Command) -> None:
        super().__init__()
        self._command = command
        self.may_download = command.is_launcher
        self.is_sandboxed = command.sandbox
        self._cell: ServerSandbox | None = None
        self._process: Process | None = None
        self._has_ended = False

    async def start(self, receiver: Receiver) -> None:
        self._receiver = receiver
        self._lines = LineSplitter(receiver.limits.message_bytes)
        command = self._command
        if command.sandbox:
            from mcprig.sandbox.server_sandbox import ServerSandbox

            refuse_unless_permitted(command)
            self._cell = ServerSandbox(command)
            command, self.watch = self._cell.command, self._cell.watch
        self._process = await Process.start(command, self._read, receiver.recorder.add_stderr)
        self._watcher = asyncio.create_task(self._watch(self._process))

    def send(self, pending: PendingExchange) -> None:
        if self._process:
            self._process.write(pending.exchange.request.raw + b"\n")
        if not pending.awaited and pending.exchange.intent is None:
            self._receiver.settle(pending)

    def read_now(self) -> None:
        if self._process:
            self._process.read_now(1)

    def has_unread_input(self) -> bool | None:
        return self._process.has_unread_input() if self._process else False

    async def close(self, patience: float) -> None:
        try:
            if self._process:
                await self._stop(self._process, patience)
        finally:
            if self._cell:
                self._cell.remove()

    async def _stop(self, process: Process, patience: float) -> None:
        self._watcher.cancel()
        self._receiver.recorder.add(Closing(self._receiver.recorder.now()))
        was_running = not process.exited.done()
        stop, survivors = await process.stop(patience if was_running and not self._has_ended else 0)
        self._record_end(process, stop if was_running else StopMethod.ITSELF, patience, survivors)

    def _read(self, data: bytes) -> None:
        try:
            for line in self._lines.feed(data):
                self._receiver.receive(line)
        except TooLarge as error:
            self._receiver.refuse_too_large(error.head)

    async def _watch(self, process: Process) -> None:
        await asyncio.wait([process.exited, process.stdout_closed], return_when=asyncio.FIRST_COMPLETED)
        await asyncio.wait([process.exited], timeout=_EXIT_AFTER_STDOUT_CLOSES)
        await process.drain()
        self._record_end(process, StopMethod.ITSELF)
        self._receiver.lose(NoResponseReason.CLOSED, f"the server {process.describe_exit()}")

    def _record_end(
        self, process: Process, stop: StopMethod, patience: float = 0.0, survivors: tuple[str, ...] = ()
    ) -> None:
        if self._has_ended:
            return
        self._has_ended = True
        recorder = self._receiver.recorder
        # A line that our own signal cut short is not the server's fault.
        if self._lines.rest and (
            stop in (StopMethod.ITSELF, StopMethod.EOF) or self._lines.rest.endswith(b"}")
        ):
            recorder.add(
                Frame(recorder.now(), False, bytes(self._lines.rest[:4096]), None, FrameFlaw.UNTERMINATED)
            )
        recorder.flush_stderr()
        recorder.add(
            ProcessEnded(recorder.now(), stop, process.describe_exit(), process.status, patience, survivors)
        )
