"""A wrapper is an .exe here. Node and Python would pass over a batch file, and start the real git.exe."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from mcprig.system.programs import as_started
from mcprig.system.windows.batch_files import BATCH_SUFFIXES

_MAIN = """import sys
sys.path.append({source!a})
from mcprig.system.windows.wrappers import run
sys.exit(run(*{given!a}))
"""


def write_launcher(folder: Path, name: str, skipped: Sequence[str], program: Sequence[str]) -> None:
    from distlib.scripts import ScriptMaker

    maker = ScriptMaker(None, str(folder))
    maker.variants = {""}
    main = _MAIN.format(source=str(Path(__file__).parents[3]), given=(name, list(skipped), list(program)))
    maker.script_template = main.replace("%", "%%")
    maker.make(f"{name} = unused:unused", {"interpreter_args": ["-I", "-S"]})
    if program[0].lower().endswith(BATCH_SUFFIXES):  # a script may name it as npm.cmd
        (folder / f"{name}.cmd").write_text(f"@{name}.exe %*\n", encoding="ascii")


def run(name: str, skipped: list[str], program: list[str]) -> int:
    words = sys.argv[1:]
    if found := next((word for word in words if word in skipped), None):
        print(f"mcprig skipped: {name} {found}", file=sys.stderr)
        return 0
    argv, env = as_started([*program, *words], os.environ)
    return subprocess.call(argv, env=env)
