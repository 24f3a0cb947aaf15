"""Finds an authorization server's token endpoint, and asks it for a token."""

import time
from base64 import b64encode
from typing import Any
from urllib.parse import quote as url_quote

import aiohttp
import msgspec
from msgspec import structs
from yarl import URL

from mcprig.core.evidence import HttpReply
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, is_number
from mcprig.core.limits import MEGABYTE
from mcprig.core.target import Endpoint
from mcprig.core.text import one_line, quote
from mcprig.wire.auth import AuthFailed, challenge_of
from mcprig.wire.network import NETWORK_ERRORS, proxy_for, same_origin, ssl_context
from mcprig.wire.oauth.vault import Grant

_REQUEST_TIMEOUT = 20.0
_RESOURCE = "/.well-known/oauth-protected-resource"
_OAUTH, _OPENID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"


class AuthorizationServer:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._url = URL(endpoint.url).with_user(None).with_fragment(None)

    async def fetch(self, method: str, url: str, **request: Any) -> tuple[int, dict[str, str], bytes]:
        """Uses the endpoint's proxy and CA, but none of its headers."""
        try:
            address = URL(url)
            if address.scheme != "https" and not (
                Endpoint(url=url).is_loopback or same_origin(address, self._url)
            ):
                raise AuthFailed(f"the authorization server's address is not https: {quote(url, 200)}")
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_REQUEST_TIMEOUT)) as session,
                session.request(
                    method,
                    address,
                    proxy=proxy_for(self._endpoint, address),
                    ssl=ssl_context(self._endpoint.ca_file),
                    allow_redirects=method == "GET",
                    **request,
                ) as response,
            ):
                body = bytearray()
                while len(body) < MEGABYTE and (chunk := await response.content.readany()):
                    body += chunk
                return response.status, dict(response.headers), bytes(body)
        except NETWORK_ERRORS as error:
            raise AuthFailed(f"{url} cannot be reached: {one_line(str(error)) or 'timed out'}") from error

    async def resource_metadata(self, refusal: HttpReply | None) -> JsonObject:
        """The result is empty for a server from before 2025-06-18, which is its own authorization server."""
        origin, path = str(self._url.origin()), self._url.path.rstrip("/")
        named = challenge_of(refusal).get("resource_metadata") if refusal else None
        found = await self._first_document(
            [named] if named else [origin + _RESOURCE + path, origin + _RESOURCE]
        )
        resource = as_text(found.get("resource"))
        if found and not (
            resource and f"{origin}{path}/".startswith(resource.partition("?")[0].rstrip("/") + "/")
        ):
            raise AuthFailed(f"its metadata is for another resource, {quote(resource, 200)}")
        return found

    async def server_metadata(self, resource: JsonObject) -> JsonObject:
        issuer = as_text(next(iter(as_list(resource.get("authorization_servers"))), str(self._url.origin())))
        try:
            origin, path = str(URL(issuer).origin()), URL(issuer).path.rstrip("/")
        except ValueError:
            raise AuthFailed(f"its metadata names {quote(issuer)} as its authorization server") from None
        found = await self._first_document(
            [origin + _OAUTH + path, origin + _OPENID + path, origin + path + _OPENID]
        )
        if not as_text(found.get("token_endpoint")):
            raise AuthFailed(f"{issuer} has no metadata that names a token_endpoint. Give one as token_url")
        if as_text(found.get("issuer")).rstrip("/") != issuer.rstrip("/"):
            raise AuthFailed(
                f"the metadata of {issuer} names another issuer, {quote(found.get('issuer'), 200)}"
            )
        return found

    async def token(self, grant: Grant, form: dict[str, str]) -> Grant:
        """Returns `grant` with the token that `form` asks for."""
        headers = {"Accept": "application/json"}
        form = form | ({"resource": grant.resource} if grant.resource else {})
        if grant.auth_method == "client_secret_basic":
            pair = ":".join(url_quote(part or "", safe="") for part in (grant.client_id, grant.client_secret))
            headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
        else:
            form["client_id"] = grant.client_id
            if grant.client_secret:
                form["client_secret"] = grant.client_secret
        status, _, body = await self.fetch("POST", grant.token_endpoint, data=form, headers=headers)
        response = _object_in(body)
        if status != 200 or not (token := as_text(response.get("access_token"))).isprintable() or not token:
            reason = ": ".join(
                filter(None, (as_text(response.get(key)) for key in ("error", "error_description")))
            )
            raise AuthFailed(
                f"{grant.token_endpoint} gave no token (HTTP {status}) {one_line(reason)}".rstrip()
            )
        renewed = structs.replace(
            grant,
            access_token=token,
            refresh_token=as_text(response.get("refresh_token")) or grant.refresh_token,
            expires_at=expiry(response.get("expires_in")),
        )
        renewed.register_secrets()
        return renewed

    async def _first_document(self, addresses: list[str]) -> JsonObject:
        for address in dict.fromkeys(addresses):
            status, _, body = await self.fetch("GET", address, headers={"Accept": "application/json"})
            if status == 200 and (found := _object_in(body)):
                return found
        return {}


def expiry(lifetime: Any) -> float | None:
    """The time is a little early, so that a token does not expire in transit."""
    return time.time() + lifetime - min(30, lifetime / 10) if is_number(lifetime) else None


def _object_in(body: bytes) -> JsonObject:
    try:
        return as_object(msgspec.json.decode(body))
    except (msgspec.DecodeError, RecursionError):
        return {}
