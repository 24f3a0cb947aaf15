"""Reads a server's OAuth metadata as a host would, and keeps what each address gave. It sends only GETs."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urljoin

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from mcprig.core.auth_evidence import AuthDiscovery, MetadataLookup, MetadataSearch
from mcprig.core.evidence import Exchange
from mcprig.core.jsonvalue import as_list, as_words
from mcprig.core.target import Endpoint
from mcprig.wire.auth import AuthFailed, challenge_of
from mcprig.wire.network import proxy_for
from mcprig.wire.oauth.addresses import (
    forbidden_scope,
    issuer_metadata_urls,
    origin_of,
    resource_metadata_urls,
    web_address,
)
from mcprig.wire.oauth.authority import AuthorizationServer, object_in

_MAX_ISSUERS = 3
_MAX_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)


class _Withheld(Exception):
    """mcprig does not go there, for this reason."""


class _CheckedAddresses(AbstractResolver):
    """Gives the addresses that were checked, since a name may resolve to others the second time."""

    def __init__(self, addresses: list[str]) -> None:
        self._addresses = addresses

    async def resolve(self, host: str, port: int = 0, family: int = 0) -> list[ResolveResult]:
        families = {each: socket.AF_INET6 if ":" in each else socket.AF_INET for each in self._addresses}
        return [
            ResolveResult(hostname=host, host=each, port=port, family=kind, proto=0, flags=0)
            for each, kind in families.items()
        ]

    async def close(self) -> None:
        pass


class MetadataReader:
    def __init__(
        self, endpoint: Endpoint, timeout: float, now: Callable[[], float], is_confined: bool
    ) -> None:
        """A server that `is_confined` has no network, and must not get one through mcprig."""
        self._endpoint, self._timeout, self._now, self._is_confined = endpoint, timeout, now, is_confined
        self._server = AuthorizationServer(endpoint)

    async def discover(self, refusal: Exchange) -> AuthDiscovery:
        url = self._endpoint.url
        named = challenge_of(refusal.http).get("resource_metadata") if refusal.http else None
        resource = await self._search(resource_metadata_urls(url, named))
        listed = as_list((resource.document or {}).get("authorization_servers"))[:_MAX_ISSUERS]
        issuers = {each: await self._search(issuer_metadata_urls(each)) for each in map(as_words, listed)}
        return AuthDiscovery(url, refusal, resource, issuers)

    async def _search(self, urls: list[str]) -> MetadataSearch:
        lookups = []
        for url in urls:
            lookups.append(lookup := MetadataLookup(url, self._now()))
            try:
                async with asyncio.timeout(self._timeout):
                    lookup.status, body = await self._get(url)
                lookup.document = (object_in(body) or None) if lookup.status == 200 else None
            except _Withheld as reason:
                lookup.problem, lookup.is_withheld = str(reason), True
            except TimeoutError:
                lookup.problem = f"{url} cannot be reached: timed out"
            except AuthFailed as error:
                lookup.problem = str(error)
            if lookup.document or lookup.problem:  # the other addresses are on the same host
                break
        return MetadataSearch(lookups)

    async def _get(self, url: str) -> tuple[int, bytes]:
        for _ in range(_MAX_REDIRECTS):
            try:
                connector = await self._connector_for(url)
                status, headers, body = await self._server.fetch(
                    "GET",
                    str(URL(url).with_user(None)),
                    connector,
                    allow_redirects=False,
                    headers={"Accept": "application/json"},
                )
                location = next((value for name, value in headers.items() if name.lower() == "location"), "")
                if status not in _REDIRECTS or not location:
                    break
                url = urljoin(url, location)
            except ValueError:
                raise _Withheld(f"{url} is no valid URL") from None
        return status, body

    async def _connector_for(self, url: str) -> aiohttp.BaseConnector | None:
        if web_address(url) is None:
            raise _Withheld(f"{url} is no http or https URL")
        address, own = URL(url), URL(self._endpoint.url)
        if origin_of(str(address)) == origin_of(str(own)):
            return None
        if self._is_confined:
            raise _Withheld(f"{url} was not read, since the server is kept from the network")
        if address.scheme != "https" and not Endpoint(url=url).is_loopback:
            raise _Withheld(f"{url} was not read, since it is not https")
        found = await _addresses_of(address)
        if (scope := forbidden_scope(await _addresses_of(own), found)) is not None:
            raise _Withheld(f"{url} was not read: this server may not lead to a {scope.name.lower()} address")
        if proxy_for(self._endpoint, address):  # which may know names that this machine does not
            return None
        if not found:
            raise AuthFailed(f"{url} cannot be reached: its host's name does not resolve")
        return aiohttp.TCPConnector(resolver=_CheckedAddresses(found))


async def _addresses_of(url: URL) -> list[str]:
    with suppress(OSError):
        found = await asyncio.get_running_loop().getaddrinfo(url.raw_host, url.port, type=socket.SOCK_STREAM)
        return list(dict.fromkeys(str(each[4][0]) for each in found))
    return ["127.0.0.1"] if Endpoint(url=str(url)).is_loopback else []
