"""A server's running program, apart from the connections to it. Stdio and HTTP both start theirs here."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from mcprig.core.evidence import ProcessEnded, StopMethod
from mcprig.core.target import Command
from mcprig.sandbox.permit import require_permitted
from mcprig.sandbox.process import Process
from mcprig.wire.recorder import Recorder

if TYPE_CHECKING:
    from mcprig.sandbox.server_sandbox import ServerSandbox

Reader = Callable[[bytes], None]


class ServerProcess:
    """Owns the process and its sandbox, and records how the process ends."""

    def __init__(self, child: Process, sandbox: "ServerSandbox | None", recorder: Recorder) -> None:
        self.child, self.sandbox = child, sandbox
        self.has_ended = False  # its end has been recorded
        self._recorder = recorder

    @classmethod
    async def start(cls, command: Command, recorder: Recorder, on_stdout: Reader, on_stderr: Reader) -> Self:
        sandbox = None
        if command.sandbox:
            from mcprig.sandbox.server_sandbox import ServerSandbox

            require_permitted(command)
            sandbox = ServerSandbox(command)
        try:
            child = await Process.start(sandbox.command if sandbox else command, on_stdout, on_stderr)
        except BaseException:
            if sandbox:
                sandbox.remove()
            raise
        return cls(child, sandbox, recorder)

    async def wait(self, timeout: float | None = None) -> str:
        """Waits for the process to exit and for its last output. Returns a sentence on how it ended."""
        await asyncio.wait([self.child.exited], timeout=timeout)
        await self.child.drain()
        return f"the server {self.child.describe_exit()}"

    async def stop(
        self, grace: float, after_sigterm: float | None = None
    ) -> tuple[StopMethod, tuple[str, ...]]:
        """Returns what ended the process, and the children that outlived it."""
        was_running = not self.child.exited.done()
        grace = grace if was_running and not self.has_ended else 0
        try:
            method, survivors = await self.child.stop(grace, after_sigterm)
        finally:
            if self.sandbox:
                self.sandbox.remove()
        return method if was_running else StopMethod.ITSELF, survivors

    def record_end(self, method: StopMethod, grace: float = 0.0, survivors: tuple[str, ...] = ()) -> None:
        child, recorder, self.has_ended = self.child, self._recorder, True
        recorder.flush_stderr()
        how = child.describe_exit()
        recorder.add(ProcessEnded(recorder.now(), method, how, child.status, grace, survivors))
