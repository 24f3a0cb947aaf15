"""The charts of a load's timeline, alone or beside an earlier one."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec import Struct

from mcprig.core.limits import MEGABYTE
from mcprig.core.text import milliseconds
from mcprig.core.timeline import LoadInterval
from mcprig.report.charts import Axis, Chart, ChartBox, Format, line_through, short_number
from mcprig.report.figures import UNKNOWN

_Intervals = Sequence[LoadInterval]


class _Measure(Struct, frozen=True):
    name: str
    unit: str
    of: Callable[[LoadInterval], float | None]
    format_value: Format
    if_unknown: str = "Nothing was measured."
    is_sampled: bool = False  # it is there between two samples too, so its line goes on


def per_second(rate: float) -> str:
    return f"{rate:,.{0 if rate >= 100 or not rate else 1}f}"


def _percentile(name: str) -> _Measure:
    def value(interval: LoadInterval) -> float | None:
        return getattr(interval.latency_ms, name, None)

    return _Measure(name, "ms", value, milliseconds, "No call has been timed.")


_CALLS = _Measure("calls a second", "calls a second", lambda each: each.calls / each.seconds, per_second)
_ERRORS = _Measure(
    "failed a second", "failed calls a second", lambda each: each.errors / each.seconds, per_second
)
_PERCENTILES = [_percentile(name) for name in ("p50", "p95", "p99")]
_MEMORY = _Measure(
    "memory",
    "MB",
    lambda each: each.memory and each.memory / MEGABYTE,
    lambda megabytes: f"{megabytes:,.1f} MB",
    "It was not watched: the server has no process of its own on the machine that sent the load.",
    is_sampled=True,
)
_MEASURES = [_CALLS, _ERRORS, *_PERCENTILES, _MEMORY]
TIMELINE_HEADINGS = ["from", "calls", "errors", "a second", "p50", "p95", "p99", "memory"]


def timeline_charts(intervals: _Intervals) -> list[Chart]:
    groups = {
        "Throughput": [_CALLS],
        "Latency": _PERCENTILES,
        "Errors": [_ERRORS],
        "Server's memory": [_MEMORY],
    }
    return [
        _chart(title, {each.name: (each, intervals) for each in measures})
        for title, measures in groups.items()
    ]


def compared_charts(loads: Mapping[str, _Intervals]) -> list[Chart]:
    """Each percentile gets a chart of its own, since six lines in one could not be told apart."""
    titles = ("Throughput", "Errors", "Latency, p50", "Latency, p95", "Latency, p99", "Server's memory")
    return [
        _chart(title, {name: (measure, intervals) for name, intervals in loads.items()})
        for title, measure in zip(titles, _MEASURES, strict=True)
    ]


def timeline_rows(intervals: _Intervals) -> Iterator[list[str]]:
    for each in intervals:
        measured = (_text(measure, each) for measure in _MEASURES if measure is not _ERRORS)
        yield [f"{each.start:,g} s", f"{each.calls:,}", f"{each.errors:,}", *measured]


def _chart(title: str, series: Mapping[str, tuple[_Measure, _Intervals]]) -> Chart:
    first = next(iter(series.values()))[0]
    values = {
        name: [value for each in intervals if (value := measure.of(each)) is not None]
        for name, (measure, intervals) in series.items()
    }
    if not any(values.values()):
        return Chart(title=title, description=first.if_unknown)
    across = _time_axis(max(each.start + each.seconds for _, own in series.values() for each in own))
    up = Axis.up_to(max(max(own, default=0) for own in values.values()), short_number)
    ranges = (
        f"{name}: between {first.format_value(min(own))} and {first.format_value(max(own))}."
        for name, own in values.items()
        if own
    )
    chart = Chart(title=title, note=first.unit, description=" ".join(ranges))
    chart.x_ticks, chart.y_ticks = across.ticks, up.ticks
    for number, (name, (measure, intervals)) in enumerate(series.items()):
        label = name if values[name] else f"{name}: {UNKNOWN}"
        chart.lines.append(line_through(label, number, list(_places(measure, intervals, across, up))))
    chart.boxes = list(_tooltips(series, across))
    return chart


def _time_axis(seconds: float) -> Axis:
    """It ends with the load, so a round step beyond that is left out."""
    unit, size = ("h", 3600) if seconds >= 5 * 3600 else ("min", 60) if seconds >= 300 else ("s", 1)
    rounded = Axis.up_to(seconds / size, lambda value: f"{value:g} {unit}")
    ticks = ((round(place * rounded.end * size / seconds, 2), text) for place, text in rounded.ticks)
    return Axis(seconds, [tick for tick in ticks if tick[0] <= 100])


def _places(
    measure: _Measure, intervals: _Intervals, across: Axis, up: Axis
) -> Iterator[tuple[float, float] | None]:
    """The line breaks where nothing was being sent, or nothing was measured."""
    end = 0.0
    for each in intervals:
        if each.start - end > each.seconds / 2:
            yield None
        end = each.start + each.seconds
        if (value := measure.of(each)) is not None:
            yield across.place(each.start + each.seconds / 2), up.place(value)
        elif not measure.is_sampled:
            yield None


def _tooltips(series: Mapping[str, tuple[_Measure, _Intervals]], across: Axis) -> Iterator[ChartBox]:
    longest = max((own for _, own in series.values() if own), key=lambda own: own[-1].start)
    for interval in longest:
        middle = interval.start + interval.seconds / 2
        texts = (
            f"{name}: {_text(measure, each)}"
            for name, (measure, own) in series.items()
            for each in own
            if each.start <= middle < each.start + each.seconds
        )
        title = " · ".join([f"From {interval.start:,g} s", *texts])
        yield ChartBox("tooltip", across.place(interval.start), across.place(interval.seconds), title=title)


def _text(measure: _Measure, interval: LoadInterval) -> str:
    return UNKNOWN if (value := measure.of(interval)) is None else measure.format_value(value)
