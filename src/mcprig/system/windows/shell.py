"""The processes above mcprig, among which is the user's shell."""

from collections.abc import Iterator
from contextlib import suppress

import psutil


def command_lines_of_parents() -> Iterator[list[str]]:
    """Nearest first. It ends at one that has gone, or that belongs to another user."""
    with suppress(psutil.Error, OSError):
        process = psutil.Process().parent()
        while process:
            yield process.cmdline()
            process = process.parent()
