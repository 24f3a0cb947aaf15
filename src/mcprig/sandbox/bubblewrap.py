"""Whether bubblewrap works here, and the arguments that every sandbox shares."""

import shutil
import subprocess
import sys
from functools import cache

from mcprig.core.errors import UsageError
from mcprig.core.text import one_line

ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent")
READ_ONLY_DISK = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")


@cache
def bubblewrap() -> str:
    """Its path. It is tried and not only found, since a system can have it and forbid what it does."""
    if sys.platform != "linux":
        raise UsageError("--sandbox needs bubblewrap, which runs only on Linux. Use a container instead.")
    if (program := shutil.which("bwrap")) is None:
        raise UsageError("--sandbox needs bubblewrap. Install it, as with: sudo apt install bubblewrap")
    if complaint := _complaint(program):
        raise UsageError(
            f"--sandbox needs bubblewrap, which does not work here: {complaint}. "
            "Allow it user namespaces, which containers and Ubuntu's AppArmor forbid by default."
        )
    return program


def accepts(*arguments: str) -> bool:
    return _complaint(bubblewrap(), *arguments) is None


def _complaint(program: str, *arguments: str) -> str | None:
    words = [program, *ISOLATION, *READ_ONLY_DISK, *arguments, "/bin/sh", "-c", ":"]
    try:
        tried = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return one_line(tried.stderr.decode(errors="replace")) if tried.returncode else None
