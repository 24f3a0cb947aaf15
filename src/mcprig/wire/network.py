"""What every HTTP request shares: its proxy, the CAs that it trusts, and the ways in which it can fail."""

import ssl

import aiohttp
from yarl import URL

from mcprig.core.errors import UsageError
from mcprig.core.target import Endpoint
from mcprig.sandbox.environment import proxy_from_environment

NETWORK_ERRORS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, ValueError)


def same_origin(one: URL, other: URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


def proxy_for(endpoint: Endpoint, url: URL) -> str | None:
    if endpoint.proxy or endpoint.launch:
        return endpoint.proxy
    return proxy_from_environment(url.scheme, url.host or "", url.port)


def ssl_context(ca_file: str | None) -> ssl.SSLContext | bool:
    if ca_file is None:
        return True
    context = ssl.create_default_context()
    try:
        context.load_verify_locations(ca_file)
    except OSError as error:
        reason = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise UsageError(f"cannot use it as a CA: {reason}", ca_file) from error
    return context
