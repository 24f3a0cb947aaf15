"""Reads the paths in a server's errors alike, whichever system it ran on."""

import re

_DRIVE = re.compile(r"^(?:file:///|/\?/)?[A-Za-z]:(?=/)")
_FOR_A_HOSTS_FOLDER = re.compile(r"^.*/mcprig-ready-[^/]+/working(?=/)")


def with_slashes(text: str) -> str:
    """Python's errors have each backslash doubled."""
    return re.sub(r"\\+", "/", text)


def as_on_posix(path: str) -> str:
    """It has no drive, and the empty folder that stands for a host's is /."""
    return _FOR_A_HOSTS_FOLDER.sub("", _DRIVE.sub("", with_slashes(path)))
