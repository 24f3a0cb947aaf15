"""Runs an action to its end: signals stop it cleanly, and no process outlives it."""

import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

from mcprig.cli.flags import Flags
from mcprig.core.documents import SingleSessionResult
from mcprig.core.events import Listener
from mcprig.core.results import ExitCode
from mcprig.core.secrets import Redactor
from mcprig.core.target import Server
from mcprig.report.as_json import write_json
from mcprig.report.console import Console
from mcprig.report.progress import ProgressDisplay
from mcprig.report.reply import show_problems
from mcprig.report.trace import Tracer
from mcprig.system.loops import new_loop
from mcprig.system.stopping import handled_signals, reaping_orphans, watchdog

T = TypeVar("T")
D = TypeVar("D", bound=SingleSessionResult)
Action = Callable[[Listener, asyncio.Event], Awaitable[T]]


def run_action(action: Action[T], *, traced: Server | None = None) -> T:
    errors = Console(sys.stderr)
    progress = ProgressDisplay(errors)
    listener = Tracer(errors, Redactor(traced.secrets)) if traced else progress
    signals = _SignalHandler()
    previous_handlers = {number: signal.signal(number, signals.on_signal) for number in handled_signals()}
    try:
        with reaping_orphans(), asyncio.Runner(loop_factory=new_loop) as runner:
            return runner.run(signals.run(action, listener))
    finally:
        progress.stop()
        if not signals.was_received:  # after a signal, a second Ctrl-C must not cost the report
            for number, handler in previous_handlers.items():
                signal.signal(number, handler)


class _SignalHandler:
    """Replaces asyncio's own signal handlers, which are removed with the loop, before the clean-up ends."""

    def __init__(self) -> None:
        self.was_received = False
        self._stop = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None

    def on_signal(self, *_: object) -> None:
        self.was_received = True
        if self._loop and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._begin_to_stop)

    def _begin_to_stop(self) -> None:
        if not self._stop.is_set():
            watchdog.send_heartbeats(asyncio.get_running_loop())
        self._stop.set()

    async def run(self, action: Action[T], listener: Listener) -> T:
        self._loop = asyncio.get_running_loop()
        if self.was_received:
            self._begin_to_stop()
        return await action(listener, self._stop)


def run_and_print(action: Action[D], server: Server, flags: Flags, show: Callable[[Console, D], None]) -> int:
    """The answer goes to stdout, and what was wrong with it to stderr."""
    outcome = run_action(action, traced=server if flags["trace"] and not flags["as_json"] else None)
    if flags["as_json"]:
        write_json(outcome, sys.stdout.buffer)
    else:
        show(Console(sys.stdout), outcome)
        sys.stdout.flush()
        show_problems(Console(sys.stderr), outcome)
    return ExitCode.of(outcome.verdict, outcome.interrupted)
