"""The page of a call."""

import pytest
from playwright.sync_api import expect

from tests.support import command, wait_until
from tests.web.server.support import call, field, logged, notes, sent_to
from tests.web.support import Visitor, assert_fit_for_everyone, press

KEY = "sk-made-up-7f3a9c21XyZ"


def recent(page):
    return page.get_by_role("navigation", name="Recent calls").get_by_role("link")


def test_a_call_that_got_no_answer_shows_why(ui):
    visitor = Visitor(ui("--", *command("legacy", "shop", "search_crashes")))

    assert "server-stays-up" in call(visitor, "search", query="tea")[1]


def test_a_secret_is_sent_as_typed_each_time(page, ui):
    page.goto(ui("--env", f"API_KEY={KEY}", "--", *notes("one")))
    field(page, "text").fill(KEY)
    page.get_by_text("Further arguments").click()
    page.get_by_label("As a JSON object").fill('{"extra": 1}')
    for times in (1, 2):
        press(page, "Call")
        expect(recent(page)).to_have_count(times)
    page.reload()
    expect(field(page, "text")).to_have_value("[redacted]")
    assert KEY not in page.content()
    press(page, "Call")
    expect(recent(page)).to_have_count(3)
    field(page, "text").fill("[redacted] and more")
    press(page, "Call")

    expect(page.get_by_role("alert")).to_contain_text("nothing was sent")
    assert sent_to("one") == [{"text": KEY, "extra": 1}] * 3


@pytest.mark.slow
def test_a_cancelled_call_tells_the_server_and_keeps_its_frames(page, ui):
    page.goto(ui("--", *notes("one")))
    page.get_by_role("link", name="wait").click()
    press(page, "Call")
    press(page, "Cancel: Calling wait")
    wait_until(lambda: any(each.get("method") == "notifications/cancelled" for each in logged("one")))
    processes = [each for each in logged("one") if "pid" in each]
    page.get_by_role("link", name="echo").click()
    press(page, "Call")

    expect(page.locator(".frames summary")).to_have_count(1)
    assert [each for each in logged("one") if "pid" in each] == processes
    recent(page).filter(has_text="cancelled").click()
    expect(page.locator(".frames summary").filter(has_text="tools/call")).to_contain_text("cancelled")


@pytest.mark.slow
def test_the_form_takes_null_empty_and_nested_values_on_a_phone(page, ui):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(ui("--", *notes("one")))
    expect(page.locator(".markdown strong").first).to_have_text("arguments")
    assert field(page, "text").bounding_box()["width"] > 280
    field(page, "text", "as").select_option("Empty string")
    field(page, "count", "as").select_option("null")
    field(page, "size").select_option("l (Large)")
    field(page, "tags").fill("a b\n7\n")
    page.get_by_text("2 fields").click()
    field(page, "address/zip").fill("02134")
    press(page, "Call")
    page.get_by_text("Save as a test").click()

    assert sent_to("one") == [
        {"text": "", "count": None, "size": "l", "tags": ["a b", "7"], "address": {"zip": "02134"}}
    ]
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert_fit_for_everyone(page)


def test_a_template_is_filled_in_and_markdown_is_rendered(ui):
    visitor = Visitor(ui("--", *notes("one")))
    typed = {"arg/q": "a b", "arg/tag": "x\ny"}
    page = visitor.get(visitor.post("/server/resources", name="find://all{?q,tag*}", **typed)["show"])[1]

    assert logged("one")[-1]["params"]["uri"] == "find://all?q=a%20b&tag=x&tag=y"
    assert "<em>it</em>" in page
    assert "# Found" in page
