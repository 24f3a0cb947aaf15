"""A user's ways through the pages, in a real browser."""

import json
import re
import shlex
import subprocess
from pathlib import Path

from playwright.sync_api import expect

from tests.engine.evals.support import SEARCH, entry, expects, judging, part, verdict, write
from tests.support import MCPRIG, command, mcprig
from tests.web.support import assert_fit_for_everyone, clipboard, press

IDEAS = [
    {"name": "tea", "prompt": "Find green tea", "must_call": "search", "arguments": '{"query": "green tea"}'},
    {"name": "looking", "prompt": "Only looking", "must_not_call": "place_order"},
    {"name": "useless", "prompt": "Sing", "must_not_call": "search"},
]


def test_from_connecting_to_a_fix_prompt(page, ui, scripted, monkeypatch):
    problem = {"tool": "search", "problem": "It gives only a count.", "fix": "Return the products."}
    model = scripted(
        part(".", {"say": {"tests": IDEAS}}, system="You write tests"),
        judging(verdict(0.2, "green tea", server_problems=[problem]), times=4),
        judging(verdict(1, "green tea")),
        part("tea", "No idea.", model="weak", times=1),
        part("tea", SEARCH, "There are three."),
        part(".", "Take your time."),
    )
    monkeypatch.setenv("LLAMACPP_BASE_URL", model.url)
    page.goto(ui())
    assert "token" not in page.url
    assert_fit_for_everyone(page)
    page.get_by_role("textbox", name="Command").fill(shlex.join(command("both", "shop")))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="search")).to_be_visible()
    press(page, "New suite")
    page.get_by_label("Name").fill("shop")
    page.get_by_label("Models").fill("llamacpp:strong, llamacpp:weak")
    assert_fit_for_everyone(page)
    press(page, "Create")

    page.get_by_text("Suggest tests").click()
    press(page, "Suggest")
    press(page, "Drop useless")
    expect(page.get_by_role("article")).to_have_count(2)
    assert_fit_for_everyone(page)
    assert not Path("shop.rig.yaml").exists()
    press(page, "Edit tea")
    page.get_by_role("textbox", name=re.compile("^Rubric")).fill("Names the teas.")
    assert_fit_for_everyone(page)
    press(page, "Save")
    press(page, "Accept looking")
    page.get_by_label("Runs", exact=True).fill("2")
    assert re.findall("name: (.*)", Path("shop.rig.yaml").read_text()) == ["tea", "looking"]
    assert_fit_for_everyone(page)

    press(page, "Run all")
    press(page, "Copy scorecard")
    assert "| looking | ✅ 2/2 | ✅ 2/2 |" in clipboard(page)
    assert_fit_for_everyone(page)
    page.get_by_role("row", name="tea").get_by_role("link").first.click()
    expect(page.get_by_text("Return the products.")).to_be_visible()
    press(page, "Copy prompt")
    assert "It gives only a count." in clipboard(page)
    for tab, shows in {
        "Tool calls": "Error rate",
        "Cost and tokens": "Tokens by turn",
        "Conversation": "There are three.",
        "Frames": "tools/call",
        "Report": "Names the teas.",
    }.items():
        press(page, tab)
        expect(page.get_by_text(shows).first).to_be_visible()
        assert_fit_for_everyone(page)
    with page.expect_download() as download:
        press(page, "Download evidence")
    assert json.loads(download.value.path().read_text())["kind"] == "trial"

    page.get_by_text("Retry evaluation").click()
    press(page, "Judge again")
    expect(page.get_by_text("was failed")).to_be_visible()
    press(page, "History")
    expect(page.get_by_role("checkbox")).to_have_count(2)
    for box in page.get_by_role("checkbox").all():
        box.check()
    assert_fit_for_everyone(page)
    press(page, "Compare the two selected")
    expect(page.get_by_role("row", name="tea")).to_contain_text("1/4")
    assert_fit_for_everyone(page)
    assert len(mcprig("runs", "--json").json["runs"]) == 2
    press(page, "Suites")
    expect(page.get_by_text("3 failed, 5 passed")).to_be_visible()
    assert_fit_for_everyone(page)


def test_a_run_from_the_command_line_is_watched_and_stopped(page, ui, scripted):
    quick = scripted(part(".", "No.", times=1), part(".", SEARCH))
    slow = scripted(part(".", SEARCH), latency=600)
    tests = {name: expects(calls=["search"]) for name in ("first", "second", "third")}
    write(
        quick,
        tests,
        models={"quick": entry(quick), "slow": entry(slow)},
        matrix={"models": ["quick", "slow"], "runs": 2},
    )
    url = ui()
    with subprocess.Popen(
        [*MCPRIG, "run", "--json", "--concurrency", "2"], stdout=subprocess.PIPE
    ) as process:
        try:
            page.goto(url.replace("/?", "/history?"))
            page.get_by_role("row", name="running").get_by_role("link").click()
            first, second, third = (page.get_by_role("row").filter(has_text=name) for name in tests)
            expect(first).to_contain_text("1/2 flaky")
            assert_fit_for_everyone(page)
            page.reload()
            first.get_by_role("checkbox").check()
            press(page, "Stop selected")
            expect(first).to_contain_text("2 stopped")
            expect(second).to_contain_text("2/2")
            expect(first.get_by_role("checkbox")).to_be_checked()
            press(page, "Stop all")
            expect(page.get_by_role("heading", level=1)).to_contain_text("stopped")
            expect(third).to_contain_text("not run")
            report = json.loads(process.communicate()[0])
        finally:
            process.kill()

    assert process.returncode == 130
    assert [report["summary"][each] for each in ("total", "stopped", "not_run")] == [8, 4, 4]
