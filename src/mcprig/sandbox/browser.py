"""Finds a Chromium."""

import os
import shutil
import sys
from pathlib import Path

HOW_TO_GET_A_BROWSER = (
    "Install Chromium, as with `sudo apt install chromium` or `playwright install chromium`. "
    "MCPRIG_BROWSER can name one."
)
_PROGRAM_NAMES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "microsoft-edge",
)
_USUAL_PATHS = (
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)
_PLAYWRIGHT_CACHES = {"darwin": "Library/Caches", "win32": "AppData/Local"}


def find_browser() -> str | None:
    """Tries MCPRIG_BROWSER, then PATH and the usual places, then Playwright's downloads."""
    if named := os.environ.get("MCPRIG_BROWSER"):
        return shutil.which(named)
    downloads = Path(
        os.environ.get("PLAYWRIGHT_BROWSERS_PATH")
        or Path.home() / _PLAYWRIGHT_CACHES.get(sys.platform, ".cache") / "ms-playwright"
    )
    downloaded = (
        path
        for pattern in ("chrome", "chrome.exe", "*.app/Contents/MacOS/*")
        for path in sorted(downloads.glob(f"chromium-*/*/{pattern}"), reverse=True)
    )
    return next(
        filter(None, map(shutil.which, (*_PROGRAM_NAMES, *_USUAL_PATHS, *map(str, downloaded)))), None
    )
