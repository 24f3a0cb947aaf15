"""Matches a word of a command against a glob, as each system reads a path."""

import re
import sys
from fnmatch import fnmatchcase

_PROGRAM_ENDING = re.compile(r"\.(exe|com|cmd|bat)$")


def with_slashes(text: str, system: str = sys.platform) -> str:
    """On Windows a backslash is never an escape, not even before a wildcard."""
    return text.replace("\\", "/") if system == "win32" else text


def matches_program(given: str, glob: str, system: str = sys.platform) -> bool:
    """To Windows, node and NODE.EXE are one program."""
    if system != "win32":
        return matches_argument(given, glob, system)
    names = {given.lower(), _PROGRAM_ENDING.sub("", given.lower())}
    return any(matches_argument(name, glob.lower(), system) for name in names)


def matches_argument(given: str, glob: str, system: str = sys.platform) -> bool:
    """No wildcard stands for `..`. Case counts on every system, since -e is not -E."""
    given, glob = with_slashes(given, system), with_slashes(glob, system)
    return fnmatchcase(given, glob) and (glob == "*" or _parent_steps(given) == _parent_steps(glob))


def _parent_steps(path: str) -> int:
    return [part.rstrip(" ") for part in re.split(r"[/\\]", path)].count("..")  # Windows drops such spaces
