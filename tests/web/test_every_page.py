"""Every page, empty, busy and failed, suits a phone, both themes and a screen reader."""

from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.engine.evals.every_outcome import waiting_after_the_order, write_suite
from tests.support import mcprig, stdio, write_spec
from tests.web.server.support import call, connect
from tests.web.support import Visitor, assert_fit_for_everyone, press

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture
def look_at(page, ui):
    page.goto(url := ui())

    def look(*paths):
        for path in paths:
            page.goto(look.visitor.origin + path)
            expect(page.get_by_role("heading", level=1)).to_be_visible()
            assert_fit_for_everyone(page)

    look.visitor = Visitor(url)
    return look


def test_the_empty_pages(look_at):
    look_at("/server", "/suites", "/suite/settings", "/history", "/setup", "/load", "/ready", "/runs/none")


def test_the_pages_of_suites_and_runs(look_at, scripted):
    write_suite(scripted)
    with waiting_after_the_order():
        run = f"/runs/{mcprig('show', '--json').json['run']}"
        look_at(run, "/history", "/suites")
    judged = urlencode({"id": "mcprig.yaml::Find tea [good #1]"})
    look_at(
        run, *(f"{run}/trial/{tab}?{judged}" for tab in ("report", "calls", "cost", "conversation", "frames"))
    )
    Path("broken.rig.yaml").write_text("server: x\ntests:\n  - {name: a, cal: b}\n")
    look_at("/suites", "/suite/file?file=broken.rig.yaml", "/suite?file=broken.rig.yaml")
    look_at(*(f"/{path}?file=mcprig.yaml" for path in ("suite", "suite/settings", "suite/test", "load")))


def test_the_pages_of_a_server_a_check_and_a_load(look_at, page):
    connect(look_at.visitor, "one")
    look_at(f"/server/tools?name=add_note&call={call(look_at.visitor, 'add_note')[0]}", "/server/prompts")
    look_at.visitor.post("/connect", command="sh -c 'echo sorry >&2'")
    look_at("/server")
    page.get_by_role("textbox", name="Command").fill("sleep 600")
    press(page, "Connect")
    expect(page.locator("#pending")).to_contain_text("Connecting to sleep 600")
    assert_fit_for_everyone(page)

    check = mcprig("check", "--json", *stdio("legacy", "no_ping")).json["run"]
    write_spec("- {name: adds, call: add, with: {a: 1, b: 2}}")
    old, new = (mcprig("load", "--json", "--sessions", 2, "--duration", 3).json["run"] for _ in range(2))
    look_at(f"/runs/{check}", f"/runs/{new}", f"/compare?run={old}&run={new}")
