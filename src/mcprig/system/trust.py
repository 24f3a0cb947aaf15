"""Which certificate authorities this machine trusts.

OpenSSL finds them on Linux. It does not read the keychain of macOS, and Windows fetches a root only when its
own verifier first needs it. So those two are asked to verify, through truststore.
"""

import os
import ssl
from collections.abc import Iterable
from contextlib import suppress

from mcprig.system.kinds import THIS_SYSTEM, System

_IN_PLACE_OF_THE_STORE = ("SSL_CERT_FILE", "SSL_CERT_DIR")
_ROOTS_OF_MACOS = "/etc/ssl/cert.pem"


def client_context() -> ssl.SSLContext:
    """`load_verify_locations` adds to what it trusts."""
    if not _asks_the_system():
        return ssl.create_default_context()
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def authorities_of(context: ssl.SSLContext, added: Iterable[str]) -> list[bytes]:
    """In DER, for a program that takes a file of them. `added` are the files that the context has loaded."""
    if _asks_the_system():  # which lists nothing
        context = ssl.create_default_context()
        load_readable(context, [*added, *[_ROOTS_OF_MACOS] * (THIS_SYSTEM is System.MACOS)])
    return context.get_ca_certs(binary_form=True)


def load_readable(context: ssl.SSLContext, files: Iterable[str]) -> None:
    for file in files:
        with suppress(OSError):
            context.load_verify_locations(file)


def why_authority_is_refused(system: System = THIS_SYSTEM) -> str:
    """Of a client that was given an authority through SSL_CERT_FILE and the like."""
    if system is System.LINUX:
        return "it pins one, or has a list of authorities of its own"
    return (
        f"it pins one, or trusts only the store of {system}, as Go and .NET do. On Linux they take mcprig's"
    )


def _asks_the_system() -> bool:
    return THIS_SYSTEM is not System.LINUX and not any(map(os.environ.get, _IN_PLACE_OF_THE_STORE))
