"""How many sessions run at once, and how fast they call tools."""

import asyncio
from typing import Protocol


class Slot:
    was_crowded = False  # another session ran at some time while this one did


class ConcurrencyLimit:
    """A semaphore whose width can change. Sessions enter in the order in which they asked."""

    def __init__(self, width: int, *, first_alone: bool) -> None:
        self._width = width
        self._first_alone = first_alone
        self._seats: set[Slot] = set()
        self._queue = asyncio.Lock()
        self._changed = asyncio.Event()

    async def enter(self) -> Slot:
        async with self._queue:
            while len(self._seats) >= (1 if self._first_alone else self._width):
                self._changed.clear()
                await self._changed.wait()
            seat = Slot()
            self._seats.add(seat)
            for taken in self._seats if len(self._seats) > 1 else ():
                taken.was_crowded = True
            return seat

    def leave(self, seat: Slot) -> None:
        self._seats.discard(seat)
        self._changed.set()

    def first_has_started(self) -> None:
        """Two `npx` that download one package at once can corrupt its cache, so the others waited."""
        self._first_alone = False
        self._changed.set()

    def widen(self, width: int) -> None:
        self._width = width

    def narrow(self) -> None:
        self._width = 1


class SlotHolder:
    """A session's right to a seat, which it gives up while it waits for another session."""

    def __init__(self, gate: ConcurrencyLimit) -> None:
        self._gate = gate
        self._seat: Slot | None = None

    async def take(self) -> Slot:
        self._seat = self._seat or await self._gate.enter()
        return self._seat

    @property
    def was_crowded(self) -> bool:
        return self._seat is not None and self._seat.was_crowded

    def leave(self) -> None:
        if self._seat:
            self._gate.leave(self._seat)
            self._seat = None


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
