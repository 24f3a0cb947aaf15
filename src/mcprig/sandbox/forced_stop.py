"""The watchdog's own program, from the moment when mcprig has had a signal. It listens on stdin."""

import os
import select
import signal
import sys
import time

from mcprig.sandbox.watchdog import DISMISS, PROGRESS

_LAST_CHANCE = 1.0


def _ends_by_itself(silence: float, patience: float) -> bool:
    deadline = time.monotonic() + patience
    while (left := deadline - time.monotonic()) > 0 and select.select([0], [], [], min(silence, left))[0]:
        if not (words := os.read(0, 4096)) or DISMISS in words:
            return True
        if PROGRESS in words:
            deadline = time.monotonic() + patience
    return False


def _force(pid: int, spared: tuple[str, ...]) -> None:
    import psutil

    from mcprig.sandbox.orphans import end_trees

    def end_children(patience: float) -> None:
        children = [] if "spare" in spared else stuck.children()
        end_trees(
            [each for each in children if each.pid != os.getpid() and str(each.pid) not in spared], patience
        )

    stuck = psutil.Process(pid)
    end_children(_LAST_CHANCE)
    stuck.send_signal(signal.SIGUSR2)  # so that it exits with its usual status, if any Python can still run
    if not _ends_by_itself(_LAST_CHANCE, _LAST_CHANCE):
        end_children(0)
        stuck.kill()


def _watch(pid: str, silence: str, patience: str, *spared: str) -> None:
    if not _ends_by_itself(float(silence), float(patience)):
        _force(int(pid), spared)


if __name__ == "__main__":
    _watch(*sys.argv[1:])
