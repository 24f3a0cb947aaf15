"""Runs an action to its end: signals stop it in good order, and no process outlives it."""

import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

from mcprig.cli.options import Flags
from mcprig.core.documents import Outcome
from mcprig.core.events import Listener
from mcprig.core.results import Exit
from mcprig.core.secrets import Redactor
from mcprig.core.target import Server
from mcprig.report.as_json import write_json
from mcprig.report.console import Console
from mcprig.report.progress import Progress
from mcprig.report.reply import show_problems
from mcprig.report.trace import Tracer
from mcprig.sandbox.tree import reaping_orphans

T = TypeVar("T")
Visited = TypeVar("Visited", bound=Outcome)
Action = Callable[[Listener, asyncio.Event], Awaitable[T]]


def run_action(action: Action[T], *, traced: Server | None = None) -> T:
    errors = Console(sys.stderr)
    progress = Progress(errors)
    listener = Tracer(errors, Redactor(traced.secrets)) if traced else progress
    try:
        with reaping_orphans():
            return asyncio.run(_until_signalled(action, listener))
    finally:
        progress.stop()


async def _until_signalled(action: Action[T], listener: Listener) -> T:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if not hasattr(signal, name) or (
            name == "SIGHUP" and signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
        ):
            continue  # as under nohup
        try:
            loop.add_signal_handler(getattr(signal, name), stop.set)
        except NotImplementedError:  # Windows
            signal.signal(getattr(signal, name), lambda *_: loop.call_soon_threadsafe(stop.set))
    return await action(listener, stop)


def run_visit(
    action: Action[Visited], server: Server, flags: Flags, show: Callable[[Console, Visited], None]
) -> int:
    """The answer goes to stdout, and what was wrong with it to stderr."""
    outcome = run_action(action, traced=server if flags["trace"] and not flags["as_json"] else None)
    if flags["as_json"]:
        write_json(outcome, sys.stdout.buffer)
    else:
        show(Console(sys.stdout), outcome)
        sys.stdout.flush()
        show_problems(Console(sys.stderr), outcome)
    return Exit.of(outcome.verdict, outcome.interrupted)
