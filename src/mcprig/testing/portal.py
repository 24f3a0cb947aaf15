"""All of the API's I/O runs on one private loop.

Sync code, asyncio and Trio each wait for it in their own way.
"""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextvars import copy_context
from functools import cache
from threading import Lock, Thread
from typing import Any, TypeVar

from mcprig.sandbox.loop_thread import LoopThread
from mcprig.system.loops import new_loop

T = TypeVar("T")
_CLEAN_UP_TIMEOUT = 5.0


@cache
def portal() -> LoopThread:
    return LoopThread("mcprig client", new_loop)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=portal.cache_clear)


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """With a bare lock: a `concurrent.futures.Future` would cost more than a quick call does."""
    __tracebackhide__ = True
    loop, done = portal().loop, Lock()
    tasks: list[asyncio.Task[None]] = []
    results: list[T] = []
    errors: list[BaseException] = []

    async def run() -> None:
        try:
            results.append(await work)
        except BaseException as error:
            errors.append(error)
        finally:
            done.release()

    done.acquire()
    loop.call_soon_threadsafe(lambda: tasks.append(loop.create_task(run())))
    try:
        done.acquire()
    except BaseException:  # Ctrl-C, or a test's time is up
        loop.call_soon_threadsafe(lambda: tasks[0].cancel())
        done.acquire(timeout=_CLEAN_UP_TIMEOUT)
        raise
    if errors:
        raise _without_our_frames(errors[0])
    return results[0]


async def in_daemon_thread(work: Callable[..., T], *arguments: Any) -> T:
    """For a test's code, which may never return. Python would wait for the loop's own threads at its exit."""
    future: Future[T] = Future()

    def run() -> None:
        __tracebackhide__ = True
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work(*arguments))
            except BaseException as error:
                future.set_exception(error)

    Thread(target=copy_context().run, args=[run], name="mcprig mock", daemon=True).start()
    return await asyncio.wrap_future(future)


def _without_our_frames(error: BaseException) -> BaseException:
    is_ours = type(error).__module__.startswith("mcprig.")
    return error.with_traceback(None) if is_ours else error


class CallerLoop:
    """The event loop of the async code that is calling."""

    def __init__(self) -> None:
        self.loop: asyncio.AbstractEventLoop | None = None
        try:
            self.loop = asyncio.get_running_loop()
        except RuntimeError:
            self._trio = sys.modules["trio"]
            self._token = self._trio.lowlevel.current_trio_token()

    async def wait_for(self, work: Coroutine[Any, Any, T], *, must_finish: bool = False) -> T:
        """With `must_finish`, the work goes on even if the wait is cancelled."""
        __tracebackhide__ = True
        future = portal().submit(work)
        try:
            return await (
                asyncio.shield(asyncio.wrap_future(future)) if self.loop else self.in_thread(future.result)
            )
        except BaseException as error:
            if not must_finish:
                future.cancel()
            _without_our_frames(error)
            raise

    async def in_thread(self, work: Callable[[], T]) -> T:
        if self.loop:
            return await asyncio.to_thread(work)
        result: T = await self._trio.to_thread.run_sync(work, abandon_on_cancel=True)
        return result

    def run(self, awaitable: Awaitable[T]) -> T:
        """From another thread."""

        async def awaited() -> T:
            return await awaitable

        if self.loop:
            return asyncio.run_coroutine_threadsafe(awaited(), self.loop).result()
        result: T = self._trio.from_thread.run(awaited, trio_token=self._token)
        return result
