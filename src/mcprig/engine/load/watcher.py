"""Looks at a load a few times a second: its progress, the server's resources, and its slow calls."""

import asyncio
from collections.abc import Sequence
from itertools import zip_longest
from time import perf_counter

from mcprig.core.events import LoadProgress
from mcprig.core.histogram import Histogram
from mcprig.core.plan import SessionPlan
from mcprig.core.resource_evidence import ResourceSample
from mcprig.engine.context import RunContext
from mcprig.engine.load.client import LoadClient
from mcprig.engine.load.outcome import LoadOutcome
from mcprig.engine.load.slow_calls import SlowCallWatch
from mcprig.engine.load.state import LoadState
from mcprig.engine.server_session import ServerSession
from mcprig.system.clocks import TIMER_SLACK
from mcprig.wire.resources import ResourceMonitor

_FIRST_INTERVAL, _INTERVAL = 0.01, 0.1  # a short load needs its samples too
_PROGRESS_INTERVAL = 0.5


class LoadWatcher:
    def __init__(
        self,
        run: RunContext,
        plan: SessionPlan,
        state: LoadState,
        clients: Sequence[LoadClient],
        outcome: LoadOutcome,
    ) -> None:
        self._run, self._plan, self._state, self._outcome = run, plan, state, outcome
        self._sessions = [session for client in clients for session in client.sessions]
        self._clients = clients
        self._monitors: dict[ServerSession, ResourceMonitor] = {}
        self._latest_samples: list[ResourceSample] = []
        self.slow_calls = SlowCallWatch(state.figures, self._sessions)
        self._lags: tuple[float, int] = (0.0, 0)  # their sum and their number
        self._next_progress = self._next_sample = 0.0

    def watch_resources(self, own: Sequence[ServerSession]) -> None:
        """Once every session is open. `own` has a session for each server, and tenants may share one."""
        for session in {each.process_id or getattr(each.target, "url", None): each for each in own}.values():
            processes = [each for each in self._sessions if each.name == session.name]
            if monitor := ResourceMonitor.of([session] if session in self._state.shared else processes):
                self._monitors[session] = monitor
                monitor.sample(0, 0)
        self._note_memory()

    async def watch(self) -> None:
        state, elapsed = self._state, 0.0
        while True:
            due = perf_counter() + min(_INTERVAL, max(_FIRST_INTERVAL, elapsed / 30))
            await asyncio.sleep(due - perf_counter())
            if state.has_begun:
                elapsed = perf_counter() - state.schedule.began
                self._lags = (self._lags[0] + max(0, perf_counter() - due - TIMER_SLACK), self._lags[1] + 1)
                self._sample(elapsed)
                self.slow_calls.look()
            if state.how_it_exited:
                state.stop("the server has exited")
            if perf_counter() >= self._next_progress:
                self._outcome.collect(state.shared)
                self._emit_progress(elapsed)

    def finish(self) -> None:
        self._emit_progress(self._state.seconds)
        self._outcome.collect(self._state.shared)
        for session, held_up in self.slow_calls.finish():
            self._outcome.add_findings(session, session.grade([held_up])[1])
        total, number = self._lags
        self._state.lag = total / number if number else 0.0
        for session, monitor in self._monitors.items():
            series = monitor.series()
            series.written = self._state.figures.bytes_sent_to(self._state.writers)
            self._outcome.add_resources(session, series)

    def _sample(self, elapsed: float) -> None:
        """Towards the end some clients are done and the server tidies up, which would hide a leak."""
        figures = self._state.figures
        if elapsed >= self._next_sample and self._state.schedule.has_more:
            self._next_sample = elapsed * 1.02
            for monitor in self._monitors.values():
                monitor.sample(figures.calls, figures.ended_sessions)
            self._note_memory()

    def _note_memory(self) -> None:
        """Of all the servers together. A sample that was skipped, or found no process, is no sample."""
        latest = [sample for monitor in self._monitors.values() for sample in monitor.series().samples[-1:]]
        if any(new is not old for new, old in zip_longest(latest, self._latest_samples)):
            interval, self._latest_samples = self._state.figures.current_interval(), latest
            interval.memory = max(interval.memory or 0, sum(each.memory for each in latest))

    def _emit_progress(self, elapsed: float) -> None:
        self._next_progress, figures = perf_counter() + _PROGRESS_INTERVAL, self._state.figures
        p95 = Histogram.of_all(each.latencies for each in figures.counts).in_ms().p95
        sessions = sum(client.is_connected for client in self._clients)
        if not self._state.seconds:
            figures.timeline.extend_to(elapsed)
        totals = (figures.calls, figures.errors, p95)
        self._run.emit(LoadProgress(self._plan.id, elapsed, sessions, *totals, figures.timeline))
