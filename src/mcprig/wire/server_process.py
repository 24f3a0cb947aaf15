"""A server's running program, apart from the connections to it. Stdio and HTTP both start theirs here."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Self

from msgspec import structs

from mcprig.core.evidence import ProcessEnded, StopMethod
from mcprig.core.target import Command
from mcprig.sandbox.permit import permitting, require_permitted
from mcprig.sandbox.process import Process
from mcprig.system.child_output import AS_IN_A_CONSOLE
from mcprig.wire.recorder import Recorder

if TYPE_CHECKING:
    from mcprig.sandbox.server_sandbox import ServerSandbox

Reader = Callable[[bytes], None]


class ServerProcess:
    """Owns the process, its sandbox and its interceptor, and records how the process ends."""

    child: Process
    sandbox: "ServerSandbox | None" = None

    def __init__(self, recorder: Recorder) -> None:
        self.has_ended = False  # its end has been recorded
        self._recorder = recorder
        self._resources = AsyncExitStack()

    @classmethod
    async def start(
        cls, command: Command, recorder: Recorder, on_stdout: Reader, on_stderr: Reader, port: int = 0
    ) -> Self:
        """`port` is the one on which it will serve, if it does so over HTTP."""
        require_permitted(command)
        process = cls(recorder)
        defaults = AS_IN_A_CONSOLE if port else {}  # over stdio, a host gives it pipes too
        try:
            command, descriptors = process._surround(command, port)
            with permitting(None):  # the variables that we have added are not the user's
                process.child = await Process.start(command, on_stdout, on_stderr, descriptors, defaults)
        except BaseException:
            await process._resources.aclose()
            raise
        return process

    def _surround(self, command: Command, port: int) -> tuple[Command, tuple[int, ...]]:
        """Returns the command as it is to run, and the descriptors that it needs."""
        channel, authorities = 0, None
        if command.stand_in:
            from mcprig.upstream.interceptor import RequestInterceptor

            interceptor = RequestInterceptor(command.stand_in, command)
            self._resources.push_async_callback(interceptor.close)
            command, authorities = interceptor.command, interceptor.bundle
            channel = interceptor.channel.fileno() if interceptor.channel else 0
        if command.sandbox:
            from mcprig.sandbox.server_sandbox import SandboxNetwork, ServerSandbox

            self.sandbox = ServerSandbox(command, SandboxNetwork(channel, authorities, port))
            self._resources.callback(self.sandbox.remove)
            command = self.sandbox.command
        elif command.read_only:
            from mcprig.sandbox.bubblewrap import with_read_only

            argv = with_read_only(command.read_only, command.argv, command.cwd or ".")
            command = structs.replace(command, argv=tuple(argv))
        return command, (channel,) if channel else ()

    async def wait(self, timeout: float | None = None) -> str:
        """Waits for the process to exit and for its last output. Returns a sentence on how it ended."""
        await asyncio.wait([self.child.exited], timeout=timeout)
        await self.child.drain()
        return f"the server {self.child.describe_exit()}"

    async def stop(self, grace: float, clean_up: float | None = None) -> tuple[StopMethod, tuple[str, ...]]:
        """Returns what ended the process, and the children that outlived it."""
        was_running = not self.child.exited.done()
        grace = grace if was_running and not self.has_ended else 0
        try:
            method, survivors = await self.child.stop(grace, clean_up)
        finally:
            await self._resources.aclose()
        return method if was_running else StopMethod.ITSELF, survivors

    def record_end(self, method: StopMethod, grace: float = 0.0, survivors: tuple[str, ...] = ()) -> None:
        child, recorder, self.has_ended = self.child, self._recorder, True
        recorder.flush_stderr()
        how = child.describe_exit()
        recorder.add(ProcessEnded(recorder.now(), method, how, child.status, grace, survivors))
