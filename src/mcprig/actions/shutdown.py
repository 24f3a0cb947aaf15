"""Ends the process: a signal always works, no thread delays the exit, and no child is left running."""

import atexit
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import NoReturn

from mcprig.core.results import ExitCode
from mcprig.report.github_log import close_log
from mcprig.system.stopping import end_orphans, handled_signals, watchdog

_THREAD_STOP_TIMEOUT = 3.0
_LOG_CLOSE_TIMEOUT = 0.5


def prepare_for_exit() -> None:
    for number in handled_signals():
        signal.signal(number, signal.default_int_handler)
    watchdog.start(lambda: end_now(ExitCode.INTERRUPTED))
    atexit.register(_at_exit)


def end(code: int) -> NoReturn:
    for number in handled_signals():
        signal.signal(number, lambda *_: end_now(ExitCode.INTERRUPTED))
    if code == ExitCode.INTERRUPTED:
        end_orphans()  # such as those that importing a server object started
    if sum(not thread.daemon for thread in threading.enumerate()) > 1:  # Python would wait for ever
        timer = threading.Timer(_THREAD_STOP_TIMEOUT, end_now, [code])
        timer.daemon = True
        timer.start()
    sys.exit(code)


def end_now(code: int) -> NoReturn:
    try:
        end_orphans()
        close_log(_LOG_CLOSE_TIMEOUT)
        watchdog.dismiss()
    finally:  # a signal can bring us here in the middle of anything, even of an import that this needs
        os._exit(code)


def _at_exit() -> None:
    for stream in (sys.stdout, sys.stderr):  # while the watchdog is still there
        with suppress(OSError, ValueError):
            stream.flush()
    close_log(None)
    watchdog.dismiss()
