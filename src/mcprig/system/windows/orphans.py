"""Ends the processes that are left when a command is over. They are in a job with mcprig itself."""

import os
import signal
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache

assert sys.platform == "win32"

from mcprig.system.windows.jobs import Job

_spares_orphans = False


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


def spare_orphans() -> None:
    global _spares_orphans
    _spares_orphans = True
    _own_job().let_outlive_us()


def end_orphans() -> None:
    if _own_job.cache_info().currsize:
        _end_all_but([os.getpid()])


def _end_all_but(keep: Collection[int]) -> None:
    for pid in () if _spares_orphans else set(_own_job().pids()).difference(keep):
        with suppress(OSError):
            os.kill(pid, signal.SIGTERM)
