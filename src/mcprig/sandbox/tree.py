"""Finding and ending everything that a process has started."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from mcprig.core.lazy import LazyModule
from mcprig.sandbox.guard import Guard

if TYPE_CHECKING:
    import psutil
else:
    psutil = LazyModule("psutil")  # first used just after a server is started, while it is busy anyway

_PR_SET_CHILD_SUBREAPER = 36
_spared = False


class Tree:
    """A process group, and the descendants that were seen to leave it."""

    def __init__(self, leader: int) -> None:
        self._leader = leader
        self._known: set[psutil.Process] = set()
        self._ended = False
        self._guard = Guard(leader)
        with suppress(psutil.Error):
            self._known.add(psutil.Process(leader))

    def remember(self) -> None:
        """Note the descendants now: once their parent is gone, nothing links them to it."""
        seen: set[psutil.Process] = set()
        for process in self._known:
            if process not in seen:
                seen.update(_descendants(process))
        self._known |= seen

    def living(self) -> tuple[str, ...]:
        names = []
        for process in self._known:
            with suppress(psutil.Error):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    names.append(process.name())
        return tuple(sorted(names))

    def terminate(self) -> None:
        self._signal(signal.SIGTERM)

    def kill(self) -> None:
        if not self._ended:  # the group's number may be someone else's later
            self._ended = True
            self.remember()
            self._signal(getattr(signal, "SIGKILL", signal.SIGTERM))
            self._guard.dismiss()

    def _signal(self, number: int) -> None:
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._leader, number)
        for process in self._known:
            with suppress(psutil.Error, ProcessLookupError):
                if sys.platform == "win32" or os.getpgid(process.pid) != self._leader:
                    process.send_signal(number)


@contextmanager
def reaping_orphans() -> Iterator[None]:
    """End even the daemons that detached themselves from a server.

    This changes the whole process, so it is for the command line alone. Linux only.
    """
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    inherited = _children()  # a shell that ran us with `exec` leaves us its jobs
    try:
        yield
    finally:
        left = set() if _spared else _children() - inherited
        orphans = [process for child in left for process in (child, *_descendants(child))]
        for orphan in orphans:
            with suppress(psutil.Error):
                orphan.kill()
        if orphans:
            psutil.wait_procs(orphans, timeout=1)


def spare_orphans() -> None:
    global _spared
    _spared = True


def _children() -> set[psutil.Process]:
    if sys.platform != "linux":
        return set()
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:  # the usual case, and far quicker than reading the process table
        return set()
    return set(psutil.Process().children())


def _descendants(process: psutil.Process) -> list[psutil.Process]:
    try:
        return process.children(recursive=True)
    except psutil.Error:
        return []
