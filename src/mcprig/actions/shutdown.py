"""Ends the process: a signal always works, no thread delays the exit, and no child is left running."""

import atexit
import os
import select
import signal
import sys
import threading
from contextlib import suppress
from typing import NoReturn

from mcprig.core.results import ExitCode
from mcprig.report.github_log import close_log
from mcprig.sandbox.orphans import child_ids, end_children
from mcprig.sandbox.watchdog import STOP_SIGNALS, watchdog

_THREAD_STOP_TIMEOUT = 3.0
_LOG_CLOSE_TIMEOUT = 0.5
_inherited: set[int] = set()  # a shell that ran us with `exec` leaves us its jobs


def handled_signals() -> list[signal.Signals]:
    """Under nohup, SIGHUP stays ignored."""
    return [
        each for each in STOP_SIGNALS if each.name != "SIGHUP" or signal.getsignal(each) is not signal.SIG_IGN
    ]


def prepare_for_exit() -> None:
    _inherited.update(child_ids())
    for number in handled_signals():
        signal.signal(number, signal.default_int_handler)
    if sys.platform != "win32":
        signal.signal(signal.SIGUSR2, _force_exit)
    watchdog.start(_inherited)
    atexit.register(_at_exit)


def end(code: int) -> NoReturn:
    for number in handled_signals():
        signal.signal(number, lambda *_: end_now(ExitCode.INTERRUPTED))
    if code == ExitCode.INTERRUPTED:
        end_children(_inherited)  # such as those that importing a server object started
    if sum(not thread.daemon for thread in threading.enumerate()) > 1:  # Python would wait for ever
        timer = threading.Timer(_THREAD_STOP_TIMEOUT, end_now, [code])
        timer.daemon = True
        timer.start()
    sys.exit(code)


def end_now(code: int) -> NoReturn:
    try:
        end_children(_inherited)
        close_log(_LOG_CLOSE_TIMEOUT)
        watchdog.dismiss()
    finally:  # a signal can bring us here in the middle of anything, even of an import that this needs
        os._exit(code)


def _force_exit(*_: object) -> NoReturn:
    with suppress(OSError):
        if select.select([], [2], [], 0)[1]:  # a full pipe may be why we are here
            os.write(2, b"mcprig: it did not stop in good order, and was ended\n")
    end_now(ExitCode.INTERRUPTED)


def _at_exit() -> None:
    for stream in (sys.stdout, sys.stderr):  # while the watchdog is still there
        with suppress(OSError, ValueError):
            stream.flush()
    close_log(None)
    watchdog.dismiss()
