"""test_in_process.py beside each framework, in an environment of its own."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

FRAMEWORKS = ["mcp==1.30.0", "mcp==2.4.1", "fastmcp==2.14.7", "fastmcp==3.4.16", "fastmcp==4.2.10"]


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_server_objects_work_beside(framework):
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, ".venv"], check=True)
    subprocess.run(
        [*uv, "pip", "install", "--python", ".venv", "--compile-bytecode", framework, "pytest", ROOT],
        check=True,
    )
    for name in ("shelf.py", "test_in_process.py"):
        shutil.copy(Path(__file__).with_name(name), name)

    run = subprocess.run([".venv/bin/pytest", "test_in_process.py"], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
