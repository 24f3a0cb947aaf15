"""Someone who has only the HTML report understands each failure."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from mcprig.report.prose import as_html
from tests.engine.evals.support import SEARCH, expects, judging, part, run, verdict, write
from tests.support import ROOT, mcprig, stdio
from tests.web.support import assert_fit_for_everyone, text_of

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def failed_prompt(scripted):
    problem = {"tool": "search", "problem": "It gives only a count.", "fix": "Return the products."}
    model = scripted(
        judging(verdict(0.2, "green tea", server_problems=[problem])),
        part(".", SEARCH, f"There are **three**. {MARKUP}"),
    )
    write(
        model,
        {"names them": {"ask": "Find green tea", **expects(rubric="Names the teas.")}, "counts": SEARCH},
    )
    run("--html", "report.html")
    return Path("report.html").read_text(encoding="utf-8")


def test_a_failed_prompt_has_all_its_evidence(failed_prompt):
    text = text_of(failed_prompt)
    for words in (
        "Find green tea",
        "Names the teas.",
        "Green Tea",
        '"count": 3',
        "There are three",
        "Because.",
    ):
        assert words in text
    assert "Return the products." in text
    assert "mcprig show" not in text
    assert "<strong>three</strong>. &lt;img" in failed_prompt
    links = re.findall(r'href="#([^"]*)"', failed_prompt)
    assert len(links) == 2
    assert all(f'id="{anchor}"' in failed_prompt for anchor in links)


def test_a_finding_of_a_check_names_its_trials_which_have_their_frames():
    mcprig("check", "--html", "report.html", "--protocol", "2025-11-25", *stdio("legacy", "no_ping"))
    page = Path("report.html").read_text(encoding="utf-8")

    anchor = re.search(r'<dt>in</dt><dd><a href="#([^"]*)">', page)[1]
    assert '"message": "no such method"' in text_of(page.partition(f'id="{anchor}"')[2].partition("<h2")[0])


@pytest.mark.slow
def test_it_works_in_a_browser_with_the_history_gone(failed_prompt, browser):
    server = {"command": [sys.executable, str(ROOT / "examples/tasks_server.py")]}
    test = "{name: shows, app: show_tasks, expect: {visible: Nothing of the kind}, timeout: 3}"
    Path("app.rig.yaml").write_text(f"server: {server}\ntests: [{test}]\n")
    assert run("--html", "report.html").code == 1
    shutil.rmtree(".mcprig")
    with sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=browser).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.set_viewport_size({"width": 375, "height": 700})
        page.goto(address := Path("report.html").absolute().as_uri())
        assert page.locator("img").first.evaluate("(image) => image.naturalWidth") > 100
        assert_fit_for_everyone(page)
        page.get_by_role("row", name="counts").get_by_role("link").click()
        expect(page.get_by_text("mcprig.yaml::counts")).to_be_in_viewport()
    assert {url.partition("#")[0] for url in requests if not url.startswith("data:")} == {address}


@pytest.mark.parametrize(
    "text",
    [
        MARKUP,
        "<script>alert(1)</script>",
        "[a](javascript:alert(1)) [b](/runs) [c](data:text/html,x) <vbscript:x>",
        "![a](http://127.0.0.1/beacon.png)",
        '[a](http://a.example "x\\" onmouseover=\\"alert(1)")',
        '```"><script>\nx\n```',
        "# A\n\n|a|\n|--:|\n|1|",
    ],
)
def test_markdown_makes_no_markup_of_its_own_choice(text):
    for tag, attributes in re.findall(r"<(\w+)([^>]*)>", as_html(text)):
        assert tag in ("div", "p", "a", "pre", "code", "table", "thead", "tbody", "tr", "th", "td")
        assert set(re.findall(r'(\w+)="[^"]*"', attributes)) <= {"class", "href", "rel", "target", "title"}
        assert tag != "a" or 'href="http://' in attributes
