"""Opens a page in the user's own browser, which stays open when mcprig exits."""

import sys
from contextlib import suppress

from mcprig.system.stopping import start_to_outlive_us

_OPEN = "import sys, webbrowser; webbrowser.open(sys.argv[1])"


def open_in_browser(address: str) -> None:
    with suppress(OSError):  # the address has been printed too
        start_to_outlive_us([sys.executable, "-I", "-S", "-c", _OPEN, address])
