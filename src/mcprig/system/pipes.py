"""What only Linux tells about a pipe."""

import os
import select
import stat
import sys
from typing import IO, Protocol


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

else:
    READABLE = 1

    def new_poller() -> Poller | None:
        return None

    def has_unread_bytes(pipe: IO[bytes]) -> bool | None:
        return None
