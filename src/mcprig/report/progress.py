"""Shows on stderr that long work is going on: one live line in a terminal, an occasional line in a log."""

import asyncio
from time import monotonic

from mcprig.core.events import Event, RunFinished, RunStarted, TrialFinished, TrialStarted
from mcprig.core.text import clip, printable
from mcprig.report.console import Console

_QUIET_AT_FIRST = 0.5
_REDRAW = 0.1
_LOG_EVERY = 15.0
_STARTING = ("open", "negotiation")


class Progress:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._running: dict[str, tuple[float, str]] = {}
        self._finished = 0
        self._timer: asyncio.TimerHandle | None = None
        self._is_drawn = False

    @property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()

    def __call__(self, event: Event) -> None:
        if type(event) is TrialStarted:
            self._running[event.session] = (monotonic(), event.name)
        elif type(event) is TrialFinished:
            self._finished += 1
            self._running.pop(event.session, None)
        elif type(event) is RunStarted:
            self._timer = self._loop.call_later(
                _QUIET_AT_FIRST if self._console.is_terminal else _LOG_EVERY, self._draw
            )
        elif type(event) is RunFinished:
            self.stop()

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._running.clear()
        if self._is_drawn:
            self._is_drawn = False
            self._overwrite("")

    def _draw(self) -> None:
        console = self._console
        self._timer = self._loop.call_later(_REDRAW if console.is_terminal else _LOG_EVERY, self._draw)
        if not self._running:
            return
        since, name = max(self._running.values())
        doing = "waiting for the server to start" if name in _STARTING else name
        status = f"{self._finished} done, {doing} ({monotonic() - since:.0f} s)"
        if console.is_terminal:
            self._is_drawn = True
            self._overwrite(clip(printable(" ".join(status.split())), console.width - 1))
        else:
            console.line(f"mcprig: {status}")
            console.stream.flush()

    def _overwrite(self, text: str) -> None:
        self._console.stream.write(f"\r{text.ljust(self._console.width - 1)}\r")
        self._console.stream.flush()
