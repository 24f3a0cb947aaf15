"""Opens a page in the user's own browser, which stays open when mcprig exits."""

import threading
import webbrowser

from mcprig.system.stopping import spare_orphans


def open_in_browser(address: str) -> None:
    spare_orphans()
    # Some browsers block until they close.
    threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
