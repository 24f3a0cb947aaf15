"""The signals that stop mcprig, the watchdog that sees to it, and the processes that are left at the end."""

import signal
import sys

if sys.platform == "win32":
    from mcprig.system.windows.orphans import end_orphans, reap_adopted, reaping_orphans, start_to_outlive_us
    from mcprig.system.windows.watchdog import STOP_SIGNALS, watchdog
else:
    from mcprig.system.posix.orphans import end_orphans, reap_adopted, reaping_orphans, start_to_outlive_us
    from mcprig.system.posix.watchdog import STOP_SIGNALS, watchdog

__all__ = [
    "end_orphans",
    "handled_signals",
    "reap_adopted",
    "reaping_orphans",
    "start_to_outlive_us",
    "watchdog",
]


def handled_signals() -> list[signal.Signals]:
    """Under nohup, SIGHUP stays ignored."""
    return [
        each for each in STOP_SIGNALS if each.name != "SIGHUP" or signal.getsignal(each) is not signal.SIG_IGN
    ]
