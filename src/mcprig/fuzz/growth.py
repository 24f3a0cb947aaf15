"""Repeats one thing for just as long as it takes to tell whether the server grows with it."""

import asyncio
from bisect import bisect_left
from collections.abc import Awaitable, Callable
from time import monotonic

from mcprig.core.limits import MEGABYTE
from mcprig.core.resource_evidence import ResourceKind, ResourceSeries, ResourceTrend, growth_in
from mcprig.wire.resources import ResourceMonitor

_MIN_REPEATS = 24
_SECONDS_TO_RELEASE = 1.5
# A pool or a cache looks like a leak until it is full, so growth is followed until one of these is reached.
_SECONDS_TO_CONFIRM = 4.0
_REPEATS_TO_CONFIRM = 2000
_ENOUGH = {ResourceKind.MEMORY: 512 * MEGABYTE, ResourceKind.DESCRIPTORS: 300, ResourceKind.CHILDREN: 80}


class GrowthWatch:
    def __init__(self, monitor: ResourceMonitor, least: int, most: int, screen: float, until: float) -> None:
        """Flat resources count after `least` repeats, or after about `screen` seconds if those are slow."""
        self._monitor, self._least, self._most = monitor, max(least, _MIN_REPEATS), most
        self._began, self._screen, self._until = monotonic(), screen, until
        self._warm_up_limit = monitor.warm_up_limit()
        self._memory: list[tuple[float, int]] = []  # and when it was sampled

    async def run(self, repeat: Callable[[], Awaitable[bool]], of_sessions: bool = False) -> ResourceSeries:
        """`repeat` returns whether it can be done again."""

        def sample() -> ResourceSeries:
            self._monitor.sample(0 if of_sessions else done, done if of_sessions else 0)
            return self._monitor.series()

        done = next_sample = 0
        while done < self._most and monotonic() < self._until:
            if done >= next_sample:  # a sample costs as much as a quick call
                next_sample = done + (1 if of_sessions else 3) + done // 20
                if self._is_over(sample(), done):
                    break
            if not await repeat():
                break
            done += 1
        return await after_release(sample, self._until)

    def _is_over(self, series: ResourceSeries, done: int) -> bool:
        if not series.samples:
            return True
        first, last, elapsed = series.samples[0], series.samples[-1], monotonic() - self._began
        self._memory.append((monotonic(), last.memory))
        if any(getattr(last, kind) - getattr(first, kind) > most for kind, most in _ENOUGH.items()):
            return done >= _MIN_REPEATS or last.memory - first.memory > 4 * _ENOUGH[ResourceKind.MEMORY]
        is_a_third_near = done < self._least / 3 < done * 3 * self._screen / max(elapsed, 1e-3)
        if done < self._least and (elapsed < self._screen or is_a_third_near):
            return False
        if grows(series):
            return elapsed > _SECONDS_TO_CONFIRM or done >= _REPEATS_TO_CONFIRM
        if done < _MIN_REPEATS:
            return _MIN_REPEATS * elapsed / max(done, 1) > 4 * self._screen  # it is too slow to repeat
        growth = growth_in(series)
        counts = (growth[ResourceKind.DESCRIPTORS], growth[ResourceKind.CHILDREN])
        if any(each.trend is not ResourceTrend.BOUNDED for each in counts):
            return False
        return is_flat(series) or (elapsed > self._screen / 2 and not self._may_outgrow_its_warm_up())

    def _may_outgrow_its_warm_up(self) -> bool:
        """In the time that is left, at the pace of the latter two thirds."""
        now, memory = self._memory[-1]
        index = bisect_left(self._memory, (now - (now - self._began) * 2 / 3, 0))
        then, earlier = self._memory[max(0, min(index, len(self._memory) - 2))]
        to_come = (memory - earlier) * (self._until - now) / (now - then) if now > then else 0
        return memory - self._memory[0][1] + to_come > self._warm_up_limit


async def after_release(sample: Callable[[], ResourceSeries], deadline: float) -> ResourceSeries:
    """The series, once a server that has grown has had a moment to let go, as it may on a timer."""
    deadline = min(monotonic() + _SECONDS_TO_RELEASE, deadline)
    while grows(series := sample()) and monotonic() < deadline:
        await asyncio.sleep(0.1)
    return series


def grows(series: ResourceSeries) -> bool:
    return any(growth.grows for growth in growth_in(series).values())


def is_flat(series: ResourceSeries) -> bool:
    return {growth.trend for growth in growth_in(series).values()} == {ResourceTrend.BOUNDED}
