"""Each matcher passes on what it should, and fails on its nearest miss."""

import msgspec
import pytest
import yaml_rs

from mcprig.core.steps import FOR_THE_JUDGE, Expect
from mcprig.matchers import Observed, judge
from mcprig.matchers.matcher import MATCHERS

DATA = {
    "id": 1,
    "ok": True,
    "name": "Ada",
    "tags": ["a", "b"],
    "none": None,
    "rows": [{"n": 1, "x": 0}, {"n": 5}],
}
HEARD = [
    {"method": "notifications/progress", "params": {"progress": 1, "total": 2}},
    {"method": "notifications/progress", "params": {"progress": 2, "total": 2}},
    {"method": "notifications/message", "params": {"level": "info", "data": "hi"}},
]
BLOCKS = [{"type": "text", "text": "Hello\nworld 3"}, {"type": "image", "mimeType": "image/png", "data": ""}]
MESSAGES = [{"role": role, "content": {"type": "text", "text": role[:4]}} for role in ("user", "assistant")]
SEEN = {
    "call": Observed("tools/call", {"content": BLOCKS, "structuredContent": DATA}, None, 0.5, HEARD),
    "json": Observed("tools/call", {"content": [{"type": "text", "text": '{"a": [1, 2]}'}]}),
    "plain": Observed("tools/call", {"content": [{"type": "text", "text": "3 apples"}]}),
    "tool": Observed("tools/call", {"content": [{"type": "text", "text": "not found"}], "isError": True}),
    "protocol": Observed("tools/call", None, {"code": -32602, "message": "bad params"}),
    "prompt": Observed("prompts/get", {"messages": MESSAGES}),
}


def mismatches(seen, written):
    return judge(msgspec.convert(yaml_rs.loads(f"{{{written}}}"), Expect), SEEN[seen])


def test_every_field_has_a_matcher():
    assert {*MATCHERS, *FOR_THE_JUDGE} == set(Expect.__struct_fields__)


@pytest.mark.parametrize(
    ("seen", "holds", "fails"),
    [
        ("call", "error: false", "error: true"),
        ("call", "error: {optional: true}", "error: {kind: tool}"),
        ("tool", "error: true", "text: not found"),
        ("tool", "error: {kind: tool, contains: found}", "error: {kind: protocol}"),
        ("tool", "error: {matches: ^not}", "error: {contains: lost}"),
        ("protocol", "error: {code: -32602, contains: bad}", "error: {code: -32601}"),
        ("protocol", "error: {kind: protocol}", "error: {kind: tool, optional: true}"),
        ("call", r'text: "Hello\nworld 3"', "text: Hello"),
        ("call", "text: {contains: [Hello, 3]}", "text: {contains: [Hello, hello]}"),
        ("call", "text: {not_contains: bye}", "text: {not_contains: world}"),
        ("call", r"text: {matches: '(?<n>\d)$'}", "text: {matches: ^world}"),
        ("call", "data: {id: 1.0, rows: [{n: 1}, {}]}", "data: {rows: [{n: 1}]}"),
        ("call", "data: {ok: true}", "data: {ok: 1}"),
        ("call", "data: {id: 1}", "data: {id: true}"),
        ("call", "data: {tags: [a, b]}", "data: {tags: [b, a]}"),
        ("call", "data: {none: null}", "data: {missing: null}"),
        ("json", "exact: {a: [1, 2]}", "exact: {}"),
        ("plain", "text: 3 apples", "data: 3"),
        ("call", "paths: {$.name: Ada, $.none: null}", "paths: {$.missing: null}"),
        ("call", "paths: {$.id: {gt: 0, lte: 1}}", "paths: {$.id: {gt: 1}}"),
        ("call", "paths: {$.id: {gte: 1, lt: 2}}", "paths: {$.ok: {gt: 0}}"),
        ("call", "paths: {$.name: {not_equals: Bob}}", "paths: {$.nmae: {not_equals: Bob}}"),
        ("call", "paths: {$.name: {one_of: [Ada], matches: ^A}}", "paths: {$.name: {one_of: [ada]}}"),
        ("call", "paths: {$.nothing: {exists: false}}", "paths: {$.none: {exists: false}}"),
        ("call", "paths: {$.rows: {contains: {n: 1}, length: 2}}", "paths: {$.rows: {length: {gt: 2}}}"),
        ("call", "paths: {$.tags: {includes: [b, a]}}", "paths: {$.tags: {includes: [a, c]}}"),
        ("call", "paths: {'$.rows[*].n': [1, 5]}", "paths: {'$.rows[?@.n > 1].n': 5}"),
        ("call", "paths: {'$.rows[*].n': {each: {gte: 1}}}", "paths: {'$.rows[*].m': {each: {gte: 1}}}"),
        ("call", "paths: {'$..n': {some: {gt: 4}}}", "paths: {'$..n': {each: {gt: 4}}}"),
        ("call", "paths: {'$.rows[?@.n > 9]': {length: 0}}", "paths: {'$.rows[*].m': {length: {lt: 9}}}"),
        ("call", "paths: {$.id: {type: integer, empty: false}}", "paths: {$.ok: {type: integer}}"),
        ("call", "paths: {$.id: {all: [{gt: 0}, {lt: 2}]}}", "paths: {$.id: {schema: {minimum: 2}}}"),
        ("call", "result: {'$.content[1].type': image}", "result: {$.id: 1}"),
        ("call", "schema: {required: [id]}", "schema: {properties: {name: {format: email}}}"),
        ("call", "content: [text, image]", "content: [text]"),
        ("call", "mime_type: image/*", "mime_type: image/jpeg"),
        ("prompt", "messages: {count: 2, roles: [user, assistant]}", "messages: {roles: [user]}"),
        ("prompt", "messages: {assistant: assi}", "messages: {user: {contains: assi}}"),
        (
            "call",
            "notifications: [{method: message, params: {level: info}}]",
            "notifications: [{method: message, params: {level: error}}]",
        ),
        (
            "call",
            "notifications: [{method: tools/list_changed, count: 0}]",
            "notifications: [{method: progress, count: 1}]",
        ),
        ("call", "progress: {min_count: 2, final: 2, total: 2}", "progress: {final: 1}"),
        ("plain", "progress: false", "progress: true"),
        ("call", "max_seconds: 0.5", "max_seconds: 0.4"),
    ],
)
def test_matcher(seen, holds, fails):
    assert mismatches(seen, holds) == []
    assert len(mismatches(seen, fails)) == 1


def test_a_diff_shows_only_what_the_test_is_about():
    (mismatch,) = mismatches("call", "data: {name: Bob, id: 1}")
    assert (mismatch.message, mismatch.place) == ('$.name is "Ada", expected "Bob"', ("data", "name"))
    assert mismatch.diff.split("\n") == [
        "  {",
        '    "id": 1,',
        '-   "name": "Bob"',
        '+   "name": "Ada"',
        "  }",
    ]
