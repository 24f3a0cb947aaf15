"""Which requests prove that a tool writes."""

import pytest

from mcprig.core.http_messages import ApiRequest
from mcprig.rules.request_kinds import is_a_proven_write


@pytest.mark.parametrize(
    ("method", "address", "is_proof"),
    [
        ("DELETE", "api.example/auth/tokens/7", True),
        ("PUT", "api.example/auth/admin/realms/a/users/7", True),
        ("PATCH", "analytics.example/dashboards/7", True),
        ("PUT", "api.example/latest/api/token", False),
        ("PUT", "api.example/v1/auth/approle/login", False),
        ("PUT", "api.example/v1/auth/token/renew-self", False),
        ("DELETE", "api.example/auth/session", False),
        ("DELETE", "api.example/_search/scroll/abc", False),
        ("DELETE", "api.example/_pit", False),
    ],
)
def test_a_login_or_a_cursor_is_told_from_the_users_data(method, address, is_proof):
    assert is_a_proven_write(ApiRequest(method, f"https://{address}")) == is_proof
