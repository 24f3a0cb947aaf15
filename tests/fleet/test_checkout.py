"""A worker refuses a checkout that differs in anything that the run reads, and no other."""

import shutil
import subprocess
from pathlib import Path

import pytest

from mcprig.actions.run import PreparedRun
from mcprig.core.errors import UsageError
from mcprig.core.evals import EvalOptions
from mcprig.fleet.checkout import checkout_of
from mcprig.planning.run_options import RunOptions
from tests.support import need

SPEC = """
server: {command: python, args: [server], env_file: keys.txt}
tests: [{name: a, call: a}, {name: b, ask: B, expect: {calls: [a]}}]
"""
SNAPSHOT = "__snapshots__/mcprig/a.json"
READ = ["server", "lib/tools.py", "data/rows.json", "dist/built.js", SNAPSHOT, "model.script"]
NOT_READ = [
    "mcprig.yaml",
    "other.rig.yaml",
    "keys.txt",
    "local.json",
    "README.md",
    "node_modules/a/a.js",
    ".env",
]


@pytest.fixture
def checkout(monkeypatch):
    """Is the caller's, while the working folder is a worker's copy."""
    for name in (*READ, *NOT_READ):
        (path := Path("caller", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            {"mcprig.yaml": SPEC, "model.script": "replies: [{steps: [{say: Done}]}]\n"}.get(name, "A=1\n")
        )
    Path("caller/.gitignore").write_text("local.json\ndist\n")
    subprocess.run([need("git"), "init", "-q", "caller"], check=True)
    shutil.copytree("caller", "worker")
    monkeypatch.chdir("caller")
    options = RunOptions(runs_remotely=True, evals=EvalOptions(models=("scripted:model.script",)))
    made = checkout_of(PreparedRun(["mcprig.yaml"], options))
    monkeypatch.chdir("../worker")
    return made


@pytest.mark.parametrize("name", [*READ, "__snapshots__/mcprig/extra.json"])
def test_another_version_of_a_file_is_refused_by_name(name, checkout):
    checkout.require_the_same_here()
    Path(name).write_text("other")
    with pytest.raises(UsageError, match=f"differs from the caller's in {name},"):
        checkout.require_the_same_here()


@pytest.mark.parametrize("name", ["server", SNAPSHOT])
def test_a_missing_file_is_refused_by_name(name, checkout):
    Path(name).unlink()
    with pytest.raises(UsageError, match=name):
        checkout.require_the_same_here()


def test_what_is_each_machines_own_may_differ(checkout, monkeypatch):
    for name in (*NOT_READ, "scratch.py"):
        Path(name).write_text("other")
    Path("lib/tools.py").write_bytes(b"A=1\r\n")
    checkout.require_the_same_here()
    monkeypatch.chdir("../caller")
    Path("data/rows.json").write_text("changed by the run")
    checkout.require_the_same_here()
