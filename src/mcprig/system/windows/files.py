"""Files, where one that any program has open cannot be replaced or removed."""

import os
import stat
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

from mcprig.core.file_names import is_legal_name
from mcprig.system.programs import WINDOWS_SUFFIXES

T = TypeVar("T")
_PATIENCE_SECONDS = 2.0
_MAX_PATH = 247  # of a folder. A file's may have 259 characters


def patiently(action: Callable[[], T]) -> T:
    """A virus scanner or an indexer opens each new file for a moment."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return action()
        time.sleep(0.02)
    return action()


def is_in_use(error: OSError) -> bool:
    """Whether a rename failed where the file may still be written, as when an editor has it open."""
    return isinstance(error, PermissionError)


def remove(path: Path) -> None:
    with suppress(FileNotFoundError):
        if is_read_only(path):
            path.chmod(stat.S_IWRITE)
    patiently(lambda: path.unlink(missing_ok=True))


def is_program(path: Path) -> bool:
    """`os.access` takes every file for one."""
    return path.suffix.lower() in WINDOWS_SUFFIXES


def is_read_only(path: Path) -> bool:
    """On a folder, such as Documents, the attribute forbids nothing."""
    mode = path.stat().st_mode
    return stat.S_ISREG(mode) and not mode & stat.S_IWRITE


def copy_owner(source: Path, target: Path) -> None:
    """A new file gets the permissions of its folder."""


def advice_on(path: Path) -> str:
    """To follow the system's own reason, which for a long path is only that there is no such file."""
    length = len(str(path.absolute()))
    if length <= _MAX_PATH:
        return ""
    return f". Its path has {length} characters. Move the project, or turn on Windows' LongPathsEnabled"


def why_unusable(path: Path) -> str | None:
    """For a file that is yet to be made. A name with a colon would become a hidden part of another file."""
    whole = Path(os.path.abspath(path))  # noqa: PTH100  # which takes `..` out
    if name := next((name for name in whole.parts[1:] if not is_legal_name(name)), None):
        return f"Windows allows no name like {name!r}"
    return None


@contextmanager
def locked(folder: Path, seconds: float) -> Iterator[None]:
    """Goes on without the lock after `seconds`. No folder can be locked, so a file stands for it."""
    from filelock import FileLock

    name = sha256(os.fsencode(os.path.normcase(folder))).hexdigest()[:16]
    with ExitStack() as stack:
        with suppress(OSError):  # which a timeout is
            lock = FileLock(Path(tempfile.gettempdir(), f"mcprig-{name}.lock"))
            stack.enter_context(lock.acquire(seconds, poll_interval=0.005))
        yield
