"""A load's timeline adds up to its totals, stays small, and never costs the run."""

import random
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from mcprig.core.histogram import Histogram
from mcprig.core.timeline import MAX_INTERVALS, Timeline, intervals_of
from tests.engine.load.support import every, load, served
from tests.servers.sound import text
from tests.support import mcprig, write_spec

ADDS = "- {name: adds, call: add, with: {a: 1, b: 2}}"


def steady(seconds, rate, spec="a", began=0.0, latency=0.01):
    timeline = Timeline(spec=spec, began=began)
    for call in range(round(seconds * rate)):
        interval = timeline.at((call + 0.5) / rate)
        interval.calls += 1
        interval.add_latency(latency)
    timeline.extend_to(seconds)
    return timeline


def rates(*timelines):
    return [each.calls / each.seconds for each in intervals_of(timelines)]


def assert_adds_up(figures):
    for name in ("calls", "errors"):
        assert sum(each[name] for each in figures["timeline"]) == figures[name]
    timed = [each["latency_ms"] for each in figures["timeline"] if each["latency_ms"]]
    assert max(each["max"] for each in timed) == figures["latency_ms"]["max"]


def query(statement):
    with closing(sqlite3.connect(".mcprig/history.db")) as database, database:
        return database.execute(statement).fetchall()


@pytest.mark.parametrize(("seconds", "rate"), [(0.01, 1000), (8, 400), (8.02, 400), (30, 5), (86_400, 0.2)])
def test_a_steady_load_of_any_length_is_small_and_looks_steady(seconds, rate):
    timeline = steady(seconds, rate)
    intervals = intervals_of([timeline])

    assert len(intervals) <= len(timeline.intervals) <= MAX_INTERVALS
    assert len(msgspec.msgpack.encode(timeline)) < 10_000
    assert sum(each.calls for each in intervals) == round(seconds * rate)
    assert sum(each.seconds for each in intervals) == pytest.approx(seconds)
    assert rates(timeline) == pytest.approx([rate] * len(intervals), rel=0.05)


def test_percentiles_are_those_of_each_interval():
    timeline, chance, exact = Timeline(spec="a"), random.Random(1), [Histogram(), Histogram()]
    for at, mean in ((0, 0.5), (1, 0.002)):
        for _ in range(500):
            timeline.at(at / 8).add_latency(latency := chance.expovariate(1 / mean))
            exact[at].add(latency)
    timeline.extend_to(0.25)

    for interval, histogram in zip(intervals_of([timeline]), exact, strict=True):
        found, wanted = map(msgspec.structs.astuple, (interval.latency_ms, histogram.in_ms()))
        assert found == pytest.approx(wanted, rel=0.02)


def test_shards_add_their_rates_and_specs_in_turn_do_not():
    assert set(rates(steady(20, 200), steady(20, 200, began=0.01))) == {400}
    in_turn = rates(steady(2.03, 800), steady(20, 800, "b", began=2.1), steady(1, 800, "c", began=40))
    assert in_turn == pytest.approx([800] * len(in_turn), rel=0.02)
    assert len(rates(steady(1, 800), steady(1, 800, began=1e6))) == 2  # a clock that is far off


def test_it_adds_up_over_several_specs_and_goes_with_its_run():
    fails = every(7)
    with served(flaky=lambda request: text("busy", isError=True) if fails() else "fine") as server:
        specs = [Path(name) for name in ("a.rig.yaml", "b.rig.yaml")]
        for spec in specs:
            spec.write_text(f"server: {server.url}\ntests:\n{ADDS}\n- {{name: flaky, call: flaky}}\n")
        figures = load("--calls", 300, *specs, "--html", "load.html").json["load"]

    assert figures["errors"] > 0
    assert_adds_up(figures)
    assert sum(each["seconds"] for each in figures["timeline"]) == pytest.approx(figures["seconds"], abs=0.01)
    (memory,) = (each for each in figures["resources"] if each["resource"] == "memory")
    assert max(each["memory"] or 0 for each in figures["timeline"]) == memory["peak"]
    report = Path("load.html").read_text(encoding="utf-8")
    assert report.count('<svg role="img"') == 4
    assert "<script" not in report
    assert query("SELECT count(*) FROM timelines") == [(2,)]
    assert mcprig("runs", "prune", "--keep", 0).code == 0
    assert query("SELECT count(*) FROM timelines") == [(0,)]


@pytest.mark.slow
def test_a_history_that_refuses_the_timeline_costs_nothing_else():
    spec = write_spec(ADDS)
    mcprig("run", spec)
    query("CREATE TABLE timelines (broken)")

    run = load("--calls", 50, spec, sessions=1)

    assert run.code == 0
    assert "Traceback" not in run.err
    assert_adds_up(mcprig("show", "--json").json["load"])
