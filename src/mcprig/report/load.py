"""The figures of a load, as rows and sentences that every form of a report shares."""

from mcprig.core.events import LoadProgress
from mcprig.core.histogram import Percentiles
from mcprig.core.load import LoadSummary, ResourceUse
from mcprig.core.resource_evidence import ResourceKind, ResourceTrend
from mcprig.core.text import count, milliseconds, seconds, share

HEADINGS = ["", "calls", "errors", "p50", "p95", "p99", "max"]
_TRENDS = {
    ResourceTrend.BOUNDED: "",
    ResourceTrend.GROWS: " (grows)",
    ResourceTrend.UNDECIDED: " (rose, perhaps only in warming up: a longer load would tell)",
    ResourceTrend.TOO_FEW_SAMPLES: "",
}


def load_rows(load: LoadSummary) -> list[list[str]]:
    """One for each tool, and one for them all if there are several."""
    rows = [_row(each.label, each.calls, each.errors, each.latency_ms) for each in load.tools]
    return rows + [_row("all", load.calls, load.errors, load.latency_ms)] * (len(rows) > 1)


def _row(name: str, calls: int, errors: int, latency: Percentiles) -> list[str]:
    values = (latency.p50, latency.p95, latency.p99, latency.max)
    return [
        name,
        f"{calls:,}",
        f"{errors:,}",
        *(milliseconds(each) if latency.max else "-" for each in values),
    ]


def load_line(load: LoadSummary, has_passed: bool) -> str:
    errors = f"{load.errors:,} failed" if load.errors else "none failed"
    if load.errors and has_passed:
        errors += f" (within --max-errors {share(load.max_errors)})"
    rate = f"{load.calls_per_second:,.{0 if load.calls_per_second >= 100 else 1}f} a second"
    served = f"{max(0, load.sessions - load.unserved_sessions):,} of " * bool(load.unserved_sessions)
    sent = f"{count(load.calls, 'call')} from {served}{count(load.sessions, 'session')}"
    return f"{sent}, {errors} · {rate}, p95 {milliseconds(load.latency_ms.p95)}"


def progress_line(progress: LoadProgress) -> str:
    if not progress.seconds:
        return f"{count(progress.sessions, 'session')} open"
    rate, p95 = f"{progress.calls / progress.seconds:,.0f} a second", milliseconds(progress.p95_ms)
    sent = f"{count(progress.calls, 'call')} from {count(progress.sessions, 'session')}"
    return f"{progress.seconds:.0f} s: {sent}, {progress.errors:,} failed · {rate}, p95 {p95}"


def load_facts(load: LoadSummary) -> dict[str, str]:
    """By their labels."""
    loop = "a closed loop: each session sent its next call once it had an answer"
    if load.arrival_rate:
        loop = f"an open loop of {load.arrival_rate:g} calls a second: latency counts from when each was due"
    opened = f"{load.sessions_opened:,} opened, with a p95 of {milliseconds(load.opening_ms.p95)}"
    facts = {
        "sent": f"for {seconds(load.seconds)}, in {loop}",
        "errors": ", ".join(f"{times:,} {kind}" for kind, times in load.errors_by_kind.items()),
        "sessions": opened if load.sessions_opened else "",
        "server": _resources(load.resources),
        "stopped": load.stopped,
    }
    return {label: text for label, text in facts.items() if text}


def bottleneck_notes(load: LoadSummary | None) -> list[str]:
    if not (load and load.client_is_bottleneck):
        return []
    how = (
        f"used {load.client_cpu:.0%} of a core" if load.client_cpu >= 0.5 else "had to wait for this machine"
    )
    return [
        f"mcprig itself was the bottleneck: it {how}. The server may be faster than these figures say. "
        "To send more, spread the load with --shard or --temporal, on the command line."
    ]


def _resources(uses: list[ResourceUse]) -> str:
    if not uses:
        return "its memory was not watched: there is no process of its own on this machine"
    shown = (each for each in uses if each.peak)
    text = "; ".join(f"{each.server}: " * bool(each.server) + _use(each) for each in shown)
    is_short = all(each.trend == ResourceTrend.TOO_FEW_SAMPLES for each in uses)
    return text + ". The load was too short to judge their growth" * is_short


def _use(use: ResourceUse) -> str:
    resource = ResourceKind(use.resource)
    first, last = resource.amount(use.first), resource.amount(use.last)
    if resource is ResourceKind.MEMORY:
        amounts = f"memory {last}" if first == last else f"memory from {first} to {last}"
    else:
        amounts = last if first == last else f"from {use.first:,} to {last}"
    return amounts + _TRENDS[ResourceTrend(use.trend)]
