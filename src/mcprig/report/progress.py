"""Shows progress on stderr: a live line and grid in a terminal, or an occasional line in a log."""

import asyncio
import shutil
from time import monotonic

from mcprig.core.evals import MANUAL
from mcprig.core.events import Event, LoadProgress, RunFinished, RunStarted, TrialFinished, TrialStarted
from mcprig.core.plan import TestCase
from mcprig.core.scores import Grid
from mcprig.core.text import clip, printable
from mcprig.report.console import Console, Span
from mcprig.report.grid import grid_rows
from mcprig.report.load import progress_line
from mcprig.report.table import table

_INITIAL_DELAY = 0.5
_REDRAW_INTERVAL = 0.1
_LOG_INTERVAL = 15.0
_LOAD_LOG_INTERVAL = 5.0
_STARTUP_TRIALS = ("open", "negotiation")


class ProgressDisplay:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._running: dict[str, tuple[float, str]] = {}
        self._finished = 0
        self._timer: asyncio.TimerHandle | None = None
        self._drawn = 0  # how many lines are on the screen
        self._grid = Grid()
        self._latest = ""  # the case whose trial ended last
        self._load: LoadProgress | None = None

    @property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()

    def __call__(self, event: Event) -> None:
        if type(event) is TrialStarted:
            self._running[event.session] = (monotonic(), event.name)
        elif type(event) is TrialFinished:
            self._finished += 1
            self._running.pop(event.session, None)
            self._load = None
            if event.result.agent:
                self._grid.add(event.result)
                self._latest = event.result.case
        elif type(event) is LoadProgress:
            self._load = event
        elif type(event) is RunStarted:
            self.stop()
            self._grid = _empty_grid(event)
            if any(session.variant and session.variant.agent == MANUAL for session in event.plan.sessions):
                return  # the manual agent's user is typing in this terminal
            self._log_interval = _LOAD_LOG_INTERVAL if event.plan.load else _LOG_INTERVAL
            self._timer = self._loop.call_later(
                _INITIAL_DELAY if self._console.is_terminal else self._log_interval, self._draw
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
        self._timer = self._loop.call_later(
            _REDRAW_INTERVAL if console.is_terminal else self._log_interval, self._draw
        )
        if not self._running:
            return
        since, name = max(self._running.values())
        activity = "waiting for the server to start" if name in _STARTUP_TRIALS else name
        status = f"{self._finished} done, {activity} ({monotonic() - since:.0f} s)"
        if self._load:
            status = progress_line(self._load)
        if console.is_terminal:
            self._overwrite(
                [*self._grid_lines(), [clip(printable(" ".join(status.split())), console.width - 1)]]
            )
        else:
            console.line(f"mcprig: {status}")
            console.stream.flush()

    def _grid_lines(self) -> list[list[Span]]:
        """Returns as many rows as fit on the screen, around the test that ended last."""
        if not (cases := list(self._grid.names)):
            return []
        max_rows = max(1, shutil.get_terminal_size().lines - 4)
        end = max(max_rows, cases.index(self._latest) + 2 if self._latest in cases else 0)
        return table(grid_rows(self._grid, cases[:end][-max_rows:]), self._console.width - 1)

    def _overwrite(self, lines: list[list[Span]]) -> None:
        """Turns wrapping off while it draws, so that each line takes one row of the screen."""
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
        if (variant := session.variant) and session.suite and isinstance(case := session.cases[0], TestCase):
            grid.cell(session.case_id(case.id), case.name, (variant.agent, variant.model))
    for result in started.earlier or ():
        grid.add(result)
    return grid
