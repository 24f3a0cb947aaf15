"""A throwaway certificate authority. Its key never leaves memory, and no store of the user's trusts it."""

import ssl
import warnings
from contextlib import suppress
from functools import cache, lru_cache

import trustme
from cryptography import x509
from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12


@cache
def _authority(is_trusted: bool) -> trustme.CA:
    return trustme.CA(organization_name="mcprig" if is_trusted else "nobody")


@lru_cache(maxsize=256)
def context_for(host: str, is_trusted: bool) -> ssl.SSLContext:
    """An untrusted certificate is right in all but its issuer, of which the server is never told."""

    def use_the_name_asked_for(connection: ssl.SSLObject, name: str | None, _: object) -> None:
        if name and name != host:
            with suppress(ValueError):  # no certificate can have that name
                connection.context = context_for(name, is_trusted)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1"])
    context.num_tickets = 0
    context.sni_callback = use_the_name_asked_for
    _authority(is_trusted).issue_cert(host).configure_cert(context)
    return context


def bundle(real: list[bytes]) -> bytes:
    """Ours, and the real authorities if some requests are let out."""
    others = map(ssl.DER_cert_to_PEM_cert, real)
    return _authority(True).cert_pem.bytes() + "".join(others).encode()


def java_trust_store(pem: bytes) -> bytes:
    with warnings.catch_warnings(action="ignore"):  # about the form of some old roots
        certificates = x509.load_pem_x509_certificates(pem)
    named = [pkcs12.PKCS12Certificate(each, b"%d" % number) for number, each in enumerate(certificates)]
    return pkcs12.serialize_java_truststore(named, NoEncryption())
