"""How many things run at once, and how fast tools are called."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


async def run_until_stopped(work: Iterable[Awaitable[Any]], stop: asyncio.Event | None = None) -> bool:
    """Runs all of it at once, and returns whether it finished. However this ends, no task is left running."""
    tasks = list(map(asyncio.ensure_future, work))
    stopped: asyncio.Future[Any] = asyncio.create_task((stop or asyncio.Event()).wait())
    together: asyncio.Future[Any] = asyncio.gather(*tasks)
    try:
        await asyncio.wait([together, stopped], return_when=asyncio.FIRST_COMPLETED)
        if together.done():
            together.result()
        return together.done()
    finally:
        for task in (stopped, *tasks):
            task.cancel()
        await asyncio.gather(together, *tasks, return_exceptions=True)


async def run_in_pool(
    items: Iterable[T],
    work: Callable[[T], Awaitable[object]],
    workers: int,
    stop: asyncio.Event | None = None,
) -> bool:
    """Takes each item only when a worker is free. Returns whether all of them were done."""
    waiting = iter(items)

    async def worker() -> None:
        for item in waiting:
            await work(item)
            await asyncio.sleep(0)  # work that is refused at once never waits, and Ctrl-C must get a turn

    return await run_until_stopped((worker() for _ in range(max(1, workers))), stop)


class ConcurrencyLimit:
    """A semaphore whose size can change. Sessions enter in the order in which they asked."""

    def __init__(self, size: int, *, first_alone: bool) -> None:
        self.size = size
        self._first_alone = first_alone
        self._held: set[Slot] = set()
        self._queue = asyncio.Lock()
        self._changed = asyncio.Event()

    def first_has_started(self) -> None:
        """Two `npx` that download one package at once can corrupt its cache, so the others waited."""
        self._first_alone = False
        self._changed.set()

    async def acquire(self, slot: "Slot") -> None:
        if slot in self._held:
            return
        async with self._queue:
            while len(self._held) >= (1 if self._first_alone else self.size):
                self._changed.clear()
                await self._changed.wait()
            slot.was_shared = bool(self._held)
            for other in self._held:
                other.was_shared = True
            self._held.add(slot)

    def release(self, slot: "Slot") -> None:
        self._held.discard(slot)
        slot.was_shared = False
        self._changed.set()


class Slot:
    """One session's place under a `ConcurrencyLimit`."""

    was_shared = False  # another session ran at some time while this slot was held


class RateLimit(Protocol):
    async def wait(self) -> None: ...


class LocalRateLimit:
    def __init__(self, rate: float | None) -> None:
        self._interval = 1 / rate if rate else 0.0
        self._next = 0.0

    async def wait(self) -> None:
        if self._interval:
            now = asyncio.get_running_loop().time()
            turn = max(now, self._next)
            self._next = turn + self._interval
            await asyncio.sleep(turn - now)
