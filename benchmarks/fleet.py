"""One worker against four with a slow model, 10,000 trials, and a cap. It needs `temporal` on PATH."""

import json
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, chdir
from pathlib import Path

import psutil
from measure import MCPRIG, TRIVIAL_HTTP, listening

SLOTS, SLOW = 4, 2.0
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def start(stack: ExitStack, words: list[str], **options: object) -> subprocess.Popen[bytes]:
    process = stack.enter_context(subprocess.Popen(words, **options))
    stack.callback(process.terminate)
    return process


def measure(stack: ExitStack, workers: int, slots: int, latency: float, trials: int, *caps: str) -> float:
    script = {"latency": latency, "replies": [{"steps": [{"call": "add", "with": {"a": 1, "b": 2}}]}]}
    Path("script.json").write_text(json.dumps(script))
    model = stack.enter_context(listening([*MCPRIG, "scripted-model", "script.json"]))
    tests = [{"name": f"sum {n}", "ask": "What is 1 + 2?", "expect": {"calls": ["add"]}} for n in range(8)]
    models = {"m": {"base_url": model, "model": "m"}}
    Path("mcprig.yaml").write_text(json.dumps({"server": url, "models": models, "tests": tests}))
    fleet = [
        start(stack, [*MCPRIG, "worker", *temporal, "--slots", str(slots)], stderr=subprocess.PIPE)
        for _ in range(workers)
    ]
    for worker in fleet:
        worker.stderr.readline()
    width = str(workers * slots)
    flags = [*MCPRIG, "run", *temporal, *caps, "--models", "m", "--concurrency", width, "--runs"]
    subprocess.run([*flags, "2"], check=True, **QUIET)  # a worker imports its model's SDK once
    before, began = cpu(fleet), time.perf_counter()
    caller = subprocess.Popen([*flags, str(trials // 8)], **QUIET)
    assert caller.wait() == 0
    took, spent = (
        time.perf_counter() - began,
        [(now - then) * 1000 / trials for then, now in zip(before, cpu(fleet), strict=True)],
    )
    print(
        f"{trials:,} trials on {workers}{', capped' * bool(caps)}: {took:.1f} s. "
        f"CPU a trial: server {spent[0]:.1f} ms, workers {spent[1]:.1f} ms",
        flush=True,
    )
    return took


def cpu(fleet: list[subprocess.Popen[bytes]]) -> list[float]:
    return [
        sum(sum(psutil.Process(each.pid).cpu_times()[:2]) for each in group) for group in ([server], fleet)
    ]


with ExitStack() as outer:
    outer.enter_context(chdir(outer.enter_context(tempfile.TemporaryDirectory())))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    temporal, url = ["--temporal", f"127.0.0.1:{port}"], outer.enter_context(listening(TRIVIAL_HTTP))
    server = start(
        outer, ["temporal", "server", "start-dev", "--headless", "--port", port, "-f", "temporal.db"], **QUIET
    )
    while subprocess.run(["temporal", "workflow", "count", "--address", temporal[1]], **QUIET).returncode:
        time.sleep(0.2)
    times = []
    capped = (2, 32, 0, 1000, "--max-total-tokens", str(10**9))
    for shape in ((1, SLOTS, SLOW, 128), (4, SLOTS, SLOW, 128), (2, 32, 0, 10_000), capped):
        with ExitStack() as inner:
            times.append(measure(inner, *shape))
    print(f"Four workers are {times[0] / times[1]:.2f} times as fast as one")
