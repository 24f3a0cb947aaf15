"""Ends the processes that are left when a command is over."""

import os
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress

assert sys.platform != "win32"

from mcprig.system.posix.children import child_ids, end_trees, is_alive
from mcprig.system.posix.watchdog import watchdog

_PR_SET_CHILD_SUBREAPER = 36
_is_reaping = False


@contextmanager
def reaping_orphans() -> Iterator[None]:
    """On Linux it ends even the daemons that detached themselves from a server. macOS gives those to launchd.

    This changes the whole process, so it is for the command line alone.
    """
    global _is_reaping
    _is_reaping = True
    _adopt_orphans(True)
    earlier = child_ids(watchdog.pid)
    try:
        yield
    finally:
        _end_children(earlier)


def reap_adopted(seen: Collection[int]) -> set[int]:
    """Call this regularly with its last result. It reaps the zombies that nobody has waited for since."""
    if sys.platform == "linux":
        with suppress(ChildProcessError):
            if os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                import psutil

                zombies = {child.pid for child in psutil.Process().children() if not is_alive(child)}
                for pid in zombies.intersection(seen):
                    os.waitpid(pid, os.WNOHANG)
                return zombies.difference(seen)
    return set()


def start_to_outlive_us(argv: Sequence[str]) -> None:
    """Its parent exits at once, and for that moment we adopt nobody."""
    import subprocess

    _adopt_orphans(False)
    try:
        in_background = ["/bin/sh", "-c", '"$@" </dev/null >/dev/null 2>&1 &', "sh", *argv]
        subprocess.run(in_background, start_new_session=True)
    finally:
        _adopt_orphans(_is_reaping)


def end_orphans() -> None:
    _end_children(watchdog.inherited)


def _adopt_orphans(is_on: bool) -> None:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, int(is_on), 0, 0, 0)


def _end_children(keep: Collection[int]) -> None:
    if orphans := child_ids(watchdog.pid).difference(keep):
        import psutil

        end_trees((child for child in psutil.Process().children() if child.pid in orphans), 0)
