"""Axes are round, and what is unknown is not drawn."""

import pytest

from mcprig.core.histogram import Percentiles
from mcprig.core.timeline import LoadInterval
from mcprig.core.transcript import Usage
from mcprig.report.charts import Axis, bars_by_turn, short_number, trend
from mcprig.report.figures import amount
from mcprig.report.load_charts import compared_charts, timeline_charts
from mcprig.store.records import RunHeader


def interval(start, calls=10, memory=None):
    latency = Percentiles(1, 2, 3, 4) if calls else None
    return LoadInterval(start=start, seconds=1, calls=calls, errors=0, latency_ms=latency, memory=memory)


@pytest.mark.parametrize(
    ("highest", "labels"),
    [(0.3, "0 0.1 0.2 0.3"), (7, "0 2 4 6 8"), (1417, "0 500 1,000 1,500"), (1.2e6, "0 500k 1M 1.5M")],
)
def test_an_axis_has_round_steps(highest, labels):
    assert [text for _, text in Axis.up_to(highest, short_number).ticks] == labels.split()


def test_a_stall_has_no_throughput_and_no_latency_and_unwatched_memory_has_no_line():
    throughput, latency, _, memory = timeline_charts([interval(at, 10 * (at != 2)) for at in range(5)])

    assert throughput.lines[0].path == "M10,0 30,0 50,100 70,0 90,0"
    assert latency.lines[2].path == "M10,0 30,0M70,0 90,0"
    assert len({line.style for line in latency.lines}) == 3
    assert (memory.lines, memory.y_ticks) == ([], [])
    assert "not watched" in memory.description


def test_memory_that_only_one_of_two_loads_has_is_named_as_unknown():
    chart = compared_charts({"after": [interval(0, memory=2**20)], "before": [interval(0)]})[-1]
    assert [(line.name, len(line.marks)) for line in chart.lines] == [("after", 1), ("before: unknown", 0)]


def test_a_trend_links_to_its_runs_and_breaks_at_an_unknown():
    runs = [RunHeader(id=id, started=1e9, command="run", label="a", folder="", pid=1) for id in "abc"]
    chart = trend(list(zip(runs, (0.5, None, 0.25), strict=True))).chart("Cost", amount)

    assert [mark.link for mark in chart.lines[0].marks] == ["/runs/a", "/runs/c"]
    assert chart.lines[0].path.count("M") == 2
    assert chart.note == "unknown for 1 of 3 runs"


def test_a_turn_is_stacked_to_its_total_and_an_unknown_one_has_no_bar():
    chart = bars_by_turn([Usage(input_tokens=80, cache_read_tokens=30, output_tokens=20), None])

    assert [(box.y, box.height) for box in chart.boxes] == [(70, 30), (20, 50), (0, 20)]
    assert [text for _, text in chart.x_ticks] == ["1", "2 ?"]
