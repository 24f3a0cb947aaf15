"""A call becomes a test that passes: after the calls that it needs, and with its API gone."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import mcprig, wait_until
from tests.upstream.support import COOKIE, TOKEN, WEBHOOK_SECRET, real_api
from tests.web.server.support import call, connect, notes, ticked_in
from tests.web.support import Visitor, assert_fit_for_everyone, press

KEY = "sk-made-up-7f3a9c21XyZ"


def passed():
    report = mcprig("run", "--json").json
    return report["summary"]["passed"] if report["verdict"] == "passed" else report["findings"]


def test_the_call_that_was_seen_is_saved_after_a_reconnect(ui):
    visitor = Visitor(ui("--", *notes("one")))
    seen, _ = call(visitor, "echo", text="seen")
    visitor.post("/connect", how="again")
    call(visitor, "echo", text="other")
    visitor.post(f"/calls/{seen}/save", suite="mcprig.yaml")

    assert "text: seen" in Path("mcprig.yaml").read_text()
    assert "other" not in Path("mcprig.yaml").read_text()
    assert "no longer kept" in visitor.post("/calls/1/save", suite="mcprig.yaml")["error"]


def test_a_call_is_saved_with_the_write_whose_id_it_uses(ui):
    visitor = Visitor(ui("--", *notes("one")))
    call(visitor, "echo", text="only reads")
    call(visitor, "add_note")  # it fails
    write, page = call(visitor, "add_note", text="Buy tea")
    read, page = call(visitor, "get_note", id=re.search(r"[0-9a-f-]{36}", page)[0])
    assert ticked_in(page) == [write]
    visitor.post(f"/calls/{read}/save", suite="mcprig.yaml", earlier=[write])

    assert "${id}" in Path("mcprig.yaml").read_text()
    assert passed() == 1


def test_recorded_calls_pass_with_the_api_gone_and_no_key(ui):
    visitor = Visitor(ui())
    with real_api() as api:
        connect(visitor, "one", env=f"API_URL={api.url}\nAPI_KEY={KEY}\nLOGS_IN=1", upstream="record")
        for name in ("ada", "bob"):
            id, page = call(visitor, "get_user", name=name)
            assert re.search(rf'row nested"(?:(?!</details>).)*/users/{name}.*user {name}', page, re.DOTALL)
            assert KEY not in page
            assert "__cassettes__" in visitor.post(f"/calls/{id}/save", suite="mcprig.yaml")["say"]

    written = "".join(path.read_text() for path in (Path("mcprig.yaml"), *Path().glob("__cassettes__/*/*")))
    assert not [secret for secret in (KEY, TOKEN, WEBHOOK_SECRET, COOKIE) if secret in written]
    assert passed() == 2

    visitor.post("/connect", offered="spec\nmcprig.yaml\n")
    assert "a 200 from the cassette" in call(visitor, "get_user", name="bob")[1]
    unanswered, _ = call(visitor, "get_user", name="eve")
    assert "no answer to save" in visitor.post(f"/calls/{unanswered}/save", suite="mcprig.yaml")["error"]


def test_a_recorded_call_is_kept_out_of_a_suite_that_reaches_the_real_api(ui):
    visitor = Visitor(ui("--", *notes("one")))
    visitor.post(f"/calls/{call(visitor, 'echo')[0]}/save", suite="mcprig.yaml")
    connect(visitor, "one", upstream="record")
    id, page = call(visitor, "echo")

    assert 'name="suite" value="calls.rig.yaml"' in page.replace(' required=""', "")
    assert "reach the real API" in visitor.post(f"/calls/{id}/save", suite="mcprig.yaml")["error"]


@pytest.mark.slow
def test_a_deep_check_shows_each_request_under_its_call(page, ui):
    with real_api() as api:
        page.goto(url := ui("--env", f"API_URL={api.url}", "--env", f"API_KEY={KEY}", "--", *notes("one")))
        page.get_by_text("Check or fuzz").click()
        page.get_by_label("Deep").check()
        page.get_by_label("OpenAPI document").fill("missing.yaml")
        press(page, "Run check")
        expect(page.get_by_role("alert")).to_contain_text("missing.yaml")
        page.get_by_label("OpenAPI document").fill("")
        page.get_by_text("More", exact=True).click()
        press(page, "Run check")
        page.wait_for_url(re.compile("/runs/"))
        run, visitor = page.url.partition("/runs/")[2], Visitor(url)
        wait_until(lambda: "data-live" not in visitor.get(f"/runs/{run}")[1], 120)
    assert api.seen == []

    results = mcprig("show", run, "--json").json["results"]
    trial = next(each["id"] for each in results if "get_user" in each["name"] and "upstream" in each["name"])
    page.goto(f"{visitor.origin}/runs/{run}/trial/frames?id={trial}")
    page.locator(".nested").filter(has_text="a 401").first.click()
    expect(page.get_by_text("It got a 401").first).to_be_visible()
    assert KEY not in page.content()
    assert_fit_for_everyone(page)
