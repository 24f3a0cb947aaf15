"""The watchdog runs this program once mcprig has had a signal. It reads heartbeats from stdin."""

import os
import select
import signal
import sys
import time

from mcprig.sandbox.watchdog import DISMISS, PROGRESS

_GRACE_PERIOD = 1.0


def _exits_in_time(heartbeat_timeout: float, timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    while (remaining := deadline - time.monotonic()) > 0 and select.select(
        [0], [], [], min(heartbeat_timeout, remaining)
    )[0]:
        if not (messages := os.read(0, 4096)) or DISMISS in messages:
            return True
        if PROGRESS in messages:
            deadline = time.monotonic() + timeout
    return False


def _force_stop(pid: int, spared: tuple[str, ...]) -> None:
    import psutil

    from mcprig.sandbox.orphans import end_trees

    def end_children(timeout: float) -> None:
        children = [] if "spare" in spared else stuck.children()
        end_trees(
            [child for child in children if child.pid != os.getpid() and str(child.pid) not in spared],
            timeout,
        )

    stuck = psutil.Process(pid)
    end_children(_GRACE_PERIOD)
    stuck.send_signal(signal.SIGUSR2)  # so that it exits with its usual status, if any Python can still run
    if not _exits_in_time(_GRACE_PERIOD, _GRACE_PERIOD):
        end_children(0)
        stuck.kill()


def _watch(pid: str, heartbeat_timeout: str, timeout: str, *spared: str) -> None:
    if not _exits_in_time(float(heartbeat_timeout), float(timeout)):
        _force_stop(int(pid), spared)


if __name__ == "__main__":
    _watch(*sys.argv[1:])
