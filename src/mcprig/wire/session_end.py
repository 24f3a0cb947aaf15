"""The DELETE that ends an HTTP session. A server keeps the session for good if that does not reach it."""

import asyncio
from collections.abc import Callable
from time import monotonic

from mcprig.core.evidence import HttpReply
from mcprig.wire.codec import TooLarge
from mcprig.wire.http.client import HttpClient
from mcprig.wire.http.failures import OWN_SHORTAGE, HttpFailure
from mcprig.wire.http.fetch import Fetch
from mcprig.wire.http.sockets import HttpSocket
from mcprig.wire.transport import HttpOptions

_DELETE = HttpOptions(verb="DELETE")
_NO_HEADERS: dict[str, str] = {}
_SEND_WAIT = 8.0  # a connection that a full backlog has dropped is tried again after 1, 3 and 7 s
_REPLY_WAIT = 2.0
_SHORTAGE_PAUSE = 0.05


async def end_session(client: HttpClient, free_descriptors: Callable[[], None]) -> None:
    """It carries on through one cancellation, such as that of Ctrl-C."""
    request = _SessionEnd(client, free_descriptors)
    try:
        request.start()
        await request.wait()
    except asyncio.CancelledError:
        await request.wait()
        raise
    finally:
        request.cancel()


class _SessionEnd(Fetch):
    def __init__(self, client: HttpClient, free_descriptors: Callable[[], None]) -> None:
        super().__init__(client)
        self._free_descriptors = free_descriptors
        self._done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._deadline = monotonic() + _SEND_WAIT

    def start(self) -> None:
        self.send(self.client.home, _DELETE, _NO_HEADERS)

    async def wait(self) -> None:
        while not self._done.done() and (left := self._deadline - monotonic()) > 0:
            await asyncio.wait([self._done], timeout=min(left, _REPLY_WAIT))

    def use(self, socket: HttpSocket | None) -> None:
        if socket:
            self._deadline = monotonic() + _REPLY_WAIT
        super().use(socket)

    def on_reply(self, reply: HttpReply) -> bool:
        self.on_end(b"")
        return True

    def on_end(self, body: bytes) -> None:
        if not self._done.done():
            self._done.set_result(None)

    def on_failure(self, failure: HttpFailure | TooLarge) -> None:
        if isinstance(failure, HttpFailure) and failure.detail.startswith(OWN_SHORTAGE):
            self._free_descriptors()
            self.continue_with(self._start_again)
        else:
            self.on_end(b"")

    async def _start_again(self) -> None:
        await asyncio.sleep(_SHORTAGE_PAUSE)
        self.start()
