"""Starts a process in a job, and ends everything that it has started."""

import subprocess
import sys
from contextlib import suppress

assert sys.platform == "win32"

from mcprig.system.windows.jobs import Job, program_of, resume

_CREATE_SUSPENDED = 0x4
# It waits until it is in its job, or its first children would be outside. With a hidden console of its own,
# as hosts give it, the user's Ctrl-C reaches mcprig alone.
START_OPTIONS = {"creationflags": _CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW}
_CONSOLE_HOST = "conhost.exe"  # Windows starts it for the console, and ends it a little after the last user
_PRESS_CTRL_C = """
import ctypes, sys
kernel = ctypes.WinDLL("kernel32")
kernel.FreeConsole()
if kernel.AttachConsole(int(sys.argv[1])) and kernel.SetConsoleCtrlHandler(None, True):
    kernel.GenerateConsoleCtrlEvent(0, 0)
"""


def press_ctrl_c(pid: int) -> subprocess.Popen[bytes]:
    """Only a process of the same console can do that, so one is started to join it."""
    return subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _PRESS_CTRL_C, str(pid)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        creationflags=subprocess.CREATE_NO_WINDOW,
    )


class JobTree:
    def __init__(self, leader: int) -> None:
        self._leader = leader
        self._interrupter: subprocess.Popen[bytes] | None = None
        self._job = Job()
        self._job.add(leader)
        resume(leader)

    def record_descendants(self) -> None:
        """The job knows them."""

    def running_names(self) -> tuple[str, ...]:
        names = []
        for pid in self._job.pids():
            with suppress(OSError):
                names.append(program_of(pid))
        return tuple(sorted(name for name in names if name.lower() != _CONSOLE_HOST))

    def terminate(self) -> None:
        """Hosts give no warning here, as Windows has no SIGTERM."""
        self.kill()

    def interrupt(self) -> None:
        self._interrupter = press_ctrl_c(self._leader)

    def kill(self) -> None:
        self._job.kill()

    def is_ending(self) -> bool:
        """Until a killed process has gone, its files and its working folder cannot be removed."""
        return bool(self._job.pids())

    def reap(self) -> None:
        if self._interrupter:
            self._interrupter.kill()
            self._interrupter.wait()
