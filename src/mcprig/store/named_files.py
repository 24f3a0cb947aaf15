"""Finds the file that holds a named snapshot, cassette or recording."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mcprig.core.file_names import file_name, folded, is_legal_name, name_with_digest


def named_file(folder: str | Path, name: str, suffix: str) -> Path:
    """A name such as `aux` was once stored as it is, and such a file is still used."""
    if name.isalnum() and name.islower() and not is_legal_name(name):
        earlier = Path(folder, name + suffix)
        if os.path.isfile(earlier):  # noqa: PTH113  # it never raises
            return earlier
    return Path(folder, file_name(name) + suffix)


def workbench_file(folder: Path, name: str, unsaved: Iterable[Path]) -> Path:
    """MCP Workbench's name for it, unless some system would refuse that, or take it for another file."""
    own, portable = folder / f"{name}.json", folder / f"{name_with_digest(name)}.json"
    beside = [path.name for path in unsaved if path.parent == own.parent]
    with suppress(OSError, ValueError):
        beside += os.listdir(own.parent)  # noqa: PTH208
    is_legal = all(part == "." or is_legal_name(part) for part in f"{name}.json".split("/") if part)
    if own.name in beside:
        return own
    if not is_legal or portable.is_file():
        return portable
    return portable if folded(own.name) in map(folded, beside) else own
