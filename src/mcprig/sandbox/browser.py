"""Finds a Chromium."""

import os
import subprocess
from pathlib import Path

from mcprig.core.text import one_line
from mcprig.system.advice import how_to_install
from mcprig.system.browsers import PRINTS_ITS_VERSION, playwrights_downloads, usual_browsers
from mcprig.system.programs import find_program

_PROGRAM_NAMES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "microsoft-edge",
)


def how_to_get_a_browser() -> str:
    return f"{how_to_install('Chromium')}, or run `playwright install chromium`. MCPRIG_BROWSER can name one."


def find_browser() -> str | None:
    """Tries MCPRIG_BROWSER, then PATH and the usual places, then Playwright's downloads."""
    if named := os.environ.get("MCPRIG_BROWSER"):
        return find_program(named)
    downloads = Path(os.environ.get("PLAYWRIGHT_BROWSERS_PATH") or playwrights_downloads())
    downloaded = (
        path
        for pattern in ("chrome", "chrome.exe", "*.app/Contents/MacOS/*")
        for path in sorted(downloads.glob(f"chromium-*/*/{pattern}"), reverse=True)
    )
    programs = map(str, (*_PROGRAM_NAMES, *usual_browsers(), *downloaded))
    return next(filter(None, map(find_program, programs)), None)


def why_browser_fails(program: str) -> str | None:
    """A browser may lack a library, or be only a script that asks for its real package."""
    if not PRINTS_ITS_VERSION:
        return None
    try:
        ran = subprocess.run(
            [program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=20, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"{program} does not run: {error}"
    said = one_line(ran.stderr.decode(errors="replace")) or f"it exited with status {ran.returncode}"
    return f"{program} does not run: {said}" if ran.returncode else None
