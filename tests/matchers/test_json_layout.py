"""How a server lays out its JSON neither hides a text nor counts against it."""

import pytest

from mcprig.core.steps import Expect, TextMatch
from mcprig.matchers import Observed, match

TEXT = '{\n  "name": "a b",\n  "done": false\n}'


@pytest.mark.parametrize(
    ("key", "needle", "blames"),
    [
        ("not_contains", '"done":false', ["server"]),
        ("not_contains", '"done":true', []),
        ("not_contains", '"name":"ab"', []),
        ("not_contains", ":false", []),
        ("contains", '{"name": "a b", "done": false}', ["test"]),
        ("contains", '"done":true', ["server"]),
    ],
)
def test_a_piece_of_json(key, needle, blames):
    observed = Observed("tools/call", {"content": [{"type": "text", "text": TEXT}]})
    assert [each.blame for each in match(Expect(text=TextMatch(**{key: needle})), observed)] == blames
