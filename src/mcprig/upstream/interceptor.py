"""Makes the connections of one server process arrive at mcprig.

In the sandbox its supervisor hands them over. Outside, they come through the proxy variables or a preload.
"""

import asyncio
import os
import shutil
import socket
from collections import defaultdict
from collections.abc import Callable, Coroutine
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from msgspec import structs

from mcprig.core.target import Command
from mcprig.sandbox.base import Sandbox
from mcprig.sandbox.environment import environment_for
from mcprig.sandbox.launchers import offline_variables
from mcprig.system.sockets import receive_sockets
from mcprig.upstream import authority
from mcprig.upstream.connections import InterceptedConnection
from mcprig.upstream.stand_in import StandIn

_LOOPBACK = "127.0.0.1"
_PRELOADS = Path(__file__).with_name("preload")
_CA_VARIABLES = (
    *("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE"),
    *("DENO_CERT", "GIT_SSL_CAINFO", "HTTPLIB2_CA_CERTS"),
)
_NOTICE_TIMEOUT = 30.0
_AFTER_A_FAILED_ACCEPT = 0.01
_MAX_NOTICE_BYTES = 1024


class RequestInterceptor(Sandbox):
    _root_prefix = "mcprig-upstream-"
    channel: socket.socket | None = None  # the sandbox's end

    def __init__(self, stand_in: StandIn, command: Command) -> None:
        self._stand_in, self._is_sandboxed = stand_in, command.sandbox
        self._loop = asyncio.get_running_loop()
        self._tasks: set[asyncio.Task[None]] = set()
        self._resources = ExitStack()
        self._resources.callback(self.remove)
        self._destinations: dict[int, asyncio.Future[tuple[str, int]]] = defaultdict(asyncio.Future)
        env = environment_for(command)
        stand_in.note_new_process(
            [str(Path(command.cwd or "", env[name])) for name in _CA_VARIABLES if name in env]
        )
        self.bundle = self._root / "authorities.pem"
        added = self._trust(env) | offline_variables(command)
        if command.sandbox:
            self._open_channel()
        else:
            added |= self._listen(env | added)
        self.command = structs.replace(command, env=command.env | added)

    async def close(self) -> None:
        with self._resources:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def _trust(self, env: dict[str, str]) -> dict[str, str]:
        stand_in, store = self._stand_in, self._root / "authorities.p12"
        real = stand_in.network.authorities() if stand_in.network and stand_in.may_let_out else []
        self.bundle.write_bytes(pem := authority.bundle(real))
        store.write_bytes(authority.java_trust_store(pem))
        shutil.copy(_PRELOADS / "sitecustomize.py", self._root)
        return dict.fromkeys(_CA_VARIABLES, str(self.bundle)) | {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(self._root), env.get("PYTHONPATH")])),
            **_with_options(env, "JAVA_TOOL_OPTIONS", f'-Djavax.net.ssl.trustStore="{store}"'),
        }

    # In the sandbox

    def _open_channel(self) -> None:
        ours, self.channel = map(self._resources.enter_context, socket.socketpair(type=socket.SOCK_SEQPACKET))
        self._loop.add_reader(ours, self._take_over, ours)
        self._resources.callback(self._loop.remove_reader, ours)

    def _take_over(self, channel: socket.socket) -> None:
        notice, connections = receive_sockets(channel, _MAX_NOTICE_BYTES)
        host, _, port = notice.decode().rpartition(" ")
        for connection in connections:
            self._spawn(self._serve(connection, (host, int(port))), connection)

    # Outside it

    def _listen(self, env: dict[str, str]) -> dict[str, str]:
        proxy, redirects = (socket.create_server((_LOOPBACK, 0), backlog=1024) for _ in range(2))
        notices = socket.socket(type=socket.SOCK_DGRAM)
        notices.bind((_LOOPBACK, 0))
        for each in (proxy, redirects, notices):
            self._resources.enter_context(each).setblocking(False)
        self._spawn(self._accept(proxy, lambda connection, _: self._serve(connection, None)))
        self._spawn(self._accept(redirects, self._serve_redirected))
        self._spawn(self._read_notices(notices))
        ports = [each.getsockname()[1] for each in (proxy, redirects, notices)]
        url = f"http://{_LOOPBACK}:{ports[0]}"
        proxies = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "ALL_PROXY": url, "NO_PROXY": ""}
        java = (
            f"-D{scheme}.proxyHost={_LOOPBACK} -D{scheme}.proxyPort={ports[0]}"
            for scheme in ("http", "https")
        )
        return {
            **proxies,
            **{name.lower(): value for name, value in proxies.items()},
            "MCPRIG_UPSTREAM_PORTS": " ".join(map(str, ports)),
            **_with_options(env, "NODE_OPTIONS", f'--require "{(_PRELOADS / "redirect.cjs").as_posix()}"'),
            **_with_options(env, "JAVA_TOOL_OPTIONS", f"{' '.join(java)} -Dhttp.nonProxyHosts="),
        }

    async def _accept(
        self, listener: socket.socket, serve: Callable[[socket.socket, int], Coroutine[Any, Any, None]]
    ) -> None:
        while True:
            try:
                connection, (_, source_port) = await self._loop.sock_accept(listener)
            except OSError:  # Windows reports so a client that left before it was accepted
                await asyncio.sleep(_AFTER_A_FAILED_ACCEPT)
            else:
                self._spawn(serve(connection, source_port), connection)

    async def _read_notices(self, notices: socket.socket) -> None:
        """A preload says where a connection was meant to go, and names it by the port that it comes from."""
        while True:
            with suppress(ValueError, asyncio.InvalidStateError):
                source, host, port = (await self._loop.sock_recv(notices, _MAX_NOTICE_BYTES)).decode().split()
                self._destinations[int(source)].set_result((host.lower(), int(port)))

    async def _serve_redirected(self, connection: socket.socket, source_port: int) -> None:
        try:
            destination = await asyncio.wait_for(self._destinations[source_port], _NOTICE_TIMEOUT)
        except TimeoutError:
            return
        finally:
            self._destinations.pop(source_port, None)
        await self._serve(connection, destination)

    async def _serve(self, connection: socket.socket, destination: tuple[str, int] | None) -> None:
        await InterceptedConnection(connection, self._stand_in, self._is_sandboxed).serve(destination)

    def _spawn(self, work: Coroutine[Any, Any, None], connection: socket.socket | None = None) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        if connection:
            task.add_done_callback(lambda _: connection.close())


def _with_options(env: dict[str, str], name: str, options: str) -> dict[str, str]:
    return {name: f"{env.get(name, '')} {options}".lstrip()}
