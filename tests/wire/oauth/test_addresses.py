"""Where a server's metadata may lead. No connection is made."""

import pytest

from mcprig.wire.oauth.addresses import AddressScope, forbidden_scope, is_resource_of, issuer_metadata_urls

PUBLIC, PRIVATE, LOOPBACK = "93.184.215.14", "10.0.0.5", "127.0.0.1"


@pytest.mark.parametrize(
    ("server", "destination", "scope"),
    [
        ([PUBLIC], [PUBLIC], None),
        ([PUBLIC], [LOOPBACK], AddressScope.LOOPBACK),
        ([PUBLIC], ["::1"], AddressScope.LOOPBACK),
        ([PUBLIC], ["::ffff:127.0.0.1"], AddressScope.LOOPBACK),
        ([PUBLIC], ["64:ff9b::a00:5"], AddressScope.PRIVATE),
        ([PUBLIC], [PUBLIC, PRIVATE], AddressScope.PRIVATE),
        ([PUBLIC], ["100.64.0.1"], AddressScope.PRIVATE),
        ([PUBLIC], ["fd12::1"], AddressScope.PRIVATE),
        ([PUBLIC, LOOPBACK], [LOOPBACK], AddressScope.LOOPBACK),
        ([], [PRIVATE], AddressScope.PRIVATE),
        ([PRIVATE], [PRIVATE], None),
        ([PRIVATE], [LOOPBACK], AddressScope.LOOPBACK),
        ([LOOPBACK], [LOOPBACK, PRIVATE, PUBLIC], None),
        ([LOOPBACK], ["169.254.0.9"], AddressScope.RESERVED),
        ([LOOPBACK], ["fe80::1%eth0"], AddressScope.RESERVED),
        ([LOOPBACK], ["0.0.0.0"], AddressScope.RESERVED),
    ],
)
def test_a_server_leads_only_to_addresses_as_public_as_its_own(server, destination, scope):
    assert forbidden_scope(server, destination) is scope


def test_an_issuer_with_no_path_has_two_addresses_and_what_is_no_url_has_none():
    assert issuer_metadata_urls("https://a.test:443/") == [
        "https://a.test/.well-known/oauth-authorization-server",
        "https://a.test/.well-known/openid-configuration",
    ]
    assert not any(map(issuer_metadata_urls, ["a.test", "file:///etc", "https://[", "https://a.test:x"]))


def test_a_resource_is_the_url_or_above_it():
    url = "https://a.test/v1/mcp?tenant=1"
    assert all(is_resource_of(each, url) for each in ["https://A.test", "https://a.test:443/v1/mcp/"])
    assert not any(is_resource_of(each, url) for each in ["", "http://a.test/v1/mcp", "https://a.test/v"])
