"""What both HTTP transports share: the session, credentials, redirects and reading bodies."""

import asyncio
import os
import socket
import ssl
from collections.abc import AsyncIterator, Coroutine, Mapping
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from mcprig.core.errors import UsageError
from mcprig.core.evidence import HttpReply, NoResponseReason
from mcprig.core.target import Endpoint
from mcprig.core.text import one_line
from mcprig.core.version import VERSION
from mcprig.wire.auth import AuthFailed, TokenProvider, challenge_of
from mcprig.wire.codec import TooLarge
from mcprig.wire.network import NETWORK_ERRORS, proxy_for, same_origin, ssl_context
from mcprig.wire.oauth.grants import auth_for
from mcprig.wire.transport import PendingExchange, Receiver, Transport

EVENT_STREAM = "text/event-stream"
_MAX_REDIRECTS = 5
_MAX_ERROR_PAGE_BYTES = 1 << 16


class HttpBase(Transport):
    def __init__(self, endpoint: Endpoint, auth: TokenProvider | None) -> None:
        super().__init__()
        self._endpoint = endpoint
        self._auth = auth or auth_for(endpoint)
        self._url = URL(endpoint.url)
        self._proxy = proxy_for(endpoint, self._url)
        self._tasks: set[asyncio.Task[None]] = set()
        self._session: aiohttp.ClientSession | None = None

    async def start(self, receiver: Receiver) -> None:
        self._receiver = receiver
        # Not `trust_env`, which would also send the passwords in ~/.netrc.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=ssl_context(self._endpoint.ca_file)),
            # A balancer may pin the client to a replica by cookie. `unsafe` takes those of an IP address.
            cookie_jar=aiohttp.CookieJar(unsafe=True, quote_cookie=False),
            timeout=aiohttp.ClientTimeout(sock_connect=receiver.limits.request_seconds * 0.9),
            headers={"User-Agent": f"mcprig/{VERSION}"},
        )

    def send(self, pending: PendingExchange) -> None:
        pending.task = self._spawn(self._deliver_or_settle(pending))

    async def close(self, grace: float) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._session:
            await self._session.close()

    async def _deliver(self, pending: PendingExchange) -> None:
        raise NotImplementedError

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _deliver_or_settle(self, pending: PendingExchange) -> None:
        try:
            await self._deliver(pending)
        except TooLarge as error:
            self._receiver.refuse_too_large(error.head)
        except NETWORK_ERRORS as error:
            if self.notice_exit:
                await self.notice_exit()
            self._receiver.settle(pending, *self._describe_error(error))

    @asynccontextmanager
    async def _fetch(
        self,
        verb: str,
        url: URL,
        headers: Mapping[str, str | None],
        body: bytes = b"",
        anonymous: bool = False,
    ) -> AsyncIterator[tuple[aiohttp.ClientResponse, HttpReply]]:
        """One request. Redirects are followed within the origin only, so that credentials stay there."""
        assert self._session is not None
        is_as_user = not anonymous and not any(name.lower() == "authorization" for name in headers)
        may_renew = self._auth is not None and is_as_user
        for redirects_left in range(_MAX_REDIRECTS, -1, -1):
            sent = await self._headers(headers, anonymous, is_as_user)
            async with self._session.request(
                verb,
                url if is_as_user and "Authorization" not in sent else url.with_user(None),
                headers=sent,
                data=body or None,
                proxy=self._proxy,
                allow_redirects=False,
            ) as response:
                received = {
                    name.lower(): ", ".join(response.headers.getall(name)) for name in response.headers
                }
                reply = HttpReply(
                    verb, str(url), response.status, received, was_authorized="Authorization" in sent
                )
                location = url.join(URL(received.get("location", "")))
                if redirects_left and reply.status in (307, 308) and same_origin(location, url):
                    url = location
                    continue
                if redirects_left and may_renew and _wants_another_token(reply):
                    may_renew = False
                    if await self._renew(reply, sent.get("Authorization")):
                        continue
                yield response, reply
                if reply.status >= 500:
                    response.close()  # servers often close the connection after a 5xx, unannounced
                return

    async def _renew(self, refusal: HttpReply, sent: str | None) -> bool:
        assert self._auth is not None
        try:
            return await self._auth.renew(refusal, sent and sent.removeprefix("Bearer "))
        except (AuthFailed, UsageError) as error:
            refusal.no_token_because = str(error)
            return False

    async def _headers(
        self, overrides: Mapping[str, str | None], anonymous: bool, is_as_user: bool
    ) -> CIMultiDict[str]:
        headers: CIMultiDict[str] = CIMultiDict(self.default_headers)
        if not anonymous:
            headers.update(self._endpoint.headers)
            if self._auth and is_as_user and (token := await self._auth.token()):
                headers["Authorization"] = f"Bearer {token}"
        for name, value in overrides.items():
            headers.popall(name, None)
            if value is not None:
                headers[name] = value
        return headers

    async def _read_body(self, response: aiohttp.ClientResponse, reply: HttpReply) -> bytes:
        body = bytearray()
        async for chunk in response.content.iter_any():
            body += chunk
            if len(body) > _MAX_ERROR_PAGE_BYTES and "json" not in reply.media_type and not reply.ok:
                break
            if len(body) > self._receiver.limits.message_bytes:
                raise TooLarge(body)
        return bytes(body)

    def _describe_error(self, error: BaseException) -> tuple[NoResponseReason, str]:
        address = f"{self._url.host}:{self._url.port}"
        through = f" through the proxy {URL(self._proxy).with_user(None)}" if self._proxy else ""
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            reason = getattr(error.certificate_error, "verify_message", error.certificate_error)
            return NoResponseReason.UNREACHABLE, f"the certificate of {address} is not trusted: {reason}"
        if isinstance(error, aiohttp.ClientHttpProxyError):
            detail = f"cannot reach {address}{through}: it answered HTTP {error.status}"
            return NoResponseReason.UNREACHABLE, detail
        if isinstance(error, aiohttp.ClientConnectorError):
            cause = error.os_error
            is_errno = cause.errno and not isinstance(cause, ssl.SSLError | socket.gaierror)
            reason = os.strerror(cause.errno or 0) if is_errno else cause.strerror or cause
            return NoResponseReason.UNREACHABLE, f"cannot connect to {address}{through}: {reason}"
        if isinstance(error, aiohttp.ConnectionTimeoutError):
            return NoResponseReason.UNREACHABLE, f"cannot connect to {address}{through}: timed out"
        if isinstance(error, aiohttp.ClientPayloadError):
            return NoResponseReason.CUT, "the response was cut off before its end"
        if isinstance(error, aiohttp.ClientResponseError):
            return NoResponseReason.CUT, f"the reply is not valid HTTP: {one_line(error.message)}"
        if isinstance(error, ValueError):
            return NoResponseReason.CUT, f"the exchange cannot go on: {one_line(str(error))}"
        return NoResponseReason.CUT, "the server closed the connection"


def _wants_another_token(reply: HttpReply) -> bool:
    lacks_scope = reply.status == 403 and challenge_of(reply).get("error") == "insufficient_scope"
    return reply.status == 401 or lacks_scope
