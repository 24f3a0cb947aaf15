"""Opens connections to one origin: directly or through a proxy, with TLS or without."""

import asyncio
import errno
import socket
import ssl
from base64 import b64encode

from aiohappyeyeballs import start_connection
from yarl import URL

from mcprig.core.evidence import NoResponseReason
from mcprig.system.sockets import connect_error
from mcprig.wire.http.failures import OWN_SHORTAGE, Closing, HttpFailure
from mcprig.wire.http.sockets import HttpSocket
from mcprig.wire.network import tls_context

_NEXT_ADDRESS_AFTER = 0.25  # RFC 8305
_SHORTAGES = {
    errno.EMFILE: "file descriptors. Raise `ulimit -n`, or use fewer sessions",
    errno.ENFILE: "file descriptors, as this whole machine did. Use fewer sessions",
    errno.EADDRNOTAVAIL: "local ports, or has no address of that family. Open fewer connections a second",
}


def basic_credentials(url: URL) -> str | None:
    if url.raw_user is None and url.raw_password is None:
        return None
    return "Basic " + b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()


class Dialer:
    def __init__(self, origin: URL, proxy: URL | None, ca_file: str | None, timeout: float) -> None:
        self._origin = origin
        self._proxy = proxy
        self._ca_file = ca_file
        self._timeout = timeout
        self.forwarding_proxy = proxy if origin.scheme == "http" else None  # it is sent the whole URL

    async def open(self, protocol: HttpSocket) -> None:
        try:
            async with asyncio.timeout(self._timeout):
                if self._proxy and not self.forwarding_proxy:
                    await self._open_tunnel(self._proxy, protocol)
                else:
                    await self._connect(self._proxy or self._origin, protocol)
        except (OSError, UnicodeError) as error:
            raise self._unreachable(error) from None

    async def _connect(self, url: URL, protocol: HttpSocket) -> None:
        context, name = (
            (tls_context(self._ca_file), _tls_name(url)) if url.scheme == "https" else (None, None)
        )
        await asyncio.get_running_loop().create_connection(
            lambda: protocol, sock=await _connect_tcp(url), ssl=context, server_hostname=name
        )

    async def _open_tunnel(self, proxy: URL, inner: HttpSocket) -> None:
        authority = f"{self._origin.host_subcomponent}:{self._origin.port}"
        lines = [f"CONNECT {authority} HTTP/1.1", f"Host: {authority}"]
        if credentials := basic_credentials(proxy):
            lines.append(f"Proxy-Authorization: {credentials}")
        request, answer = "\r\n".join([*lines, "", ""]).encode(), _TunnelAnswer()
        outer = HttpSocket(lambda opened: opened.send(request, answer))
        await self._connect(proxy, outer)
        try:
            if refusal := await answer.refusal:
                detail = f"cannot reach {self._address}{self._through}: {refusal}"
                raise HttpFailure(detail, NoResponseReason.UNREACHABLE)
            transport = await asyncio.get_running_loop().start_tls(
                outer.transport, inner, tls_context(self._ca_file), server_hostname=_tls_name(self._origin)
            )
        except BaseException:
            outer.close()
            raise
        assert transport is not None
        inner.connection_made(transport)

    @property
    def _address(self) -> str:
        return f"{self._origin.host}:{self._origin.port}"

    @property
    def _through(self) -> str:
        return f" through the proxy {self._proxy.with_user(None)}" if self._proxy else ""

    def _unreachable(self, error: OSError | UnicodeError) -> HttpFailure:
        cannot = f"cannot connect to {self._address}{self._through}"
        if isinstance(error, ssl.SSLCertVerificationError):
            detail = f"the certificate of {self._address} is not trusted: {error.verify_message}"
        elif isinstance(error, TimeoutError):
            detail = f"{cannot}: timed out"
        elif isinstance(error, ssl.SSLError | socket.gaierror | UnicodeError) or not error.errno:
            reason = getattr(error, "strerror", None) or str(error) or "it closed the connection"
            detail = f"{cannot}: {reason}"
        else:
            number, reason = connect_error(error)
            detail = f"{cannot}: {reason}"
            if number in _SHORTAGES:
                detail = f"{OWN_SHORTAGE} {_SHORTAGES[number]}; the server is not at fault"
        return HttpFailure(detail, NoResponseReason.UNREACHABLE)


class _TunnelAnswer:
    """Reads the answer to CONNECT. `refusal` is empty if the tunnel is open."""

    def __init__(self) -> None:
        self.refusal: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    def on_head(self, status: int, headers: dict[str, str], cookies: list[str]) -> bool:
        self._finish("" if status < 300 else f"it answered HTTP {status}")
        return False

    def on_data(self, data: bytes, is_last: bool) -> None:
        pass

    def on_no_response(self, closing: Closing, was_reused: bool) -> None:
        self._finish("it closed the connection")

    def on_error(self, failure: HttpFailure) -> None:
        self._finish(failure.detail)

    def _finish(self, refusal: str) -> None:
        if not self.refusal.done():
            self.refusal.set_result(refusal)


async def _connect_tcp(url: URL) -> socket.socket:
    addresses = await asyncio.get_running_loop().getaddrinfo(url.raw_host, url.port, type=socket.SOCK_STREAM)
    try:
        return await start_connection(addresses, happy_eyeballs_delay=_NEXT_ADDRESS_AFTER)
    except OSError as error:
        if error.errno:
            raise
    # They failed in different ways. That of IPv4 says most, as a machine may have no IPv6.
    return await start_connection([min(addresses, key=lambda address: address[0] != socket.AF_INET)])


def _tls_name(url: URL) -> str:
    return (url.raw_host or "").rstrip(".")
