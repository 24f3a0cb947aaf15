"""Finds and ends child processes."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `--help` loads this module, so each function imports psutil when it needs it
    import psutil


def child_ids(apart_from: int | None = None) -> set[int]:
    if sys.platform == "linux":  # the usual cases, far quicker than by reading the process table
        try:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except ChildProcessError:
            return set()
        with suppress(OSError):
            lists = [(task / "children").read_bytes() for task in Path("/proc/self/task").iterdir()]
            if list(map(int, b"".join(lists).split())) == [apart_from]:
                return set()
    import psutil

    return {child.pid for child in psutil.Process().children() if child.pid != apart_from}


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
