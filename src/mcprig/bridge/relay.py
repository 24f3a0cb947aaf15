"""The transport to a server object that runs in the client's process.

Its messages pass as JSON text, so the rules see them as a host would.
"""

import asyncio
from contextlib import suppress

from mcprig.bridge.scopes import FileScope
from mcprig.core.errors import UsageError
from mcprig.core.evidence import NoResponseReason, ProcessEnded, StdinClosing, StopMethod
from mcprig.core.target import TransportKind
from mcprig.wire.transport import PendingExchange, Receiver, Transport

METHODS = ("message", "output", "ended")


class RelayedTransport(Transport):
    """It calls the client's function `serve` with what happens, its own handle, and a message if any."""

    kind = TransportKind.IN_PROCESS

    def __init__(self, scope: FileScope, serve: str) -> None:
        super().__init__()
        self._scope, self._serve = scope, serve
        self._is_closing = False

    async def start(self, receiver: Receiver) -> None:
        self.receiver = receiver
        self._ended = asyncio.Event()
        self._handle = self._scope.keep(self)
        self._scope.channel.notify(self._serve, "open", self._handle)

    def send(self, pending: PendingExchange) -> None:
        text = pending.exchange.request.raw.decode(errors="replace")
        self._scope.channel.notify(self._serve, "message", self._handle, text)
        if not pending.awaited and pending.exchange.intent is None:
            self.receiver.settle(pending)

    async def close(self, grace: float) -> None:
        self._is_closing = True
        self.receiver.recorder.add(StdinClosing(self.receiver.recorder.now()))
        self._scope.channel.notify(self._serve, "close", self._handle)
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._ended.wait(), grace)
        finally:
            self._scope.release(self._handle)

    def end(self, failure: str | None) -> None:
        recorder, how = self.receiver.recorder, "threw an exception" if failure else "closed its transport"
        recorder.add_stderr((failure or "").encode())
        recorder.flush_stderr()
        self._ended.set()
        if not self._is_closing:
            recorder.add(ProcessEnded(recorder.now(), StopMethod.ITSELF, how))
            self.receiver.lose(NoResponseReason.CLOSED, f"the server {how}")
        elif failure:
            recorder.add(ProcessEnded(recorder.now(), StopMethod.EOF, f"{how} as it shut down", status=1))


def message(scope: FileScope, connection: int, text: str) -> None:
    with suppress(UsageError):  # it has been closed
        receiver, raw = scope.find(connection, RelayedTransport).receiver, text.encode()
        if len(raw) > receiver.limits.message_bytes:
            receiver.refuse_too_large(raw[:1024])
        else:
            receiver.receive(raw)


def output(scope: FileScope, connection: int, text: str) -> None:
    with suppress(UsageError):
        scope.find(connection, RelayedTransport).receiver.recorder.add_stderr(f"{text}\n".encode())


def ended(scope: FileScope, connection: int, failure: str | None = None) -> None:
    with suppress(UsageError):
        scope.find(connection, RelayedTransport).end(failure)
