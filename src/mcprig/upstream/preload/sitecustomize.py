"""Loaded by a Python server as it starts, through PYTHONPATH. It runs in the server's Python, however old.

certifi ignores the system's authorities, truststore ignores SSL_CERT_FILE on Windows and macOS, and aiohttp
ignores the proxy variables.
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

    def with_ours(wrap: Any) -> Any:
        def wrap_with_ours(context: Any, *rest: Any, **named: Any) -> Any:
            is_truststore = getattr(context, "sslobject_class", object).__name__ == "TruststoreSSLObject"
            if is_truststore and not hasattr(context, "_trusts_mcprig"):
                load(context, bundle)
                context._trusts_mcprig = True
            return wrap(context, *rest, **named)

        return wrap_with_ours

    ssl.SSLContext.load_verify_locations = load_ours_too  # type: ignore[assignment]
    for method in ("wrap_socket", "wrap_bio"):
        setattr(ssl.SSLContext, method, with_ours(getattr(ssl.SSLContext, method)))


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

    def our_address(sock: socket.socket, address: Any) -> tuple[str, int] | None:
        """None for a connection that is left alone."""
        is_tcp = sock.type == socket.SOCK_STREAM and sock.family in (socket.AF_INET, socket.AF_INET6)
        if not is_tcp or (address[1] in own_ports and address[0] in (_LOOPBACK, "::1", "localhost")):
            return None
        if sock.family == socket.AF_INET:
            return _LOOPBACK, redirect_port
        with suppress(OSError, AttributeError):  # Windows has it on by default
            sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        return f"::ffff:{_LOOPBACK}", redirect_port

    def notify(sock: socket.socket, address: Any) -> None:
        notice = f"{sock.getsockname()[1]} {names.get(address[0], address[0])} {address[1]}"
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.sendto(notice.encode(), (_LOOPBACK, notice_port))

    def redirected(connect: Any) -> Any:
        def connect_to_mcprig(self: socket.socket, address: Any) -> Any:
            if (ours := our_address(self, address)) is None:
                return connect(self, address)
            try:
                return connect(self, ours)
            finally:
                notify(self, address)

        return connect_to_mcprig

    def redirected_in_proactor(connect: Any) -> Any:
        def connect_to_mcprig(self: object, sock: socket.socket, address: Any) -> Any:
            if (ours := our_address(sock, address)) is None:
                return connect(self, sock, address)
            with suppress(OSError):  # it has a port already. While it connects, it would not tell which
                sock.bind((ours[0], 0))
            notify(sock, address)
            return connect(self, sock, ours)

        return connect_to_mcprig

    socket.getaddrinfo = resolve_any
    socket.socket.listen = listen_and_remember  # type: ignore[assignment]
    for method in ("connect", "connect_ex"):
        setattr(socket.socket, method, redirected(getattr(socket.socket, method)))
    with suppress(ImportError):  # only Windows has this, where asyncio does not call a socket's `connect`
        import_module("_overlapped")
        proactor = import_module("asyncio.windows_events").IocpProactor
        proactor.connect = redirected_in_proactor(proactor.connect)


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
