"""What is typed into a test goes along from the form to YAML and back, and is saved as it was typed."""

from pathlib import Path

import pytest
from msgspec import structs
from playwright.sync_api import expect

from mcprig import UsageError
from mcprig.actions.suites import EditableSpec
from mcprig.specs.ask_test import AskTest
from tests.web.support import assert_fit_for_everyone, press

SPEC = """\
server: shop
x-safe: &safe [place_order]
setup: [{call: search, save: {item: $.id}}]
tests:
  - name: tea  # common
    ask: Find tea
    expect: {never: *safe}
"""
FILE = Path("mcprig.yaml")


def box(page, name):
    return page.get_by_role("textbox", name=name).first


def test_switching_carries_what_was_typed(page, ui):
    FILE.write_text(SPEC)
    page.goto(ui())
    press(page, "mcprig.yaml")
    press(page, "tea")
    box(page, "Prompt").fill("Find mate for ${price}")
    assert_fit_for_everyone(page)
    press(page, "YAML")
    typed = "- name: tea  # common\n  ask: Find mate for $${price}\n  expect: {never: *safe}\n"
    expect(box(page, "as YAML")).to_have_value(typed)
    assert_fit_for_everyone(page)
    for text, says in ((typed.replace("ask", "call"), "cannot hold"), (typed + "  a: b: c", "line 4")):
        box(page, "as YAML").fill(text)
        press(page, "Form")
        expect(page.get_by_role("alert")).to_contain_text(says)
        expect(box(page, "as YAML")).to_have_value(text)
    box(page, "as YAML").fill(typed + "  timeout: 9  # slow\n")
    press(page, "Form")
    expect(box(page, "Prompt")).to_have_value("Find mate for ${price}")

    box(page, "Name").fill("mate")
    FILE.write_text(theirs := SPEC.replace("Find tea", "Find coffee"))
    page.wait_for_load_state()  # Playwright can type before the page is shown, and its scripts have run
    page.keyboard.press("Enter")
    press(page, "Show both")
    expect(page.get_by_text("Find coffee")).to_be_visible()
    assert FILE.read_text() == theirs
    press(page, "Save mine")
    expect(page.get_by_role("link", name="mate")).to_be_visible()
    mine = SPEC.replace("Find tea", "Find mate for $${price}").replace("tea", "mate")
    assert FILE.read_text() == mine + "    timeout: 9  # slow\n"


@pytest.mark.slow
def test_a_new_test_begins_as_a_call_where_there_is_no_model(page, ui):
    FILE.write_text("server: shop\ntests: [{name: a, list: tools}]\n")
    page.goto(ui())
    press(page, "mcprig.yaml")
    press(page, "Add a test")
    assert "call: tool_name" in box(page, "as YAML").input_value()
    press(page, "Form")
    page.get_by_label("Must call").fill("search")
    press(page, "YAML")
    text = box(page, "as YAML")
    text.fill(text.input_value().replace("ask: ''", "ask: Find tea").replace("name: ''", "name: b"))
    press(page, "Save")
    expect(page.get_by_role("link", name="b", exact=True)).to_be_visible()
    assert EditableSpec(FILE.name).form_of(1) == AskTest(name="b", prompt="Find tea", must_call=["search"])


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("${price} ${", "$${price} $${"),
        ("$${price}", "$$${price}"),
        ("${item} ${env:A} ${trial.id} $${env:A}", "${item} ${env:A} ${trial.id} $${env:A}"),
    ],
)
def test_a_form_escapes_only_what_refers_to_nothing(typed, written):
    FILE.write_text(SPEC)
    form = AskTest(name="new", prompt=typed, must_call=["a"], arguments={"a": {"b": typed}}, mentions=[typed])
    EditableSpec(FILE.name).put_form(None, form)

    assert EditableSpec(FILE.name).tests[1]["ask"] == written
    assert EditableSpec(FILE.name).form_of(1) == form


@pytest.mark.parametrize("fields", [{"must_call": ["place_order"]}, {"flow": ["a", "place_order"]}])
def test_a_tool_that_must_and_must_not_be_called_is_refused(fields):
    FILE.write_text(SPEC)
    suite = EditableSpec(FILE.name)
    with pytest.raises(UsageError, match="place_order must be called and must not be"):
        suite.put_form(0, structs.replace(suite.form_of(0), **fields))
    assert FILE.read_text() == SPEC


@pytest.mark.parametrize(
    "expectation",
    ["1", "{calls: a}", "{calls: [{with: 1}]}", "{never: a}", "{threshold: a}", "{calls: [a, a]}"],
)
def test_the_form_does_not_take_what_it_would_garble(expectation):
    FILE.write_text(SPEC)
    assert EditableSpec(FILE.name).form_of_text(f"ask: Hi\nexpect: {expectation}") is None
