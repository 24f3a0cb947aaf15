"""Calls on sockets that differ between the systems, or that only Linux's sandbox makes."""

import errno
import os
import socket
import struct
import sys
from pathlib import Path

_LINGER = "HH" if sys.platform == "win32" else "ii"
# Windows tries a closed port again for 2 s before it says so, while an open one answers at once.
LOOPBACK_CONNECT_TIMEOUT = 0.25 if sys.platform == "win32" else None
_WINDOWS_SHORTAGES = {10024: errno.EMFILE, 10048: errno.EADDRNOTAVAIL, 10055: errno.EADDRNOTAVAIL}


def connect_error(error: OSError) -> tuple[int, str]:
    """Why a connection could not be made: the number that Linux would give a shortage, and the reason."""
    if isinstance(error, ConnectionRefusedError):
        return errno.ECONNREFUSED, "Connection refused"
    if sys.platform == "win32":  # its own errors mostly have EINVAL for a number
        return _WINDOWS_SHORTAGES.get(error.winerror, error.errno or 0), str(error.strerror).rstrip(".")
    return error.errno or 0, os.strerror(error.errno or 0)  # asyncio's own text only repeats the address


def was_refused(ended: socket.socket) -> bool:
    """Whether the other side closed before all that we wrote had reached it."""
    if sys.platform == "linux":
        from fcntl import ioctl
        from termios import TIOCOUTQ

        return any(ioctl(ended.fileno(), TIOCOUTQ, bytes(4)))  # the bytes that it has not acknowledged
    return ended.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) != 0  # its reset, if that has come yet


def reset_on_close(connection: socket.socket) -> None:
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack(_LINGER, 1, 0))


def receive_sockets(channel: socket.socket, max_bytes: int) -> tuple[bytes, list[socket.socket]]:
    """One message of a sandbox's supervisor, and the connection that it hands over."""
    if sys.platform != "linux":
        raise NotImplementedError
    message, descriptors, _, _ = socket.recv_fds(channel, max_bytes, 1)
    return message, [socket.socket(fileno=each) for each in descriptors]


def listen_at(path: Path) -> socket.socket:
    """For a sandbox to mount. A socket's path has at most 107 bytes, and the temp folder's may have more."""
    if sys.platform != "linux":
        raise NotImplementedError
    descriptor = os.open(path.parent, os.O_RDONLY)
    try:
        return socket.create_server(f"/proc/self/fd/{descriptor}/{path.name}", family=socket.AF_UNIX)
    finally:
        os.close(descriptor)
