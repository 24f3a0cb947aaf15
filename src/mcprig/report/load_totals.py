"""The headline figures of a load, whether or not it has ended, and those of two loads side by side."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from mcprig.core.histogram import Percentiles
from mcprig.core.load import LoadSummary
from mcprig.core.resource_evidence import ResourceKind
from mcprig.core.text import count, milliseconds, seconds, share
from mcprig.core.timeline import LoadInterval, LoadSoFar, intervals_of, total_of
from mcprig.report.figures import UNKNOWN
from mcprig.report.load_charts import per_second


class LoadTotals(Struct, kw_only=True):
    sessions: int
    seconds: float
    calls: int
    errors: int
    calls_per_second: float
    latency_ms: Percentiles
    memory: int | None  # at its highest
    timeline: list[LoadInterval] | None

    @classmethod
    def of(cls, load: LoadSummary) -> "LoadTotals":
        sampled = (each.memory for each in load.timeline or () if each.memory)
        peaks = (each.peak for each in load.resources if each.resource == ResourceKind.MEMORY)
        return cls(
            sessions=load.sessions,
            seconds=load.seconds,
            calls=load.calls,
            errors=load.errors,
            calls_per_second=load.calls_per_second,
            latency_ms=load.latency_ms,
            memory=max(sampled, default=sum(peaks)) or None,
            timeline=load.timeline,
        )

    @classmethod
    def so_far(cls, parts: Sequence[LoadSoFar]) -> "LoadTotals | None":
        if not (timelines := [each.timeline for each in parts]):
            return None
        total = total_of(parts)
        elapsed = sum(each.seconds for each in timelines)
        return cls(
            sessions=parts[-1].sessions,
            seconds=elapsed,
            calls=total.calls,
            errors=total.errors,
            calls_per_second=total.calls / elapsed if elapsed else 0,
            latency_ms=total.latencies.in_ms(),
            memory=total.memory,
            timeline=intervals_of(timelines),
        )

    def headline(self) -> dict[str, tuple[str, str]]:
        """By its name, each figure and a note on it."""
        texts = {name: text for name, (_, text) in self.figures().items()}
        return {
            "Calls": (texts["Calls"], f"in {texts['Time']}"),
            "Failed": (texts["Failed"], share(self.errors / self.calls) if self.errors else ""),
            "Calls a second": (texts["Calls a second"], count(self.sessions, "session")),
            **{name: (texts[name], "") for name in ("Latency, p50", "Latency, p95", "Peak memory")},
        }

    def figures(self) -> dict[str, tuple[float | None, str]]:
        """By its name, each value and its text."""
        latency, memory = self.latency_ms, self.memory
        latencies = {f"Latency, {name}": getattr(latency, name) for name in ("p50", "p95", "p99", "max")}
        return {
            "Sessions": (self.sessions, f"{self.sessions:,}"),
            "Time": (self.seconds, seconds(self.seconds)),
            "Calls": (self.calls, f"{self.calls:,}"),
            "Failed": (self.errors, f"{self.errors:,}"),
            "Calls a second": (self.calls_per_second, per_second(self.calls_per_second)),
            **{
                name: (value, milliseconds(value)) if latency.max else (None, UNKNOWN)
                for name, value in latencies.items()
            },
            "Peak memory": (memory, ResourceKind.MEMORY.amount(memory) if memory else UNKNOWN),
        }


def side_by_side(old: LoadTotals, new: LoadTotals) -> Iterator[list[str]]:
    """Each row has a name, the figure before and after, and the change."""
    for (name, (was, before)), (now, after) in zip(
        old.figures().items(), new.figures().values(), strict=True
    ):
        yield [name, before, after, "" if before == after else _change(was, now)]


def _change(was: float | None, now: float | None) -> str:
    if not was or now is None:
        return ""
    return f"{now / was:,.1f} times" if now >= 2 * was else f"{now / was - 1:+.1%}"
