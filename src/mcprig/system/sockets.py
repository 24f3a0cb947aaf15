"""Calls on sockets that differ between the systems, or that only Linux's sandbox makes."""

import os
import socket
import struct
import sys
from pathlib import Path

_LINGER = "HH" if sys.platform == "win32" else "ii"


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
