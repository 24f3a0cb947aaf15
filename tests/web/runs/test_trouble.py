"""Runs that are stopped, killed, clicked twice or watched from two tabs, in a real browser."""

import re
import subprocess
from contextlib import contextmanager

import pytest
from msgspec import structs
from playwright.sync_api import expect

from mcprig.actions.history import load_run, report_of
from mcprig.actions.stored_run import store_copy
from tests.engine.evals.every_outcome import PRICE, stored_order, write_suite
from tests.engine.evals.support import SEARCH, entry, expects, judging, part, run, verdict, write
from tests.support import MCPRIG, command, free_port, mcprig, processes_in, wait_until, write_spec
from tests.systems import INTERRUPTIBLE, interrupt
from tests.web.support import assert_fit_for_everyone, clipboard, press

pytestmark = pytest.mark.slow
ADDS = "- {name: adds, call: add, with: {a: 1, b: 2}}"


@contextmanager
def mortal_ui(port):
    words = [*MCPRIG, "ui", "--no-open", "--port", str(port)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, **INTERRUPTIBLE) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.terminate()


def run_until_the_order(page, url):
    page.goto(url.replace("/?", "/suite?file=mcprig.yaml&"))
    page.get_by_text("More", exact=True).click()
    page.get_by_label("Trials at once").fill("1")
    press(page, "Run all")
    wait_until(stored_order, 90)
    expect(row(page, "order")).to_contain_text("1 running, 1 waiting")


def row(page, name):
    return page.locator(f'tr[data-key$="::{name}"]')


def heading(page):
    return page.get_by_role("heading", level=1)


def assert_the_order_is_shown(page):
    row(page, "order").get_by_role("link").first.click()
    expect(heading(page)).to_contain_text("stopped")
    expect(page.locator(".stat", has_text="Cost")).to_contain_text(re.compile(r"\$0\.0\d*[1-9]"))
    assert_fit_for_everyone(page)
    for tab in ("Conversation", "Frames"):
        press(page, tab)
        expect(page.get_by_text("place_order").locator("visible=true").first).to_be_visible()
    page.locator(".trail a").last.click()


def test_a_trial_is_watched_stopped_from_another_tab_and_resumed(page, ui, scripted):
    write_suite(scripted)
    run_until_the_order(page, ui())
    other = page.context.new_page()
    other.goto(page.url)
    row(page, "order").get_by_role("link").first.click()
    expect(heading(page)).to_contain_text("running")
    press(other, "Stop all")
    expect(heading(page)).to_contain_text("stopped")
    page.locator(".trail a").last.click()
    assert_the_order_is_shown(page)
    expect(row(page, "later")).to_contain_text("2 not run")

    expect(heading(other)).to_contain_text("stopped")
    press(page, "Resume")
    expect(row(page, "later")).to_contain_text("2/2")
    expect(heading(page)).to_contain_text("failed")
    expect(page.locator(".stat", has_text="Cost")).to_contain_text("attempts before it was resumed")
    assert len(mcprig("runs", "--json").json["runs"]) == 1


@pytest.mark.parametrize("status", ["stopped", "unfinished"])
def test_a_page_says_when_mcprig_has_gone_and_recovers_after_a_restart(page, scripted, folder, status):
    write_suite(scripted)
    with mortal_ui(port := free_port()) as (process, url):
        run_until_the_order(page, url)
        interrupt(process) if status == "stopped" else process.kill()
        process.wait()
    expect(page.locator("#offline")).to_contain_text("mcprig ui is not running")
    expect(page.locator(".badge.running")).to_have_count(0)
    wait_until(lambda: not any("over_stdio" in " ".join(each.cmdline()) for each in processes_in(folder)))

    with mortal_ui(port) as (_, url):
        if status == "unfinished":
            expect(page.locator("#offline")).to_contain_text("has been restarted")
        page.context.new_page().goto(url)
        page.bring_to_front()
        page.reload()
        expect(heading(page)).to_contain_text(status)
        assert_the_order_is_shown(page)
        press(page, "Copy scorecard")
        assert status.upper() in clipboard(page)
    with mortal_ui(port):
        press(page, "Copy scorecard")
        expect(page.get_by_role("alert")).to_contain_text("Nothing was copied")


def test_a_double_click_starts_one_run(page, ui):
    write_spec(ADDS)
    page.goto(ui())
    # The second click comes when the run has begun, and its page is on its way.
    page.route("**/runs/*", lambda route: (page.keyboard.press("Enter"), route.continue_()), times=1)
    page.get_by_role("button", name="Run all suites").dblclick(no_wait_after=True)
    expect(heading(page)).to_contain_text("passed")

    assert len(mcprig("runs", "--json").json["runs"]) == 1


def test_ticks_stay_with_their_runs_when_one_arrives_and_across_pages(page, ui):
    def add_run(name):
        store_copy(first, structs.replace(report_of(first), run=name))

    write_spec(ADDS)
    mcprig("run")
    first = load_run(None)
    for number in range(31):
        add_run(f"copy-{number:02}")
    page.goto(ui().replace("/?", "/history?"))
    page.get_by_label("Select copy-29").check()
    page.get_by_label("Select copy-29").focus()
    add_run("latest")
    expect(page.get_by_label("Select latest")).to_be_visible()
    assert [box.get_attribute("value") for box in page.locator(":checked").all()] == ["copy-29"]
    expect(page.get_by_label("Select copy-29")).to_be_focused()

    press(page, "Compare the two selected")
    expect(page.get_by_role("alert")).to_contain_text("You have selected 1")
    press(page, "Next")
    page.get_by_label("Select copy-00").check()
    assert_fit_for_everyone(page)
    press(page, "Compare the two selected")
    expect(page.locator(".two a")).to_have_text(["copy-00", "copy-29"])


def test_judging_again_is_marked_costs_only_the_judge_and_can_be_cancelled(page, ui, scripted):
    model = scripted(judging(verdict(0.9, "tea"), times=2), judging({"status": 401}), part(".", SEARCH))
    models = {"m": entry(model, price=PRICE), "slow": entry(scripted(latency=600))}
    write(model, {"tea": expects(rubric="Finds it.")}, models=models)
    first = run().json
    page.goto(ui().replace("/?", f"/runs/{first['run']}/cell?test=mcprig.yaml::tea&any=1&"))

    def judge_again(judge=""):
        page.get_by_text("Retry evaluation").click()
        page.get_by_role("textbox", name="Judge").fill(judge)
        press(page, "Judge again")

    judge_again()
    expect(page.get_by_text("judged again, was passed")).to_be_visible()
    judge_again("slow")
    expect(page.locator("#pending")).to_contain_text("Judging the trial again")
    page.reload()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("alert")).to_have_text("Cancelled")
    judge_again()
    expect(heading(page)).to_contain_text("undecided")
    expect(page.locator(".stat", has_text="Score")).to_contain_text("none")
    expect(page.get_by_role("link", name="Set up a model")).to_be_visible()

    press(page, "History")
    expect(page.get_by_role("row", name="judged again")).to_have_count(2)
    costs = [float(re.search(r"\$([\d.]+)", each.inner_text())[1]) for each in page.locator("tbody tr").all()]
    assert costs == pytest.approx(
        [0, first["results"][0]["judge_usage"]["cost"], first["usage"]["cost"]], abs=1e-4
    )


def test_every_failure_has_a_prompt_with_its_evidence(page, ui, scripted):
    tests = {
        "miscounts": {"call": "get_order", "with": {"order_id": "7"}},
        "crashes": SEARCH,
        "declines": expects(calls=["get_order"]),
    }
    write(
        scripted(part(".", "I would rather not.")),
        tests,
        server={"command": command("legacy", "shop", "search_crashes")},
    )
    address = ui().replace("/?", f"/runs/{run().json['run']}?")
    for test, evidence in {
        "miscounts": ["Order not found", "mcprig.yaml:"],
        "crashes": ["The server's stderr", "Traceback"],
        "declines": ["The model called no tool", "I would rather not"],
    }.items():
        page.goto(address)
        row(page, test).get_by_role("link").click()
        page.get_by_role("button", name="Copy prompt").first.click()
        prompt = clipboard(page)
        assert [words for words in (*evidence, "Then check it with: mcprig run") if words not in prompt] == []
