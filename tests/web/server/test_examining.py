"""Check, fuzz and review, started from a server's page."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.engine.evals.support import part
from tests.support import mcprig, wait_until
from tests.upstream.support import real_api
from tests.web.server.support import call, is_alive, logged, notes
from tests.web.support import Visitor, assert_fit_for_everyone, press

KEY = "sk-made-up-7f3a9c21XyZ"


@pytest.mark.slow
def test_a_deep_check_shows_each_request_under_its_call(page, ui):
    with real_api() as api:
        page.goto(
            url := ui(
                "--env", f"API_URL={api.url}", "--env", f"API_KEY={KEY}", "--timeout", 3, "--", *notes("one")
            )
        )
        page.get_by_text("Check or fuzz").click()
        page.get_by_label("Deep").check()
        page.get_by_label("OpenAPI document").fill("missing.yaml")
        press(page, "Run check")
        expect(page.get_by_role("alert")).to_contain_text("missing.yaml")
        page.get_by_label("OpenAPI document").fill("")
        press(page, "Run check")
        page.wait_for_url(re.compile("/runs/"))
        run, visitor = page.url.partition("/runs/")[2], Visitor(url)
        wait_until(lambda: "data-live" not in visitor.get(f"/runs/{run}")[1], 120)
    assert api.seen == []

    results = mcprig("show", run, "--json").json["results"]
    trial = next(each["id"] for each in results if each["name"] == "call get_user under 401")
    page.goto(f"{visitor.origin}/runs/{run}/trial/frames?id={trial}")
    page.locator(".nested").filter(has_text="401").first.click()
    expect(page.get_by_text("It got a 401").first).to_be_visible()
    assert KEY not in page.content()
    assert_fit_for_everyone(page)


@pytest.mark.slow
def test_a_deep_fuzz_with_no_sandbox_says_so_and_writes_nothing(ui, monkeypatch):
    monkeypatch.setenv("PATH", str(Path.cwd()))
    found = {"200": {"description": "", "content": {"application/json": {"example": {"name": "Ada"}}}}}
    paths = {"/users/{name}": {"get": {"responses": found}}}
    Path("api.json").write_text(json.dumps({"openapi": "3.0.0", "info": {}, "paths": paths}))
    with real_api() as api:
        env = "--env", f"API_URL={api.url}", "--env", f"API_KEY={KEY}"
        visitor = Visitor(ui(*env, "--timeout", 1, "--", *notes("one")))
        run = visitor.post("/examine", deep="yes", tools="read-only", openapi="api.json", **{"with": "fuzz"})[
            "go"
        ]
        wait_until(lambda: "left the choice of tools as it is" in visitor.get(run)[1], 120)

    called = {each["params"]["name"] for each in logged("one") if each.get("method") == "tools/call"}
    assert "get_user" in called
    assert "add_note" not in called
    assert api.seen == []


@pytest.mark.slow
def test_a_review_is_cancelled(ui, scripted, monkeypatch):
    monkeypatch.setenv("LLAMACPP_BASE_URL", scripted(part(".", "Fine."), latency=600).url)
    visitor = Visitor(ui("--", *notes("one")))
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(visitor.post, "/review", models="llamacpp:any")
        cancel = wait_until(lambda: re.search(r"/pending/\w+/cancel", visitor.get("/pending")[1]))
        wait_until(lambda: sum("pid" in each for each in logged("one")) > 1)
        visitor.post(cancel[0])

    assert waiting.result()["cancelled"]
    assert not is_alive("one")
    assert "hello" in call(visitor, "echo", text="hello")[1]
