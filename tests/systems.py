"""What the tests do differently on each system, and the marks of those that cannot run on one."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

IS_WINDOWS = sys.platform == "win32"
IS_WINE = IS_WINDOWS and "MCPRIG_UNDER_WINE" in os.environ
_FOR_WINE = Path(__file__).with_name("under_wine.cjs").as_posix()
FOR_NODE = {"NODE_OPTIONS": f'--require "{_FOR_WINE}"'} if IS_WINE else {}  # for fetch and npm's launchers
# Options for Popen. Ctrl-C goes to every process of a console, so the program gets one of its own.
INTERRUPTIBLE = {"creationflags": subprocess.CREATE_NO_WINDOW} if IS_WINDOWS else {}
STOP_SIGNALS = [signal.SIGINT] if IS_WINDOWS else [signal.SIGINT, signal.SIGTERM]


def linux_only(what):
    return pytest.mark.skipif(sys.platform != "linux", reason=f"only Linux has {what}")


def posix_only(what):
    return pytest.mark.skipif(IS_WINDOWS, reason=f"Windows lacks {what}")


def windows_only(what):
    return pytest.mark.skipif(not IS_WINDOWS, reason=f"only Windows has {what}")


def not_under_wine(fault):
    """Where Wine is at fault, and not mcprig. The test still runs on Windows itself."""
    return pytest.mark.skipif(IS_WINE, reason=f"under Wine, {fault}")


def interrupt(process):
    """Presses Ctrl-C for a program that was started with INTERRUPTIBLE."""
    if IS_WINDOWS:
        from mcprig.system.windows.trees import press_ctrl_c

        press_ctrl_c(process.pid).wait()
    else:
        process.send_signal(signal.SIGINT)


def stop(process, number):
    """Sends one of STOP_SIGNALS."""
    interrupt(process) if number == signal.SIGINT else process.send_signal(number)


def open_terminal():
    """The two ends of a pseudo-terminal."""
    return pytest.importorskip("pty", reason="Windows lacks pseudo-terminals", exc_type=ImportError).openpty()
