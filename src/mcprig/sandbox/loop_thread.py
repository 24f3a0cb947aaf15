"""An event loop on a thread of its own."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class LoopThread:
    """The thread is a daemon, so that code which hangs on it cannot keep the process alive."""

    def __init__(
        self, name: str, new_loop: Callable[[], asyncio.AbstractEventLoop] = asyncio.new_event_loop
    ) -> None:
        made: Future[asyncio.AbstractEventLoop] = Future()
        self.thread = threading.Thread(target=self._run, args=[new_loop, made], name=name, daemon=True)
        self.thread.start()
        self.loop = made.result()

    def submit(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    def stop(self) -> None:
        self.loop.call_soon_threadsafe(self.loop.stop)

    def _run(
        self, new_loop: Callable[[], asyncio.AbstractEventLoop], made: Future[asyncio.AbstractEventLoop]
    ) -> None:
        """On Windows, a loop that is made on the main thread keeps Ctrl-C from waking the one there."""
        try:
            self.loop = new_loop()
        except OSError as error:
            made.set_exception(error)
            return
        made.set_result(self.loop)
        asyncio.set_event_loop(self.loop)
        while True:
            try:
                self.loop.run_forever()
                break
            except (SystemExit, KeyboardInterrupt):  # asyncio re-raises these, but the task holds them too
                continue
        for task in (pending := asyncio.all_tasks(self.loop)):
            task.cancel()
        if pending:
            self.loop.run_until_complete(asyncio.wait(pending, timeout=1))
        self.loop.close()
