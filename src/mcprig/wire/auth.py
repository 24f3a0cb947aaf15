"""The hook through which credentials reach an HTTP server, and what a refusal asks for."""

import re
from typing import Protocol

from mcprig.core.evidence import HttpReply


class AuthFailed(Exception):
    """No token could be obtained. The message says why."""


class TokenProvider(Protocol):
    async def token(self) -> str | None:
        """The bearer token for the next request."""

    async def renew(self, refusal: HttpReply, used: str | None) -> bool:
        """Called when the token `used` is refused. Returning True retries once, with the current token."""


class FixedToken:
    def __init__(self, token: str) -> None:
        self._token = token

    async def token(self) -> str:
        return self._token

    async def renew(self, refusal: HttpReply, used: str | None) -> bool:
        return False


def challenge_of(reply: HttpReply) -> dict[str, str]:
    """The parameters of `WWW-Authenticate`."""
    pairs = re.findall(r'([\w-]+)=(?:"([^"]*)"|([^\s,]*))', reply.headers.get("www-authenticate", ""))
    return {name.lower(): quoted or bare for name, quoted, bare in pairs}
