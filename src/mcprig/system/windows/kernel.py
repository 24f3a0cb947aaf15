"""Calls into Windows that neither Python nor psutil has."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import wintypes

assert sys.platform == "win32"

kernel = ctypes.WinDLL("kernel32", use_last_error=True)
kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = wintypes.HANDLE


def checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


@contextmanager
def opened(pid: int, rights: int) -> Iterator[wintypes.HANDLE]:
    process = wintypes.HANDLE(checked(kernel.OpenProcess(rights, False, pid)))
    try:
        yield process
    finally:
        kernel.CloseHandle(process)
