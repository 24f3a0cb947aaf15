"""Cassettes of the first format still replay. The files in cassette_1/ are never made anew."""

import shutil
import sys
from pathlib import Path

from tests.support import ROOT, mcprig


def test_they_replay_with_no_key(folder):
    shutil.copytree(Path(__file__).with_name("cassette_1"), folder, dirs_exist_ok=True)
    env = {"PYTHON": sys.executable, "SERVER": str(ROOT / "tests/servers/over_stdio.py")}

    assert mcprig("run", "spec.yaml", "--json", env=env).by_name() == {"gets a user": "passed"}
