"""How mcprig tells its watchdog that it is stopping in good order, and how long it is given for that."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import asyncio

HEARTBEAT_TIMEOUT = 6.0  # with no turn of the event loop. A regular expression gets less time
STOP_TIMEOUT = 30.0  # from the signal, or from the last teardown step
_HEARTBEAT_INTERVAL = 0.5
ALIVE, PROGRESS, DISMISS = b"a", b"p", b"q"  # no signal has such a number
FORCED_STOP = b"mcprig: it did not stop in good order, and was ended\n"


class Watchdog(ABC):
    """This changes the whole process, so only the command line starts it. Until then it does nothing."""

    @abstractmethod
    def start(self, end_now: Callable[[], object]) -> None:
        """`end_now` exits with the usual status. It is called if mcprig is stuck but can still run Python."""

    @abstractmethod
    def dismiss(self) -> None: ...

    @abstractmethod
    def _send(self, message: bytes) -> None: ...

    def send_heartbeats(self, loop: asyncio.AbstractEventLoop) -> None:
        """Sends heartbeats from this loop, so that an orderly stop after a signal may go on."""
        self._send(ALIVE)
        loop.call_later(_HEARTBEAT_INTERVAL, self.send_heartbeats, loop)

    def note_progress(self) -> None:
        self._send(PROGRESS)


def exits_in_time(receive: Callable[[float], bytes], heartbeat_timeout: float, timeout: float) -> bool:
    """`receive` waits so many seconds for messages, and returns none if none came."""
    deadline = time.monotonic() + timeout
    while (left := deadline - time.monotonic()) > 0 and (messages := receive(min(heartbeat_timeout, left))):
        if DISMISS in messages:
            return True
        if PROGRESS in messages:
            deadline = time.monotonic() + timeout
    return False
