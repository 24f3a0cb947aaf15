"""Sends a ping beside a slow call now and then, to see whether the call holds other requests up."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from time import perf_counter

from mcprig.core.client_evidence import HeldUpUnderLoad
from mcprig.core.evidence import Exchange
from mcprig.core.intents import Intent
from mcprig.engine.load.figures import LoadFigures
from mcprig.engine.server_session import ServerSession
from mcprig.rules.overlap import SLOW_CALL
from mcprig.wire.peer import Peer

_SLOW_SO_FAR = 0.1  # seconds
_PINGS_FOR_EACH_TOOL = 5


class SlowCallWatch:
    """A server that is only overloaded makes a ping wait too, but answers many calls meanwhile."""

    def __init__(self, figures: LoadFigures, sessions: Sequence[ServerSession]) -> None:
        self._figures, self._sessions = figures, sessions
        self._pings = Counter[str]()
        self._pinging: asyncio.Task[None] | None = None
        self._suspects: list[tuple[ServerSession, HeldUpUnderLoad]] = []

    def look(self) -> None:
        if self._pinging and not self._pinging.done():
            return
        is_silent = perf_counter() - self._figures.last_answer > _SLOW_SO_FAR
        for session in self._sessions:
            if session.current and (is_silent or session.starts_a_process):
                for call in session.recorder.calls_in_flight.values():
                    is_slow = session.recorder.now() - call.request.at > _SLOW_SO_FAR
                    if is_slow and call.subject and self._pings[call.subject] < _PINGS_FOR_EACH_TOOL:
                        self._pings[call.subject] += 1
                        self._pinging = asyncio.create_task(self._ping(session, session.current.peer, call))
                        return

    async def settle(self) -> None:
        """A ping that waited for the load's last call is answered just after it."""
        if self._pinging:
            await asyncio.wait([self._pinging], timeout=SLOW_CALL)

    def finish(self) -> Iterator[tuple[ServerSession, HeldUpUnderLoad]]:
        """A call of a tool that is quick at other times was itself held up."""
        if self._pinging:
            self._pinging.cancel()
        for session, suspect in self._suspects:
            counts = self._figures.counts_for(session.name, suspect.call_beside)
            if min(counts.latencies.counts, default=0) >= 0.99 * SLOW_CALL * 1e6:
                yield session, suspect

    async def _ping(self, session: ServerSession, peer: Peer, call: Exchange) -> None:
        counts = self._figures.counts_for(session.name, call)
        before, method = counts.calls, "server/discover" if peer.is_modern else "ping"
        ping = await peer.connection.wait(peer.start(method, intent=Intent.UNDER_LOAD))
        answered = 0 if session.starts_a_process else counts.calls - before
        if (answered - 1) * SLOW_CALL <= ping.duration:
            self._suspects.append((session, HeldUpUnderLoad(call, ping)))
