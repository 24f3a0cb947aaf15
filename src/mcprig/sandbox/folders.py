"""The user's folders for data and for caches on each platform."""

import os
import sys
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
