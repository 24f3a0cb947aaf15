"""Where the system keeps a user's logins, and how large one may be."""

import sys

# This is ~/.config on macOS too, and follows APPDATA on Windows. platformdirs does neither.
CONFIG_VARIABLE = "APPDATA" if sys.platform == "win32" else "XDG_CONFIG_HOME"
# Windows' credential store takes 2,560 bytes of UTF-16, in which a character has up to four.
KEYRING_ENTRY_CHARACTERS = 640 if sys.platform == "win32" else sys.maxsize
