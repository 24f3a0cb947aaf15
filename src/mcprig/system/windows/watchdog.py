"""Ends mcprig, and all that it started, when Ctrl-C does not make it stop by itself.

Windows reports Ctrl-C on a new thread, so that is heard even while the main thread is blocked.
"""

import ctypes
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from ctypes import wintypes

assert sys.platform == "win32"

from mcprig.system import heartbeats
from mcprig.system.windows.kernel import kernel

STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGBREAK]
_MESSAGE_TIMEOUT = 0.5


class WatchdogThread(heartbeats.Watchdog):
    def __init__(self) -> None:
        self._messages: queue.SimpleQueue[bytes] | None = None  # from the first Ctrl-C on
        self._handler = ctypes.WINFUNCTYPE(wintypes.BOOL, wintypes.DWORD)(self._on_console_event)

    def start(self, end_now: Callable[[], object]) -> None:
        self._end_now = end_now
        kernel.SetConsoleCtrlHandler(None, False)  # a parent may have passed on that Ctrl-C is ignored
        kernel.SetConsoleCtrlHandler(self._handler, True)

    def dismiss(self) -> None:
        kernel.SetConsoleCtrlHandler(self._handler, False)
        self._send(heartbeats.DISMISS)

    def _send(self, message: bytes) -> None:
        if self._messages:
            self._messages.put(message)

    def _on_console_event(self, _: int) -> bool:
        if not self._messages:
            self._messages = queue.SimpleQueue()
            threading.Thread(target=self._watch, args=[self._messages], daemon=True).start()
        return False  # so that Python's own handler is called too

    def _watch(self, messages: queue.SimpleQueue[bytes]) -> None:
        def receive(seconds: float) -> bytes:
            with suppress(queue.Empty):
                return messages.get(timeout=seconds)
            return b""

        if not heartbeats.exits_in_time(receive, heartbeats.HEARTBEAT_TIMEOUT, heartbeats.STOP_TIMEOUT):
            # A full pipe may be why we are here.
            writer = threading.Thread(target=os.write, args=[2, heartbeats.FORCED_STOP], daemon=True)
            writer.start()
            writer.join(_MESSAGE_TIMEOUT)
            self._end_now()


watchdog = WatchdogThread()
