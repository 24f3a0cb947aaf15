"""The host of an app that a page shows in a frame."""

import asyncio

from mcprig.apps.host import AppHost, ForwardedRequest
from mcprig.apps.serving import AppBackend
from mcprig.core.jsonvalue import JsonObject


class AppFrame:
    def __init__(self, host: AppHost, backend: AppBackend) -> None:
        self.host, self._backend = host, backend
        self._outbox: list[JsonObject] = []
        host.send = self._outbox.append

    async def exchange(self, message: object) -> list[JsonObject]:
        """Handles the app's message, and returns all the messages that wait for the app."""
        requests: list[ForwardedRequest] = []
        self.host.forward = requests.append
        self.host.receive(message)
        await asyncio.gather(*(self._backend.serve(self.host, request) for request in requests))
        sent, self._outbox[:] = list(self._outbox), []
        return sent
