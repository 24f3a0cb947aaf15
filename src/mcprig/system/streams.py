"""mcprig's own standard streams."""

import io
import os
import sys
from pathlib import Path
from typing import TextIO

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
