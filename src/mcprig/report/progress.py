"""Shows on stderr that long work is going on: a live line and grid in a terminal, an occasional line in a
log.
"""

import asyncio
import shutil
from time import monotonic

from mcprig.core.evals import MANUAL
from mcprig.core.events import Event, RunFinished, RunStarted, TrialFinished, TrialStarted
from mcprig.core.plan import TestCase
from mcprig.core.scores import Grid
from mcprig.core.text import clip, printable
from mcprig.report.console import Console, Span
from mcprig.report.grid import grid_rows
from mcprig.report.table import table

_QUIET_AT_FIRST = 0.5
_REDRAW = 0.1
_LOG_EVERY = 15.0
_STARTING = ("open", "negotiation")


class ProgressDisplay:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._running: dict[str, tuple[float, str]] = {}
        self._finished = 0
        self._timer: asyncio.TimerHandle | None = None
        self._drawn = 0  # lines
        self._grid = Grid()
        self._latest = ""  # the case whose trial ended last

    @property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()

    def __call__(self, event: Event) -> None:
        if type(event) is TrialStarted:
            self._running[event.session] = (monotonic(), event.name)
        elif type(event) is TrialFinished:
            self._finished += 1
            self._running.pop(event.session, None)
            if event.result.agent:
                self._grid.add(event.result)
                self._latest = event.result.case
        elif type(event) is RunStarted:
            self.stop()
            self._grid = _empty_grid(event)
            if any(session.entrant and session.entrant.agent == MANUAL for session in event.plan.sessions):
                return  # a person is typing there
            self._timer = self._loop.call_later(
                _QUIET_AT_FIRST if self._console.is_terminal else _LOG_EVERY, self._draw
            )
        elif type(event) is RunFinished:
            self.stop()

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._running.clear()
        if self._drawn:
            self._overwrite([])

    def _draw(self) -> None:
        console = self._console
        self._timer = self._loop.call_later(_REDRAW if console.is_terminal else _LOG_EVERY, self._draw)
        if not self._running:
            return
        since, name = max(self._running.values())
        doing = "waiting for the server to start" if name in _STARTING else name
        status = f"{self._finished} done, {doing} ({monotonic() - since:.0f} s)"
        if console.is_terminal:
            self._overwrite(
                [*self._grid_lines(), [clip(printable(" ".join(status.split())), console.width - 1)]]
            )
        else:
            console.line(f"mcprig: {status}")
            console.stream.flush()

    def _grid_lines(self) -> list[list[Span]]:
        """As many rows as the screen has room for, around where the work is."""
        if not (cases := list(self._grid.names)):
            return []
        room = max(1, shutil.get_terminal_size().lines - 4)
        end = max(room, cases.index(self._latest) + 2 if self._latest in cases else 0)
        return table(grid_rows(self._grid, cases[:end][-room:]), self._console.width - 1)

    def _overwrite(self, lines: list[list[Span]]) -> None:
        """Wrapping is off meanwhile, so that a line is a row of the screen."""
        stream = self._console.stream
        stream.write((f"\x1b[{self._drawn}F" if self._drawn else "") + "\x1b[J\x1b[?7l")
        for line in lines:
            self._console.line(*line)
        stream.write("\x1b[?7h")
        stream.flush()
        self._drawn = len(lines)


def _empty_grid(started: RunStarted) -> Grid:
    grid = Grid()
    for session in started.plan.sessions:
        if (entrant := session.entrant) and session.suite and isinstance(case := session.cases[0], TestCase):
            grid.cell(f"{session.suite.file}::{case.id}", case.name, (entrant.agent, entrant.model))
    for result in started.earlier or ():
        grid.add(result)
    return grid
