"""What mcprig adds to a server's own start, and how that grows with the catalog."""

import os
import sys
import tempfile
from pathlib import Path

from measure import MCPRIG, TRIVIAL, medians

SLOW_START = 3


def trivial_server() -> None:
    taken = medians(
        {
            "python": [sys.executable, "-c", "pass"],
            "server": TRIVIAL,
            "help": [*MCPRIG, "--help"],
            "inspect": [*MCPRIG, "inspect", "--", *TRIVIAL],
            "check": [*MCPRIG, "check", "--", *TRIVIAL],
        },
        rounds=15,
    )
    print(f"--help: {taken['help']:.3f} s, {taken['help'] / taken['python']:.1f} times a bare Python")
    for name in ("inspect", "check"):
        extra, ratio = taken[name] - taken["server"], taken[name] / taken["server"]
        print(f"{name}: {extra:.3f} s more than the server's own {taken['server']:.3f} s, {ratio:.1f} times")


def slow_server() -> None:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "starts")
        slow = [*TRIVIAL, "1", str(SLOW_START)]
        taken = medians({"server": slow, "check": [*MCPRIG, "check", "--", *slow, str(log)]}, rounds=1)
        starts = len(log.read_text().split())
    ratio = taken["check"] / taken["server"]
    print(f"check, {SLOW_START} s start: {starts} processes, {ratio:.2f} times one start")


def large_catalogs() -> None:
    for name in ("inspect", "check"):
        commands = {size: [*MCPRIG, name, "--", *TRIVIAL, size] for size in ("500", "5000")}
        small, large = medians(commands, rounds=5).values()
        print(f"{name}, 500 and 5,000 tools: {small:.2f} s and {large:.2f} s, {large / small:.1f} times")


with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)  # for the history
    trivial_server()
    slow_server()
    large_catalogs()
