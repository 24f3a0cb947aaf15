"""Finds a port that stays free until a server that is still starting binds it."""

import random
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from mcprig.core.errors import UsageError

# Systems hand out ports from 32768 up to whoever asks for any, so one of those could be gone by then.
_PORTS = range(20000, 32768)
_ATTEMPTS = 100


@contextmanager
def reserved_port() -> Iterator[int]:
    """Holds the UDP port of the same number, which keeps other runs of mcprig away but not the server."""
    for port in random.SystemRandom().sample(_PORTS, _ATTEMPTS):
        with socket.socket(type=socket.SOCK_DGRAM) as reservation:
            try:
                reservation.bind(("127.0.0.1", port))
                with socket.socket() as trial:
                    trial.bind(("127.0.0.1", port))
            except OSError:
                continue
            yield port
            return
    raise UsageError(f"no free port was found between {_PORTS[0]} and {_PORTS[-1]}")
