"""`mcprig run` beside mcp-assert and a bare loop: the same server, the same tests, whole processes."""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import MCPRIG, TRIVIAL, medians

BARE = [sys.executable, str(Path(__file__).absolute().with_name("bare_loop.py"))]


def mcp_assert() -> str:
    """Its bare binary, without the Python wrapper."""
    subprocess.run(
        [sys.executable, "-m", "uv", "-q", "pip", "install", "--target", "rival", "mcp-assert==0.12.3"],
        check=True,
    )
    binary = Path(shutil.copy("rival/mcp_assert/bin/mcp-assert", "mcp-assert")).absolute()
    binary.chmod(0o755)
    return str(binary)


def ours(count: int) -> list[str]:
    test = '  - name: t{0}\n    call: add\n    with: {{a: {0}, b: 1}}\n    expect: {{text: "{1}"}}\n'
    tests = "".join(test.format(number, number + 1) for number in range(count))
    Path(f"{count}.rig.yaml").write_text(f"server: {{command: {json.dumps(TRIVIAL)}}}\ntests:\n{tests}")
    return [*MCPRIG, "run", f"{count}.rig.yaml"]


def theirs(binary: str, count: int) -> list[str]:
    """It takes one file a test."""
    folder = Path(f"suite-{count}")
    folder.mkdir()
    server = f"server:\n  command: {TRIVIAL[0]}\n  args: {json.dumps(TRIVIAL[1:])}\n"
    for number in range(count):
        expect = f'{{not_error: true, equals: "{number + 1}"}}'
        call = f"  tool: add\n  args: {{a: {number}, b: 1}}\n  expect: {expect}\n"
        (folder / f"t{number}.yaml").write_text(f"name: t{number}\n{server}assert:\n{call}")
    return [binary, "run", "--reuse-server", "--suite", str(folder)]


with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    binary = mcp_assert()
    for count in (1000, 10_000):
        taken = medians(
            {"ours": ours(count), "theirs": theirs(binary, count), "bare": [*BARE, str(count), *TRIVIAL]},
            rounds=7,
        )
        print(
            f"{count:,} tests: mcprig {taken['ours']:.2f} s, mcp-assert {taken['theirs']:.2f} s, "
            f"bare loop {taken['bare']:.2f} s: {taken['ours'] / taken['theirs']:.2f} times mcp-assert, "
            f"{taken['ours'] - taken['bare']:.2f} s over the loop"
        )
    small, large = medians({"small": ours(10_000), "large": ours(100_000)}, rounds=3).values()
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"100,000 tests: {large:.1f} s, {large / small:.1f} times 10,000, at most {peak:.0f} MB")
