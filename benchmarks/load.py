"""`mcprig load` beside k6: the same calls from the same sessions to a trivial Node server."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from measure import MCPRIG, listening

HERE = Path(__file__).absolute().parent
SERVER = ["node", str(HERE / "trivial_node.mjs")]
SPEC = 'tests:\n  - {name: adds, call: add, with: {a: 1, b: 2}, expect: {text: "3"}}\n'
SESSIONS, CALLS, ROUNDS = 50, 60_000, 3


class Taken(NamedTuple):
    cpu: float
    megabytes: float
    figures: Any


def measured(command: list[str]) -> Taken:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, output
    return Taken(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, json.loads(output))


def ours(url: str, calls: int = CALLS, sessions: int = SESSIONS, revision: str = "2025-11-25") -> Taken:
    words = ["--sessions", str(sessions), "--calls", str(calls), "--protocol", revision]
    taken = measured([*MCPRIG, "load", "load.rig.yaml", "--json", *words, url])
    assert taken.figures["load"]["calls"] == calls
    return taken._replace(figures=taken.figures["load"])


def theirs(k6: str, url: str) -> Taken:
    words = ["--vus", str(SESSIONS), "--iterations", str(CALLS), "--env", f"URL={url}"]
    taken = measured(
        [k6, "run", "--quiet", "--no-usage-report", "--address=", *words, str(HERE / "load_k6.js")]
    )
    assert taken.figures["passed"] == CALLS
    return taken


k6 = shutil.which("k6") or sys.exit("this needs k6 on PATH. conda-forge has it")
with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    Path("load.rig.yaml").write_text(SPEC)
    for replies, flags in (("JSON", []), ("event streams", ["--events"])):
        with listening([*SERVER, *flags]) as url:
            rounds = [(ours(url), theirs(k6, url), ours(url, revision="2026-07-28")) for _ in range(ROUNDS)]
        legacy, rival, modern = (
            statistics.median(each.cpu for each in side) for side in zip(*rounds, strict=True)
        )
        ratios = f"{legacy / rival:.2f} times, and {modern / rival:.2f} in 2026-07-28"
        print(f"{CALLS:,} calls, {replies}: mcprig {legacy:.1f} s of CPU, k6 {rival:.1f} s: {ratios}")
    with listening(SERVER) as url:
        short, long, wide = ours(url), ours(url, 10 * CALLS), ours(url, sessions=1000)
    growth = long.megabytes / short.megabytes
    print(f"memory: {short.megabytes:.0f} MB, and {growth:.2f} times that after ten times the calls")
    print(f"1,000 sessions: {wide.cpu / short.cpu:.2f} times the CPU of {SESSIONS}, {wide.megabytes:.0f} MB")
