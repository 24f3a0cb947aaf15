"""The level of each fault in OAuth metadata, and what is no fault of the server's."""

import pytest

from mcprig.core.auth_evidence import AuthDiscovery, MetadataLookup, MetadataSearch
from mcprig.rules.auth_metadata import why_not_followed
from tests.rules.records import asked, levels

URL, ISSUER, LOCAL = "https://a.test/mcp", "https://login.test", "http://127.0.0.1:8000/mcp"
SOUND = {
    "authorization_endpoint": f"{ISSUER}/authorize",
    "token_endpoint": f"{ISSUER}/token",
    "client_id_metadata_document_supported": True,
    "code_challenge_methods_supported": ["S256"],
}


def discovery(url=URL, resource=None, listed=ISSUER, refusal=401, lookup=None, **metadata):
    document = {"resource": url if resource is None else resource, "authorization_servers": [listed]}
    lookup = lookup or {"status": 200, "document": {"issuer": listed} | SOUND | metadata}
    issuers = {listed: MetadataSearch([MetadataLookup(f"{listed}/.well-known/x", **lookup)])}
    found = MetadataSearch([MetadataLookup(url, status=200, document=document)])
    return AuthDiscovery(url, asked(status=refusal), found, issuers)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, ""),
        ({"resource": "https://a.test"}, ""),
        ({"resource": ""}, "error"),
        ({"resource": "http://a.test/mcp"}, "error"),
        ({"url": LOCAL, "resource": "http://127.0.0.1:8000/other"}, "error"),
        ({"url": LOCAL, "resource": URL}, "warning"),
        ({"url": LOCAL, "resource": "http://localhost:8000/mcp"}, "info"),
        ({"refusal": 403}, "warning"),
        ({"issuer": "https://other.test"}, "error"),
        ({"issuer": f"{ISSUER}/"}, "info"),
        ({"listed": f"{ISSUER}/realm", "issuer": f"{ISSUER}/realm/"}, "warning"),
        ({"token_endpoint": None}, "error"),
        ({"authorization_endpoint": "/authorize"}, "error"),
        ({"token_endpoint": "http://login.test/token"}, "error"),
        ({"url": LOCAL, "token_endpoint": "http://localhost:9000/token"}, ""),
        ({"response_types_supported": ["token"]}, "error"),
        ({"code_challenge_methods_supported": None}, "error"),
        ({"client_id_metadata_document_supported": False}, "warning"),
        ({"grant_types_supported": ["client_credentials"], "authorization_endpoint": None}, "info"),
        ({"lookup": {"status": 404}}, "error"),
        ({"lookup": {"status": 200}}, "error"),
        ({"listed": "http://login.test", "lookup": {"problem": "not https", "is_withheld": True}}, "error"),
        ({"listed": "http://localhost:9000", "lookup": {"problem": "no", "is_withheld": True}}, "warning"),
        ({"url": LOCAL, "listed": "http://localhost:9000", "lookup": {"problem": "refused"}}, "warning"),
    ],
    ids=str,
)
def test_the_level_goes_by_the_effect(changes, expected):
    assert levels("auth-metadata", discovery(**changes)) == expected


@pytest.mark.parametrize("lookup", [{"problem": "timed out"}, {"status": 503}, {"status": 403}], ids=str)
def test_an_authorization_server_that_cannot_be_reached_is_neither_a_fault_nor_a_pass(lookup):
    assert levels("auth-metadata", discovery(lookup=lookup)) == ""
    assert "not followed to its end" in why_not_followed(discovery(lookup=lookup))


def test_only_the_last_place_that_was_tried_for_resource_metadata_counts():
    found, missing = discovery(), MetadataLookup(URL, status=404)
    found.resource.lookups.insert(0, missing)
    nowhere = AuthDiscovery(URL, found.refusal, MetadataSearch([missing]))

    assert levels("http-auth-discovery", found) == ""
    assert levels("http-auth-discovery", nowhere) == "warning"
