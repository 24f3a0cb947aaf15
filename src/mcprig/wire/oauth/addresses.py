"""Where OAuth metadata is looked for, and where a server may send mcprig to look. It does no I/O."""

from collections.abc import Iterable
from enum import IntEnum
from ipaddress import IPv6Address, ip_address, ip_network
from urllib.parse import SplitResult, urlsplit

_RESOURCE = "/.well-known/oauth-protected-resource"
_OAUTH, _OPENID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
_DEFAULT_PORTS = {"http": 80, "https": 443}
_NAT64 = ip_network("64:ff9b::/96")
# Clouds' metadata services, where they are not on a link-local address.
_CLOUD_METADATA = frozenset(map(ip_address, ("fd00:ec2::254", "100.100.100.200", "168.63.129.16")))


class AddressScope(IntEnum):
    """From the most guarded to the least."""

    RESERVED = 0
    LOOPBACK = 1
    PRIVATE = 2
    PUBLIC = 3


def web_address(url: str) -> SplitResult | None:
    """None unless it is a whole http or https URL."""
    try:
        parts = urlsplit(url)
        return parts if parts.scheme in _DEFAULT_PORTS and parts.hostname and parts.port != 0 else None
    except ValueError:
        return None


def origin_of(url: str) -> str:
    """Empty for what is no URL."""
    if (parts := web_address(url)) is None or not (host := parts.hostname):
        return ""
    port = f":{parts.port}" if parts.port not in (None, _DEFAULT_PORTS[parts.scheme]) else ""
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{port}"


def resource_metadata_urls(url: str, named: str | None) -> list[str]:
    origin, path = origin_of(url), _path_of(url)
    return [named] if named else list(dict.fromkeys([origin + _RESOURCE + path, origin + _RESOURCE]))


def issuer_metadata_urls(issuer: str) -> list[str]:
    """In the specification's order. Empty if the issuer is no URL."""
    if not (origin := origin_of(issuer)):
        return []
    path = _path_of(issuer)
    return list(dict.fromkeys([origin + _OAUTH + path, origin + _OPENID + path, origin + path + _OPENID]))


def is_resource_of(resource: str, url: str) -> bool:
    """The official clients also take a resource whose path is above the URL's."""
    return origin_of(resource) == origin_of(url) and is_path_above(resource, url)


def is_path_above(resource: str, url: str) -> bool:
    return f"{_path_of(url)}/".startswith(f"{_path_of(resource)}/")


def scope_of(address: str) -> AddressScope:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        ip = ip.ipv4_mapped or ip.sixtofour or (ip_address(ip.packed[-4:]) if ip in _NAT64 else ip)
    if ip.is_loopback:
        return AddressScope.LOOPBACK
    if ip.is_link_local or ip.is_unspecified or ip.is_multicast or ip.is_reserved or ip in _CLOUD_METADATA:
        return AddressScope.RESERVED
    return AddressScope.PUBLIC if ip.is_global else AddressScope.PRIVATE


def forbidden_scope(server: Iterable[str], destination: Iterable[str]) -> AddressScope | None:
    """Takes the IP addresses of both. A server may lead only to those that are as public as its own."""
    own = max(map(scope_of, server), default=AddressScope.PUBLIC)
    scope = min(map(scope_of, destination), default=AddressScope.PUBLIC)
    return scope if scope < max(own, AddressScope.LOOPBACK) else None


def _path_of(url: str) -> str:
    return parts.path.rstrip("/") if (parts := web_address(url)) else ""
