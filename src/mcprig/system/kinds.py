"""The systems that mcprig runs on, for the tables of this package."""

import sys
from enum import StrEnum


class System(StrEnum):
    LINUX = "Linux"
    MACOS = "macOS"
    WINDOWS = "Windows"


THIS_SYSTEM = {"darwin": System.MACOS, "win32": System.WINDOWS}.get(sys.platform, System.LINUX)
