"""What the system says of another process: whose it is, and what it holds open."""

import os
import sys
from collections.abc import Collection
from contextlib import suppress

import psutil


def descriptors_of(process: psutil.Process) -> int:
    if sys.platform == "win32":
        return process.num_handles()
    return process.num_fds()


def parents_of(pid: int) -> tuple[int, ...]:
    """Its session's leader counts too, which finds a grandchild whose parent has exited."""
    if pid != os.getpid():
        with suppress(psutil.Error, OSError):
            parents = [psutil.Process(pid).ppid()]
            if sys.platform != "win32":
                parents.append(os.getsid(pid))
            return tuple(parents)
    return ()


def parents_at_first(roots: Collection[int]) -> dict[int, tuple[int, ...]]:
    """For the processes that need not be asked one by one, when `roots` are first watched.

    Windows lists every process to answer for one, and an old process may name a parent whose id is now
    another's. So there, only the roots are asked for their descendants.
    """
    parents: dict[int, tuple[int, ...]] = {}
    if sys.platform == "win32":
        parents = dict.fromkeys(psutil.pids(), ())
        for root in roots:
            with suppress(psutil.Error):
                parents |= {each.pid: (root,) for each in psutil.Process(root).children(recursive=True)}
    return parents
