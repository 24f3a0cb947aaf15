"""Each matcher passes on what it should, and fails on its nearest miss."""

import msgspec
import pytest
import yaml_rs

from mcprig.core.registry import REGISTRY
from mcprig.core.steps import JUDGE_KEYS, Expect
from mcprig.matchers import Observed, match
from mcprig.matchers.matcher import text_diff, value_diff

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
    "read": Observed("resources/read", {"contents": [{"text": "[1]"}, {"blob": ""}]}),
    "raw": Observed("tools/call", {"content": [], "isError": True}, is_raw=True),
    "ping": Observed("ping", {"a": 1}),
    "exec": Observed("exec", None, {"code": 2, "message": "no"}),
    "steps": Observed(
        "ping", {}, notifications=[{"method": "progress", "params": {"progress": n}} for n in (1, 2, 3)]
    ),
}


def mismatches(seen, written):
    return match(msgspec.convert(yaml_rs.loads(f"{{{written}}}"), Expect), SEEN[seen])


def test_every_field_has_a_matcher():
    assert {*REGISTRY.matchers, *JUDGE_KEYS} == set(Expect.__struct_fields__)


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
        ("steps", "progress: {final: 3}", "progress: {min_count: 4}"),
        ("call", "max_seconds: 0.5", "max_seconds: 0.4"),
        ("call", "data: {name: Ada}", "data: {name: {first: Ada}}"),
        ("call", "data: {tags: [a, b]}", "data: {tags: ab}"),
        ("call", "data: {rows: [{}, {}]}", "data: {id: [1]}"),
        ("raw", "data: {isError: true}", "data: {content: []}"),
        ("raw", "error: true", "error: {kind: protocol}"),
        ("ping", "data: {a: 1}", "data: {a: 2}"),
        ("ping", """text: '{"a":1}'""", "text: ''"),
        ("prompt", r'text: "user\nassi"', "text: user"),
        ("call", "paths: {$.name: {not_equals: ada}}", "paths: {$.name: {not_equals: Ada}}"),
        ("call", "paths: {$.name: {gt: Ab}}", "paths: {$.id: {gt: '0'}}"),
        ("call", "paths: {$.name: {matches: a$}}", "paths: {$.name: {matches: ^a}}"),
        ("call", "paths: {$.name: {contains: d}}", "paths: {$.id: {matches: '1'}}"),
        ("call", "paths: {'$.rows[0]': {contains: {n: 1}}}", "paths: {'$.rows[0]': {contains: n}}"),
        ("call", "paths: {$.id: {all: [{gt: 0}]}}", "paths: {$.id: {all: [{gt: 0}, {lt: 1}]}}"),
        ("call", "paths: {'$.rows[*].m': {empty: true}}", "paths: {'$.rows[*].m': {not_equals: 1}}"),
        ("call", "paths: {'$.rows[*].m': []}", "paths: {'$.rows[*].m': {exists: true, length: 0}}"),
        ("call", "paths: {$.tags: {each: {length: 1}}}", "paths: {$.name: {each: {length: 1}}}"),
        ("call", "paths: {$.tags: {some: {equals: b}}}", "paths: {$.name: {some: {equals: A}}}"),
        ("call", "paths: {$.id: 1}", "paths: {'$.[': 1}"),
    ],
)
def test_matcher(seen, holds, fails):
    assert mismatches(seen, holds) == []
    assert len(mismatches(seen, fails)) == 1


def test_a_diff_shows_only_what_the_test_is_about():
    (mismatch,) = mismatches("call", "data: {name: Bob, id: 1}")
    assert mismatch.message == '$.name is "Ada", expected "Bob"'
    assert mismatch.place == ("data", "name")
    assert mismatch.diff.split("\n") == [
        "  {",
        '    "id": 1,',
        '-   "name": "Bob"',
        '+   "name": "Ada"',
        "  }",
    ]


@pytest.mark.parametrize(
    ("seen", "written", "says"),
    [
        ("tool", "text: bye, max_seconds: 1", 'it failed with a tool error: "not found"'),
        ("protocol", "text: bye", 'it failed with protocol error -32602: "bad params"'),
        ("exec", "text: bye", 'it failed with exit status 2: "no"'),
        ("read", "content: [text]", 'the content types are ["text","blob"], expected ["text"]'),
        ("call", "mime_type: a/b", 'no content has the MIME type a/b: there is ["image/png"]'),
        ("plain", "mime_type: a/b", "no content has the MIME type a/b: there is none"),
        ("steps", "progress: {final: 9}", "the last progress is 3, expected 9"),
        ("call", "paths: {$.id: {empty: true}}", "$.id is 1, expected it to be empty"),
        ("call", "paths: {$.none: {empty: false}}", "$.none is null, expected it not to be empty"),
        ("call", "paths: {$.tags: {some: {equals: c}}}", '$.tags is ["a","b"], expected of some item "c"'),
        (
            "call",
            "notifications: [{method: message, params: {level: error}}]",
            'message with {"level":"error"} came 0 times, expected at least once. '
            'There came [{"level":"info","data":"hi"}]',
        ),
        (
            "call",
            "notifications: [{method: message, count: 2}]",
            "message came 1 time, expected 2 times. "
            'There came ["notifications/message","notifications/progress"]',
        ),
    ],
)
def test_a_mismatch_says_what_came(seen, written, says):
    assert [mismatch.message for mismatch in mismatches(seen, written)] == [says]


def test_every_miss_is_told_unless_the_outcome_is_wrong():
    assert [each.place for each in mismatches("plain", "text: a, content: []")] == [("text",), ("content",)]


def test_a_failed_command_is_not_blamed_on_the_server():
    assert mismatches("exec", "")[0].fix.startswith("Correct the command.")


def test_a_diff_finds_a_change_deep_in_a_long_text():
    lines = "".join(f"{number}\n" for number in range(5000))
    assert text_diff(f"{lines}a", f"{lines}b").split("\n") == ["  4997", "  4998", "  4999", "- a", "+ b"]


@pytest.mark.parametrize(("added", "last"), [(59, "+ b"), (60, "…")])
def test_a_diff_is_cut_after_60_lines(added, last):
    assert text_diff("a", "a" + "\nb" * added).split("\n")[-1] == last


def test_a_diff_keeps_letters_as_they_are():
    assert value_diff("é", "ø") == '- "é"\n+ "ø"'


@pytest.mark.parametrize(
    ("text", "wanted", "passes"),
    [
        (r'{"a": "Jos\u00e9"}', {"text": {"not_contains": "José"}}, False),
        (r'["\u003Cb> C:\\x \ud83d\ude00"]', {"text": {"not_contains": "<b> C:\\x 😀"}}, False),
        (r'["C:\\new"]', {"text": {"not_contains": "\n"}}, True),
        (r"C:\new", {"text": {"not_contains": "\n"}}, True),
        ('{"result": [{"key": 1}]}', {"paths": {"$[*].key": {"exists": False}}}, False),
        ('{"result": [{"id": 1}]}', {"paths": {"$[?@.id == 1]": {"empty": True}}}, False),
        ('[{"tags": ["a"]}]', {"paths": {"$[?(@.tags.length > 0)]": {"empty": True}}}, False),
        ('[{"tags": []}]', {"paths": {"$[?(@.tags.length > 0)]": {"empty": True}}}, True),
        ('[{"length": 300}]', {"paths": {"$[?@.length < 10]": {"empty": True}}}, True),
        ('[{"key": 1}]', {"paths": {"$.key": {"exists": False}}}, False),
        ('{"result": [{"id": 1}]}', {"paths": {"$.result[*].key": {"exists": False}}}, True),
        ('[{"id": 2, "owner": {"id": 1}}]', {"paths": {"$[?@.id == 1]": {"exists": False}}}, True),
    ],
)
def test_what_must_be_absent_is_not_overlooked(text, wanted, passes):
    observed = Observed("tools/call", {"content": [{"type": "text", "text": text}]})
    assert (not list(match(msgspec.convert(wanted, Expect), observed))) == passes


@pytest.mark.parametrize(
    ("path", "check", "blame"),
    [
        ("$[?@.id == 1].title", {"contains": "Shop"}, "test"),
        ("$[?@.id == 1].tags", ["a", "b"], "test"),
        ("$[?@.id == 1]", {"schema": {"required": ["title"]}}, "test"),
        ("$[?@.id == 1].title", {"contains": "Work"}, "server"),
        ("$[?@.id == 1].title", {"length": {"gte": 2}}, "server"),
        ("$[?@.id == 1].id", {"not_equals": [1]}, "server"),
        ("$[*].title", {"contains": "Shop"}, "server"),
    ],
)
def test_a_check_that_overlooks_the_list_around_one_match_is_the_tests_mistake(path, check, blame):
    observed = Observed(
        "tools/call", {"structuredContent": [{"id": 1, "title": "Shopping", "tags": ["a", "b"]}]}
    )
    assert [each.blame for each in match(msgspec.convert({"paths": {path: check}}, Expect), observed)] == [
        blame
    ]


@pytest.mark.parametrize(("needle", "blame"), [("José", "test"), ('"hi"', "test"), ("Josè", "server")])
def test_words_that_json_has_escaped_are_not_the_servers_fault(needle, blame):
    observed = Observed("tools/call", {"content": [{"type": "text", "text": r'["Jos\u00e9: \"hi\"!"]'}]})
    expect = msgspec.convert({"text": {"contains": needle}}, Expect)
    assert [each.blame for each in match(expect, observed)] == [blame]
