"""How the system finds a program and starts it, and what its exit status means."""

import os
import shutil
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from mcprig.system.windows.batch_files import BATCH_SUFFIXES, through_cmd

HOW_TO_RUN_A_FILE = "Name its interpreter first" + ("" if sys.platform == "win32" else ", or run chmod +x")
WINDOWS_SUFFIXES = (".com", ".exe", *BATCH_SUFFIXES)
_CTRL_C = 0xC000013A
_WINDOWS_STATUSES = {
    9009: "a program was not found",
    0xC0000005: "an access violation",
    0xC00000FD: "a stack overflow",
    0xC0000135: "a DLL was not found",
    _CTRL_C: "Ctrl-C",
    0xC0000374: "a corrupted heap",
    0xC0000409: "it aborted",
}
_WINDOWS_STOPS = (0, _CTRL_C, int(signal.SIGTERM), 0xFFFFFFFF)  # the last two are of os.kill and Stop-Process


def find_program(name: str | Path, path: str | None = None) -> str | None:
    """`name` is a path, or is looked for in the folders of `path`, which is PATH by default."""
    if sys.platform != "win32":
        return shutil.which(name, path=path)
    # which() would look in the working folder first, and take a script for sh or a .js file
    name = os.fspath(name)
    files = [name] if name.lower().endswith(WINDOWS_SUFFIXES) else [name + s for s in WINDOWS_SUFFIXES]
    listed = (os.environ.get("PATH", "") if path is None else path).replace('"', "").split(os.pathsep)
    folders = filter(None, listed) if Path(name).name == name else [""]
    candidates = (Path(folder, file) for folder in folders for file in files)
    return next(map(str, filter(os.path.isfile, candidates)), None)


def as_started(argv: Sequence[str], env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """The words and variables with which a program gets `argv` whole. Raises ValueError if none would do."""
    if sys.platform == "win32" and argv[0].lower().endswith(BATCH_SUFFIXES):
        words, variables = through_cmd(argv, str(Path(os.environ["SYSTEMROOT"], "System32", "cmd.exe")))
        return words, {**env, **variables}
    return list(argv), dict(env)


def describe_status(status: int) -> str:
    if sys.platform == "win32" and status in _WINDOWS_STATUSES:
        number = f"0x{status:X}" if status >> 31 else status
        return f"exited with status {number} ({_WINDOWS_STATUSES[status]})"
    if status < 0:
        with suppress(ValueError):
            return f"was killed by {signal.Signals(-status).name}"
    return f"exited with status {status}"


def is_crash(status: int) -> bool:
    """False if the program ended well, or if it was stopped from outside."""
    return status not in _WINDOWS_STOPS if sys.platform == "win32" else 0 < status < 128
