"""The transport to a server object in this process.

Messages pass as JSON, so the rules see them as a host would.
"""

import asyncio
import re
import sys
import traceback
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mcprig.core.evidence import NoResponseReason, ProcessEnded, StdinClosing, StopMethod
from mcprig.core.target import ServerObject, TransportKind
from mcprig.sandbox.loop_thread import LoopThread
from mcprig.wire.objects.output import output_to
from mcprig.wire.objects.sdk import serve_connection
from mcprig.wire.transport import PendingExchange, Receiver, Transport

_MIN_CLOSE_TIMEOUT = 2.0  # the system cleans up after a process, but not after a server object
_CLOSED_STREAM_ERROR = re.compile(r"^anyio\.\w+ResourceError", re.MULTILINE)  # we closed mid-response
_DEBUGGERS = ("bdb.py", "pydevd.py")


_threads: dict[int, LoopThread] = {}


def _thread_of(instance: object) -> LoopThread:
    """Each object gets its own thread, so a blocking tool delays neither other servers nor our timeouts."""
    if id(instance) not in _threads:
        _threads[id(instance)] = thread = LoopThread("mcprig server")
        with suppress(TypeError):  # None, for a server that could not be imported
            weakref.finalize(instance, _release, id(instance), thread).atexit = False
    return _threads[id(instance)]


def _release(key: int, thread: LoopThread) -> None:
    if _threads.get(key) is thread:
        del _threads[key]
    thread.stop()


class InProcessTransport(Transport):
    kind = TransportKind.IN_PROCESS

    def __init__(self, target: ServerObject) -> None:
        super().__init__()
        self._target = target
        self._inbox: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._is_closing = False

    async def start(self, receiver: Receiver) -> None:
        self._receiver = receiver
        self._client_loop = asyncio.get_running_loop()
        self._server_loop = self._target.loop or _thread_of(self._target.instance).loop
        self._ended: asyncio.Future[None] = self._client_loop.create_future()
        self._serving = asyncio.run_coroutine_threadsafe(self._serve(), self._server_loop)

    def send(self, pending: PendingExchange) -> None:
        _call_soon(self._server_loop, self._inbox.put_nowait, pending.exchange.request.raw)
        if not pending.awaited and pending.exchange.intent is None:
            self._receiver.settle(pending)

    def is_paused(self) -> bool:
        return any(
            frame.f_code.co_filename.endswith(_DEBUGGERS)
            for top in sys._current_frames().values()
            for frame, _ in traceback.walk_stack(top)
            if frame.f_code.co_name
            in ("trace_dispatch", "do_wait_suspend", "dispatch_line", "dispatch_opcode")
        )

    async def close(self, grace: float) -> None:
        self._is_closing = True
        self._receiver.recorder.add(StdinClosing(self._receiver.recorder.now()))
        _call_soon(self._server_loop, self._inbox.put_nowait, None)
        await asyncio.wait([self._ended], timeout=max(grace, _MIN_CLOSE_TIMEOUT))
        if not self._ended.done():
            with suppress(RuntimeError):
                self._serving.cancel()
            await asyncio.wait([self._ended], timeout=0.5)
        if not self._ended.done() and self._target.loop is None:
            _threads.pop(id(self._target.instance), None)  # a tool blocks the thread, so it is not reused

    async def _serve(self) -> None:
        """Runs on the server's loop."""
        failure = self._target.failure
        try:
            if failure is None:
                with output_to(self._on_output):
                    await serve_connection(self._target.instance, self._inbox.get, self._on_message)
        except asyncio.CancelledError:
            raise
        except BaseException as error:  # sys.exit() in a tool, too
            failure = "".join(traceback.format_exception(_innermost(error)))
        finally:
            _call_soon(self._client_loop, self._on_end, failure)

    def _on_message(self, raw: bytes) -> None:
        if len(raw) > self._receiver.limits.message_bytes:
            _call_soon(self._client_loop, self._receiver.refuse_too_large, raw[:1024])
        else:
            _call_soon(self._client_loop, self._receiver.receive, raw)

    def _on_output(self, text: str) -> None:
        _call_soon(self._client_loop, self._receiver.recorder.add_stderr, text.encode(errors="replace"))

    def _on_end(self, failure: str | None) -> None:
        recorder = self._receiver.recorder
        recorder.add_stderr((failure or "").encode(errors="replace"))
        recorder.flush_stderr()
        self._ended.set_result(None)
        if not self._is_closing:
            how = "raised an exception" if failure else "stopped"
            recorder.add(ProcessEnded(recorder.now(), StopMethod.ITSELF, how))
            self._receiver.lose(NoResponseReason.CLOSED, f"the server {how}")
        elif failure and not _CLOSED_STREAM_ERROR.search(failure):
            recorder.add(
                ProcessEnded(recorder.now(), StopMethod.EOF, "raised an exception as it shut down", status=1)
            )


def _innermost(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _call_soon(loop: asyncio.AbstractEventLoop, function: Callable[[Any], object], argument: Any) -> None:
    with suppress(RuntimeError):  # that loop has closed
        loop.call_soon_threadsafe(function, argument)
