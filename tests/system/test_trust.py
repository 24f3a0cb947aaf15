"""Which authorities mcprig's own clients trust."""

import ssl
from contextlib import suppress

import pytest
import trustme
import truststore

from mcprig.system import trust
from mcprig.system.kinds import THIS_SYSTEM, System
from tests.systems import not_under_wine


@pytest.fixture(params=System if THIS_SYSTEM is System.LINUX else [THIS_SYSTEM])
def system(request, monkeypatch):
    """On Linux, truststore stands for the other systems' verifiers with OpenSSL's."""
    monkeypatch.setattr(trust, "THIS_SYSTEM", request.param)
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    return request.param


@pytest.fixture
def authority():
    (authority := trustme.CA()).cert_pem.write_to_path("ca.pem")
    return authority


def shake_hands(context, authority, name="localhost"):
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(serving)
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client, server = context.wrap_bio(down, up, server_hostname=name), serving.wrap_bio(up, down, True)
    for side in (client, server):
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    client.do_handshake()


@not_under_wine("the verifier accepts a certificate whose issuer it cannot find")
def test_an_unknown_authority_is_refused(system, authority):
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(trust.client_context(), authority)


@not_under_wine("no verifier can be made with authorities of its own")
def test_a_file_adds_to_the_systems_authorities(system, authority):
    context = trust.client_context()
    assert (type(context) is truststore.SSLContext) is (system is not System.LINUX)

    trust.load_readable(context, ["absent.pem", "ca.pem"])

    shake_hands(context, authority)
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(context, authority, "another.example")
    own = ssl.PEM_cert_to_DER_cert(authority.cert_pem.bytes().decode())
    assert own in trust.authorities_of(context, ["ca.pem"])


def test_ssl_cert_file_is_honoured(system, authority, folder, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / "ca.pem"))

    shake_hands(trust.client_context(), authority)
