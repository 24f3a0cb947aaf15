"""A load's percentiles, beside the delays that a server really had and beside k6's."""

import json
import subprocess
import time
from itertools import cycle

import pytest

from tests.engine.load.support import load, served
from tests.published.install import conda
from tests.servers.sound import text
from tests.support import ROOT

pytestmark = pytest.mark.slow
KNOWN = {"p50": 200, "p95": 400, "p99": 800}
CALLS, SESSIONS = 400, 10


def test_percentiles_agree_within_a_tenth():
    delays = cycle([KNOWN["p50"]] * 45 + [KNOWN["p95"]] * 4 + [KNOWN["p99"]])
    words = ["run", "--quiet", "--no-usage-report", "--address=", "--vus", SESSIONS, "--iterations", CALLS]
    with served() as server:
        del server.add["outputSchema"]
        server.runs["add"] = lambda request: time.sleep(next(delays) / 1000) or text(3)
        closed = load("--calls", CALLS, server.url, sessions=SESSIONS)
        opened = load("--calls", CALLS, "--arrival-rate", 40, server.url, sessions=3 * SESSIONS)
        words += ["--env", f"URL={server.url}", "--env", "LATENCY=1", ROOT / "benchmarks/load_k6.js"]
        theirs = json.loads(subprocess.check_output([conda("k6", "k6=1.2.3"), *map(str, words)]))["latency"]

    of_k6 = {"p50": theirs["med"], "p95": theirs["p(95)"], "p99": theirs["p(99)"]}
    for run in (closed, opened):
        ours = {name: run.json["load"]["latency_ms"][name] for name in KNOWN}
        assert ours == pytest.approx(KNOWN, rel=0.1)
        assert ours == pytest.approx(of_k6, rel=0.1)
