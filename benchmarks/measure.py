"""Times whole commands side by side."""

import compileall
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mcprig

MCPRIG = [str(Path(sys.executable).with_name("mcprig"))]
TRIVIAL = [sys.executable, str(Path(__file__).absolute().with_name("trivial_server.py"))]
TRIVIAL_HTTP = [sys.executable, str(Path(__file__).absolute().with_name("trivial_http.py"))]

compileall.compile_dir(Path(mcprig.__file__).parent, quiet=1)  # as pip does when it installs


def medians(commands: dict[str, list[str]], rounds: int) -> dict[str, float]:
    """Seconds for each command. They take turns, so that a busy moment slows them all alike."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            began = time.perf_counter()
            subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                check=True,
            )
            times[name].append(time.perf_counter() - began)
    return {name: statistics.median(taken) for name, taken in times.items()}


@contextmanager
def listening(command: list[str]) -> Iterator[str]:
    """The URL that it prints."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
