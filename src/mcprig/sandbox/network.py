"""Runs the supervisor in a network of its own, in which every name resolves and every address is local.

Before the server connects anywhere, the supervisor starts to listen there. It hands each connection to
mcprig, so no client can go round it, whatever its address, port or proxy settings.

Like the supervisor, this imports little, since every such sandbox waits for it.
"""

import errno
import fcntl
import os
import socket
import struct
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Thread

from mcprig.sandbox import supervisor

assert sys.platform == "linux"

LOOPBACK = "127.0.0.1"
_LOOPBACK_6 = "::1"
# Names get addresses that look public, since a server's guard against SSRF would refuse private ones.
_FIRST_ADDRESS = int.from_bytes(socket.inet_aton("11.0.0.1"))
_NEW_USERS, _NEW_NETWORK = 0x10000000, 0x40000000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_NEW_ROUTE, _CREATE_AND_CONFIRM, _LOCAL_TABLE, _HOST_SCOPE, _LOCAL_ROUTE, _INTERFACE = (
    24,
    0x405,
    255,
    254,
    2,
    4,
)
_DNS_PORT, _DNS_HEADER, _IPV4_QUESTION = 53, 12, b"\0\1\0\1"
_BACKLOG, _CHUNK_BYTES, _POLL_INTERVAL = 1024, 1 << 16, 0.02


def _in_thread(work: Callable[..., None], *arguments: object) -> Thread:
    thread = Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _enter_new_network() -> None:
    user, group = os.getuid(), os.getgid()
    supervisor.call_libc("unshare", _NEW_USERS | _NEW_NETWORK)
    for name, text in (
        ("setgroups", "deny"),
        ("uid_map", f"{user} {user} 1"),
        ("gid_map", f"{group} {group} 1"),
    ):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def _make_every_address_local() -> None:
    """As `ip route add local 0.0.0.0/0 dev lo` does."""
    route = struct.pack("8BI", socket.AF_INET, 0, 0, 0, _LOCAL_TABLE, 0, _HOST_SCOPE, _LOCAL_ROUTE, 0)
    route += struct.pack("HHI", 8, _INTERFACE, socket.if_nametoindex("lo"))
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW) as kernel:
        kernel.send(struct.pack("IHHII", 16 + len(route), _NEW_ROUTE, _CREATE_AND_CONFIRM, 0, 0) + route)
        if error := -struct.unpack_from("i", kernel.recv(_CHUNK_BYTES), 16)[0]:
            raise OSError(error, f"cannot add a route: {os.strerror(error)}")


class _Outside:
    """Takes the connections that the server makes, and answers its DNS queries."""

    def __init__(self, channel: socket.socket, own_port: int) -> None:
        self._channel, self._own_port = channel, own_port
        self._addresses: dict[str, str] = {}  # by name
        self._listeners: dict[tuple[str, int], tuple[socket.socket, Thread]] = {}
        _make_every_address_local()
        resolver = socket.socket(type=socket.SOCK_DGRAM)
        resolver.bind((LOOPBACK, _DNS_PORT))
        _in_thread(self._resolve_names, resolver)

    def before(self, call: str, address: bytes) -> None:
        family, port = int.from_bytes(address[:2], sys.byteorder), int.from_bytes(address[2:4])
        if family not in (socket.AF_INET, socket.AF_INET6) or not port:
            return
        if call == "bind":
            self._release(port)
            return
        raw = address[4:8] if family == socket.AF_INET else address[8:24]
        host = socket.inet_ntop(family, raw).removeprefix("::ffff:")
        # "localhost" is both, and the server may itself listen on either.
        hosts = (LOOPBACK, _LOOPBACK_6) if host in (LOOPBACK, _LOOPBACK_6, "0.0.0.0") else (host,)
        if (hosts[0], port) not in self._listeners and not (port == self._own_port and hosts[1:]):
            self._listen(hosts, port)

    def _listen(self, hosts: tuple[str, ...], port: int) -> None:

        listeners = {}
        for host in hosts:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            try:
                listeners[host] = socket.create_server((host, port), family=family, backlog=_BACKLOG)
            except OSError as error:
                if error.errno == errno.EADDRINUSE:  # the server is talking to a part of itself
                    for listener in listeners.values():
                        listener.close()
                    return
        for host, listener in listeners.items():
            self._listeners[host, port] = listener, _in_thread(self._hand_over, listener, host, port)

    def _release(self, port: int) -> None:
        """The server wants a port on which it had earlier found us."""
        for host in (LOOPBACK, _LOOPBACK_6):
            if found := self._listeners.pop((host, port), None):
                found[0].shutdown(socket.SHUT_RDWR)
                found[1].join()

    def _hand_over(self, listener: socket.socket, host: str, port: int) -> None:
        name = next((name for name, address in list(self._addresses.items()) if address == host), host)
        with listener, suppress(OSError):
            while True:
                with listener.accept()[0] as connection:
                    socket.send_fds(self._channel, [f"{name} {port}".encode()], [connection.fileno()])

    def _resolve_names(self, resolver: socket.socket) -> None:
        while True:
            query, asker = resolver.recvfrom(_CHUNK_BYTES)
            with suppress(IndexError, OSError):
                resolver.sendto(self._answer(query), asker)

    def _answer(self, query: bytes) -> bytes:
        labels, at = [], _DNS_HEADER
        while size := query[at]:
            labels.append(query[at + 1 : (at := at + 1 + size)].decode("latin-1").lower())
        question, record = query[_DNS_HEADER : at + 5], b""
        if question.endswith(_IPV4_QUESTION):
            unused = socket.inet_ntoa((_FIRST_ADDRESS + len(self._addresses)).to_bytes(4))
            address = self._addresses.setdefault(".".join(labels), unused)
            record = b"\xc0\x0c" + _IPV4_QUESTION + struct.pack("!IH", 60, 4) + socket.inet_aton(address)
        return query[:2] + struct.pack("!5H", 0x8180, 1, bool(record), 0, 0) + question + record


def _expose(outer: socket.socket, port: int) -> None:
    """Lets mcprig reach an HTTP server. The port opens outside only once it is open inside."""
    while (trial := _connect_inside(port)) is None:
        time.sleep(_POLL_INTERVAL)
    trial.close()
    outer.listen(_BACKLOG)
    while True:
        _in_thread(_relay, outer.accept()[0], port)


def _connect_inside(port: int) -> socket.socket | None:
    for host in (LOOPBACK, _LOOPBACK_6):
        with suppress(OSError):
            return socket.create_connection((host, port))
    return None


def _relay(outer: socket.socket, port: int) -> None:
    with outer:
        if inner := _connect_inside(port):
            with inner:
                answers = _in_thread(_copy, inner, outer)
                _copy(outer, inner)
                answers.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(_CHUNK_BYTES):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def _prepare(channel: int, port: int) -> supervisor.AddressWatcher | None:
    if port:  # a socket stays in the network in which it was made
        outer = socket.socket()
        outer.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        outer.bind((LOOPBACK, port))
    _enter_new_network()
    if port:
        _in_thread(_expose, outer, port)
    if not channel:
        return None
    os.set_inheritable(channel, False)
    return _Outside(socket.socket(fileno=channel), port).before


def main() -> None:
    """Takes the descriptor that connections go to, the port to expose, and a command. 0 stands for none."""
    channel, port, *argv = sys.argv[1:]
    supervisor.main(argv, lambda: _prepare(int(channel), int(port)))
