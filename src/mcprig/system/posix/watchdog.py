"""Ends mcprig, and all that it started, when a signal does not make it stop by itself.

The watchdog is another process, since a native call can keep every thread of this one from running. It learns
of the signal through the interpreter's wake-up descriptor, which is written without running any Python.
"""

import os
import select
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

assert sys.platform != "win32"

from mcprig.system import heartbeats
from mcprig.system.posix.children import child_ids

STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
# Until a signal comes, a shell waits in place of a second Python.
_WAIT_SCRIPT = """cd /; stops=$1; shift
while byte=$(command -p dd bs=1 count=1) && [ "${byte:-q}" != q ]; do
  case $stops in *"$byte"*) exec "$@";; esac
done"""


class WatchdogProcess(heartbeats.Watchdog):
    def __init__(self) -> None:
        self.pid: int | None = None
        self.inherited: set[int] = set()  # a shell that ran us with `exec` leaves us its jobs
        self._pipe = -1

    def start(self, end_now: Callable[[], object]) -> None:
        def force_exit(*_: object) -> None:
            with suppress(OSError):
                if select.select([], [2], [], 0)[1]:  # a full pipe may be why we are here
                    os.write(2, heartbeats.FORCED_STOP)
            end_now()

        signal.signal(signal.SIGUSR2, force_exit)
        self.inherited = child_ids()
        read_end, self._pipe = os.pipe()
        os.set_blocking(self._pipe, False)
        numbers = (os.getpid(), heartbeats.HEARTBEAT_TIMEOUT, heartbeats.STOP_TIMEOUT, *self.inherited)
        stops = "".join(map(chr, STOP_SIGNALS))
        forced_stop = [sys.executable, "-m", "mcprig.system.posix.forced_stop", *map(str, numbers)]
        with suppress(OSError):
            self.pid = os.posix_spawn(
                "/bin/sh",
                ["sh", "-c", _WAIT_SCRIPT, "watchdog", stops, *forced_stop],
                {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, read_end, 0),
                    (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
                    (os.POSIX_SPAWN_DUP2, 1, 2),
                ],
                setpgroup=0,  # out of reach of Ctrl-C
            )
            signal.set_wakeup_fd(self._pipe, warn_on_full_buffer=False)
            os.register_at_fork(after_in_child=self._detach)
        os.close(read_end)

    def dismiss(self) -> None:
        if pid := self.pid:
            self._send(heartbeats.DISMISS)
            self._detach()
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)

    def _detach(self) -> None:
        """Also runs in a forked child, whose signals must not reach the watchdog."""
        self.pid = None
        with suppress(ValueError):  # not on the main thread
            signal.set_wakeup_fd(-1)

    def _send(self, message: bytes) -> None:
        if self.pid:
            with suppress(OSError):
                os.write(self._pipe, message)


watchdog = WatchdogProcess()
