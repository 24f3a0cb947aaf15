"""Programs that stand before others on PATH, and skip a command that has one of some words."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

_SCRIPT = """#!/bin/sh
for word in "$@"; do
  case $word in {words}) echo "mcprig skipped: {name} $word" >&2; exit 0;; esac
done
exec {program} "$@"
"""


def write_wrapper(folder: Path, name: str, skipped: Sequence[str], program: Sequence[str]) -> None:
    """`folder` is to be put first on PATH."""
    if sys.platform == "win32":
        from mcprig.system.windows.wrappers import write_launcher

        write_launcher(folder, name, skipped, program)
    else:
        path = folder / name
        script = _SCRIPT.format(name=name, words="|".join(skipped), program=shlex.join(program))
        path.write_text(script, encoding="utf-8")
        path.chmod(0o755)
