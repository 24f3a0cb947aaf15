"""Finds an authorization server's token endpoint, and asks it for a token."""

import time
from base64 import b64encode
from typing import TYPE_CHECKING, Any
from urllib.parse import quote as url_quote

import msgspec
from msgspec import structs
from yarl import URL

from mcprig.core.evidence import HttpReply
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, is_number
from mcprig.core.limits import MEGABYTE
from mcprig.core.target import Endpoint
from mcprig.core.text import one_line, quote
from mcprig.wire.auth import AuthFailed, challenge_of
from mcprig.wire.network import proxy_for, same_origin, tls_context
from mcprig.wire.oauth.addresses import is_resource_of, issuer_metadata_urls, resource_metadata_urls
from mcprig.wire.oauth.vault import Grant

if TYPE_CHECKING:
    from aiohttp import BaseConnector

_REQUEST_TIMEOUT = 20.0


class AuthorizationServer:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._url = URL(endpoint.url).with_user(None).with_fragment(None)

    async def fetch(
        self, method: str, url: str, connector: "BaseConnector | None" = None, **request: Any
    ) -> tuple[int, dict[str, str], bytes]:
        """Uses the endpoint's proxy and CA, but none of its headers."""
        request.setdefault("allow_redirects", method == "GET")
        import aiohttp  # slow to import, and most servers need no login

        try:
            address = URL(url)
            if address.scheme != "https" and not (
                Endpoint(url=url).is_loopback or same_origin(address, self._url)
            ):
                raise AuthFailed(f"the authorization server's address is not https: {quote(url, 200)}")
            async with (
                aiohttp.ClientSession(
                    connector=connector, timeout=aiohttp.ClientTimeout(_REQUEST_TIMEOUT)
                ) as session,
                session.request(
                    method,
                    address,
                    proxy=proxy_for(self._endpoint, address),
                    ssl=tls_context(self._endpoint.ca_file),
                    **request,
                ) as response,
            ):
                body = bytearray()
                while len(body) < MEGABYTE and (chunk := await response.content.readany()):
                    body += chunk
                return response.status, dict(response.headers), bytes(body)
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, ValueError) as error:
            raise AuthFailed(f"{url} cannot be reached: {one_line(str(error)) or 'timed out'}") from error

    async def resource_metadata(self, refusal: HttpReply | None) -> JsonObject:
        """The result is empty for a server from before 2025-06-18, which is its own authorization server."""
        named = challenge_of(refusal).get("resource_metadata") if refusal else None
        found = await self._first_document(resource_metadata_urls(str(self._url), named))
        resource = as_text(found.get("resource"))
        if found and not is_resource_of(resource, str(self._url)):
            raise AuthFailed(f"its metadata is for another resource, {quote(resource, 200)}")
        return found

    async def server_metadata(self, resource: JsonObject) -> JsonObject:
        issuer = as_text(next(iter(as_list(resource.get("authorization_servers"))), str(self._url.origin())))
        if not (addresses := issuer_metadata_urls(issuer)):
            raise AuthFailed(f"its metadata names {quote(issuer)} as its authorization server")
        found = await self._first_document(addresses)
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
        response = object_in(body)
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
        for address in addresses:
            status, _, body = await self.fetch("GET", address, headers={"Accept": "application/json"})
            if status == 200 and (found := object_in(body)):
                return found
        return {}


def expiry(lifetime: Any) -> float | None:
    """The time is a little early, so that a token does not expire in transit."""
    return time.time() + lifetime - min(30, lifetime / 10) if is_number(lifetime) else None


def object_in(body: bytes) -> JsonObject:
    try:
        return as_object(msgspec.json.decode(body))
    except (msgspec.DecodeError, RecursionError):
        return {}
