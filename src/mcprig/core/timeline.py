"""A load's figures over time, in bounded memory. Timelines from several machines add up."""

import math
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct, field

from mcprig.core.histogram import Histogram, Percentiles

MAX_INTERVALS = 64
_FIRST_WIDTH = 0.125  # seconds. It only ever doubles, so any two timelines can be brought to one width
_FEW_INTERVALS, _FEW_CALLS = 12, 20  # a slow load gets wider ones, or a steady rate would look uneven
_BITS = 6  # fewer than a whole load's histogram has, since a report holds one for each interval


class IntervalCounts(Struct):
    calls: int = 0
    errors: int = 0
    latencies: Histogram = field(default_factory=Histogram)
    memory: int | None = None  # the highest sample, in bytes

    def add_latency(self, seconds: float) -> None:
        value, latencies = int(seconds * 1e6), self.latencies
        if value > latencies.highest:
            latencies.highest = value
        if (dropped := value.bit_length() - _BITS) > 0:
            value = value >> dropped << dropped | 1 << dropped - 1  # the middle of its bucket
        latencies.counts[value] = latencies.counts.get(value, 0) + 1

    @classmethod
    def of_all(cls, counts: Sequence["IntervalCounts"]) -> "IntervalCounts":
        """Memory is not added up, since several parts may have watched one server."""
        return cls(
            sum(each.calls for each in counts),
            sum(each.errors for each in counts),
            Histogram.of_all(each.latencies for each in counts),
            max((each.memory for each in counts if each.memory), default=None),
        )


class Timeline(Struct, kw_only=True):
    """What one machine measured for one spec, in intervals of equal width."""

    spec: str
    began: float = 0.0  # by the clock of that machine
    seconds: float = 0.0
    width: float = _FIRST_WIDTH
    intervals: list[IntervalCounts] = []

    def at(self, elapsed: float) -> IntervalCounts:
        """The interval that has this moment. When there are too many, each two become one."""
        while (index := int(elapsed / self.width)) >= MAX_INTERVALS:
            self.intervals, self.width = self.in_width(2 * self.width), 2 * self.width
        while index >= len(self.intervals):
            self.intervals.append(IntervalCounts())
        return self.intervals[index]

    def extend_to(self, elapsed: float) -> None:
        self.at(elapsed)
        self.seconds = elapsed

    def in_width(self, width: float) -> list[IntervalCounts]:
        step, intervals = round(width / self.width), self.intervals
        return [IntervalCounts.of_all(intervals[at : at + step]) for at in range(0, len(intervals), step)]


class LoadSoFar(Struct):
    """What is stored of one spec's load while it goes on."""

    sessions: int  # that are open
    timeline: Timeline


def total_of(parts: Sequence[LoadSoFar]) -> IntervalCounts:
    return IntervalCounts.of_all([each for part in parts for each in part.timeline.intervals])


class LoadInterval(Struct, kw_only=True):
    """The calls whose tests ended in one interval of a load."""

    start: float  # seconds since the load began
    seconds: float
    calls: int
    errors: int
    latency_ms: Percentiles | None  # None if no call was timed
    memory: int | None  # bytes. None if there is no sample


def intervals_of(timelines: Sequence[Timeline]) -> list[LoadInterval]:
    """Joins the parts of a load. A time in which none of them was sending has no interval."""
    if not (timelines := [each for each in timelines if each.seconds]):
        return []
    began, width = min(each.began for each in timelines), max(each.width for each in timelines)
    span = max(each.began - began + each.seconds for each in timelines)
    calls = sum(interval.calls for each in timelines for interval in each.intervals)
    while span / width > min(MAX_INTERVALS, max(_FEW_INTERVALS, calls / _FEW_CALLS)):
        width *= 2
    counts = defaultdict[int, list[IntervalCounts]](list)
    lengths = defaultdict[int, dict[str, float]](dict)  # parts of a spec run side by side, and specs in turn
    for timeline in timelines:
        first = round((timeline.began - began) / width)
        last = math.ceil(timeline.seconds / width) - 1
        for index, interval in enumerate(timeline.in_width(width)):
            own = min(index, last)
            counts[first + own].append(interval)
            by_spec, length = lengths[first + own], min(width, timeline.seconds - own * width)
            by_spec[timeline.spec] = max(length, by_spec.get(timeline.spec, 0))
    seconds = {index: sum(by_spec.values()) for index, by_spec in lengths.items()}
    for index in sorted(counts, reverse=True):
        if seconds[index] < width / 2 and index - 1 in counts:  # too short for a rate of its own
            counts[index - 1] += counts.pop(index)
            seconds[index - 1] += seconds[index]
    return [_interval(index * width, seconds[index], counts[index]) for index in sorted(counts)]


def _interval(start: float, seconds: float, counts: Sequence[IntervalCounts]) -> LoadInterval:
    total = IntervalCounts.of_all(counts)
    return LoadInterval(
        start=start,
        seconds=max(round(seconds, 6), 1e-6),
        calls=total.calls,
        errors=total.errors,
        latency_ms=total.latencies.in_ms() if total.latencies.counts else None,
        memory=total.memory,
    )
