"""What it costs to stand in for a server's API."""

import json
import os
import sys
import tempfile
from pathlib import Path

from measure import MCPRIG, medians

API_SERVER = [sys.executable, str(Path(__file__).absolute().with_name("api_server.py"))]
TIMEOUT, REQUESTS = 5, 900


def deep_check() -> None:
    words = [*MCPRIG, "check", "--deep", "--timeout", str(TIMEOUT), "--", *API_SERVER]
    small, large = medians({size: [*words, size] for size in ("50", "500")}, rounds=1).values()
    print(f"check --deep, 50 tools: {small - TIMEOUT:.1f} s and one --timeout")
    growth = (large - TIMEOUT) / (small - TIMEOUT)
    print(f"check --deep, 500 tools: {large - TIMEOUT:.1f} s and one, {growth:.1f} times")


def replayed_requests() -> None:
    recording = {
        "request": "GET https://api.example.com/sums/1",
        "reply": {"status": 200, "json": {"sum": 2}},
    }
    commands = {}
    for times in (1, REQUESTS + 1):
        test = {"name": "a", "call": "add", "with": {"a": times, "b": 1}}
        server = {"command": [*API_SERVER, "1"], "sandbox": True}
        Path(f"{times}.json").write_text(
            json.dumps({"server": server, "upstream": {"cassette": True}, "tests": [test]})
        )
        Path(f"__cassettes__/{times}").mkdir(parents=True)
        Path(f"__cassettes__/{times}/a.json").write_text(
            json.dumps({"format": 1, "kind": "cassette", "requests": [recording]})
        )
        commands[str(times)] = [*MCPRIG, "run", f"{times}.json"]
    one, many = medians(commands, rounds=5).values()
    print(f"a replayed request over HTTPS, with the server's share: {(many - one) / REQUESTS * 1000:.2f} ms")
    print(f"a run of one such test: {one:.2f} s")


with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    deep_check()
    replayed_requests()
