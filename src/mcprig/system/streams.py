"""mcprig's own standard streams."""

import io
import os
import stat
import sys
from pathlib import Path
from typing import BinaryIO, TextIO

if sys.platform == "win32":
    from mcprig.system.windows import streams as windows


def prepare_output() -> None:
    """Makes stdout and stderr take any text. This changes the whole process."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115  # it was closed
        if sys.platform == "win32" and stream is getattr(sys, f"__{name}__") and not stream.isatty():
            stream = windows.as_on_other_systems(stream)
        setattr(sys, name, stream)
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def is_terminal(stream: TextIO) -> bool:
    """Whether it takes the codes for colour and for moving the cursor."""
    if sys.platform == "win32":
        return stream.isatty() and windows.turn_on_escape_codes(stream)
    return stream.isatty()


def take_stdio() -> tuple[BinaryIO, BinaryIO]:
    """Keeps stdin and stdout for a protocol. All other code then reads nothing, and prints to stderr.

    On Windows, whatever touches a pipe waits for a thread that is reading it. Loading a DLL touches stdin.
    """
    taken = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return taken


def loop_can_read(stream: BinaryIO) -> bool:
    """No event loop reads a file, and that of Windows reads only a pipe that was made for it."""
    kind = stat.S_IFMT(os.fstat(stream.fileno()).st_mode)
    return sys.platform != "win32" and kind in (stat.S_IFIFO, stat.S_IFSOCK)
