"""The user's folders for data and for caches on each platform, and removing one of our own."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path


def data_folder() -> Path:
    return _folder("XDG_DATA_HOME", ".local/share", "Library/Application Support")


def cache_folder() -> Path:
    return Path(
        os.environ.get("MCPRIG_CACHE") or _folder("XDG_CACHE_HOME", ".cache", "Library/Caches")
    ).absolute()


def _folder(variable: str, usual: str, on_macos: str) -> Path:
    given = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else variable)
    return Path(given or Path.home() / (on_macos if sys.platform == "darwin" else usual)) / "mcprig"


def remove_folder(top: Path) -> None:
    """With whatever was locked in it. No link is followed."""
    for parent, folders, _ in os.walk(top):
        for folder in (Path(parent, name) for name in folders):
            with suppress(OSError):
                if not folder.is_symlink():
                    folder.chmod(0o700)
    shutil.rmtree(top, ignore_errors=True)
