"""Ends the processes that are left when a command is over. They are in a job with mcprig itself."""

import os
import signal
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache

assert sys.platform == "win32"

from mcprig.system.windows.jobs import Job


@cache
def _own_job() -> Job:
    job = Job()
    job.add(os.getpid())
    return job


@contextmanager
def reaping_orphans() -> Iterator[None]:
    """This changes the whole process, so it is for the command line alone."""
    earlier = _own_job().pids()
    try:
        yield
    finally:
        _end_all_but(earlier)


def reap_adopted(seen: Collection[int]) -> set[int]:
    """Windows has no zombies."""
    return set()


def start_to_outlive_us(argv: Sequence[str]) -> None:
    import subprocess

    nothing = subprocess.DEVNULL
    with _own_job().letting_children_leave():
        subprocess.Popen(
            argv, stdin=nothing, stdout=nothing, stderr=nothing, creationflags=subprocess.CREATE_NO_WINDOW
        )


def end_orphans() -> None:
    if _own_job.cache_info().currsize:
        _end_all_but([os.getpid()])


def _end_all_but(keep: Collection[int]) -> None:
    for pid in set(_own_job().pids()).difference(keep):
        with suppress(OSError):
            os.kill(pid, signal.SIGTERM)
