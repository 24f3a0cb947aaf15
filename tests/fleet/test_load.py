"""A load in shards, and on workers."""

import json
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.engine.load.support import every, load, sent_to, served
from tests.servers.sound import text
from tests.support import MCPRIG, mcprig, wait_until, write_spec


def counts_of(*reports):
    counts = Counter()
    for result in (result for report in reports for result in report["results"]):
        for tool in result["load"]["counts"] if result["load"] else ():
            counts.update(tool["latencies"]["counts"])
    return counts


def test_shards_add_up_and_the_sum_is_held_against_the_thresholds():
    calls = iter(range(1000))
    with served(flaky=lambda request: text("busy", isError=True) if next(calls) < 6 else "fine") as server:
        words = ("--calls", 101, "--max-errors", 0.1, "--tool", "flaky", server.url)
        shards = [load(*words, "--shard", f"{index}/2", sessions=5) for index in (1, 2)]
    for index, shard in enumerate(shards):
        Path(f"{index}.json").write_text(shard.out)
    merged = mcprig("merge", "0.json", "1.json", "--json")

    figures = [each.json["load"] for each in (*shards, merged)]
    assert [(each["sessions"], each["calls"], each["errors"]) for each in figures] == [
        (3, 51, 6),
        (2, 50, 0),
        (5, 101, 6),
    ]
    assert [each.code for each in (*shards, merged)] == [1, 0, 0]
    assert merged.findings("max-errors") == []
    assert counts_of(merged.json) == counts_of(*(shard.json for shard in shards))
    assert figures[2]["latency_ms"]["max"] == max(each["latency_ms"]["max"] for each in figures[:2])
    assert "ran one after another" in merged.json["notes"][0]


@pytest.mark.slow
def test_shards_of_different_loads_do_not_merge():
    with served() as server:
        for index, calls in ((1, 10), (2, 20)):
            Path(f"{index}.json").write_text(load("--calls", calls, "--shard", f"{index}/2", server.url).out)

    assert "of other specs, flags" in mcprig("merge", "1.json", "2.json").err


@pytest.mark.slow
@pytest.mark.parametrize("has_spec", [True, False])
def test_workers_send_it_in_parts(fleet, has_spec):
    fleet.add_workers(2)
    is_wrong = every(50)
    with served(flaky=lambda request: text("busy", isError=is_wrong())) as server:
        what = [write_spec("- {name: t, call: flaky}", server=None)] if has_spec else ["--tool", "flaky"]
        run = load(*fleet.flags, "--calls", 400, *what, server.url, sessions=6)

    figures = run.json["load"]
    assert (run.code, figures["sessions"], figures["calls"], figures["errors"]) == (1, 6, 400, 8)
    assert sum(counts_of(run.json).values()) == sent_to(server)["tools/call"] == 400
    assert len(run.verdicts()) == 4
    assert mcprig("show", "last", "--json").json["load"] == figures


@pytest.mark.slow
def test_a_part_whose_worker_is_lost_is_not_sent_again(fleet):
    (worker,) = fleet.add_workers()
    with served(slow=lambda request: time.sleep(0.05) or "done") as server:
        words = ["load", "--json", "--sessions", "2", "--duration", "200", "--tool", "slow", server.url]
        caller = fleet.start([*MCPRIG, *words, *fleet.flags], stdout=-1)
        wait_until(lambda: sent_to(server)["tools/call"] > 5)
        worker.kill()
        fleet.add_workers()
        report = json.loads(caller.communicate()[0])

    assert (caller.returncode, sent_to(server)["initialize"]) == (3, 3)
    assert "was not sent again" in report["results"][0]["reason"]
