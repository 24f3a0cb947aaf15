"""One child process with pipes, which is ended with all that it has started."""

import asyncio
import os
from collections.abc import Callable, Mapping
from typing import Self, TypeVar, cast

from mcprig.core.errors import UsageError
from mcprig.core.evidence import StopMethod
from mcprig.core.target import Command
from mcprig.sandbox.environment import environment_for, locate
from mcprig.sandbox.permit import require_permitted
from mcprig.system.pipes import READABLE, has_unread_bytes, new_poller
from mcprig.system.programs import as_started, describe_status
from mcprig.system.trees import start_options, tree_of

T = TypeVar("T")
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
        self._start_failure: OSError | None = None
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
        defaults: Mapping[str, str] = {},
    ) -> Self:
        """`defaults` are variables that it gets unless it has them anyway."""
        require_permitted(command)
        process = cls(on_stdout, on_stderr)
        try:
            variables = {**defaults, **environment_for(command)}
            argv, env = as_started([locate(command), *command.argv[1:]], variables)
            await asyncio.get_running_loop().subprocess_exec(
                lambda: process, *argv, env=env, cwd=command.cwd, pass_fds=pass_fds, **start_options()
            )
            if process._start_failure:
                raise process._start_failure
        except (OSError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise UsageError(f"cannot start {command.argv[0]}: {reason}") from error
        return process

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        try:
            self._tree = tree_of(self.pid)
        except OSError as error:  # the loop would only log it
            self._start_failure = error
            transport.close()
        self._poller = new_poller()
        for number in (2, 1):  # stderr first: it was written before the answer
            pipe = self._transport.get_pipe_transport(number)
            if pipe and self._poller and not pipe.is_closing():
                _DirectPipeReader(pipe, self._readers[number], self._stop_polling)
                descriptor = pipe.get_extra_info("pipe").fileno()
                self._poller.register(descriptor, READABLE)
                self._polled[descriptor] = self._readers[number]

    def _stop_polling(self) -> None:
        self._poller = None

    def read_now(self, milliseconds: int) -> None:
        """Blocks for output without the event loop, whose turns take longer than a quick server does."""
        if self._poller:
            for descriptor, events in self._poller.poll(milliseconds):
                if events == READABLE:  # the end of a pipe is left to the loop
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
        return "closed its stdout" if self.status is None else describe_status(self.status)

    def write(self, data: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data)

    def close_stdin(self) -> None:
        self._stdin.close()

    def has_unread_input(self) -> bool | None:
        """Whether bytes are still waiting in its stdin. None where the system does not say."""
        return None if self._stdin.is_closing() else has_unread_bytes(self._stdin.get_extra_info("pipe"))

    async def drain(self) -> None:
        """Waits for the last output. A child that inherited the pipes can hold them open for ever."""
        await asyncio.wait([self.stdout_closed, self._stderr_closed], timeout=_DRAIN_TIMEOUT)

    async def stop(self, timeout: float, clean_up: float | None = None) -> tuple[StopMethod, tuple[str, ...]]:
        """Closes stdin, then sends SIGTERM, then SIGKILL. Returns which worked, and the children left.

        A program that is not stopped through its stdin gets `clean_up` seconds, on Windows after a Ctrl-C.
        """
        try:
            self._tree.record_descendants()
            stop = StopMethod.EOF
            self.close_stdin()
            if not await self._exits_within(timeout):
                stop = StopMethod.SIGTERM
                (self._tree.interrupt if clean_up else self._tree.terminate)()
                if not await self._exits_within(clean_up or min(_SIGTERM_TIMEOUT, max(timeout, 0.5))):
                    stop = StopMethod.SIGKILL
            survivors = (
                await _lasting(self._tree.running_names, min(timeout, 1.0)) if stop is StopMethod.EOF else ()
            )
            self._tree.kill()
            await self.drain()
            return stop, survivors
        finally:  # also when a wait above is cancelled
            await self.kill()

    async def kill(self) -> None:
        self._tree.kill()
        await self._exits_within(_SIGTERM_TIMEOUT)
        await _lasting(self._tree.is_ending, _SIGTERM_TIMEOUT)
        self._tree.reap()
        self._transport.close()

    async def _exits_within(self, timeout: float) -> bool:
        if not self.exited.done():
            await asyncio.wait([self.exited], timeout=timeout)
        return self.exited.done()


async def _lasting(look: Callable[[], T], timeout: float) -> T:
    """Waits until `look` finds nothing. Returns what it found last."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + timeout
    while (found := look()) and loop.time() < deadline:
        await asyncio.sleep(0.02)
    return found
