"""What a load is asked to do, and the figures that come of it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct, field, structs

from mcprig.core.histogram import Histogram, Percentiles
from mcprig.core.jsonvalue import JsonObject, compact
from mcprig.core.timeline import LoadInterval, Timeline, intervals_of

DEFAULT_SESSIONS = 10
MAX_SESSIONS = 10_000


class LoadSettings(Struct, frozen=True, kw_only=True):
    sessions: int = DEFAULT_SESSIONS
    duration: float | None = None
    calls: int | None = None
    arrival_rate: float | None = None  # calls a second
    churn: int | None = None  # calls, after which a session is replaced
    max_p95: float | None = None  # milliseconds
    max_errors: float = 0.0
    has_spec: bool = True
    tool_globs: tuple[str, ...] = ()  # these two are for a load with no spec
    arguments: JsonObject | None = None
    allows_remote: bool = False
    parts: int = 1  # for as many workers

    def flags(self) -> list[str]:
        """The command-line arguments that give the same load on one machine."""
        numbers = {
            "--sessions": self.sessions,
            "--duration": self.duration,
            "--calls": self.calls,
            "--arrival-rate": self.arrival_rate,
            "--churn": self.churn,
            "--max-p95": self.max_p95,
            "--max-errors": self.max_errors,
        }
        pairs = [(flag, str(number).removesuffix(".0")) for flag, number in numbers.items() if number]
        pairs += (("--tool", glob) for glob in self.tool_globs)
        pairs += [("--args", compact(self.arguments))] * (self.arguments is not None)
        return [word for pair in pairs for word in pair] + ["--allow-remote"] * self.allows_remote


class CallCounts(Struct):
    """The calls of one tool, or the requests of another kind."""

    name: str
    server: str | None = None  # if its spec has several
    calls: int = 0
    errors: int = 0
    latencies: Histogram = field(default_factory=Histogram)


class ResourceUse(Struct, frozen=True, kw_only=True):
    """The memory, descriptors or children of a server's processes."""

    resource: str
    server: str | None = None  # if its spec has several
    first: int
    last: int
    peak: int
    trend: str


class LoadPart(Struct, kw_only=True):
    """What one machine measured for one spec. All of it can be added to another's."""

    spec: str
    sessions: int
    unserved_sessions: int = 0  # that never opened
    began: float  # by the clock of that machine
    seconds: float
    counts: list[CallCounts]
    errors_by_kind: dict[str, int]
    openings: Histogram  # how long each session took to open
    unsent: int = 0  # calls of an open loop that were due, and found no free session
    cpu: float = 0.0  # the share of one core that mcprig used
    lag_ms: float = 0.0  # how late its timers were, on average
    resources: list[ResourceUse] = []
    stopped: str | None = None  # why it ended early
    failed_trials: list[str] = []  # those that --max-errors may excuse
    arrival_rate: float | None = None
    max_p95: float | None = None
    max_errors: float = 0.0
    timeline: Timeline | None = None  # an earlier version kept none

    @property
    def was_bottleneck(self) -> bool:
        """A client that is starved by other programs uses little CPU, and is late all the same."""
        latency = Histogram.of_all(each.latencies for each in self.counts).in_ms()
        is_late = max(5, latency.p50 / 4) < self.lag_ms < latency.p95
        return self.seconds >= 0.1 and (self.cpu >= 0.85 or is_late)


class ToolLoad(Struct, kw_only=True):
    name: str
    server: str | None
    calls: int
    errors: int
    latency_ms: Percentiles

    @property
    def label(self) -> str:
        return f"{self.server}: {self.name}" if self.server else self.name


class LoadSummary(Struct, kw_only=True):
    sessions: int
    calls: int
    errors: int
    calls_per_second: float
    latency_ms: Percentiles
    seconds: float
    errors_by_kind: dict[str, int]
    tools: list[ToolLoad]
    sessions_opened: int
    unserved_sessions: int
    opening_ms: Percentiles
    arrival_rate: float | None
    unsent: int
    client_cpu: float
    client_lag_ms: float
    client_is_bottleneck: bool
    resources: list[ResourceUse]
    stopped: str | None
    max_p95: float | None
    max_errors: float
    timeline: list[LoadInterval] | None = None  # None if a part has none

    @property
    def error_share(self) -> float:
        return self.errors / self.calls if self.calls else 0.0

    @property
    def has_too_many_errors(self) -> bool:
        return self.error_share > self.max_errors + 1e-12

    def may_owe_to_mcprig(self, milliseconds: float) -> bool:
        """Whether so much of a call's time may be mcprig's own. A call waits twice for its event loop."""
        return self.client_is_bottleneck and milliseconds < 2 * self.client_lag_ms

    @classmethod
    def of(cls, parts: Sequence[LoadPart]) -> "LoadSummary":
        """The parts of one spec run side by side, and the specs one after another."""
        tools, seconds = _by_tool(each for part in parts for each in part.counts), _seconds_covered(parts)
        calls, openings = sum(each.calls for each in tools), Histogram.of_all(each.openings for each in parts)
        kinds, sessions, rates = Counter[str](), Counter[str](), defaultdict[str, float](float)
        for part in parts:
            kinds.update(part.errors_by_kind)
            sessions[part.spec] += part.sessions
            rates[part.spec] += part.arrival_rate or 0
        timelines = [part.timeline for part in parts if part.timeline]
        return cls(
            sessions=max(sessions.values()),
            calls=calls,
            errors=sum(each.errors for each in tools),
            calls_per_second=round(calls / seconds, 1) if seconds else 0.0,
            latency_ms=Histogram.of_all(each.latencies for part in parts for each in part.counts).in_ms(),
            seconds=round(seconds, 3),
            errors_by_kind=dict(kinds.most_common()),
            tools=tools,
            sessions_opened=sum(openings.counts.values()),
            unserved_sessions=sum(part.unserved_sessions for part in parts),
            opening_ms=openings.in_ms(),
            arrival_rate=round(max(rates.values()), 6) or None,
            unsent=sum(part.unsent for part in parts),
            client_cpu=max(part.cpu for part in parts),
            client_lag_ms=max(part.lag_ms for part in parts),
            client_is_bottleneck=any(part.was_bottleneck for part in parts),
            resources=_highest(each for part in parts for each in part.resources),
            stopped=next((part.stopped for part in parts if part.stopped), None),
            max_p95=parts[0].max_p95,
            max_errors=parts[0].max_errors,
            timeline=intervals_of(timelines) if len(timelines) == len(parts) else None,
        )


def share_of(settings: LoadSettings, part: tuple[int, int], spec: tuple[int, int]) -> LoadSettings:
    """What one part of one spec sends. Each pair is an index from 0, and how many there are."""
    sessions = _split(settings.sessions, *part)
    calls = settings.calls and _split(_split(settings.calls, *spec), *part)
    return structs.replace(
        settings,
        sessions=sessions,
        calls=calls,
        duration=settings.duration and settings.duration / spec[1],
        arrival_rate=settings.arrival_rate and settings.arrival_rate / part[1],
    )


def _split(total: int, index: int, count: int) -> int:
    return total // count + (index < total % count)


def _by_tool(counts: Iterable[CallCounts]) -> list[ToolLoad]:
    groups: dict[tuple[str | None, str], list[CallCounts]] = {}
    for each in counts:
        groups.setdefault((each.server, each.name), []).append(each)
    return [
        ToolLoad(
            name=name,
            server=server,
            calls=sum(each.calls for each in group),
            errors=sum(each.errors for each in group),
            latency_ms=Histogram.of_all(each.latencies for each in group).in_ms(),
        )
        for (server, name), group in groups.items()
    ]


def _highest(uses: Iterable[ResourceUse]) -> list[ResourceUse]:
    """Several parts may have watched one server."""
    highest: dict[tuple[str | None, str], ResourceUse] = {}
    for use in uses:
        known = highest.get(key := (use.server, use.resource), use)
        highest[key] = max(known, use, key=lambda each: each.peak)
    return list(highest.values())


def _seconds_covered(parts: Sequence[LoadPart]) -> float:
    """For how long at least one part was sending."""
    total = end = 0.0
    for part in sorted(parts, key=lambda part: part.began):
        total += max(0, part.began + part.seconds - max(end, part.began))
        end = max(end, part.began + part.seconds)
    return total


def ran_side_by_side(parts: Sequence[LoadPart]) -> bool:
    """Whether there was a moment, for each spec, at which all its parts were sending."""
    groups = ([part for part in parts if part.spec == spec] for spec in {part.spec for part in parts})
    return all(
        max(part.began for part in group) <= min(part.began + part.seconds for part in group)
        for group in groups
    )
