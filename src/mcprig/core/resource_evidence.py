"""What a server's processes held while it worked, and whether that keeps growing."""

from collections.abc import Callable, Sequence
from enum import StrEnum, auto
from itertools import groupby, pairwise

from msgspec import Struct

from mcprig.core.limits import MEGABYTE
from mcprig.core.record import UntracedRecord

_PARTS = 5  # of a run. The first is its warm-up
_MIN_SAMPLES = 7
_MIN_WORK = 20
_MIN_SHARE_OF_SLOPE = 0.4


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

    total: float
    per_unit: float  # for each call or session
    per_connection: float  # for each connection that mcprig opened meanwhile


_TOLERANCES = {
    ResourceKind.MEMORY: _Tolerance(8 * MEGABYTE, 1024, MEGABYTE),
    ResourceKind.DESCRIPTORS: _Tolerance(20, 0.001, 3),
    ResourceKind.CHILDREN: _Tolerance(10, 0.001, 1),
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
    trend, slope = _trend_of(resource, samples)
    start, end = samples[len(samples) // _PARTS], samples[-1]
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


def _trend_of(resource: ResourceKind, samples: list[ResourceSample]) -> tuple[ResourceTrend, float]:
    """Also returns the growth for each unit of work."""
    if len(samples) < _MIN_SAMPLES or _work(samples[-1]) - _work(samples[0]) < _MIN_WORK:
        return ResourceTrend.TOO_FEW_SAMPLES, 0.0
    tolerance = _TOLERANCES[resource]
    lows = _low_points(samples, lambda sample: getattr(sample, resource))
    slopes = [(after - before) / (end - start) for (start, before), (end, after) in pairwise(lows)]
    rise = lows[-1][1] - lows[0][1]
    slope = rise / (lows[-1][0] - lows[0][0])
    if min(slope, slopes[-1]) < tolerance.per_unit:
        return ResourceTrend.BOUNDED, 0.0
    own = _low_points(samples, lambda sample: sample.own_descriptors)
    allowed = max(tolerance.total, samples[-1].warm_up_memory if resource is ResourceKind.MEMORY else 0)
    allowed += tolerance.per_connection * max(0, own[-1][1] - own[0][1])
    is_steady = min(slopes) >= _MIN_SHARE_OF_SLOPE * slope
    return ResourceTrend.GROWS if is_steady and rise > allowed else ResourceTrend.UNDECIDED, slope


def _low_points(
    samples: Sequence[ResourceSample], value: Callable[[ResourceSample], int]
) -> list[tuple[int, int]]:
    """The work and the value at the lowest point of each part. A collector makes the peaks meaningless."""
    edges = [len(samples) * part // _PARTS for part in range(1, _PARTS + 1)]
    lowest = (min(reversed(samples[start:end]), key=value) for start, end in pairwise(edges))
    return [(_work(sample), value(sample)) for sample in lowest]


def _work(sample: ResourceSample) -> int:
    return sample.calls + sample.sessions


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"
