"""What only Linux tells about a pipe or a socket, and what stands in for that elsewhere."""

import os
import select
import socket
import stat
import sys
from typing import IO, Protocol

# Windows tries a closed port again for 2 s before it says so, while an open one answers at once.
LOOPBACK_CONNECT_TIMEOUT = 0.25 if sys.platform == "win32" else None


class Poller(Protocol):
    def register(self, descriptor: int, events: int, /) -> None: ...

    def poll(self, milliseconds: float | None, /) -> list[tuple[int, int]]: ...


if sys.platform == "linux":
    READABLE = select.POLLIN

    def new_poller() -> Poller | None:
        return select.poll()

    def has_unread_bytes(pipe: IO[bytes]) -> bool | None:
        """Whether what we wrote is still waiting for its reader. None where the system does not say."""
        from fcntl import ioctl
        from termios import FIONREAD, TIOCOUTQ

        is_socket = stat.S_ISSOCK(os.fstat(pipe.fileno()).st_mode)  # as Python 3.11.0 makes it
        return any(ioctl(pipe, TIOCOUTQ if is_socket else FIONREAD, bytes(4)))

    def was_refused(ended: socket.socket) -> bool:
        """Whether the other side closed before all that we wrote had reached it."""
        from fcntl import ioctl
        from termios import TIOCOUTQ

        return any(ioctl(ended.fileno(), TIOCOUTQ, bytes(4)))  # the bytes that it has not acknowledged

else:
    READABLE = 1

    def new_poller() -> Poller | None:
        return None

    def has_unread_bytes(pipe: IO[bytes]) -> bool | None:
        return None

    def was_refused(ended: socket.socket) -> bool:
        return ended.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) != 0  # its reset, if that has come yet
