"""Files, where one that is open can be replaced and removed."""

import errno
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

assert sys.platform != "win32"

T = TypeVar("T")


def patiently(action: Callable[[], T]) -> T:
    return action()


def is_in_use(error: OSError) -> bool:
    """Whether a rename failed where the file may still be written, as when it is mounted into a container."""
    return error.errno == errno.EBUSY


def remove(path: Path) -> None:
    path.unlink(missing_ok=True)


def is_program(path: Path) -> bool:
    return os.access(path, os.X_OK)


def is_read_only(path: Path) -> bool:
    """Checks the file's mode too, since `os.access` lets root write anything."""
    return not (
        path.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH) and os.access(path, os.W_OK)
    )


def copy_owner(source: Path, target: Path) -> None:
    with suppress(PermissionError):
        os.chown(target, source.stat().st_uid, source.stat().st_gid)


def advice_on(path: Path) -> str:
    return ""


def why_unusable(path: Path) -> str | None:
    return None


@contextmanager
def locked(folder: Path, seconds: float) -> Iterator[None]:
    """Goes on without the lock after `seconds`. A folder's lock leaves no file, and survives a rename."""
    import fcntl

    with ExitStack() as stack:
        with suppress(OSError):
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            deadline = time.monotonic() + seconds
            while time.monotonic() < deadline:
                with suppress(BlockingIOError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(0.005)
        yield
