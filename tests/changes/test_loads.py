"""`diff` on two loads."""

import time

import pytest
from msgspec import structs

from mcprig.changes.loads import load_changes
from mcprig.core.histogram import Histogram
from mcprig.core.load import CallCounts, LoadPart, LoadSummary
from tests.engine.load.support import load, served
from tests.support import mcprig


def summary(ms=20, calls=1000, errors=0, **fields):
    latencies = Histogram({ms * 1000: calls}, ms * 1000)
    counts = [CallCounts("search", None, calls, errors, latencies)]
    part = LoadPart(
        spec="", sessions=5, began=0, seconds=10, counts=counts, errors_by_kind={}, openings=Histogram()
    )
    return LoadSummary.of([structs.replace(part, **fields)])


@pytest.mark.parametrize(
    ("new", "breaking"),
    [
        (summary(21), []),
        (summary(25), [False]),
        (summary(40), [True]),
        (summary(5), [False]),
        (summary(seconds=20), [True]),
        (summary(errors=5), [True]),
        (summary(40, sessions=50), [False, False]),
        (summary(40, cpu=0.99, lag_ms=15), [False]),
        (summary(400, cpu=0.99, lag_ms=15), [True]),
        (summary(seconds=20, cpu=0.99), [False]),
        (summary(40, calls=10, seconds=0.1), [False]),
    ],
)
def test_only_a_large_change_under_the_same_load_breaks(new, breaking):
    assert [change.breaking for change in load_changes(summary(), new)] == breaking


@pytest.mark.slow
def test_two_stored_loads_are_compared_by_their_figures_and_not_by_their_frames():
    delay = [0.0]
    with served(clock=lambda request: time.sleep(delay[0]) or time.time()) as server:
        for delay[0] in (0.02, 0.2):
            load("--calls", 150, "--tool", "clock", server.url, sessions=5)

    run = mcprig("diff", "previous", "last", "--json")

    assert run.code == 1
    assert {(each["what"], each["subject"]) for each in run.json["changes"]} == {
        ("load", None),
        ("load", "clock"),
    }
