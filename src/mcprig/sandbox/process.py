"""One child process with pipes, in a process group of its own."""

import asyncio
import os
import select
import signal
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Self, cast

from mcprig.core.errors import UsageError
from mcprig.core.evidence import StopMethod
from mcprig.core.target import Command
from mcprig.sandbox.environment import environment_for, locate
from mcprig.sandbox.group_killer import GroupKiller
from mcprig.sandbox.permit import require_permitted

_SIGTERM_TIMEOUT = 2.0
_DRAIN_TIMEOUT = 0.2
_CHUNK_BYTES = 1 << 16


class _DirectPipeReader(asyncio.Protocol):
    """Passes data on at once. The subprocess transport would queue it for a turn of the event loop."""

    def __init__(
        self, transport: asyncio.BaseTransport, reader: Callable[[bytes], None], on_loss: Callable[[], None]
    ) -> None:
        self._reader = reader
        self._on_loss = on_loss
        self._replaced = transport.get_protocol()
        transport.set_protocol(self)

    def data_received(self, data: bytes) -> None:
        self._reader(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._on_loss()
        self._replaced.connection_lost(exc)


class Process(asyncio.SubprocessProtocol):
    def __init__(self, on_stdout: Callable[[bytes], None], on_stderr: Callable[[bytes], None]) -> None:
        loop = asyncio.get_running_loop()
        self._readers = {1: on_stdout, 2: on_stderr}
        self._polled: dict[int, Callable[[bytes], None]] = {}
        self.exited: asyncio.Future[None] = loop.create_future()
        self.stdout_closed: asyncio.Future[None] = loop.create_future()
        self._stderr_closed: asyncio.Future[None] = loop.create_future()

    @classmethod
    async def start(
        cls,
        command: Command,
        on_stdout: Callable[[bytes], None],
        on_stderr: Callable[[bytes], None],
        pass_fds: tuple[int, ...] = (),
    ) -> Self:
        require_permitted(command)
        process = cls(on_stdout, on_stderr)
        try:
            await asyncio.get_running_loop().subprocess_exec(
                lambda: process,
                locate(command),
                *command.argv[1:],
                env=environment_for(command),
                cwd=command.cwd,
                start_new_session=True,
                pass_fds=pass_fds,
            )
        except (OSError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise UsageError(f"cannot start {command.argv[0]}: {reason}") from error
        return process

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        group_killer = GroupKiller(pid := self._transport.get_pid())
        from mcprig.sandbox.tree import ProcessTree  # psutil loads while the child is starting

        self._tree = ProcessTree(pid, group_killer)
        self._poller = select.poll() if sys.platform == "linux" else None
        for number in (2, 1):  # stderr first: it was written before the answer
            pipe = self._transport.get_pipe_transport(number)
            if pipe and self._poller and not pipe.is_closing():
                _DirectPipeReader(pipe, self._readers[number], self._stop_polling)
                descriptor = pipe.get_extra_info("pipe").fileno()
                self._poller.register(descriptor, select.POLLIN)
                self._polled[descriptor] = self._readers[number]

    def _stop_polling(self) -> None:
        self._poller = None

    def read_now(self, milliseconds: int) -> None:
        """Blocks for output without the event loop, whose turns take longer than a quick server does."""
        if self._poller:
            for descriptor, events in self._poller.poll(milliseconds):
                if events == select.POLLIN:  # the end of a pipe is left to the loop
                    self._polled[descriptor](os.read(descriptor, _CHUNK_BYTES))

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._readers[fd](data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd:
            (self.stdout_closed if fd == 1 else self._stderr_closed).set_result(None)

    def process_exited(self) -> None:
        self.exited.set_result(None)

    @property
    def pid(self) -> int:
        return self._transport.get_pid()

    @property
    def status(self) -> int | None:
        return self._transport.get_returncode()

    def describe_exit(self) -> str:
        if self.status is None:
            return "closed its stdout"
        if self.status < 0:
            with suppress(ValueError):
                return f"was killed by {signal.Signals(-self.status).name}"
        return f"exited with status {self.status}"

    def write(self, data: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data)

    def close_stdin(self) -> None:
        self._stdin.close()

    def has_unread_input(self) -> bool | None:
        """Whether bytes are still waiting in its stdin. None where the system does not say."""
        if sys.platform != "linux" or self._stdin.is_closing():
            return None
        import fcntl
        import termios

        pipe = self._stdin.get_extra_info("pipe")
        is_socket = stat.S_ISSOCK(os.fstat(pipe.fileno()).st_mode)  # as Python 3.11.0 makes it
        return any(fcntl.ioctl(pipe, termios.TIOCOUTQ if is_socket else termios.FIONREAD, bytes(4)))

    async def drain(self) -> None:
        """Waits for the last output. A child that inherited the pipes can hold them open for ever."""
        await asyncio.wait([self.stdout_closed, self._stderr_closed], timeout=_DRAIN_TIMEOUT)

    async def stop(
        self, timeout: float, after_sigterm: float | None = None
    ) -> tuple[StopMethod, tuple[str, ...]]:
        """Closes stdin, then sends SIGTERM, then SIGKILL. Returns which worked, and the children left."""
        try:
            self._tree.record_descendants()
            stop = StopMethod.EOF
            self.close_stdin()
            if not await self._exits_within(timeout):
                stop = StopMethod.SIGTERM
                self._tree.terminate()
                if not await self._exits_within(after_sigterm or min(_SIGTERM_TIMEOUT, max(timeout, 0.5))):
                    stop = StopMethod.SIGKILL
            survivors = await self._survivors(min(timeout, 1.0)) if stop is StopMethod.EOF else ()
            self._tree.kill()
            await self.drain()
            return stop, survivors
        finally:  # also when a wait above is cancelled
            await self.kill()

    async def kill(self) -> None:
        self._tree.kill()
        await self._exits_within(_SIGTERM_TIMEOUT)
        self._tree.reap()
        self._transport.close()

    async def _exits_within(self, timeout: float) -> bool:
        if not self.exited.done():
            await asyncio.wait([self.exited], timeout=timeout)
        return self.exited.done()

    async def _survivors(self, timeout: float) -> tuple[str, ...]:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + timeout
        while (names := self._tree.running_names()) and loop.time() < deadline:
            await asyncio.sleep(0.02)
        return names
