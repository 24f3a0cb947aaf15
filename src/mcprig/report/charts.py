"""Computes the coordinates of the charts, which the templates draw as SVG."""

from collections.abc import Sequence

from msgspec import Struct

from mcprig.core.transcript import Usage
from mcprig.store.records import RunHeader

WIDTH, HEIGHT = 440, 110


class Point(Struct):
    run: RunHeader
    value: float
    x: float
    y: float


class Trend(Struct):
    points: list[Point]
    top: float
    unknown: int  # runs that have no value


class Bar(Struct):
    usage: Usage | None
    x: float
    width: float
    parts: dict[str, tuple[float, float]]  # the top and the height of each segment


class Bars(Struct):
    bars: list[Bar]
    top: int


def trend(values: Sequence[tuple[RunHeader, float | None]], top: float | None = None) -> Trend:
    top = top or max((value or 0 for _, value in values), default=0)
    step = WIDTH / max(len(values), 1)
    points = [
        Point(run, value, round(step * (index + 0.5), 1), round(HEIGHT * (1 - value / (top or 1)), 1))
        for index, (run, value) in enumerate(values)
        if value is not None
    ]
    return Trend(points, top, len(values) - len(points))


def bars_by_turn(turns: Sequence[Usage | None]) -> Bars:
    top, step = max((each.total_tokens for each in turns if each), default=0), WIDTH / max(len(turns), 6)
    bars = []
    for index, usage in enumerate(turns):
        bars.append(bar := Bar(usage, round(step * (index + 0.2), 1), round(step * 0.6, 1), {}))
        if usage and top:
            cached, floor = usage.cache_read_tokens or 0, float(HEIGHT)
            parts = {"cache": cached, "input": usage.input_tokens - cached, "output": usage.output_tokens}
            for name, tokens in parts.items():
                floor -= (height := HEIGHT * tokens / top)
                bar.parts[name] = (round(floor, 1), round(height, 1))
    return Bars(bars, top)
