"""The stdio transport: one message a line, to and from a child process."""

import asyncio

from mcprig.core.evidence import Frame, FrameFlaw, NoResponseReason, StdinClosing, StopMethod
from mcprig.core.target import Command, TransportKind
from mcprig.wire.codec import LineSplitter, TooLarge
from mcprig.wire.server_process import ServerProcess
from mcprig.wire.transport import PendingExchange, Receiver, Transport

_EXIT_AFTER_STDOUT_CLOSES = 2.0


class StdioTransport(Transport):
    kind = TransportKind.STDIO

    def __init__(self, command: Command) -> None:
        super().__init__()
        self._command = command
        self.may_download = command.is_launcher
        self.is_sandboxed = command.sandbox
        self._process: ServerProcess | None = None

    async def start(self, receiver: Receiver) -> None:
        self._receiver = receiver
        self._lines = LineSplitter(receiver.limits.message_bytes)
        recorder = receiver.recorder
        self._process = await ServerProcess.start(self._command, recorder, self._read, recorder.add_stderr)
        self.process_id = self._process.child.pid
        if sandbox := self._process.sandbox:
            self.write_watch = sandbox.watch
        self._watcher = asyncio.create_task(self._watch(self._process))

    def send(self, pending: PendingExchange) -> None:
        if self._process:
            self._process.child.write(pending.exchange.request.raw + b"\n")
        if not pending.awaited and pending.exchange.intent is None:
            self._receiver.settle(pending)

    def read_now(self) -> None:
        if self._process:
            self._process.child.read_now(1)

    def has_unread_input(self) -> bool | None:
        return self._process.child.has_unread_input() if self._process else False

    async def close(self, grace: float) -> None:
        if process := self._process:
            self._watcher.cancel()
            self._receiver.recorder.add(StdinClosing(self._receiver.recorder.now()))
            method, survivors = await process.stop(grace)
            self._record_end(process, method, grace, survivors)

    def _read(self, data: bytes) -> None:
        try:
            for line in self._lines.feed(data):
                self._receiver.receive(line)
        except TooLarge as error:
            self._receiver.refuse_too_large(error.head)

    async def _watch(self, process: ServerProcess) -> None:
        endings = [process.child.exited, process.child.stdout_closed]
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        how = await process.wait(_EXIT_AFTER_STDOUT_CLOSES)
        self._record_end(process, StopMethod.ITSELF)
        self._receiver.lose(NoResponseReason.CLOSED, how)

    def _record_end(
        self, process: ServerProcess, method: StopMethod, grace: float = 0.0, survivors: tuple[str, ...] = ()
    ) -> None:
        if process.has_ended:
            return
        recorder, rest = self._receiver.recorder, self._lines.rest
        # A line that our own signal cut short is not the server's fault.
        if rest and (method in (StopMethod.ITSELF, StopMethod.EOF) or rest.endswith(b"}")):
            recorder.add(Frame(recorder.now(), False, bytes(rest[:4096]), None, FrameFlaw.UNTERMINATED))
        process.record_end(method, grace, survivors)
