"""What every form does: one action for a double click, the keyboard, and drafts with no secret."""

import shlex

import pytest
from playwright.sync_api import expect

from tests.support import mcprig, write_spec
from tests.web.server.support import field, notes, sent_to
from tests.web.support import press

pytestmark = pytest.mark.slow
KEY = "sk-made-up-7f3a9c21XyZ"


def test_the_second_click_of_two_does_nothing_even_after_the_answer(page, ui):
    page.goto(ui("--", *notes("one")).replace("/?", "/server/tools?name=add_note&"))
    field(page, "text").fill("once")
    press(page, "Call")
    expect(page.locator("#result")).to_be_visible()
    page.get_by_role("button", name="Call", exact=True).hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    field(page, "text").fill("by the keyboard")
    page.keyboard.press("Enter")
    expect(page.locator("#result")).to_contain_text("ok")
    expect(page.locator("main")).to_contain_text("by the keyboard")

    assert sent_to("one") == [{"text": "once"}, {"text": "by the keyboard"}]


def test_enter_on_a_ticked_test_runs_that_one(page, ui):
    write_spec("- {name: first, list: tools}\n- {name: second, list: tools}")
    page.goto(ui().replace("/?", "/suite?file=mcprig.yaml&"))
    page.get_by_label("Select second").focus()
    page.keyboard.press("Space")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("passed")

    assert mcprig("show", "--json").by_name() == {"second": "passed"}


def test_what_may_be_a_secret_is_not_stored_and_the_form_says_so(page, ui):
    page.goto(ui())
    page.get_by_role("textbox", name="Command").fill(shlex.join(notes("one", "--api-key", KEY)))
    page.get_by_label("Environment").fill("DEBUG=1")
    assert KEY not in page.evaluate("JSON.stringify(sessionStorage)")
    page.reload()

    expect(page.locator(".restored")).to_contain_text(
        "Not kept, since it may hold a secret: Command, Environment."
    )
