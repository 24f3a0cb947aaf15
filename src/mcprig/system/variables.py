"""Environment variables, whose names have no case on Windows."""

import os
import sys
from collections import ChainMap
from collections.abc import Mapping

# Hosts that are built on the official SDKs pass these on.
MINIMAL_VARIABLES = (
    {"APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATH", "PATHEXT", "PROGRAMFILES"}
    | {"PROCESSOR_ARCHITECTURE", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "USERNAME", "USERPROFILE", "WINDIR"}
    if sys.platform == "win32"
    else {"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"}
)


def variable_name(name: str) -> str:
    return name.upper() if sys.platform == "win32" else name


def over_environment(variables: Mapping[str, str]) -> ChainMap[str, str]:
    """A copy of `os.environ` would know `${env:AppData}` only in capitals."""
    return ChainMap(dict(variables), os.environ)
