"""Lays out what charts.html draws. Places are in percent, so a chart stretches and its text does not."""

import math
from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import groupby

from msgspec import Struct

from mcprig.core.transcript import Usage
from mcprig.store.records import RunHeader

_MAX_STEPS = 5
_MAX_BAR_LABELS = 12
_MIN_BAR_SLOTS = 6
_LINE_STYLES = ("solid", "dashed", "dotted")
Format = Callable[[float], str]


class Axis(Struct):
    """From 0 to `end`."""

    end: float
    ticks: list[tuple[float, str]]  # the place and the text of each

    @classmethod
    def up_to(cls, highest: float, format_value: Format, min_step: float = 0) -> "Axis":
        """With round steps, of which the last is at or above `highest`."""
        highest = highest or min_step or 1
        unit = 10.0 ** math.floor(math.log10(highest / _MAX_STEPS))
        step = next(unit * each for each in (1, 2, 5, 10) if unit * each * _MAX_STEPS >= highest)
        step = max(step, min_step)
        steps = math.ceil(highest / step - 1e-9)
        values = [round(index * step, 12) for index in range(steps + 1)]
        return cls(values[-1], [(_percent(each, values[-1]), format_value(each)) for each in values])

    def place(self, value: float) -> float:
        return _percent(value, self.end)


class ChartMark(Struct):
    x: float
    y: float  # from the top
    title: str = ""
    link: str | None = None


class ChartLine(Struct):
    name: str
    style: str
    path: str
    marks: list[ChartMark]


class ChartBox(Struct):
    style: str
    x: float
    width: float
    y: float = 0
    height: float = 100
    title: str = ""


class Chart(Struct, kw_only=True):
    title: str
    note: str = ""  # beside the title, such as the unit
    description: str  # for those who cannot see it. If there is nothing to draw, it is shown in its place
    x_ticks: list[tuple[float, str]] = []
    y_ticks: list[tuple[float, str]] = []
    lines: list[ChartLine] = []
    boxes: list[ChartBox] = []
    box_names: dict[str, str] = {}  # by style


def line_through(name: str, number: int, points: Sequence[tuple[float, float] | None]) -> ChartLine:
    """None breaks the line. A point with no neighbour gets a mark, or it would not be seen."""
    stretches = [list(filter(None, each)) for is_known, each in groupby(points, bool) if is_known]
    path = "".join("M" + " ".join(f"{x:g},{100 - y:g}" for x, y in stretch) for stretch in stretches)
    marks = [ChartMark(x, round(100 - y, 2)) for (x, y), *others in stretches if not others]
    return ChartLine(name, _LINE_STYLES[number], path, marks)


class Trend(Struct):
    values: Sequence[tuple[RunHeader, float | None]]
    top: float | None

    @property
    def points(self) -> list[tuple[RunHeader, float]]:
        return [(run, value) for run, value in self.values if value is not None]

    def chart(self, title: str, format_value: Format) -> Chart:
        if not (known := self.points):
            return Chart(title=title, description="It is not known for any of these runs.")
        # Money is shown to four places, so a smaller step would repeat a label.
        axis = Axis.up_to(self.top or max(value for _, value in known), format_value, 0.0001)
        if not (self.top or any(value for _, value in known)):
            axis = Axis(1, [(0, format_value(0))])
        places, marks = list[tuple[float, float] | None](), []
        for index, (run, value) in enumerate(self.values):
            x = _percent(index + 0.5, len(self.values))
            places.append(None if value is None else (x, axis.place(value)))
            if value is not None:
                text = f"{run.label}, {_when(run)}: {format_value(value)}"
                marks.append(ChartMark(x, round(100 - axis.place(value), 2), text, f"/runs/{run.id}"))
        line, unknown = line_through(title, 0, places), len(self.values) - len(known)
        line.marks = marks
        return Chart(
            title=title,
            note=f"unknown for {unknown:,} of {len(self.values):,} runs" if unknown else "",
            description=f"By run, from {format_value(known[0][1])} to {format_value(known[-1][1])}.",
            x_ticks=[(0, _when(self.values[0][0])), (100, _when(self.values[-1][0]))],
            y_ticks=axis.ticks,
            lines=[line],
        )


def trend(values: Sequence[tuple[RunHeader, float | None]], top: float | None = None) -> Trend:
    return Trend(values, top)


def bars_by_turn(turns: Sequence[Usage | None]) -> Chart:
    highest = max((each.total_tokens for each in turns if each), default=0)
    axis, slot = Axis.up_to(highest, short_number, 1), 100 / max(len(turns), _MIN_BAR_SLOTS)
    names = {"hollow": "input from the cache", "filled": "other input", "hatched": "output"}
    chart = Chart(title="Tokens by turn", description="The table below has the figures.", box_names=names)
    chart.y_ticks, every = axis.ticks, math.ceil(len(turns) / _MAX_BAR_LABELS)
    for index, usage in enumerate(turns):
        if index % every == 0:
            chart.x_ticks.append((round(slot * (index + 0.5), 2), f"{index + 1}{'' if usage else ' ?'}"))
        if usage is None:
            continue
        cached, below = usage.cache_read_tokens or 0, 0
        for style, tokens in zip(
            names, (cached, usage.input_tokens - cached, usage.output_tokens), strict=True
        ):
            if tokens > 0:
                below += tokens
                x, y = round(slot * (index + 0.2), 2), round(100 - axis.place(below), 2)
                title = f"Turn {index + 1}, {names[style]}: {tokens:,}"
                chart.boxes.append(ChartBox(style, x, round(slot * 0.6, 2), y, axis.place(tokens), title))
    return chart


def short_number(value: float) -> str:
    if value >= 1e6:
        return f"{value / 1e6:g}M"
    return f"{value / 1000:g}k" if value >= 100_000 else f"{value:,g}"


def _percent(part: float, whole: float) -> float:
    return round(100 * part / whole, 2)


def _when(run: RunHeader) -> str:
    return datetime.fromtimestamp(run.started).strftime("%b %d, %H:%M")
