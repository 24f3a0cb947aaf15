"""Ends the processes that are left when a command is over."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from mcprig.sandbox.watchdog import watchdog

if TYPE_CHECKING:  # `--help` loads this module, so each function imports psutil when it needs it
    import psutil

_PR_SET_CHILD_SUBREAPER = 36
_spares_orphans = False


@contextmanager
def reaping_orphans() -> Iterator[None]:
    """Ends even the daemons that detached themselves from a server.

    This changes the whole process, so it is for the command line alone. Linux only.
    """
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    inherited = child_ids()
    try:
        yield
    finally:
        end_children(inherited)


def reap_adopted(seen: Collection[int]) -> set[int]:
    """Call this regularly with its last result. It reaps the zombies that nobody has waited for since."""
    if sys.platform != "linux":
        return set()
    with suppress(ChildProcessError):
        if os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            import psutil

            zombies = {child.pid for child in psutil.Process().children() if not is_alive(child)}
            for pid in zombies.intersection(seen):
                os.waitpid(pid, os.WNOHANG)
            return zombies.difference(seen)
    return set()


def spare_orphans() -> None:
    global _spares_orphans
    _spares_orphans = True
    watchdog.spare_orphans()


def end_children(keep: Collection[int]) -> None:
    if not _spares_orphans and (orphans := child_ids().difference(keep)):
        import psutil

        end_trees((child for child in psutil.Process().children() if child.pid in orphans), 0)


def end_trees(roots: Iterable[psutil.Process], grace_period: float) -> None:
    """With a grace period, SIGTERM is sent before SIGKILL."""
    import psutil

    processes = [process for root in roots for process in (root, *descendants(root))]
    gentle = [(psutil.Process.terminate, grace_period)] if grace_period else []
    for end, seconds in [*gentle, (psutil.Process.kill, 1)]:
        for process in processes:
            with suppress(psutil.Error):
                end(process)
        deadline = time.monotonic() + seconds
        while any(map(is_alive, processes)) and time.monotonic() < deadline:
            time.sleep(0.005)
    psutil.wait_procs(processes, timeout=0)


def child_ids() -> set[int]:
    """Returns the ids of our child processes, apart from the watchdog."""
    if sys.platform != "linux":
        return set()
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return set()
    with suppress(OSError):  # the usual case, and far quicker than reading the process table
        lists = [(task / "children").read_text() for task in Path("/proc/self/task").iterdir()]
        if "".join(lists).split() == [str(watchdog.pid)]:
            return set()
    import psutil

    return {child.pid for child in psutil.Process().children() if child.pid != watchdog.pid}


def is_alive(process: psutil.Process) -> bool:
    import psutil

    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def descendants(process: psutil.Process) -> list[psutil.Process]:
    import psutil

    try:
        return process.children(recursive=True)
    except psutil.Error:
        return []
