"""Downloads what the tests of workspaces and of the npm package need under Wine. It runs on Linux.

Wine 8 lacks a socket option that npm sets, so there npm installs only from the cache that this fills.
"""

import os
import shutil
import subprocess
import tempfile

from mcprig.workspaces.toolchains import JEST, SCRIPTS
from tests.bridge.package import EXAMPLE, FOR_OUR_TESTS, packed
from tests.support import ROOT


def cache_for_windows(project, *words):
    flags = ["--os=win32", "--cpu=x64", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
    flags += ["--loglevel=error", f"--cache={ROOT / '.cache/wine/npm'}"]
    with tempfile.TemporaryDirectory() as scratch:
        for file in project.glob("package*.json"):
            shutil.copy(file, scratch)
        subprocess.run(["npm", *words, *flags], cwd=scratch, check=True)


if __name__ == "__main__":
    cache_for_windows(SCRIPTS / JEST, "ci")
    cache_for_windows(EXAMPLE, "install", packed().tarball, *FOR_OUR_TESTS)
    subprocess.run(
        [ROOT / "scripts/wine.sh", "--online", "mcprig", "setup", "jest", "pytest"],
        env=os.environ | {"MCPRIG_CACHE": f"Z:{ROOT}/.cache/mcprig"},
        stdin=subprocess.DEVNULL,
        check=True,
    )
