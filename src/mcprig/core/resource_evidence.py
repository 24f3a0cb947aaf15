"""What a server's processes held while it worked, and whether that keeps growing."""

from bisect import bisect_left
from collections.abc import Callable
from enum import StrEnum, auto
from itertools import groupby, pairwise, starmap
from operator import attrgetter

from msgspec import Struct

from mcprig.core.limits import MEGABYTE
from mcprig.core.record import UntracedRecord

_PARTS = 5  # of a run. The first is its warm-up
_MIN_SAMPLES = 7
_MIN_WORK = 20
_MIN_SHARE_OF_SLOPE = 0.3
_BYTES_PER_WRITTEN_BYTE = 4
_BYTES_PER_WRITE = 2048
_BYTES_PER_CONNECTION = 64 * 1024  # what the calls in flight on it may hold, and leave to a collector

_Point = tuple[int, int]  # the work so far, and a value


class ResourceKind(StrEnum):
    MEMORY = auto()
    DESCRIPTORS = auto()
    CHILDREN = auto()

    def amount(self, number: float) -> str:
        """With its unit, as in "2.1 MB" or "3 descriptors"."""
        if self is ResourceKind.MEMORY:
            unit, size = ("MB", MEGABYTE) if number >= MEGABYTE else ("KB", 1024)
            return f"{_rounded(number / size)} {unit}"
        one, many = ("child process", "child processes")
        if self is ResourceKind.DESCRIPTORS:
            one, many = "descriptor", "descriptors"
        return f"{_rounded(number)} {one if _rounded(number) == '1' else many}"


class ResourceTrend(StrEnum):
    BOUNDED = auto()
    GROWS = auto()
    UNDECIDED = auto()  # it rose, but no more than warm-up or a collector may make it
    TOO_FEW_SAMPLES = auto()


class ResourceSample(Struct, frozen=True, array_like=True):
    calls: int
    sessions: int  # that were opened and ended
    memory: int  # bytes
    descriptors: int
    children: int
    warm_up_memory: int = 0  # how much of the growth so far the processes' runtimes may account for
    own_descriptors: int = 0  # of mcprig, whose every connection takes one of the server's too
    generation: int = 0  # changes when a server process starts or ends


class ResourceSeries(UntracedRecord):
    samples: list[ResourceSample]
    peaks: dict[ResourceKind, int] = {}  # also of the samples that were not kept
    tool: str | None = None  # if only one was called
    of_failures: bool = False  # the calls were ones that the tool refuses
    written: int = 0  # bytes of arguments that went to tools which may rightly store them


class ResourceGrowth(Struct, frozen=True, kw_only=True):
    first: int
    last: int
    peak: int
    trend: ResourceTrend
    # After the warm-up. Where calls and sessions rose together, either could be the cause.
    per_call: float | None = None
    per_session: float | None = None

    @property
    def grows(self) -> bool:
        return self.trend is ResourceTrend.GROWS


class _Tolerance(Struct, frozen=True):
    """Growth under these is no leak."""

    noise: float
    total: float
    per_unit: float  # for each call or session
    per_connection: float  # for each connection that mcprig opened meanwhile


_TOLERANCES = {
    ResourceKind.MEMORY: _Tolerance(MEGABYTE / 4, 4 * MEGABYTE, 1024, MEGABYTE),
    ResourceKind.DESCRIPTORS: _Tolerance(2, 32, 0.001, 3),
    ResourceKind.CHILDREN: _Tolerance(2, 16, 0.001, 1),
}


def growth_in(series: ResourceSeries) -> dict[ResourceKind, ResourceGrowth]:
    """Empty if there is no sample at all."""
    if not series.samples:
        return {}
    generations = (list(each) for _, each in groupby(series.samples, lambda sample: sample.generation))
    longest = max(generations, key=lambda samples: _work(samples[-1]) - _work(samples[0]))
    # While no work ends the server is idle or stuck, and the last sample of such a time is the calmest.
    samples = list({_work(sample): sample for sample in longest}.values())
    return {resource: _growth_of(resource, series, samples) for resource in ResourceKind}


def _growth_of(
    resource: ResourceKind, series: ResourceSeries, samples: list[ResourceSample]
) -> ResourceGrowth:
    values = [getattr(sample, resource) for sample in series.samples]
    trend, slope = _trend_of(resource, samples, series.written)
    start, end = samples[0], samples[-1]
    rise = slope * (_work(end) - _work(start))
    calls, sessions = end.calls - start.calls, end.sessions - start.sessions
    return ResourceGrowth(
        first=values[0],
        last=values[-1],
        peak=max(series.peaks.get(resource, 0), *values),
        trend=trend,
        per_call=rise / calls if rise and calls else None,
        per_session=rise / sessions if rise and sessions else None,
    )


def _trend_of(
    resource: ResourceKind, samples: list[ResourceSample], written: int
) -> tuple[ResourceTrend, float]:
    """Also returns the growth for each unit of work."""
    first, last = samples[0], samples[-1]
    work = _work(last) - _work(first)
    if len(samples) < _MIN_SAMPLES or work < _MIN_WORK:
        return ResourceTrend.TOO_FEW_SAMPLES, 0.0
    tolerance, parts, value = _TOLERANCES[resource], _parts_of(samples), attrgetter(resource)
    lows = _low_points(parts, value)
    slope = _slope(lows[0], lows[-1])
    own = _low_points(parts, attrgetter("own_descriptors"))
    allowed = tolerance.total + tolerance.per_connection * max(0, _slope(own[0], own[-1]) * work)
    if resource is ResourceKind.MEMORY:
        stored = written and _BYTES_PER_WRITTEN_BYTE * written + _BYTES_PER_WRITE * (last.calls - first.calls)
        allowed += last.warm_up_memory + stored + _BYTES_PER_CONNECTION * own[-1][1]
    # The slope leaves out a jump at the start, such as a library that the first call loads.
    is_large = min(slope * work, max(map(value, parts[-1])) - value(first)) > allowed
    is_steady = min(starmap(_slope, pairwise(lows))) >= _MIN_SHARE_OF_SLOPE * slope
    if is_large and is_steady:
        return ResourceTrend.GROWS if slope >= tolerance.per_unit else ResourceTrend.UNDECIDED, slope
    has_settled = min(slope, _slope(lows[-3], lows[-1])) < tolerance.per_unit
    if has_settled or lows[-1][1] - lows[0][1] < tolerance.noise:
        return ResourceTrend.BOUNDED, 0.0
    return ResourceTrend.UNDECIDED, slope


def _parts_of(samples: list[ResourceSample]) -> list[list[ResourceSample]]:
    """The parts after the warm-up. They are of equal work, unless that would leave one with no sample."""
    first, last = _work(samples[0]), _work(samples[-1])
    shares = [part / _PARTS for part in range(1, _PARTS)]
    edges = [bisect_left(samples, first + share * (last - first), key=_work) for share in shares]
    if len(set(edges)) < len(edges):
        edges = [int(share * len(samples)) for share in shares]
    return [samples[start:end] for start, end in pairwise([*edges, len(samples)])]


def _low_points(parts: list[list[ResourceSample]], value: Callable[[ResourceSample], int]) -> list[_Point]:
    """A collector makes the peaks meaningless, but no collection goes below what is really held."""
    lowest = (min(reversed(part), key=value) for part in parts)
    return [(_work(sample), value(sample)) for sample in lowest]


def _slope(start: _Point, end: _Point) -> float:
    return (end[1] - start[1]) / (end[0] - start[0])


def _work(sample: ResourceSample) -> int:
    return sample.calls + sample.sessions


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 or 0.95 < number < 1.05 else f"{number:.2g}"
