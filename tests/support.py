"""Running mcprig as a user does, against the test servers."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from textwrap import dedent, indent

import psutil
import pytest

from mcprig.planning.registry import load_registry
from mcprig.sandbox.ports import reserved_port
from tests.servers.over_http import serving
from tests.servers.variants import build

ROOT = Path(__file__).parents[1]
# Other people's files, which are not part of the project: the official schemas and a corpus of servers.
REFERENCE_DATA = Path(os.environ.get("MCPRIG_REFERENCE_DATA") or ROOT.parent / "shared")
MCPRIG = [sys.executable, "-m", "mcprig"]
PROGRAMS = Path(sysconfig.get_path("scripts", "venv")).name  # of a virtual environment
ON_PATH = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


@dataclass
class Finished:
    code: int
    out: str
    err: str
    peak_mb: float

    @property
    def json(self):
        return json.loads(self.out)

    def findings(self, rule=None):
        assert {finding["rule"] for finding in self.json["findings"]} <= load_registry().rules.keys()
        return [finding for finding in self.json["findings"] if rule in (None, finding["rule"])]

    def by_name(self):
        return {result["name"]: result["verdict"] for result in self.json["results"]}

    def verdicts(self):
        return {result["id"]: result["verdict"] for result in self.json["results"]}


def mcprig(*words, env=None, program=MCPRIG):
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        process = subprocess.Popen(
            [*program, *map(str, words)],
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            env=os.environ | (env or {}),
        )
        peak = _peak_memory(process)
        out.seek(0)
        err.seek(0)
        finished = Finished(process.returncode, out.read().decode(), err.read().decode(), peak / 2**20)
    assert 'File "' + str(ROOT / "src") not in finished.err, finished.err
    assert "was never" not in finished.err, finished.err  # asyncio's complaint about a forgotten task
    return finished


def program_with(module, **constants):
    """The command line, with some limits changed."""
    assert constants.keys() <= vars(import_module(f"mcprig.{module}")).keys()
    changed = f"import mcprig.cli, mcprig.{module} as module; vars(module).update({constants!r})"
    return [sys.executable, "-c", f"{changed}; mcprig.cli.main()"]


def _peak_memory(process):
    peak, watched = 0, psutil.Process(process.pid)
    try:
        while process.poll() is None:
            with suppress(psutil.Error, subprocess.TimeoutExpired):
                peak = max(peak, watched.memory_info().rss)
                process.wait(0.01)
    finally:
        process.terminate()
    return peak


def write_spec(tests, server=("both", "interactive"), name="mcprig.yaml", head=""):
    """A native spec for a test server. Its first test is on line 3 if there is no `head`."""
    entry = f"server: {{command: {json.dumps(command(*server))}}}\n" if server else ""
    Path(name).parent.mkdir(exist_ok=True)
    text = f"{entry}{dedent(head)}tests:\n{indent(dedent(tests).strip(), '  ')}\n"
    Path(name).write_text(text, encoding="utf-8")
    return Path(name)


def command(eras="both", *variants):
    return [sys.executable, "-S", str(ROOT / "tests/servers/over_stdio.py"), eras, *variants]


def python(code):
    """A command for a spec, as a YAML list. Windows has no `touch`, `sleep` or `sh`."""
    return json.dumps([sys.executable, "-c", code])


def stdio(eras="both", *variants):
    return ["--", *command(eras, *variants)]


@contextmanager
def named(over, eras, *variants):
    """The words that name a test server."""
    if over == "stdio":
        yield stdio(eras, *variants)
    else:
        with serving(build(eras, *variants), "/sse" if over == "sse" else "/mcp") as url:
            yield [url]


def free_port():
    with reserved_port() as port:
        return port


def processes_in(folder):
    """Every test runs in a folder of its own, which all that it starts inherit."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid() and process.cwd() == str(folder):
                found.append(process)
    return found


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return value


def quick_if(is_quick, *values):
    """A row of parameters that only `make test-full` runs, unless it is among the quick ones."""
    return pytest.param(*values, marks=() if is_quick else pytest.mark.slow)


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def need(program):
    if program == "bwrap" and sys.platform != "linux":
        pytest.skip("only Linux has bubblewrap")
    return shutil.which(program) or unavailable(f"{program} is not installed")


def reference_data(name):
    path = REFERENCE_DATA / name
    if not path.exists():
        pytest.skip(f"there is no {name} in MCPRIG_REFERENCE_DATA")
    return path
