"""Workers that are started ahead of time. Each is used once, so nothing of one run is left for the next."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from mcprig.workspaces.worker import Worker

_MOST_PARKED = 4
IDLE_SECONDS = 120.0


class WorkerPool:
    def __init__(self) -> None:
        self._parked: dict[str, tuple[str, Worker, asyncio.TimerHandle]] = {}  # by owner, with what it fits
        self._chores: set[asyncio.Task[None]] = set()

    def take(self, owner: str, key: str) -> Worker | None:
        if (parked := self._parked.pop(owner, None)) is None:
            return None
        fits, worker, timer = parked
        timer.cancel()
        if fits == key and not worker.has_exited:
            return worker
        self.end(worker)
        return None

    def park(self, owner: str, key: str, worker: Worker) -> None:
        self.drop(owner)
        self._parked[owner] = (
            key,
            worker,
            asyncio.get_running_loop().call_later(IDLE_SECONDS, self.drop, owner),
        )
        if len(self._parked) > _MOST_PARKED:
            self.drop(next(iter(self._parked)))

    def drop(self, owner: str) -> None:
        self.take(owner, "")

    def end(self, worker: Worker) -> None:
        self.later(worker.end())

    def later(self, chore: Coroutine[Any, Any, None]) -> None:
        """The answer does not wait for it."""
        self._chores.add(task := asyncio.create_task(chore))
        task.add_done_callback(self._chores.discard)

    async def settle(self) -> None:
        while self._chores:
            await asyncio.wait(self._chores)

    async def close(self) -> None:
        await self.settle()
        for owner in list(self._parked):
            self.drop(owner)
        await self.settle()
