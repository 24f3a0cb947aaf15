"""Trials of two turns against a scripted model with 200 ms of latency: time against the ideal, and memory."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from measure import MCPRIG, TRIVIAL, TRIVIAL_HTTP, listening

LATENCY, TURNS, CONCURRENCY = 0.2, 2, 32
SCRIPT = {
    "latency": LATENCY,
    "replies": [{"steps": [{"call": "add", "with": {"a": 1, "b": 2}}, {"say": "${result}"}]}],
}


def measure(server: object, model: str, trials: int) -> tuple[float, float]:
    """Its time over the ideal, and its peak memory in MB."""
    tests = [
        {"name": f"sum {n}", "ask": "What is 1 + 2?", "expect": {"calls": ["add"], "mentions": 3}}
        for n in range(100)
    ]
    models = {"m": {"base_url": model, "model": "m"}}
    Path("mcprig.yaml").write_text(json.dumps({"server": server, "models": models, "tests": tests}))
    flags = f"run --models m --runs {trials // 100} --concurrency {CONCURRENCY}"
    began = time.perf_counter()
    process = subprocess.Popen(
        [*MCPRIG, *flags.split()], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return (time.perf_counter() - began) / (trials * TURNS * LATENCY / CONCURRENCY), usage.ru_maxrss / 1024


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    Path("script.json").write_text(json.dumps(SCRIPT))
    with listening([*MCPRIG, "scripted-model", "script.json"]) as model, listening(TRIVIAL_HTTP) as url:
        for name, server, trials in (
            ("a URL", url, 1000),
            ("stdio", {"command": TRIVIAL}, 1000),
            ("a URL", url, 10_000),
        ):
            ratio, memory = measure(server, model, trials)
            print(f"{trials:,} trials over {name}: {ratio:.2f} times the ideal, {memory:.0f} MB", flush=True)
