"""Where each system keeps a Chromium that is not on PATH."""

import os
import sys
from pathlib import Path

PRINTS_ITS_VERSION = sys.platform != "win32"  # there --version opens a window
_ON_WINDOWS = (
    "Google/Chrome/Application/chrome.exe",
    "Chromium/Application/chrome.exe",
    "Microsoft/Edge/Application/msedge.exe",
)
_ON_MACOS = ("Google Chrome", "Chromium", "Microsoft Edge")


def usual_browsers(system: str = sys.platform) -> list[Path]:
    """Each may be installed for one user or for all."""
    if system == "win32":
        folders = [*filter(None, map(os.getenv, ("LOCALAPPDATA", "PROGRAMFILES", "PROGRAMFILES(X86)")))]
        return [Path(folder, program) for program in _ON_WINDOWS for folder in folders]
    if system == "darwin":
        return [
            top / f"Applications/{name}.app/Contents/MacOS/{name}"
            for name in _ON_MACOS
            for top in (Path.home(), Path("/"))
        ]
    return []


def playwrights_downloads() -> Path:
    if sys.platform == "darwin":  # where it ignores XDG_CACHE_HOME
        return Path.home() / "Library/Caches/ms-playwright"
    from platformdirs import user_cache_path

    return user_cache_path("ms-playwright", appauthor=False, opinion=False)
