"""The host of an app that a page shows in a frame, and all that has crossed it."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial

from mcprig.actions.playground import Playground
from mcprig.apps.host import SANDBOX, AppHost, ForwardedRequest
from mcprig.apps.serving import AppBackend
from mcprig.core.apps import Profile
from mcprig.core.documents import TraceEntry
from mcprig.core.finding import Finding
from mcprig.core.jsonvalue import JsonObject, as_object, as_text
from mcprig.core.secrets import Redactor

_MAX_ENTRIES = 300


class AppFrame:
    host: AppHost  # once it is open

    def __init__(self, playground: Playground, redactor: Redactor) -> None:
        self._playground, self._redactor = playground, redactor
        self._backend = AppBackend(playground.live.session)
        self._backend.redact = redactor.data
        self._outbox: list[JsonObject] = []
        self.trace: deque[TraceEntry] = deque(maxlen=_MAX_ENTRIES)
        self.findings: dict[str, Finding] = {}

    async def open(self, tool: JsonObject, profile: Profile, context: JsonObject) -> None:
        """Raises `UnusableView` or `WireError`."""

        async def read_view() -> None:
            self.host = await self._backend.host_for(tool, profile, context)

        await self._ask_server(read_view)
        self.host.send = self._send

    async def exchange(self, message: object) -> list[JsonObject]:
        """Handles the app's message, and returns all the messages that wait for the app."""
        requests: list[ForwardedRequest] = []
        self.host.forward = requests.append
        self._note("app", message)
        self.host.receive(message)
        with self._playground.in_use():
            serving = (partial(self._backend.serve, self.host, request) for request in requests)
            await asyncio.gather(*map(self._ask_server, serving))
        sent, self._outbox = self._outbox, []
        return sent

    async def _ask_server(self, work: Callable[[], Awaitable[None]]) -> None:
        trace, findings = await self._playground.for_an_app(work)
        self.trace += trace
        self.findings |= {finding.fingerprint: finding for finding in findings}

    def _send(self, message: JsonObject) -> None:
        self._note("host", message)
        self._outbox.append(message)

    def _note(self, source: str, message: object) -> None:
        if not as_text(as_object(message).get("method")).startswith(SANDBOX):  # those are our own frame's
            at = round(self._playground.live.session.recorder.now() * 1000, 3)
            self.trace.append(TraceEntry(at, source, self._redactor.data(message)))
