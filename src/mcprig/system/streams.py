"""mcprig's own standard streams."""

import io
import os
import sys
from pathlib import Path


def prepare_output() -> None:
    """Makes stdout and stderr take any text. This changes the whole process."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or Path(os.devnull).open("w")  # noqa: SIM115  # the shell closed it
        setattr(sys, name, stream)
        if isinstance(stream, io.TextIOWrapper):
            if sys.platform == "win32" and not stream.isatty():  # it would get the code page, and CRLF
                stream.reconfigure(
                    encoding=None if os.environ.get("PYTHONIOENCODING") else "utf-8", newline="\n"
                )
            stream.reconfigure(errors="backslashreplace")
