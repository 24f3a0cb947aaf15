"""`ready`, from its page."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.actions.ready.launcher import KEY, write_package
from tests.published.install import offline
from tests.support import ROOT, command, mcprig, stdio
from tests.web.support import Visitor, assert_fit_for_everyone, press, text_of


def test_the_form_checks_the_connected_server_and_stays_inside_the_project(ui):
    visitor = Visitor(ui(*stdio("legacy")))
    assert "Tick where" in visitor.post("/ready")["error"]
    assert "outside the project" in visitor.post("/ready", path="..", **{"for": "package"})["error"]

    run = visitor.post("/ready", server="connected", submission="s.json", **{"for": ["chatgpt", "claude"]})[
        "go"
    ]
    page = text_of(visitor.wait_for(run, "ChatGPT's directory"))
    assert "not met Each tool has a title. claude-tool-titles add: it has no title (also wipe) Fix:" in page
    assert list(json.loads(Path("s.json").read_text())["tools"]) == ["add", "wipe"]


@pytest.mark.slow
def test_a_package_is_checked_from_its_page(page, ui):
    write_package()
    page.goto(ui())
    press(page, "Publish")
    page.get_by_label("npm or PyPI").check()
    page.get_by_label("Folder, or server.json").fill("notes")
    page.get_by_text("How to start the package").click()
    page.get_by_label("Environment").fill(f"API_KEY={KEY}")
    page.get_by_label("Arguments").fill("--serve")
    assert_fit_for_everyone(page)
    press(page, "Check")

    expect(page.get_by_role("heading", level=1)).to_contain_text("passed", timeout=60_000)
    expect(page.get_by_role("heading", name=re.compile("mcprig-test-notes 1.0.0"))).to_be_visible()
    assert KEY not in page.content()
    assert_fit_for_everyone(page)


@pytest.mark.slow
def test_the_hints_fit_a_page(page, ui):
    offline()
    words = "--env", "WEATHER_API_KEY=made-up-key", "--", command()[0], ROOT / "examples/weather_server.py"
    report = mcprig("ready", "--for", "chatgpt", "--deep", "--timeout", 2, "--json", *words).json
    page.goto(url := ui())
    page.goto(f"{Visitor(url).origin}/runs/{report['run']}")

    for tool in report["hints"]:
        row = page.get_by_role("row").filter(has=page.get_by_role("rowheader", name=tool["tool"])).first
        for hint in tool["hints"]:
            expect(row).to_contain_text(hint["evidence"])
    assert report["hints"]
    assert_fit_for_everyone(page)
