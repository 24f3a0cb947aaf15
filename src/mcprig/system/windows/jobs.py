"""Job Objects. A process cannot leave one, and neither can what it starts."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import wintypes
from pathlib import PureWindowsPath
from weakref import finalize

assert sys.platform == "win32"

from mcprig.system.windows.kernel import checked, kernel, opened

_PROCESS_IDS, _EXTENDED_LIMITS = 3, 9  # kinds of information
_KILL_ON_CLOSE, _DIE_ON_UNHANDLED_EXCEPTION = 0x2000, 0x400
_LIMITS = _KILL_ON_CLOSE | _DIE_ON_UNHANDLED_EXCEPTION  # or one that crashes stays up behind a dialog
_SILENT_BREAKAWAY = 0x1000
_TERMINATE, _SET_QUOTA, _SUSPEND_RESUME, _QUERY = 0x1, 0x100, 0x800, 0x1000  # rights to a process
_MAX_LISTED = 4096


class _BasicLimits(ctypes.Structure):
    _fields_ = (
        ("times", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("processes", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("classes", wintypes.DWORD * 2),
    )


class _ExtendedLimits(ctypes.Structure):
    _fields_ = (("basic", _BasicLimits), ("io", ctypes.c_uint64 * 6), ("memory", ctypes.c_size_t * 4))


class _ProcessIds(ctypes.Structure):
    _fields_ = (
        ("assigned", wintypes.DWORD),
        ("listed", wintypes.DWORD),
        ("ids", ctypes.c_size_t * _MAX_LISTED),
    )


class Job:
    """Windows ends its processes when our handle closes, and so also when mcprig is killed."""

    def __init__(self) -> None:
        self._handle = wintypes.HANDLE(checked(kernel.CreateJobObjectW(None, None)))
        self.close = finalize(self, kernel.CloseHandle, self._handle)
        self.close.atexit = False  # mcprig itself may be in it
        self._limit(_LIMITS)

    def add(self, pid: int) -> None:
        with opened(pid, _TERMINATE | _SET_QUOTA) as process:
            checked(kernel.AssignProcessToJobObject(self._handle, process))

    @contextmanager
    def letting_children_leave(self) -> Iterator[None]:
        """What is started meanwhile is outside this job, and outside that of a venv's launcher."""
        self._limit(_LIMITS | _SILENT_BREAKAWAY)
        try:
            yield
        finally:
            self._limit(_LIMITS)

    def pids(self) -> list[int]:
        found = _ProcessIds()
        size = ctypes.sizeof(found)
        kernel.QueryInformationJobObject(self._handle, _PROCESS_IDS, ctypes.byref(found), size, None)
        return list(found.ids[: found.listed])

    def kill(self) -> None:
        kernel.TerminateJobObject(self._handle, 1)

    def _limit(self, flags: int) -> None:
        limits = _ExtendedLimits(_BasicLimits(flags=flags))
        size = ctypes.sizeof(limits)
        checked(kernel.SetInformationJobObject(self._handle, _EXTENDED_LIMITS, ctypes.byref(limits), size))


def resume(pid: int) -> None:
    with opened(pid, _SUSPEND_RESUME) as process:
        if status := ctypes.WinDLL("ntdll").NtResumeProcess(process):
            raise OSError(0, f"Windows would not resume it ({status & 0xFFFFFFFF:#x})")


def program_of(pid: int) -> str:
    path, length = ctypes.create_unicode_buffer(1 << 15), wintypes.DWORD(1 << 15)
    with opened(pid, _QUERY) as process:
        checked(kernel.QueryFullProcessImageNameW(process, 0, path, ctypes.byref(length)))
    return PureWindowsPath(path.value).name
