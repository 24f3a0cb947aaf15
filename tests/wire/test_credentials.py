"""Taking the user's credentials out of an endpoint, and putting others in."""

import pytest

from mcprig.core.target import Endpoint
from mcprig.wire.credentials import as_other_user, keys_of, made_up_tokens, with_token, without_credentials

URL = "https://a.test/mcp"


@pytest.mark.parametrize(
    "endpoint",
    [
        Endpoint(url=URL, bearer="my-own"),
        Endpoint(url=URL, headers={"X-Api-Key": "my-own", "X-Tenant": "acme"}),
        Endpoint(url=URL, headers={"X-Gate": "Bearer my-own"}),
        Endpoint(url=URL, headers={"Cookie": "sid=my-own"}),
        Endpoint(url=f"{URL}?api_key=my-own&tenant=acme"),
        Endpoint(url="https://me:my-own@a.test/mcp"),
    ],
    ids=range(6),
)
def test_a_key_is_replaced_where_it_is_and_the_rest_is_kept(endpoint):
    anonymous, other = without_credentials(endpoint), with_token(endpoint, "theirs")

    assert keys_of(endpoint)
    assert keys_of(anonymous) == []
    assert keys_of(other) == [key.replace("my-own", "theirs") for key in keys_of(endpoint)]
    assert "my-own" not in repr((anonymous, other))
    assert ("acme" in repr(anonymous)) == ("acme" in repr(other)) == ("acme" in repr(endpoint))


def test_another_user_passes_the_same_gateway():
    endpoint = Endpoint(url=URL, headers={"authorization": "Bearer mine", "X-Api-Key": "gate"})
    sent = as_other_user(endpoint, "theirs").headers_with_bearer
    assert sent == {"X-Api-Key": "gate", "Authorization": "Bearer theirs"}


def test_a_made_up_jwt_has_the_users_claims_and_never_their_signature():
    _, *jwts = made_up_tokens("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhZGEifQ.c2lnbmF0dXJl", {}).values()
    assert [each.split(".")[1] for each in jwts] == ["eyJzdWIiOiJhZGEifQ"] * 2
    assert not any("c2lnbmF0dXJl" in each for each in jwts)
