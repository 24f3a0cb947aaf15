"""A spec is refused for an expectation that would check less than it seems to, and for no other."""

import pytest

from mcprig.core.errors import UsageError
from mcprig.specs.discover import read_spec
from mcprig.specs.writer import spec_text
from tests.support import write_spec


def read(expect, step="call: add"):
    return read_spec(write_spec(f"- name: a\n  {step}\n  expect:\n    {expect}"))


@pytest.mark.parametrize(
    ("expect", "says"),
    [
        ("schema: {total: {type: number}}", "goes under `properties`"),
        ("schema: {type: object, total: number}", "goes under `properties`"),
        ("schema: {type: object, id: {type: integer}}", "goes under `properties`"),
        ("schema: {properties: {a: {b: {type: string}}}}", "goes under `properties`"),
        ("schema: {title: Order, properties: {a: {}}, required: []}", "any data fits"),
        ("schema: {anyOf: [{type: string}, {}]}", "any data fits"),
        ("schema: {type: array, minLength: 1}", "only to the type string"),
        ("schema: {type: array, required: [id]}", "only to the type object"),
        ("schema: {type: object, then: {required: [a]}}", "without `if`"),
        ("schema: {format: datetime}", "Did you mean 'date-time'?"),
        ("schema: {$schema: 'http://json-schema.org/draft-07/schema#', prefixItems: [false]}", "ignores"),
        ("paths: {$.a: {schema: {b: {type: string}}}}", "goes under `properties`"),
        ("paths: {$.a: {exists: false, equals: 1}}", "where nothing exists"),
        ("paths: {$.a: {each: {exists: false}}}", "nothing inside `each`"),
        ("paths: {$.a: {all: [{exists: false}]}}", "nothing inside `all`"),
        ("paths: {$.a: {includes: [a, '']}}", "everything contains that"),
        ("paths: {$.*: {all: [{not_equals: 1}]}}", "never equals that"),
        ("paths: {$.a: {contains: 10.50}}", "would be looked for as 10.5"),
        ("text: {matches: 'error|'}", "everything matches"),
        ("text: {matches: '^\\d*'}", "everything matches"),
        ('text: {matches: "\\bword\\b"}', "is a backspace"),
        ("text: {matches: /bob/i}", "the slashes around"),
        ("paths: {$.a: {matches: '/^a+$/'}}", "the slashes around"),
        ("error: {code: 1, contains: }", "Give it a value"),
        ("snapshot: {mask_text: ['\\S+']}", "hides everything"),
        ("notifications: [{method: tools/listChanged, count: 0}]", "Did you mean 'tools/list_changed'?"),
        ("text:\n      not_contains: “error”", "curly quotes"),
        ("text: {not_contains: [ok, ‘no, never’]}", "curly quotes"),
        ("paths: {$.a: {not_equals: „Fehler“}}", "curly quotes"),
        ("text:\n      contains: order #1234", "#1234 begins a comment"),
    ],
)
def test_it_is_refused(expect, says):
    with pytest.raises(UsageError) as error:
        read(expect)
    assert says in error.value.message
    assert error.value.line >= 6


@pytest.mark.parametrize("wanted", ["calls: [add]", "in_order: [{tool: add, with: {a: 1}}, wipe]"])
def test_a_call_cannot_be_both_wanted_and_forbidden(wanted):
    with pytest.raises(UsageError, match="add must be called and must not be"):
        read(f"{wanted}\n    never: [add]", "ask: Add it.")


@pytest.mark.parametrize("step", ["exec: date", "call: add\n  auth: none"])
def test_a_step_that_hears_nothing_cannot_expect_silence(step):
    with pytest.raises(UsageError, match="receives none"):
        read("progress: false", step)


@pytest.mark.parametrize(
    "expect",
    [
        "schema: {type: [string, 'null'], minLength: 1, nullable: true, format: int32}",
        "schema: {type: integer, minimum: 0, x-meta: {type: id}, discriminator: {propertyName: a}}",
        "schema: {properties: {a: {type: string}, title: {}}}",
        "schema: {additionalProperties: false}",
        "text: {matches: '^\\d*$'}",
        "text: {matches: /api/}",
        "text: {matches: '\\bword\\b'}",
        "text: {matches: '^(?!.*error)'}",
        "snapshot: {mask_text: ['\\d+']}",
        "notifications: [{method: acme/heartbeat, count: 0}]",
        "text:\n      not_contains: '“error”'",
        "text: “Hamlet” is a play",
        "text:\n      contains: order # 1234 is the old one",
        "text:\n      contains: 'order #1234'",
    ],
)
def test_it_is_read(expect):
    assert len(read(expect).tests) == 1


@pytest.mark.parametrize(
    "typed", ["1.10", "10.50", "01234", "1e3", "+1", "0x1F", ".5", "5.", "-0", "3.0", "12"]
)
def test_a_number_keeps_its_spelling_where_text_is_meant(typed, folder):
    text = """
server: {command: [run, N], env: {A: N}}
tests:
  - name: a
    prompt: p
    with: {a: N}
    expect: {text: {contains: [N]}, paths: {$.a: N}, data: {N: N}}
  - {name: b, call: c, with: {a: "${v}", b: "v${v}"}, expect: {text: "${v}"}, cases: [{v: N}]}
"""
    (folder / "mcprig.yaml").write_text(text.replace("N", typed))
    spec = read_spec(folder / "mcprig.yaml")
    (first,), (second,) = (case.steps for case in spec.tests)
    server = spec.servers["default"].entry

    texts = [server.command[1], server.env["A"], first.arguments["a"], *first.expect.text.contains]
    texts += [*first.expect.data, second.arguments["b"][1:], second.expect.text]
    assert set(map(str, texts)) == {typed}
    numbers = [first.expect.paths["$.a"], first.expect.data[typed], second.arguments["a"]]
    assert numbers == [int(typed, 16) if "x" in typed else float(typed)] * 3


def test_a_text_in_curly_quotes_is_written_so_that_it_reads_back(folder):
    test = {"name": "a", "call": "b", "expect": {"text": "“quoted”"}}
    (folder / "mcprig.yaml").write_text(spec_text({"server": "s", "tests": [test]}, ""), encoding="utf-8")
    assert read_spec(folder / "mcprig.yaml").tests[0].steps[0].expect.text == "“quoted”"
