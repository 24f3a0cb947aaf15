"""Reading native specs: what is refused, where, and what reads the same however it was saved."""

import json
from pathlib import Path

import jsonschema_rs
import pytest

from mcprig.core.errors import UsageError
from mcprig.specs.discover import read_spec
from mcprig.specs.syntax import spec_schema
from tests.support import ROOT, write_spec

GOOD = "- name: a\n  call: add\n"


@pytest.mark.parametrize(
    ("tests", "line", "says"),
    [
        (GOOD + "  expcet: {text: x}", 5, "unknown key 'expcet'. Did you mean 'expect'?"),
        (GOOD + "  expect:\n    text:\n      contain: x", 7, "Did you mean 'contains'?"),
        (GOOD + "  expect:\n    paths:\n      $.a: 1\n      $.b: {gth: 1}", 8, "Did you mean 'gt'?"),
        (GOOD + "  call: again", 5, "'call' is there twice"),
        (GOOD + GOOD, 5, "the test on line 3 has the id 'a' too"),
        (GOOD + "  timeout: soon", 5, "`timeout` takes a number, not text"),
        (GOOD + "  tags: smoke", 5, "`tags` takes a list"),
        (GOOD + "  with: [1]", 5, "`with` takes"),
        ("- name: a\n  list: tool", 4, "Did you mean 'tools'?"),
        (GOOD + "  expect: {text: {matches: '('}}", 5, "regular expression is not valid"),
        (GOOD + "  expect: {text: {matches: 'a{4000000}'}}", 5, "over 100,000 characters"),
        (GOOD + "  expect:\n    paths: {a.b: 1}", 6, "Did you mean '$.a.b'?"),
        (GOOD + "  save: {id: '$.['}", 5, "not a valid JSONPath"),
        (GOOD + "  expect: {schema: {type: int}}", 5, "not a JSON Schema type"),
        (GOOD + "  with:\n    a: ${idd}", 6, "no earlier step saves 'idd'"),
        (GOOD + "  with: {a: ${x}}", 5, "quote a value"),
        (GOOD + "  read: note://1", 3, "exactly one thing"),
        (GOOD + "  server: other", 5, "there is no server 'other'"),
        (GOOD + "  steps: [{call: add}]", 4, "inside one of them"),
        (
            GOOD + "  with: {a: '${a}'}\n  cases:\n    - {a: 1}\n    - {a: 2, summ: 3}",
            8,
            "'summ' is never used",
        ),
        ("- call: add", 3, "needs a `name`"),
        # Tests that would check nothing.
        ("- name: a", 3, "exactly one thing"),
        ("- name: a\n  steps: []", 4, "is empty"),
        ("- name: a\n  exec: 'true'", 3, "never speaks to the server"),
        (GOOD + "  cases: []", 5, "is empty"),
        (GOOD + "  expect:", 5, "not nothing"),
        (GOOD + "  expect: {}", 5, "is empty"),
        (GOOD + "  expect:\n    text:", 6, "not nothing"),
        (GOOD + "  expect: {text: {}}", 5, "checks nothing"),
        (GOOD + "  expect: {text: {contains: ''}}", 5, "is empty"),
        (GOOD + "  expect: {text: {contains: null}}", 5, "Give it a value"),
        (GOOD + "  expect: {data: {}}", 5, "checks nothing"),
        (GOOD + "  expect: {paths: {$.a: {}}}", 5, "checks nothing"),
        (GOOD + "  expect: {schema: {}}", 5, "is empty"),
    ],
    ids=lambda value: str(value)[-28:],
)
def test_a_mistake_is_refused_with_its_line(tests, line, says):
    with pytest.raises(UsageError) as error:
        read_spec(write_spec(tests))
    assert says in error.value.message
    assert error.value.file == "mcprig.yaml"
    assert error.value.line == line


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (BOMB, "aliases expand"),
        (f"a: &a {'x' * 2**20}\nb: [{'*a, ' * 100_000}]", "aliases expand"),
        ("- " * 100_000 + "x", "too deeply"),
        ("[" * 100_000, "not valid YAML"),
        ("tests: []\n---\ntests: []", "more than one"),
        ("", "not a spec"),
        ("tests: []", "is empty"),
        ("version: 2\ntests: [{}]", "format 2"),
        ("tests: [{name: a, call: a, with: {x: .inf}}]", "no .inf"),
        ("#" * (65 * 2**20), "larger than 64 MB"),
    ],
    ids=lambda value: value[:16],
)
def test_a_hostile_or_foreign_file_is_refused(text, says):
    Path("x.yaml").write_text(text)
    with pytest.raises(UsageError, match=says):
        read_spec(Path("x.yaml"))


SAVED = """\
x-shared: &shared {land: no, lit: on, day: 2025-11-25, at: 12:30, n: 1_000, bits: 0b1, s: "1_0", 200: 012}
server: python server.py
tests:
  # 最初のテスト
  - name: привет
    call: add
    with: *shared

  - {name: b, call: add, with: {hex: 0x1f, e: 1e3, id: a1_2}}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_yaml_1_2_however_it_was_saved(encoding, newline):
    Path("x.yaml").write_bytes(SAVED.replace("\n", newline).encode(encoding))
    first, second = read_spec(Path("x.yaml")).tests

    words = {"land": "no", "lit": "on", "day": "2025-11-25", "at": "12:30", "n": "1_000", "bits": "0b1"}
    assert first.name == "привет"
    assert first.line == 5
    assert first.steps[0].arguments == words | {"s": "1_0", "200": 12}
    assert second.line == 9
    assert second.steps[0].arguments == {"hex": 31, "e": 1000, "id": "a1_2"}


@pytest.mark.parametrize("indent", [2, "\t"])
def test_json_with_its_lines(indent):
    tests = [{"name": "a [", "call": "add"}, {"name": "b", "call": "add", "expct": 1}]
    Path("x.json").write_text(json.dumps({"tests": tests, "server": "x"}, indent=indent))
    with pytest.raises(UsageError, match=r"x\.json:10: unknown key"):
        read_spec(Path("x.json"))


def test_the_schema_for_editors_takes_the_example_and_refuses_a_misspelt_key():
    validator = jsonschema_rs.validator_for(spec_schema())
    document = read_spec(ROOT / "examples/notes.rig.yaml").source.document
    validator.validate(document)
    document["tests"][0]["expcet"] = {}
    assert not validator.is_valid(document)
