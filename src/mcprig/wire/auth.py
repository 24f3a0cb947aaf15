"""The hook through which credentials reach an HTTP server, and what a refusal asks for."""

import re
from typing import Protocol

from mcprig.core.evidence import HttpReply


class AuthFailed(Exception):
    """No token could be had, for this reason."""


class Auth(Protocol):
    async def token(self) -> str | None:
        """The bearer token for the next request."""

    async def renew(self, refusal: HttpReply, used: str | None) -> bool:
        """The token `used` was refused. True sends the request once more, with the token as it is then."""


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
