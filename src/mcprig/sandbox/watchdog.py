"""Ends mcprig, and all that it started, when a signal does not make it stop by itself.

The watchdog is another process, since a native call can keep every thread of this one from running. It learns
of the signal through the interpreter's wake-up descriptor, which is written without running any Python.
"""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import asyncio

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
HEARTBEAT_TIMEOUT = 6.0  # with no turn of the event loop. A regular expression gets less time
STOP_TIMEOUT = 30.0  # from the signal, or from the last teardown step
_HEARTBEAT_INTERVAL = 0.5
ALIVE, PROGRESS, SPARE, DISMISS = b"a", b"p", b"s", b"q"  # no signal has such a number
# Until a signal comes, a shell waits in place of a second Python.
_WAIT_SCRIPT = """cd /; stops=$1; shift
while byte=$(command -p dd bs=1 count=1) && [ "${byte:-q}" != q ]; do
  [ "$byte" != s ] || set -- "$@" spare
  case $stops in *"$byte"*) exec "$@";; esac
done"""


class Watchdog:
    """This changes the whole process, so only the command line starts it. Until then it does nothing."""

    def __init__(self) -> None:
        self.pid: int | None = None
        self._pipe = -1

    def start(self, inherited: Collection[int]) -> None:
        """`inherited` are children that are not ours to end. The caller handles SIGUSR2, by exiting."""
        if sys.platform == "win32":
            return
        read_end, self._pipe = os.pipe()
        os.set_blocking(self._pipe, False)
        numbers = map(str, (os.getpid(), HEARTBEAT_TIMEOUT, STOP_TIMEOUT, *inherited))
        stops = "".join(map(chr, STOP_SIGNALS))
        forced_stop = [sys.executable, "-m", "mcprig.sandbox.forced_stop", *numbers]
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

    def send_heartbeats(self, loop: asyncio.AbstractEventLoop) -> None:
        """Sends heartbeats from this loop, so that an orderly stop after a signal may go on."""
        self._send(ALIVE)
        loop.call_later(_HEARTBEAT_INTERVAL, self.send_heartbeats, loop)

    def note_progress(self) -> None:
        self._send(PROGRESS)

    def spare_orphans(self) -> None:
        self._send(SPARE)

    def dismiss(self) -> None:
        if pid := self.pid:
            self._send(DISMISS)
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


watchdog = Watchdog()
