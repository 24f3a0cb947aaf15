"""Paths in specs, reports and ids, which are the same on every system."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from mcprig.core.target import CODE_SUFFIXES
from mcprig.system.packages import python_program

_OPTION = re.compile(r"(?:[\w-]+=)?")
_PLAIN_PATH = re.compile(r"[\w.@ /-]+")
_IN_A_REGEX = re.compile(r"/(?:\.|[bdswBDSW]\b)")  # what was \. or \w
_UP_TO_A_SPACE = re.compile(r".* [^/]*")  # the path as far as its last name with a space
_IN_VENV = re.compile(r"(?P<venv>.+)/(?:bin|Scripts)/(?P<name>[^/]+?)(?:\.exe)?")


def relative_path(path: str | Path, start: str | Path = ".") -> str:
    """With slashes. It is absolute if `path` is on another drive."""
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:
        return Path(path).absolute().as_posix()


def portable_path(text: str, folder: str | Path) -> str:
    r"""`src\server.py` with slashes, if it is a path from `folder`. Any other text is returned as it is."""
    if "\\" not in text or text.startswith("\\") or ":" in text:
        return text
    slashed = text.replace("\\", "/")
    if os.sep == "/" and os.path.lexists(Path(folder, text)):
        return text  # the backslash is a part of its name
    is_yet_to_be_built = (
        Path(slashed).suffix in CODE_SUFFIXES
        and not _IN_A_REGEX.search(slashed.lstrip("./"))
        and os.path.lexists(Path(folder, "".join(_UP_TO_A_SPACE.findall(slashed))))  # or it is a sentence
    )
    is_path = _PLAIN_PATH.fullmatch(slashed) and (
        is_yet_to_be_built or os.path.lexists(Path(folder, slashed))
    )
    return slashed if is_path and slashed.strip("./") and not slashed.endswith("/.") else text


def portable_command(argv: Sequence[str], folder: str | Path) -> tuple[str, ...]:
    """With slashes in each relative path. cmd would take those for its own options."""
    if not argv or argv[0].lower().removesuffix(".exe").rpartition("\\")[2] == "cmd":
        return tuple(argv)
    options = [found[0] if (found := _OPTION.match(word)) else "" for word in argv]
    words = [
        option + portable_path(word.removeprefix(option), folder)
        for option, word in zip(options, argv, strict=True)
    ]
    if _venv_of(slashed := argv[0].replace("\\", "/"), folder) and not Path(slashed).is_absolute():
        words[0] = slashed
    return tuple(words)


def local_command(argv: Sequence[str], folder: str | Path) -> tuple[str, ...]:
    """A spec's command as this system runs it, on whichever system it was written."""
    portable = portable_command(argv, folder)
    words = portable if os.sep == "/" else tuple(argv)
    if portable and (found := _venv_of(portable[0], folder)) and not os.path.lexists(Path(folder, words[0])):
        return (f"{found['venv']}/{python_program(Path(), found['name']).as_posix()}", *words[1:])
    return words


def _venv_of(program: str, folder: str | Path) -> re.Match[str] | None:
    found = _IN_VENV.fullmatch(program)
    return found if found and os.path.lexists(Path(folder, found["venv"], "pyvenv.cfg")) else None
