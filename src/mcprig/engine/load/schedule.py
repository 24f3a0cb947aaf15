"""Decides whether a session may start another test, and when."""

import asyncio
import math
from time import perf_counter

from mcprig.core.load import LoadSettings
from mcprig.system.clocks import TIMER_SLACK

_TIMER_RESOLUTION = 0.001 + TIMER_SLACK
_MAX_CATCH_UP = 5.0  # seconds after the end, in which calls that were due are still sent


class Schedule:
    """In an open loop a free session takes the call that is due next. So a backlog needs no memory."""

    def __init__(self, load: LoadSettings) -> None:
        self._rate, self._duration = load.arrival_rate, load.duration or math.inf
        self._limit = load.calls or math.inf
        if self._rate and load.duration:
            self._limit = min(self._limit, math.ceil(self._rate * load.duration - 1e-9))
        self._taken = 0
        self.stopped = asyncio.Event()
        self.begin()

    def begin(self) -> None:
        self.began, self._taken_before = perf_counter(), self._taken
        self._end = self.began + self._duration + (min(self._duration, _MAX_CATCH_UP) if self._rate else 0)

    def stop(self) -> None:
        self.stopped.set()
        self._limit = 0

    @property
    def is_open_loop(self) -> bool:
        return self._rate is not None

    @property
    def has_more(self) -> bool:
        return self._taken < self._limit and perf_counter() < self._end

    @property
    def unsent(self) -> int:
        """The calls that were due within the duration, and that no session was free to send."""
        return max(0, int(self._limit) - self._taken) if self._rate and perf_counter() >= self._end else 0

    def take(self, calls: int) -> None:
        """A negative number gives back the calls of a test that ended early."""
        self._taken += calls

    async def wait_and_take(self, calls: int) -> float | None:
        """Returns how long the first of the calls is overdue, or None if the load has been stopped."""
        assert self._rate is not None
        due = self.began + (self._taken - self._taken_before) / self._rate
        self._taken += calls
        if (wait := due - perf_counter()) <= 0:
            return -wait
        try:
            async with asyncio.timeout(wait):
                await self.stopped.wait()
        except TimeoutError:
            return max(0, perf_counter() - due - _TIMER_RESOLUTION)
        return None
