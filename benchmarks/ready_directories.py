"""`ready` for both directories, beside `check` of the same server."""

import os
import sys
import tempfile
from pathlib import Path

from measure import MCPRIG, TRIVIAL, TRIVIAL_HTTP, listening, medians

NOTES = [sys.executable, str(Path(__file__).absolute().parents[1] / "examples/notes_server.py")]
# These servers were not written for a directory, and exit 1 would stop the measuring.
READY = ["sh", "-c", '"$@"; test $? -le 1', "-", *MCPRIG, "ready", "--for", "claude", "--for", "chatgpt"]


def compare(title: str, server: list[str], rounds: int) -> None:
    taken = medians({"check": [*MCPRIG, "check", *server], "ready": [*READY, *server]}, rounds)
    more = taken["ready"] - taken["check"]
    print(
        f"{title}: ready {taken['ready']:.2f} s, check {taken['check']:.2f} s, a difference of {more:+.2f} s"
    )


with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    compare("a trivial server", ["--", *TRIVIAL], 7)
    with listening(["sh", "-c", 'exec "$@" 2>/dev/null', "-", *TRIVIAL_HTTP]) as url:  # it logs bad input
        compare("a trivial server over HTTP", [url], 7)
    compare("a server on the Python SDK", ["--", *NOTES], 5)
    compare("the same with --deep", ["--deep", "--", *NOTES], 5)
