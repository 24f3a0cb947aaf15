"""A suite that does not load, or has no test, is no dead end."""

import html
import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from mcprig import UsageError
from mcprig.actions.suite_text import SuiteText
from mcprig.actions.suites import EditableSpec
from mcprig.specs.ask_test import AskTest
from mcprig.specs.discover import read_spec
from tests.support import command
from tests.web.support import Visitor, assert_fit_for_everyone, press

SECRET = "Zq81xK2mP0vT7w"
BROKEN = f"# Mine\nserver: shop --token {SECRET}\ntests:\n  - name: tea\n    cal: search\n"
FILE = Path("a.rig.yaml")


def opened(visitor, address="/suite/file?file=a.rig.yaml"):
    """Returns the page, and the values that its form would send."""
    body = visitor.get(address)[1]
    form = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', body))
    return body, form | {"text": html.unescape(re.search(r"(?s)<textarea[^>]*>\n(.*)</textarea>", body)[1])}


def test_a_broken_suite_is_mended_and_blocks_no_other(page, ui):
    FILE.write_text(BROKEN, "utf-8-sig", newline="\r\n")
    good = {"server": {"command": command("legacy", "shop")}, "tests": [{"name": "lists", "list": "tools"}]}
    Path("b.rig.json").write_text(json.dumps(good))
    page.goto(ui())
    press(page, "Run the 1 that loads")
    expect(page.get_by_role("row", name="lists")).to_be_visible()
    press(page, "Suites")
    press(page, "Mend a.rig.yaml")
    expect(page.get_by_text("Line 5: unknown key 'cal'")).to_be_visible()
    expect(page.locator(".gutter mark")).to_have_text("5")
    assert SECRET not in page.content()
    assert_fit_for_everyone(page)

    page.keyboard.type("\n    with: {")  # the cursor is at the error
    page.keyboard.press("Control+s")
    expect(page.get_by_role("alert")).to_have_text("Saved, but it does not load yet.")
    text = page.get_by_label("The file's text")
    text.fill(text.input_value().replace("cal:", "call:").replace("{", "{}"))
    press(page, "Save")
    expect(page.get_by_role("link", name="tea")).to_be_visible()
    mended = BROKEN.replace("cal: search", "call: search\n    with: {}")
    assert FILE.read_bytes() == mended.replace("\n", "\r\n").encode("utf-8-sig")


def test_a_conflict_with_an_editor_loses_neither_text(ui):
    FILE.write_text(BROKEN)
    visitor = Visitor(ui())
    form = opened(visitor)[1]
    FILE.write_text(theirs := BROKEN.replace("# Mine", "# Theirs"))
    refusal = visitor.post("/suite/file", **form | {"text": form["text"] + "# typed\n"})

    assert "meanwhile" in refusal["error"]
    assert FILE.read_text() == theirs
    body, form = opened(visitor, refusal["link"]["address"])
    assert "-# Theirs" in body
    assert SECRET not in body
    assert "mask" in visitor.post("/suite/file", **form | {"text": "server: [redacted]\n"})["error"]
    assert ".mcprig/deleted/" in visitor.post("/suite/file", **form)["say"]
    assert FILE.read_text() == BROKEN + "# typed\n"
    assert [each.read_text() for each in Path(".mcprig/deleted").iterdir()] == [theirs]

    FILE.write_bytes(b"\x89PNG\0\xff")
    kept = visitor.post("/suite/delete", **opened(visitor)[1])["go"].partition("kept=")[2]
    assert not FILE.exists()
    assert Path(kept).read_bytes() == b"\x89PNG\0\xff"


def test_a_file_in_another_encoding_becomes_utf8():
    text = "server: shop\ntests: [{name: café, list: tools}]\n"
    FILE.write_bytes(old := text.encode("cp1252"))
    file = SuiteText(FILE.name)

    assert "UTF-8" in file.problem().message
    assert file.save(file.text.replace("\ufffd", "é"), file.digest).read_bytes() == old
    assert FILE.read_bytes() == text.encode()


def test_the_last_test_is_deleted_and_another_added():
    FILE.write_text("server: shop  # mine\ntests:\n  - {name: a, list: tools}\n")
    EditableSpec(FILE.name).remove(0)
    assert FILE.read_text() == "server: shop  # mine\ntests: []\n"
    with pytest.raises(UsageError, match="`tests` is empty"):  # a run of it is no pass
        read_spec(FILE)

    EditableSpec(FILE.name).put_text(None, "# why\nname: b  # typed\nlist: tools")
    assert (
        FILE.read_text() == "server: shop  # mine\ntests:\n  # why\n  - name: b  # typed\n    list: tools\n"
    )


def test_a_moka_file_with_no_tests_opens_and_only_its_tests_change():
    text = '{\r\n\t// mine\r\n\t"llms": [ ],\r\n\t"workspaces": [{\r\n'
    text += '\t\t"name": "\\u00e9",\r\n\t\t"id": "w"@\r\n\t}]\r\n}'
    (moka := Path("moka.json")).write_bytes(text.replace("@", "").encode())
    EditableSpec(moka.name).put_form(None, AskTest(name="a", prompt="${price}", must_call=["search"]))
    assert EditableSpec(moka.name).form_of(0).prompt == "${price}"

    EditableSpec(moka.name).remove(0)
    assert (
        re.sub(rb"\[\s*\]\r", b"[]\r", moka.read_bytes())
        == text.replace("@", ',\r\n\t\t"tests": []').encode()
    )
    assert EditableSpec(moka.name).cases == []


@pytest.mark.slow
def test_a_command_is_changed_around_its_secret(ui):
    FILE.write_text(text := BROKEN.replace("cal:", "call:"))
    visitor = Visitor(ui())
    body = visitor.get("/suite/settings?file=a.rig.yaml")[1]
    form = dict(re.findall(r'name="(file|seen|server)"[^>]*? value="([^"]*)"', body)[:3])

    assert SECRET not in body
    longer = form["server"] + " --fast --api-key Hh52wL9qRr3nB8"
    assert "go" in visitor.post("/suite/settings", **form | {"server": longer})
    assert FILE.read_text() == text.replace(SECRET, SECRET + " --fast --api-key ${env:API_KEY}")


@pytest.mark.slow
def test_a_second_draft_of_one_name_does_not_replace_the_first(ui):
    visitor = Visitor(ui())
    address = visitor.post("/suite/settings", name="a", server="first")["go"]
    refusal = visitor.post("/suite/settings", name="a", server="second")

    assert refusal["link"]["address"] == address
    assert "<code>first</code>" in visitor.get(address)[1]
    visitor.post("/suite/test", file=FILE.name, text="- name: a  # typed\n  list: tools", **{"as": "text"})
    assert "server: first\n\ntests:\n  - name: a  # typed\n" in FILE.read_text()
    assert "No test has that" in visitor.get(f"{address}&q=zebra")[1]
    assert 'aria-label="Run a"' in visitor.get(f"{address}&q=A")[1]
