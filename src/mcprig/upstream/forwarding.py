"""Sends a request on to the real API."""

import aiohttp
from yarl import URL

from mcprig.core.errors import UsageError
from mcprig.core.http_messages import ApiAnswer, ApiRequest
from mcprig.core.limits import MEGABYTE
from mcprig.core.text import one_line
from mcprig.sandbox.environment import proxy_from_environment
from mcprig.system.trust import authorities_of, client_context, load_readable

_HOP_HEADERS = frozenset(
    {"connection", "content-length", "expect", "keep-alive", "te", "transfer-encoding", "upgrade"}
    | {"proxy-authorization", "proxy-connection", "accept-encoding", "http2-settings"}
)


class RealNetwork:
    def __init__(self, own_authorities: list[str]) -> None:
        """It trusts what the server would: the system's authorities, and the files that it was given."""
        self._trusted, self._own_authorities = client_context(), own_authorities
        load_readable(self._trusted, own_authorities)

    def authorities(self) -> list[bytes]:
        return authorities_of(self._trusted, self._own_authorities)

    async def send(self, request: ApiRequest, max_bytes: int) -> ApiAnswer | str:
        """The whole answer, decompressed, or why there is none. Redirects are left to the server."""
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(), max_field_size=1 << 16) as session,
                session.request(
                    request.method,
                    URL(request.url, encoded=True),
                    headers={
                        name: value for name, value in request.headers.items() if name not in _HOP_HEADERS
                    },
                    skip_auto_headers=("accept", "content-type", "user-agent"),
                    data=request.body or None,
                    allow_redirects=False,
                    ssl=self._trusted,
                    proxy=proxy_from_environment(request.url.partition(":")[0], request.host, request.port),
                ) as response,
            ):
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > max_bytes:
                        return f"its answer has over {max_bytes // MEGABYTE} MB (--max-message-mb)"
                headers = {
                    name.lower(): "\n".join(response.headers.getall(name)) for name in response.headers
                }
                headers.pop("content-encoding", None)
                return ApiAnswer(response.status, headers=headers, body=bytes(body))
        except (aiohttp.ClientError, OSError, ValueError, UsageError) as error:
            return one_line(str(error)) or type(error).__name__
