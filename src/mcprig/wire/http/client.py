"""What the requests of one session share: headers, credentials, cookies and connections."""

import asyncio
import re
from collections.abc import Coroutine, Mapping
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from yarl import URL

from mcprig.core.errors import UsageError
from mcprig.core.limits import Limits
from mcprig.core.target import Endpoint
from mcprig.core.text import one_line, quote
from mcprig.core.version import VERSION
from mcprig.wire.auth import TokenProvider
from mcprig.wire.headers import TOKEN
from mcprig.wire.http.dialing import Dialer, basic_credentials
from mcprig.wire.http.failures import HttpFailure
from mcprig.wire.http.inflating import ACCEPTED
from mcprig.wire.http.pool import SocketPool
from mcprig.wire.network import proxy_for, same_origin, tls_context
from mcprig.wire.transport import HttpOptions

if TYPE_CHECKING:
    from mcprig.wire.http.cookies import SessionCookies

Headers = Mapping[str, str | None]  # None removes a header

_ALWAYS = {"User-Agent": f"mcprig/{VERSION}", "Accept": "*/*", "Accept-Encoding": ACCEPTED}
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_MAX_HEADS = 32


class HttpAddress(Struct, eq=False):
    """A URL, with what each request to it needs."""

    url: URL
    text: str
    pool: SocketPool
    is_foreign: bool  # another origin than the server's gets nothing of the user's or of the session's


class HttpClient:
    def __init__(
        self, endpoint: Endpoint, tokens: TokenProvider | None, session: dict[str, str], limits: Limits
    ) -> None:
        """`session` holds the session's own headers, which its owner may change at any time."""
        self.tokens = tokens
        self.limits = limits
        self._endpoint = endpoint
        self._session = session
        self._url = URL(endpoint.url)
        self._pools: dict[URL, SocketPool] = {}
        self._heads: dict[tuple[object, ...], tuple[bytes, bool]] = {}
        self._cookies: SessionCookies | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        if endpoint.ca_file:
            tls_context(endpoint.ca_file)  # a bad file is the user's mistake, and no failed request
        self.home = self._address_of(self._url)

    def resolve(self, reference: str) -> HttpAddress:
        try:
            url = self._url.join(URL(reference))
            if url.scheme not in ("http", "https") or not url.raw_host:
                raise ValueError(f"{quote(reference, 200)} is not an HTTP URL")
            return self._address_of(url)
        except (ValueError, UsageError) as error:
            raise HttpFailure(f"the exchange cannot go on: {one_line(str(error))}") from None

    def redirected(self, address: HttpAddress, location: str) -> HttpAddress | None:
        """Where a redirect leads, unless that is another origin, or no URL."""
        try:
            url = address.url.join(URL(location))
            return self._address_of(url) if same_origin(url, address.url) else None
        except ValueError:
            return None

    def head(
        self, address: HttpAddress, options: HttpOptions, usual: Headers, token: str | None
    ) -> tuple[bytes, bool]:
        """A request's lines up to Content-Length, and whether Authorization is among them.

        `usual` are the headers of this kind of request. It is told by its identity, so it must be a constant.
        """
        cookie = self._cookies.header_for(address.text) if self._cookies else None
        own, session = tuple(options.headers.items()), tuple(self._session.items())
        key = (address, options.verb, options.anonymous, id(usual), token, cookie, own, session)
        head = self._heads.get(key)
        if head is None:
            if len(self._heads) >= _MAX_HEADS:
                self._heads.clear()
            head = self._heads[key] = self._write_head(address, options, usual, token, cookie)
        return head

    def take_cookies(self, address: HttpAddress, set_cookies: list[str]) -> None:
        from mcprig.wire.http.cookies import SessionCookies  # slow to import, and few servers set any

        self._cookies = self._cookies or SessionCookies()
        self._cookies.take(address.text, set_cookies)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def close(self) -> None:
        """Its requests must have been cancelled."""
        for pool in self._pools.values():
            pool.close()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.sleep(0)  # the loop closes the descriptors in its next round

    def _address_of(self, url: URL) -> HttpAddress:
        origin = url.origin()
        if origin not in self._pools:
            proxy = proxy_for(self._endpoint, url)
            timeout = self.limits.request_seconds * 0.9
            dialer = Dialer(origin, URL(proxy) if proxy else None, self._endpoint.ca_file, timeout)
            self._pools[origin] = SocketPool(dialer)
        return HttpAddress(url, str(url), self._pools[origin], not same_origin(url, self._url))

    def _write_head(
        self,
        address: HttpAddress,
        options: HttpOptions,
        usual: Headers,
        token: str | None,
        cookie: str | None,
    ) -> tuple[bytes, bool]:
        url, target = address.url, address.url.raw_path_qs
        layers: list[Headers] = [{"Host": url.host_port_subcomponent}, _ALWAYS]
        if proxy := address.pool.dialer.forwarding_proxy:
            target = f"{url.origin()}{target}"
            layers.append({"Proxy-Authorization": basic_credentials(proxy)})
        if not address.is_foreign:
            layers.append(self._session)
            if not options.anonymous:
                layers += [{"Authorization": basic_credentials(url)}, self._endpoint.headers_with_bearer]
        if token:
            layers.append({"Authorization": f"Bearer {token}"})
        layers += [usual, options.headers, {"Content-Length": None}]
        latest = {name.lower(): (name, value) for layer in layers for name, value in layer.items()}
        if cookie:
            given = latest.get("cookie", ("", None))[1]
            latest["cookie"] = ("Cookie", f"{given}; {cookie}" if given else cookie)
        lines = [f"{options.verb} {target} HTTP/1.1\r\n"]
        lines += [_header_line(name, value) for name, value in latest.values() if value is not None]
        authorization = latest.get("authorization", ("", None))[1]
        return "".join(lines).encode("utf-8", "surrogateescape"), authorization is not None


def _header_line(name: str, value: str) -> str:
    if not TOKEN.fullmatch(name):
        raise HttpFailure(f"the exchange cannot go on: {quote(name)} is not a header name")
    if _CONTROL.search(value):
        raise HttpFailure(f"the exchange cannot go on: the {name} header has a control character")
    return f"{name}: {value}\r\n"
