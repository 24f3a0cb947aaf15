"""Suggesting can be watched and cancelled, and accepting hits what was shown."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from mcprig.actions.suites import EditableSpec
from tests.engine.evals.support import expects, part, write
from tests.support import wait_until
from tests.web.support import Visitor, press

FILE = "mcprig.yaml"


def ideas(*names):
    tests = [{"name": name, "prompt": f"Is {name} ${{price}}?", "must_call": "search"} for name in names]
    return part(".", {"say": {"tests": tests}}, times=1)


def test_accepting_hits_what_was_shown_and_says_what_it_did(ui, scripted):
    write(scripted(ideas("a", "b", "c"), ideas("d")), {"first": expects(calls=["search"])})
    visitor = Visitor(ui())
    address = visitor.post("/suite/suggest", file=FILE)["go"]
    body = visitor.get(address)[1]
    shown = re.findall(r'name="shown" value="(\w+)"', body)
    assert "Is a ${price}?" in body
    assert "1 test suggested" in visitor.post("/suite/suggest", file=FILE)["say"]

    visitor.post("/suite/suggestions", file=FILE, drop=shown[0])
    assert "meanwhile" in visitor.post("/suite/suggestions", file=FILE, accept=shown[0])["error"]
    EditableSpec(FILE).put_text(None, "{name: c, list: tools}")
    said = visitor.post("/suite/suggestions", file=FILE, all="accept", shown=shown)["say"]

    assert "Added 2 tests" in said
    assert "'c' was taken, so that one is 'c-2'" in said
    assert [case.id for case in EditableSpec(FILE).cases] == ["first", "c", "b", "c-2"]
    assert EditableSpec(FILE).tests[2]["ask"] == "Is b $${price}?"
    assert re.findall("<h2>(.*)</h2>", visitor.get(address)[1]) == ["d"]


@pytest.mark.slow
def test_a_failure_names_its_cause_and_the_page_that_mends_it(ui, scripted):
    model = scripted(part(".", {"status": 401}))
    write(model, {"first": expects(calls=["search"])})
    visitor = Visitor(ui())
    for models in ("m", "openai"):
        refusal = visitor.post("/suite/suggest", file=FILE, models=models)
        assert "key" in refusal["error"].lower()
        assert refusal["link"]["address"] == "/setup"

    write(model, {"first": expects(calls=["search"])}, server="sh -c 'echo sorry >&2'")
    assert "sorry" in visitor.post("/suite/suggest", file=FILE)["error"]


@pytest.mark.slow
def test_suggesting_shows_progress_and_is_cancelled_after_a_reload(page, ui, scripted):
    write(scripted(ideas("a"), latency=600), {"first": expects(calls=["search"])})
    page.goto(ui())
    press(page, FILE)
    page.get_by_text("Suggest tests").click()
    press(page, "Suggest")
    expect(page.get_by_text("Asking m for tests of mcprig.yaml")).to_be_visible()
    page.reload()
    page.locator("#pending").get_by_role("button").click()
    expect(page.get_by_role("alert")).to_have_text("Cancelled")
    expect(page.get_by_text("waiting for you")).to_have_count(0)


@pytest.mark.slow
def test_cancelling_ends_a_server_that_has_not_answered(ui, scripted):
    server = "sh -c 'echo $$ > pid; mv pid started; exec sleep 600'"
    write(scripted(ideas("a")), {"first": expects(calls=["search"])}, server=server)
    visitor = Visitor(ui())

    with ThreadPoolExecutor() as pool:
        answer = pool.submit(visitor.post, "/suite/suggest", file=FILE)
        wait_until(Path("started").exists)
        process = psutil.Process(int(Path("started").read_text()))
        visitor.post(re.search(r'action="(/pending/[^"]*)"', visitor.get("/pending")[1])[1])
        assert answer.result()["cancelled"]
    assert psutil.wait_procs([process], timeout=10)[1] == []
