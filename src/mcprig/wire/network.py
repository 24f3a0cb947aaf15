"""What every HTTP request shares: its proxy, and the CAs that it trusts."""

import ssl
from functools import lru_cache
from pathlib import Path

from yarl import URL

from mcprig.core.errors import UsageError
from mcprig.core.target import Endpoint
from mcprig.sandbox.environment import proxy_from_environment
from mcprig.system.trust import client_context


def same_origin(one: URL, other: URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


def proxy_for(endpoint: Endpoint, url: URL) -> str | None:
    if endpoint.proxy or endpoint.launch:
        return endpoint.proxy
    return proxy_from_environment(url.scheme, url.host or "", url.port)


def tls_context(ca_file: str | None) -> ssl.SSLContext:
    """Trusts the system's CAs, and those in the file. Loading them is slow, so contexts are shared."""
    try:
        return _load_context(ca_file, Path(ca_file).stat().st_mtime_ns if ca_file else 0)
    except OSError as error:
        reason = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise UsageError(f"cannot use it as a CA: {reason}", ca_file) from error


@lru_cache(maxsize=8)
def _load_context(ca_file: str | None, modified: int) -> ssl.SSLContext:
    context = client_context()
    context.set_alpn_protocols(["http/1.1"])
    if ca_file:
        context.load_verify_locations(ca_file)
    return context
