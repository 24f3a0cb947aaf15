"""Checks of a path that someone else has chosen."""

import os
import sys
from pathlib import Path


def is_inside(path: Path, folder: Path) -> bool:
    """Whether it really lies there, wherever its links lead."""
    real_folder = folder.resolve()
    if sys.platform == "win32":
        # Merely resolving \\host\share would log in to that host. Devices, as NUL, have such a drive too.
        drive, rest = os.path.splitdrive(os.path.abspath(path).lower())  # noqa: PTH100
        if drive not in (folder.drive.lower(), real_folder.drive.lower()) or ":" in rest:  # file:stream
            return False
    return Path(os.path.realpath(path)).is_relative_to(real_folder)


def can_write_in(folder: Path) -> bool:
    if sys.platform == "win32":  # where os.access says so of every folder
        try:
            os.close(os.open(folder / f".mcprig-{os.getpid()}", os.O_CREAT | os.O_WRONLY | os.O_TEMPORARY))
        except OSError:
            return False
    return os.access(folder, os.W_OK)
