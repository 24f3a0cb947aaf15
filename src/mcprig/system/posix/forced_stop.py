"""The watchdog runs this program once mcprig has had a signal. It reads heartbeats from stdin."""

import os
import select
import signal
import sys

assert sys.platform != "win32"

from mcprig.system.heartbeats import DISMISS, exits_in_time
from mcprig.system.posix.children import end_trees

_GRACE_PERIOD = 1.0


def _receive(seconds: float) -> bytes:
    return (os.read(0, 4096) or DISMISS) if select.select([0], [], [], seconds)[0] else b""


def _force_stop(pid: int, spared: tuple[str, ...]) -> None:
    import psutil

    def end_children(timeout: float) -> None:
        children = stuck.children()
        end_trees(
            [child for child in children if child.pid != os.getpid() and str(child.pid) not in spared],
            timeout,
        )

    stuck = psutil.Process(pid)
    end_children(_GRACE_PERIOD)
    stuck.send_signal(signal.SIGUSR2)  # so that it exits with its usual status, if any Python can still run
    if not exits_in_time(_receive, _GRACE_PERIOD, _GRACE_PERIOD):
        end_children(0)
        stuck.kill()


def _watch(pid: str, heartbeat_timeout: str, timeout: str, *spared: str) -> None:
    if not exits_in_time(_receive, float(heartbeat_timeout), float(timeout)):
        _force_stop(int(pid), spared)


if __name__ == "__main__":
    _watch(*sys.argv[1:])
