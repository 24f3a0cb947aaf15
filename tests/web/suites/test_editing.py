"""Edits go to the files, keep what is around them, and never undo someone else's."""

import json
import re
from pathlib import Path

import pytest
from msgspec import structs

from mcprig import UsageError
from mcprig.actions.suites import EditableSpec
from mcprig.core.jsonvalue import digest
from mcprig.specs.ask_test import AskTest
from tests.web.support import Visitor

SPEC = """\
# The shop's tests
server:   python shop.py   # from the repository's root
x-tea: &tea {query: tea}

tests:
# Searching
- name: 'tea'   # the common case
  ask: Find tea
  inject: {search: down}
  expect:
    # It must look.
    calls: [{tool: search, with: {query: tea}, lenient: true}]
    mentions: tea

# Ordering
- {name: order, ask: Buy it, expect: {never: [search]}}
- name: plain
  call: search
  with: *tea
timeout: 5   # seconds
"""
FILE = Path("mcprig.yaml")


def change(index, **fields):
    suite = EditableSpec(FILE.name)
    suite.put_form(index, structs.replace(suite.form_of(index), **fields))


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_only_what_was_changed_changes(encoding, newline):
    FILE.write_text(SPEC, encoding, newline=newline)
    change(0, prompt="차를 찾아줘")

    assert FILE.read_bytes() == SPEC.replace("Find tea", "차를 찾아줘").replace("\n", newline).encode(
        encoding
    )


def test_every_kind_of_edit_keeps_the_comments():
    FILE.write_text(SPEC)
    change(0, arguments={"search": {"query": "mate"}}, rubric="Kind.", threshold=0, mentions=[])
    EditableSpec(FILE.name).put_form(None, AskTest(name="new", prompt="Hi: there", flow=["a", "b", "a"]))
    EditableSpec(FILE.name).remove(1)
    EditableSpec(FILE.name).put_text(2, "- name: new  # typed\n  list: tools\n")
    suite = EditableSpec(FILE.name)
    suite.change_settings(suite.settings | {"timeout": 9, "matrix": {"runs": 2}}, digest(suite.settings))

    suite = EditableSpec(FILE.name)
    assert [case.id for case in suite.cases] == ["tea", "plain", "new"]
    calls = [{"tool": "search", "with": {"query": "mate"}, "lenient": True}]
    assert suite.tests[0]["expect"] == {"calls": calls, "rubric": "Kind.", "threshold": 0}
    assert suite.tests[0]["inject"] == {"search": "down"}
    assert suite.spec.suite.timeout == 9
    assert suite.spec.matrix.runs == 2
    comments = {*re.findall("# .*", SPEC), "# typed"}  # "Ordering" heads a section
    assert set(re.findall("# .*", FILE.read_text())) == comments


def test_an_edit_that_would_break_the_spec_is_refused():
    FILE.write_text(SPEC)
    with pytest.raises(UsageError, match="checks nothing"):
        change(1, must_not_call=[])
    with pytest.raises(UsageError, match="has the id 'tea' too"):
        change(1, name="tea")

    assert FILE.read_text() == SPEC


def test_a_change_made_meanwhile_is_never_overwritten(ui):
    FILE.write_text(SPEC)
    visitor = Visitor(ui())
    seen = re.search(r'name="seen" value="(\w+)"', visitor.get("/suite/test?file=mcprig.yaml&test=order")[1])[
        1
    ]
    form = {"file": FILE.name, "test": "order", "seen": seen, "name": "order", "must_not_call": "search"}
    FILE.write_text(SPEC.replace("Find tea", "Find coffee"))

    assert "go" in visitor.post("/suite/test", prompt="Buy two", **form)
    saved = FILE.read_text()
    assert saved == SPEC.replace("Find tea", "Find coffee").replace("Buy it", "Buy two")
    for path in ("/suite/test", "/suite/test/delete", "/suite/settings", "/suite/delete"):
        assert "meanwhile" in visitor.post(path, prompt="Buy three", **form)["error"]
    assert FILE.read_text() == saved
    kept = visitor.post("/suite/delete", file=FILE.name, seen=digest(saved))["go"].partition("kept=")[2]
    assert not (FILE.exists())
    assert Path(kept).read_text() == saved


def test_a_moka_file_is_edited_in_its_own_terms():
    tests = [{"id": "a", "prompt": "Hi", "expectTools": ["search"], "colour": "red"}]
    config = {"mcpServers": [], "llms": [], "workspaces": [{"id": "w", "tests": tests}], "theme": "dark"}
    Path("moka.json").write_text(json.dumps(config, indent=4))
    EditableSpec("moka.json").put_form(
        None, AskTest(name="No orders", prompt="Look", must_not_call=["order"])
    )

    tests.append({"id": "no-orders", "name": "No orders", "prompt": "Look", "forbidTools": ["order"]})
    assert Path("moka.json").read_text() == json.dumps(config, indent=4)
    with pytest.raises(UsageError, match="no rubric"):
        EditableSpec("moka.json").put_form(0, AskTest(prompt="Hi", rubric="Kind."))


def test_anchors_aliases_and_block_texts_stay():
    spec = (
        "server: a\ntests:\n  - name: one\n    ask: |\n      Hi\n    expect: &e {calls: [a]}\n  - {name: "
        "two, ask: Ho, expect: *e}\n"
    )
    FILE.write_text(spec)
    change(0)
    change(0, name="first")
    change(1, prompt="Hey")

    assert FILE.read_text() == spec.replace("one", "first").replace("Ho", "Hey")
    with pytest.raises(UsageError, match="without changing more"):
        change(0, must_call=["b"])
    EditableSpec(FILE.name).put_text(0, EditableSpec(FILE.name).text_of(0).replace("first", "first # new"))
    assert "first # new" in FILE.read_text()


def test_the_form_keeps_the_spelling_of_a_number_that_is_looked_for():
    FILE.write_text(spec := SPEC.replace("mentions: tea", "mentions: [1.10]"))
    change(0, prompt="Find mate")
    assert FILE.read_text() == spec.replace("Find tea", "Find mate")

    change(0, mentions=[*EditableSpec(FILE.name).form_of(0).mentions, "tea"])
    assert EditableSpec(FILE.name).cases[0].steps[0].expect.mentions == ["1.10", "tea"]
