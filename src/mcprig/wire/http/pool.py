"""The kept-alive connections to one origin."""

import asyncio
import re
from functools import lru_cache
from time import monotonic
from typing import Protocol

from mcprig.wire.http.dialing import Dialer
from mcprig.wire.http.sockets import HttpSocket

_IDLE_SECONDS = 4.0  # if a server does not say how long it keeps a connection. Many do so for 5 s
_LINGER = 1.0  # seconds to keep reading a stream after its response, to catch frames that should not come
_END_WAIT = 0.01  # how long a request waits for such a stream to end, to take over its connection
_MAX_LINGERING = 3


class SocketUser(Protocol):
    def use(self, socket: HttpSocket | None) -> None:
        """None means that it has to open one."""


class SocketPool:
    def __init__(self, dialer: Dialer) -> None:
        self.dialer = dialer
        self._loop = asyncio.get_running_loop()
        self._idle: dict[HttpSocket, float] = {}  # and until when each may be used
        self._lingering: dict[HttpSocket, asyncio.TimerHandle] = {}
        self._waiting: dict[SocketUser, asyncio.TimerHandle] = {}
        self._is_worth_waiting = True
        self._keeps_alive: bool | None = None  # some servers close after every response, unannounced

    def lend(self, user: SocketUser) -> None:
        while self._idle:
            socket, usable_until = self._idle.popitem()
            if monotonic() < usable_until and self._keeps_alive is not False:
                user.use(socket)
                return
            socket.close()
        if self._is_worth_waiting and sum(each.is_reusable for each in self._lingering) > len(self._waiting):
            self._waiting[user] = self._loop.call_later(_END_WAIT, self._stop_waiting, user)
        else:
            user.use(None)

    def withdraw(self, user: SocketUser) -> None:
        if timer := self._waiting.pop(user, None):
            timer.cancel()

    async def open(self, user: SocketUser) -> None:
        for socket in list(self._lingering)[:-_MAX_LINGERING]:  # this server does not end its streams
            socket.give_up()
        await self.dialer.open(HttpSocket(user.use, self._on_free))

    def linger(self, socket: HttpSocket) -> None:
        """Its response has brought all that was wanted, so it should end at any moment."""
        if socket not in self._lingering:
            self._lingering[socket] = self._loop.call_later(_LINGER, socket.give_up)

    def close(self) -> None:
        for socket in [*self._idle, *self._lingering]:
            socket.close()

    def _on_free(self, socket: HttpSocket, is_reusable: bool) -> None:
        if self._lingering and (timer := self._lingering.pop(socket, None)):
            timer.cancel()
        if self._keeps_alive is None and (socket.was_dropped or (is_reusable and socket.requests > 1)):
            self._keeps_alive = not socket.was_dropped
            self._is_worth_waiting &= self._keeps_alive
        if not is_reusable:
            self._idle.pop(socket, None)
        elif self._waiting:
            user = next(iter(self._waiting))
            self.withdraw(user)
            user.use(socket)
        else:
            self._idle[socket] = monotonic() + _idle_seconds(socket.keep_alive)

    def _stop_waiting(self, user: SocketUser) -> None:
        self._is_worth_waiting = False
        del self._waiting[user]
        user.use(None)


@lru_cache(maxsize=64)
def _idle_seconds(keep_alive: str | None) -> float:
    """Less than the server's own limit, so that a request does not cross its close."""
    if hint := re.search(r"timeout=(\d{1,6})", keep_alive or ""):
        return max(int(hint[1]) - 1, int(hint[1]) / 2)
    return _IDLE_SECONDS
