"""A slip in a path neither passes a test for absence nor is laid on the server."""

import msgspec
import pytest

from mcprig.core.steps import Expect
from mcprig.matchers import Observed, match

DATA = {"users": [{"id": 1, "zip": "75", "key": "k9"}], "owner": {"team": {"key": "x"}}}
ABSENT, EMPTY = {"exists": False}, {"empty": True}


@pytest.mark.parametrize(
    ("key", "path", "check", "blame"),
    [
        ("paths", "$.users.key", ABSENT, "test"),
        ("paths", "$.users.other", ABSENT, None),
        ("paths", "$.owner.key", ABSENT, None),
        ("paths", "$.users.key", "k9", "server"),
        ("paths", "$.structuredContent.users", ABSENT, "test"),
        ("paths", "$.structuredContent.users[0].id", 1, "test"),
        ("result", "$.users", ABSENT, "test"),
        ("result", "$.isError", ABSENT, None),
        ("result", "$.structuredContent.content", ABSENT, None),
        ("result", "$.structuredContent.content", "words", "server"),
        ("paths", "$.data.users", ABSENT, "test"),
        ("paths", "$.result.owner.team", ABSENT, "test"),
        ("paths", "$.data", ABSENT, None),
        ("paths", "$.data.other", ABSENT, None),
        ("paths", "$.data.users[0].id", 1, "server"),
        ("paths", "$.ownr.team", ABSENT, "test"),
        ("paths", "$.user[*].key", EMPTY, "test"),
        ("paths", "$.owner.Team.key", ABSENT, "test"),
        ("paths", "$.users[?@.keys == 'k9']", EMPTY, "test"),
        ("paths", "$.users[?@.keys == 'k0']", EMPTY, None),
        ("paths", "$.users[?@.keys]", EMPTY, None),
        ("paths", "$.ownr.other", ABSENT, None),
        ("paths", "$.error.team", ABSENT, None),
        ("paths", "$.owner.teams", ABSENT, None),
        ("paths", "$.ownr.team.key", "x", "server"),
        ("paths", "$.users['key']", ABSENT, "test"),
        ("paths", "$[?@.id == 1]", EMPTY, "test"),
        ("paths", "$.users[?@.id == '1']", EMPTY, "test"),
        ("paths", "$.users[?@.zip == 75]", EMPTY, "test"),
        ("paths", "$.users[?@.id == 2]", EMPTY, None),
        ("paths", r"$.users[?search(@.key, '\\d')]", EMPTY, "test"),
        ("paths", "$.users[?match(@.key, '(?i)K9')]", EMPTY, "test"),
        ("paths", "$.users[?search(@.key, '[0-9]')]", EMPTY, "server"),
        ("paths", "$.users.length", 1, "test"),
        ("paths", "$.owner.length", 1, "server"),
        ("paths", "$.users[?@.id == 1].key", "k9", "test"),
        ("paths", "$.users[*].id", {"gt": 0}, "test"),
        ("paths", "$.users[*].id", {"type": "integer"}, "test"),
        ("paths", "$.users[*].id", {"one_of": [1, 2]}, "test"),
        ("paths", "$.users[*].id", [2], "server"),
        ("paths", "$.users[*].id", {"each": {"gt": 1}}, "server"),
    ],
)
def test_who_is_blamed(key, path, check, blame):
    observed = Observed("tools/call", {"content": [], "structuredContent": DATA})
    mismatches = match(msgspec.convert({key: {path: check}}, Expect), observed)
    assert [each.blame for each in mismatches] == ([blame] if blame else [])


@pytest.mark.parametrize(
    ("key", "path", "check", "blame"),
    [
        ("result", "$.role", ABSENT, "test"),
        ("result", "$.role", "admin", "test"),
        ("result", "$.other", ABSENT, None),
        ("paths", "$.content[0].text", {"contains": "admin"}, "test"),
        ("paths", "$.content", ABSENT, None),
        ("paths", "$.content", "words", "server"),
    ],
)
def test_the_result_is_not_taken_for_the_json_in_its_text(key, path, check, blame):
    observed = Observed("tools/call", {"content": [{"type": "text", "text": '{"role": "admin"}'}]})
    mismatches = match(msgspec.convert({key: {path: check}}, Expect), observed)
    assert [each.blame for each in mismatches] == ([blame] if blame else [])


@pytest.mark.parametrize(
    ("wanted", "blame"),
    [
        ({"users": [{"id": {"gt": 0}}]}, "test"),
        ({"users": {"length": 1}}, "test"),
        ({"$.users[0].id": 1}, "test"),
        ({"users": [{"id": {"gt": 1}}]}, "server"),
        ({"users": [{"id": {"gt": 0}, "zip": "0"}]}, "server"),
        ({"users": [{"key": {"type": "rsa"}}]}, "server"),
        ({"users": [{"key": {"matches": "("}}]}, "server"),
        ({"users": {}}, "server"),
    ],
)
def test_a_path_or_a_comparison_under_data(wanted, blame):
    observed = Observed("tools/call", {"content": [], "structuredContent": DATA})
    assert [each.blame for each in match(Expect(data=wanted), observed)] == [blame]
