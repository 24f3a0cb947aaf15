"""Looks at a load a few times a second: its progress, the server's resources, and its slow calls."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from time import monotonic

from mcprig.core.events import LoadProgress
from mcprig.core.evidence import Exchange, Intent
from mcprig.core.histogram import Histogram
from mcprig.core.plan import SessionPlan
from mcprig.engine.context import RunContext
from mcprig.engine.load.client import LoadClient
from mcprig.engine.load.outcome import LoadOutcome
from mcprig.engine.load.state import LoadState
from mcprig.engine.server_session import ServerSession
from mcprig.rules.overlap import CALLS_OVERLAP
from mcprig.wire.resources import ResourceMonitor

_FIRST_INTERVAL, _INTERVAL = 0.01, 0.1  # a short load needs its samples too
_PROGRESS_INTERVAL = 0.5
_SLOW_SO_FAR = 0.1
_PINGS_FOR_EACH_TOOL = 5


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
        self._pings = Counter[str]()
        self._pinging: asyncio.Task[None] | None = None
        self._lags: tuple[float, int] = (0.0, 0)  # their sum and their number
        self._next_progress = self._next_sample = 0.0

    def watch_resources(self, own: Sequence[ServerSession]) -> None:
        """Once every session is open. `own` has a session for each server, and tenants may share one."""
        for session in {each.process_id or getattr(each.target, "url", None): each for each in own}.values():
            processes = [each for each in self._sessions if each.name == session.name]
            if monitor := ResourceMonitor.of([session] if session in self._state.shared else processes):
                self._monitors[session] = monitor
                monitor.sample(0, 0)

    async def watch(self) -> None:
        state = self._state
        while True:
            elapsed = monotonic() - state.schedule.began
            due = monotonic() + min(_INTERVAL, max(_FIRST_INTERVAL, elapsed / 30))
            await asyncio.sleep(due - monotonic())
            if state.has_begun:
                self._lags = (self._lags[0] + monotonic() - due, self._lags[1] + 1)
                self._sample(elapsed)
                self._ping_beside_a_slow_call()
            if any(session.how_it_exited for session in state.shared):
                state.stop("the server has exited")
            if monotonic() >= self._next_progress:
                self._outcome.collect(state.shared)
                self._emit_progress(elapsed if state.has_begun else 0.0)

    def finish(self) -> None:
        if self._pinging:
            self._pinging.cancel()
        total, number = self._lags
        self._state.lag = total / number if number else 0.0
        for session, monitor in self._monitors.items():
            self._outcome.add_resources(session, monitor.series())

    def _sample(self, elapsed: float) -> None:
        """Towards the end some clients are done and the server tidies up, which would hide a leak."""
        figures = self._state.figures
        if elapsed >= self._next_sample and self._state.schedule.has_more:
            self._next_sample = elapsed * 1.02
            for monitor in self._monitors.values():
                monitor.sample(figures.calls, figures.ended_sessions)

    def _emit_progress(self, elapsed: float) -> None:
        self._next_progress, figures = monotonic() + _PROGRESS_INTERVAL, self._state.figures
        p95 = Histogram.of_all(each.latencies for each in figures.counts).in_ms().p95
        sessions = sum(client.is_connected for client in self._clients)
        self._run.emit(LoadProgress(self._plan.id, elapsed, sessions, figures.calls, figures.errors, p95))

    def _ping_beside_a_slow_call(self) -> None:
        """A shared server that keeps answering is not held up by one call. It may only have a queue."""
        is_silent = monotonic() - self._state.figures.last_answer > _SLOW_SO_FAR
        if self._pinging and not self._pinging.done():
            return
        for session in self._sessions:
            if is_silent or session.starts_a_process:
                for call in session.recorder.calls_in_flight.values():
                    is_slow = session.recorder.now() - call.request.at > _SLOW_SO_FAR
                    if is_slow and call.subject and self._pings[call.subject] < _PINGS_FOR_EACH_TOOL:
                        self._pings[call.subject] += 1
                        self._pinging = asyncio.create_task(self._ping(session, call))
                        return

    async def _ping(self, session: ServerSession, call: Exchange) -> None:
        if session.current and session.is_open:
            peer = session.current.peer
            pending = peer.start("server/discover" if peer.is_modern else "ping", intent=Intent.BESIDE_A_CALL)
            ping = await peer.connection.wait(pending)
            # By now the call may have been graded without it.
            if call.response:
                found = (each for each in session.grade([call, ping])[1] if each.rule == CALLS_OVERLAP.id)
                self._outcome.add_findings(session, found)
