"""An edit changes the text of what it changes, and no other."""

import json
import re
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, strategies as st
from msgspec import UNSET

from mcprig import UsageError
from mcprig.core.jsonvalue import replaced, same, value_at
from mcprig.specs.editing import edited, text_of_test
from mcprig.specs.source import SpecSource
from mcprig.specs.writer import spec_text
from tests.specs import shapes


def source(text):
    return SpecSource(Path("a.rig.yaml"), text=text)


NEW = {"name": "n", "with": {"a": 1}}
BLOCK = "  - name: n\n    with: {a: 1}\n"
FLOW = "{name: n, with: {a: 1}}"
JSON = '{"name": "n", "with": {"a": 1}}'


def both_texts(marked):
    """«old→new» marks what an edit changes."""
    return [re.sub("«([^→]*)→([^»]*)»", side, marked) for side in (r"\1", r"\2")]


@pytest.mark.parametrize(
    "marked",
    [
        f"tests:\n  - name: a\n«→\n{BLOCK}»",
        f"tests:\n  - name: a\n  - name: b  # b\n    # more of b\n«→{BLOCK}»\n# seconds\ntimeout: 5\n",
        f"tests:\n  - name: a«→\n\n{BLOCK[:-1]}»",
        f"tests:\n  - ask: |+\n      a\n\n«→{BLOCK}»",
        f"tests:\n  - ask: |+\n      a«→\n{BLOCK[:-1]}»",
        f"tests:\n  - ask: |-\n      a\n      # b\n«→\n{BLOCK}»\n\n",
        f"tests:\n  - ask: >\n      a\n      b\n«→\n{BLOCK}»",
        f"tests:\n  - ask: |\n      \ta\n      b\n        \n«→\n{BLOCK}»",
        f"%YAML 1.2\n---\n'tests':\n  - name: 차😀\u2028\n«→\n{BLOCK}»...\n",
        f"x: &a {{name: a}}\ntests: &all\n  - *a\n«→\n{BLOCK}»",
        f"tests:« []→»  # none yet\n«→{BLOCK}»timeout: 5\n",
        f"tests:\n«→{BLOCK}»timeout: 5\n",
        f"? tests\n: - name: a\n«→\n{BLOCK}»",
        "tests:\n- name: a\n«→\n- name: n\n  with: {a: 1}\n»timeout: 5\n",
        "  tests:\n  -   name: a\n«→\n  -   name: n\n      with: {a: 1}\n»",
        f"x: &a {{b: 1}}\ntests: [{{name: a, with: *a}}«→, {FLOW}»]  # mine\n",
        f"tests: [\n  {{name: a}}«→,»  # a\n«→  {FLOW}\n»]\n",
        f"tests: [\n  {{name: a}},\n«→  {FLOW},\n»]\n",
        f"tests: [\n  {{name: a}}\n  ,«→ {FLOW},»]\n",
        f"{{tests: [«→{FLOW}»]}}",
        f'{{\n  # mine\n  "tests": [{{"name": "a"}}«→, {JSON}»]\n}}\n',
        '{"tests":[{"name":"a"}«→,{"name":"n","with":{"a":1}}»]}',
        f'// top\n{{"tests": [\n  {{"name": "a"}}«→,» /* a,\n  ] */\n«→  {JSON}\n»],}}',
        f'{{"tests": [«→{JSON}» /* none */]}}',
        '{\n\t"tests": [«→\n\t\t{\n\t\t\t"name": "n",\n\t\t\t"with": {\n'
        '\t\t\t\t"a": 1\n\t\t\t}\n\t\t}\n\t»]\n}',
    ],
)
def test_a_test_is_appended_in_the_style_of_the_file(marked):
    before, after = both_texts(marked)
    document = source(before).document
    assert edited(source(before), document | {"tests": [*(document["tests"] or []), NEW]}) == after


@pytest.mark.parametrize(
    "marked",
    [
        "a:   «1→2»   # why\nb: 0x10\n",
        "a: '«x→it''s»'\nb: \"«x→y\\n»\"\nc: &c «x→'1_000'»\n",
        "a:«→ 1»  # unset\nb:« !!str 1→ 2»\n",
        "a: |  # why\n    «x→y\n\n    z»\n\nb: 1\n",
        "a: >-\n  «x→y\n\n  z»\n",
        "a: |+\n  x\n«→\n»b: 1\n",
        "a: «|→|-»\n  x\n",
        "a: «|→' x'»  # why\n«  x\n→»b: 1\n",
        "x: &x {a: 1}\nb: «*x→{a: 2}»\nc: *x\n",
        "never:\n«  # about a\n  - a  # too\n→»  # about b\n  - b\n",
        "never:«→ []»  # why\n«  - a\n→»b: 1\n",
        "never:\n«→  # about b\n  - b\n»  - a\n«  # about b\n  - b\n→»  - c\n  - d\n",
        f"a:\n-   «x→b: {'y' * 70}\n    c: 1»\n- &z« x→\n  - {'y' * 70}»\n",
        "never: [«a, →»b«, c→»]\n",
        "never: [\n  a«,→»  # about a\n«  # about b\n  b  # too\n→»]\n",
        "calls: [tool: «a→b», «tool: c→{tool: c, d: 1}»]\n",
        "tests:\n  - name: a\n\n«  # about b\n  - name: b\n    # more\n\n→»  # about c\n  - name: c\n",
        "tests:\n  - name: a\n«\n  - name: b\n→»\ntimeout: 5\n",
        "tests:\n  # All of them\n\n«  - name: a\n\n→»  - name: b\n",
        "tests:\n  # - name: old\n  #   call: old\n«  - name: a\n→»  - name: b\n",
        "tests:\n  - ask: |+\n      a\n«  - name: b\n\n→»  - name: c\n",
        "tests:\n  - «skip: true\n    →»name: a\n«→    call: b\n»",
        "# top\n«timeout: 5\n→»server: a\n«→runs: 2\n»\n# mine\ntests: []\n",
        "never:\n«- a\n→»  # about b\n- b\n",
        "never:\n«- a  # about\n     # a\n→»- b\n",
        "never:\n  # These write\n«  - drop\n→»  - wipe\n",
        "never:\n  # These write\n«→  - cut\n»  - drop\n  - wipe\n",
        "tests:\n  - name: a\n\n  # --- Orders ---\n«  # It is slow\n  - name: b\n→»\n  - name: c\n",
        "tests:\n  - name: a\n\n  # Orders\n«  - name: b\n→»  - name: c\n",
        "tests:\n  - name: a\n\n# Orders\n«  - name: b\n→»\n  - name: c\n",
        "tests:\n  - name: a\n\n«# why b\n  - name: b\n\n→»  - name: c\n",
        "calls:\n«  # first\n  - a  # one\n→»  # second\n  - «b→{tool: b, with: 1}»  # two\n",
        "never: [\n«→  c,  # three\n»  a,  # one\n  b«,→»  # two\n«  c  # three\n→»]\n",
        '{"a": 1.50, "b": "\\u00e9", /* c */ "c": «1→"é"»«, "d": 2→»}',
        '{"workspaces": [{"tests": [\n«  // about a\n  {"id": "a"},\n→»  // about b\n  {"id": "b"},\n]}]}',
    ],
)
def test_only_the_marked_text_changes(marked):
    before, after = both_texts(marked)
    assert edited(source(before), source(after).document) == after


@pytest.mark.parametrize(
    ("marked", "says"),
    [
        ("x: &all [a]\ntests: «*all→[a, b]»\n", r"`tests` is only the alias \*all"),
        ("tests: &all [a«→, b»]\nx: «*all→[a]»\n", r"line 2 repeats this part, as \*all"),
        ("tests:\n- &t {a: «1→2»}\n- «*t→{a: 1}»\n", r"line 3 repeats this part, as \*t"),
        ("tests:\n«- a: &w 1\n→»- b: «*w→1»\n", r"line 3 repeats this part, as \*w"),
        ('{"tests"\n: [«→1»]}', "line 2 is written in a way"),
    ],
)
def test_a_refusal_names_its_cause(marked, says):
    before, after = both_texts(marked)
    with pytest.raises(UsageError, match=says):
        edited(source(before), source(after).document)


@pytest.mark.parametrize(
    ("marked", "written"),
    [
        ("tests:\n  # a\n  - name: a«→  # new»\n\n  - name: b\n", "- name: a  # new"),
        ("tests:\n- «name: a→{name: 'c'}»\n- name: b\n", "\r\n  - {name: 'c'}\r\n\r\n"),
        ("tests:\n  - «name: a\n→ask: |+\n      a»\n  - name: b\n", "- ask: |+\n    a\n"),
        ("tests:\n  - name: a\n«→\n  # mine\n  - name: 'b'\n»", "# mine\n- name: 'b'\n"),
        ("tests:\n  - {name: «a→c», with: &w 1}\n  - with: *w\n", "- {name: c, with: 1}"),
        ('{"tests": [{"name": "«a→b»"}]}', "- name: b"),
    ],
)
def test_a_typed_test_is_kept_as_typed_where_it_fits(marked, written):
    before, after = both_texts(marked)
    assert edited(source(before), source(after).document, written) == after


def test_the_text_of_a_test_is_its_own_lines():
    spec = source(
        "tests:\n" + "".join(f"  # above\n  - name: t{n}  # {n}\n    # below\n\n" for n in range(12))
    )
    for n, test in enumerate(spec.document["tests"]):
        assert text_of_test(spec, test, n) == f"- name: t{n}  # {n}\n  # below\n"
        assert edited(spec, spec.document, text_of_test(spec, test, n)) == spec.text
    assert text_of_test(source(f'{{"tests": [{JSON}]}}'), NEW, 0) == "- name: n\n  with: {a: 1}\n"


@given(st.sampled_from(shapes.TEXTS) | st.text("017_.-+eoxb:#,[]{}&*!|>'\"? \n\t\\\x7f\x85😀", max_size=5))
def test_new_text_reads_back_as_itself(text):
    document = {"server": text, "tests": [{"name": text, "with": {text: [text]}, "long": [text] * 30}]}
    for as_json in (False, True):
        assert source(spec_text(document, "New.", as_json)).document == document
    for old in ("server: |\n  a\ntests: [1]\n", "server: >+\n  a\ntests: []\n", "server: 'a'\n"):
        assert source(edited(source(old), document)).document == document


def places(value, place=()):
    yield place
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*place, key))


def an_edit(random, document):
    """The wanted document, the place whose text may change, and whether something is only added there."""
    tests = ("tests",) if "tests" in document else ("workspaces", 0, "tests")
    kind = random.choice(["append", "replace", "remove", "add"])
    place = random.choice([each for each in places(document) if each != tests[: len(each)]])
    if random.random() < 0.3 and place[: len(tests)] == tests:
        place = place[: len(tests) + 1]
    holder = value_at(document, place[:-1])
    if kind == "append":
        more = [shapes.a_test(random) for _ in range(random.randint(1, 3))]
        return replaced(document, tests, [*value_at(document, tests), *more]), (*tests, "new"), True
    if kind == "replace":
        return replaced(document, place, shapes.value(random)), place, False
    if isinstance(holder, dict):
        if kind == "remove":
            return replaced(document, place, UNSET), place, False
        pairs = list(holder.items())
        pairs.insert(random.randint(0, len(pairs)), ("new", shapes.value(random)))
        changed = dict(pairs)
    elif kind == "remove":
        return replaced(document, place[:-1], holder[: place[-1]] + holder[place[-1] + 1 :]), place, False
    else:
        changed = [*holder[: place[-1]], shapes.a_test(random), *holder[place[-1] :]]
    return replaced(document, place[:-1], changed), (*place[:-1], "new"), True


def is_within(short, long):
    rest = iter(long)
    return all(character in rest for character in short)


def check_an_edit(random):
    document, author = shapes.document(random), shapes.Author(random)
    text = author.text(document)
    assert same(source(text).document, document)
    wanted, place, only_adds = an_edit(random, document)
    try:
        result = edited(source(text), wanted)
    except UsageError as error:
        result = error
    if isinstance(result, UsageError):
        alias = re.search(r"\*anchor\d+", result.message)
        assert alias, result.message
        assert alias[0] in text
        return

    assert same(source(result).document, wanted)
    if author.syntax == "json":
        assert same(json.loads(result), wanted)
    siblings = value_at(document, place[:-1])
    if not only_adds and isinstance(siblings, list) and siblings.count(siblings[place[-1]]) > 1:
        place = place[:-1]  # nothing says which of two equal items went
    for other, part in author.parts.items():
        if other[: len(place)] != place[: len(other)]:
            assert part in result
    before, after = (set(re.findall(r"note\d+|&anchor\d+", each)) for each in (text, result))
    lost = {name for name in before - after if not re.search(rf"{name}\b", author.parts.get(place, ""))}
    is_item_gone = isinstance(siblings, list) and not only_adds
    assert len(lost) <= (0 if only_adds else 1 + is_item_gone)  # the comments beside it and above it
    if only_adds and siblings and place[:-1] in author.parts:
        assert is_within(text, result)


@given(st.integers(0, 2**32))
def test_all_else_stays_in_text_and_in_meaning(seed):
    for number in range(3):
        check_an_edit(Random(seed * 3 + number))
