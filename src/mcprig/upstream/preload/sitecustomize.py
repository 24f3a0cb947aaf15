"""Loaded by a Python server as it starts, through PYTHONPATH. It runs in the server's Python, however old.

certifi ignores the system's authorities, and aiohttp ignores the proxy variables.
"""

from __future__ import annotations

import os
import socket
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

_LOOPBACK = "127.0.0.1"


def _trust(bundle: str) -> None:
    import ssl

    load = ssl.SSLContext.load_verify_locations

    def load_ours_too(context: ssl.SSLContext, cafile: Any = None, *rest: Any, **named: Any) -> None:
        load(context, cafile, *rest, **named)
        if str(cafile).endswith("cacert.pem"):  # any other file is pinned on purpose
            load(context, bundle)

    ssl.SSLContext.load_verify_locations = load_ours_too  # type: ignore[assignment]


def _redirect(proxy_port: int, redirect_port: int, notice_port: int) -> None:
    names: dict[str, str] = {}  # by address
    own_ports = {proxy_port}
    resolve, listen = socket.getaddrinfo, socket.socket.listen

    def resolve_any(host: Any, port: Any, *rest: Any, **named: Any) -> Any:
        name = host.decode() if isinstance(host, bytes) else host
        try:
            found = resolve(host, port, *rest, **named)
        except socket.gaierror:  # there may be no network. This range is routed nowhere
            found = resolve(f"192.0.2.{len(names) % 250 + 1}", port, *rest, **named)
        names.update((str(each[4][0]), name) for each in found if name)
        return found

    def listen_and_remember(self: socket.socket, *backlog: int) -> None:
        listen(self, *backlog)
        if self.family in (socket.AF_INET, socket.AF_INET6):
            own_ports.add(self.getsockname()[1])

    def redirected(connect: Any) -> Any:
        def connect_to_mcprig(self: socket.socket, address: Any) -> Any:
            is_tcp = self.type == socket.SOCK_STREAM and self.family in (socket.AF_INET, socket.AF_INET6)
            if not is_tcp or (address[1] in own_ports and address[0] in (_LOOPBACK, "::1", "localhost")):
                return connect(self, address)
            ours = _LOOPBACK if self.family == socket.AF_INET else f"::ffff:{_LOOPBACK}"
            try:
                return connect(self, (ours, redirect_port))
            finally:
                notice = f"{self.getsockname()[1]} {names.get(address[0], address[0])} {address[1]}"
                with socket.socket(type=socket.SOCK_DGRAM) as sender:
                    sender.sendto(notice.encode(), (_LOOPBACK, notice_port))

        return connect_to_mcprig

    socket.getaddrinfo = resolve_any
    socket.socket.listen = listen_and_remember  # type: ignore[assignment]
    for method in ("connect", "connect_ex"):
        setattr(socket.socket, method, redirected(getattr(socket.socket, method)))


if __name__ == "sitecustomize":
    with suppress(ImportError, KeyError):
        _trust(os.environ["SSL_CERT_FILE"])
    if "MCPRIG_UPSTREAM_PORTS" in os.environ:
        _redirect(*map(int, os.environ["MCPRIG_UPSTREAM_PORTS"].split()))
    # This file hides the system's own of the same name.
    sys.path[:] = [each for each in sys.path if each != __file__.rpartition(os.sep)[0]]
    _this = sys.modules.pop(__name__)
    try:
        import_module(__name__)
    except ImportError:
        sys.modules[__name__] = _this
