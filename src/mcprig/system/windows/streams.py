"""Consoles and pipes."""

import ctypes
import errno
import io
import msvcrt
import os
import sys
from ctypes import wintypes
from typing import Any, TextIO

assert sys.platform == "win32"

_VIRTUAL_TERMINAL = 0x0001 | 0x0004  # ENABLE_PROCESSED_OUTPUT and ENABLE_VIRTUAL_TERMINAL_PROCESSING


class _Output(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == errno.EINVAL:  # so a pipe says that its reader has gone
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
            raise


def as_on_other_systems(stream: io.TextIOWrapper) -> io.TextIOWrapper:
    """For a file or a pipe, which would get the code page, and CRLF."""
    return io.TextIOWrapper(
        io.BufferedWriter(_Output(stream.fileno(), "w", closefd=False)),
        encoding=stream.encoding if os.environ.get("PYTHONIOENCODING") else "utf-8",
        newline="\n",
        line_buffering=stream.line_buffering or stream.write_through,
    )


def turn_on_escape_codes(stream: TextIO) -> bool:
    """False for NUL, which claims to be a terminal, and for a console that is too old."""
    kernel, mode = ctypes.WinDLL("kernel32"), wintypes.DWORD()
    handle = wintypes.HANDLE(msvcrt.get_osfhandle(stream.fileno()))
    return bool(
        kernel.GetConsoleMode(handle, ctypes.byref(mode))
        and kernel.SetConsoleMode(handle, mode.value | _VIRTUAL_TERMINAL)
    )
