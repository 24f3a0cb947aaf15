"""A user's ways through a server's pages, in a real browser."""

import re
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import ROOT, command
from tests.web.server.support import field
from tests.web.support import assert_fit_for_everyone, press

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.mark.slow
def test_a_call_with_its_app_becomes_a_test(page, ui):
    page.goto(ui("--", sys.executable, ROOT / "examples/tasks_server.py"))
    press(page, "Call")
    app = page.frame_locator("iframe").frame_locator("iframe")
    app.get_by_label("Task").fill("Rest")
    app.get_by_text("Add").click()
    expect(app.get_by_role("listitem")).to_have_count(3)
    expect(page.locator(".activity [data-key=calls] summary")).to_contain_text(["Rest"])
    app.get_by_text("Plan my day").click()
    expect(page.locator(".activity [data-key=said]")).to_contain_text("message")
    press(page, "Call")
    expect(page.get_by_role("navigation", name="Recent calls").get_by_role("link")).to_have_count(3)
    expect(app.get_by_role("listitem")).to_have_count(3)
    expect(page.locator(".activity [data-key=calls]")).to_have_count(0)
    expect(page.locator("h2 + .frames summary")).to_have_text(
        [re.compile("tools/call.*show_tasks", re.DOTALL)]
    )
    assert page.frames[-1].evaluate("location.hostname") != page.evaluate("location.hostname")
    assert_fit_for_everyone(page)
    page.get_by_label("Emulate").select_option("claude")
    expect(page.locator("iframe")).to_have_css("background-color", "rgb(250, 249, 245)")
    expect(app.get_by_role("listitem")).to_have_count(3)

    press(page, "Reconnect")
    expect(page.locator("#result")).to_have_count(0)
    press(page, "Call")
    page.get_by_text("Save as a test").click()
    press(page, "Save")
    press(page, "Run show_tasks")
    expect(page.get_by_role("heading", level=1)).to_contain_text("passed")
    assert "Water the plants" in Path("mcprig.yaml").read_text()


@pytest.mark.slow
def test_a_servers_markup_stays_text_and_its_faults_are_shown(page, ui):
    page.goto(ui("--", *command("legacy", "speaks_markup", "no_ping")))
    page.get_by_role("link", name=MARKUP).click()
    field(page, "count").fill("2")
    field(page, "size").select_option("large")
    field(page, "tags").fill("[oops")
    press(page, "Call")
    expect(page.get_by_role("alert")).to_contain_text("tags is not valid JSON")
    field(page, "tags").fill('["a"]')
    press(page, "Call")

    expect(page.locator("#result pre").first).to_have_text(
        MARKUP + '{"count": 2, "size": "large", "tags": ["a"]}'
    )
    expect(page.get_by_text(f"Says {MARKUP}", exact=True)).to_be_visible()
    expect(page.locator("main img")).to_have_count(0)
    for name, says in (("Run check", "Answer ping"), ("Run fuzz", "calls")):
        press(page, "Server")
        page.get_by_text("Check or fuzz").click()
        press(page, name)
        expect(page.get_by_role("button", name="Copy scorecard")).to_be_visible()
        expect(page.get_by_text(says).first).to_be_visible()
        expect(page.locator("main img")).to_have_count(0)
    assert_fit_for_everyone(page)
