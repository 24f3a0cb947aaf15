"""The pytest plugin beside FastMCP's client, what it costs a run that does not use it, and the
fuzzer's pace.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import MCPRIG, TRIVIAL, medians

ROOT = Path(__file__).absolute().parents[1]
OURS = f"""
import pytest

@pytest.mark.mcprig({TRIVIAL})
@pytest.mark.parametrize("number", range(1000))
def test_add(mcp_server, number):
    assert mcp_server.call("add", a=number, b=1).text == str(number + 1)
"""
# One connection and one loop for the whole run, which is the quickest way to use it.
THEIRS = f"""
import pytest, pytest_asyncio
from fastmcp import Client
from fastmcp.client.transports import StdioTransport

@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def client():
    async with Client(StdioTransport({TRIVIAL[0]!r}, {TRIVIAL[1:]})) as connected:
        yield connected

@pytest.mark.asyncio(loop_scope="session")
@pytest.mark.parametrize("number", range(1000))
async def test_add(client, number):
    assert (await client.call_tool("add", {{"a": number, "b": 1}})).content[0].text == str(number + 1)
"""


def pytest_with(name: str, *packages: str) -> list[str]:
    """Each side has an environment of its own, with only what its users would install."""
    uv = [sys.executable, "-m", "uv", "-q"]
    subprocess.run([*uv, "venv", "--python", sys.executable, f".{name}"], check=True)
    subprocess.run(
        [*uv, "pip", "install", "--compile-bytecode", "-p", f".{name}", "pytest", *packages], check=True
    )
    return [f".{name}/bin/pytest", "-q"]


def plugin() -> None:
    for name, source in (("ours", OURS), ("theirs", THEIRS), ("idle", "def test_nothing(): pass")):
        Path(f"test_{name}.py").write_text(source)
    ours, theirs = pytest_with("ours", str(ROOT)), pytest_with("theirs", "fastmcp==4.2.10", "pytest-asyncio")
    taken = medians({"ours": [*ours, "test_ours.py"], "theirs": [*theirs, "test_theirs.py"]}, rounds=7)
    print(
        f"1,000 pytest tests: mcprig {taken['ours']:.2f} s, FastMCP {taken['theirs']:.2f} s: "
        f"{taken['theirs'] / taken['ours']:.1f} times as fast"
    )
    commands = {
        "installed": [*ours, "test_idle.py"],
        "off": [*ours, "-p", "no:mcprig", "test_idle.py"],
        "absent": [*pytest_with("bare"), "test_idle.py"],
    }
    idle = {name: seconds * 1000 for name, seconds in medians(commands, rounds=31).items()}
    print(
        f"a run that does not use it: {idle['installed'] - idle['off']:.0f} ms for the plugin, and "
        f"{idle['installed'] - idle['absent']:.0f} ms with all that it installs, on {idle['absent']:.0f} ms"
    )


def fuzzer() -> None:
    command = [*MCPRIG, "fuzz", "--json", "--seed", "1", "--examples", "5000", "--", *TRIVIAL]
    calls = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["fuzzing"]["calls"]
    print(f"fuzz: {calls / medians({'fuzz': command}, rounds=5)['fuzz']:,.0f} calls a second, over {calls:,}")


with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    plugin()
    fuzzer()
