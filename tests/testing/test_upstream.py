"""Stubs and requests in `connect` and the pytest fixture."""

import json
import sys
from pathlib import Path

import pytest

from mcprig import UsageError, connect, expect
from tests.support import command, mcprig

SERVER = command("legacy", "sends_what_it_is_told")
USERS = "https://api.example.com/users"


def test_stubs_answer_and_the_requests_can_be_read():
    with connect(
        SERVER, upstream=[{"request": f"GET {USERS}/*", "reply": {"json": {"name": "Ada"}}}]
    ) as server:
        result = server.call("get_user", id="1")
        expect(result).to_match_object({"name": "Ada"}).to_have_requested(f"GET {USERS}/1", count=1)
        expect(server.call("add", a=1, b=2)).to_have_made_no_request()
        with pytest.raises(AssertionError, match="the path is /users/1, not /users/2"):
            expect(result).to_have_requested(f"GET {USERS}/2")

        server.stub(f"{USERS}/*", {"status": 500}, {"json": {"name": "Bob"}})
        assert [bool(server.call("get_user", id="2")) for _ in range(2)] == [False, True]
        server.stub("POST /users", status=201, json={})
        (sent,) = server.call("send", path="/users?token=abcdefgh12", method="POST", body={"a": 1}).requests

        assert (sent.method, sent.path, sent.query, sent.json, sent.status) == (
            "POST",
            "/users",
            {"token": "abcdefgh12"},
            {"a": 1},
            201,
        )
        assert "abcdefgh12" not in repr(sent)
        assert [each.tool for each in server.requests] == ["get_user"] * 3 + ["send"]
        with pytest.raises(UsageError, match=r"nothing answers GET \S+/orders"):
            server.call("send", path="/orders")


def test_without_upstream_no_check_of_requests_can_pass():
    with connect(SERVER) as server:
        result = server.call("add", a=1, b=2)
        for attempt in (lambda: result.requests, lambda: server.requests, lambda: server.stub("/a")):
            with pytest.raises(UsageError, match="upstream=True"):
                attempt()
        with pytest.raises(AssertionError, match="not intercepted"):
            expect(result).to_have_made_no_request()


@pytest.mark.parametrize(
    ("target", "upstream", "says"),
    [
        (SERVER, [{"request": "nowhere"}], "is not a request"),
        (SERVER, {"cassette": True}, "belongs to a spec"),
        ("http://127.0.0.1:1/mcp", True, "a server at a URL"),
    ],
)
def test_what_cannot_work_is_refused(target, upstream, says):
    with pytest.raises(UsageError, match=says), connect(target, upstream=upstream):
        pass


def test_a_fixtures_stubs_and_requests_end_with_their_test():
    Path("test_a.py").write_text(
        f"""import pytest
STUBS = [{{"request": "*", "reply": {{"json": {{"name": "Ada"}}}}}}]
pytestmark = pytest.mark.mcprig({json.dumps(SERVER)}, upstream=STUBS)

def test_own(mcp_server):
    mcp_server.stub("*", json={{"name": "Bob"}})
    assert mcp_server.call("get_user", id="1").data == {{"name": "Bob"}}

def test_next(mcp_server):
    assert mcp_server.call("get_user", id="2").data == {{"name": "Ada"}}
    assert [each.path for each in mcp_server.requests] == ["/users/2"]
"""
    )
    assert "2 passed" in mcprig("-q", program=[sys.executable, "-m", "pytest"]).out
