"""Connecting: one server at a time, and the one that the user saw."""

import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from playwright.sync_api import expect

from mcprig.core.target import ServerFlags
from mcprig.planning.project_servers import config_flags
from mcprig.planning.spec_flag import NamedSpec
from tests.support import wait_until
from tests.web.server.support import call, connect, is_alive, logged, notes, sent_to
from tests.web.support import Visitor, assert_fit_for_everyone, press

KEY = "sk-made-up-7f3a9c21XyZ"


def test_a_later_connect_ends_an_earlier_one_and_the_server_that_it_replaces(ui):
    visitor = Visitor(ui("--", *notes("first")))
    call(visitor, "echo")
    assert is_alive("first")
    with ThreadPoolExecutor() as threads:
        slow = threads.submit(connect, visitor, "second", "slow")
        wait_until(lambda: logged("second"))
        assert "Connecting to" in visitor.get("/pending")[1]
        assert connect(visitor, "third") == {"go": "/server"}

    assert slow.result()["cancelled"]
    assert [name for name in ("first", "second") if is_alive(name)] == []
    call(visitor, "echo", text="hi")
    assert sent_to("third") == [{"text": "hi"}]


def test_a_page_of_an_earlier_connection_does_nothing(ui):
    visitor = Visitor(ui("--", *notes("first")))
    seen = re.search(r'name="connection" value="(\w+)"', visitor.get("/server/tools")[1])[1]
    connect(visitor, "second")

    for path in ("/server/tools", "/disconnect", "/examine", "/review", "/connect"):
        assert "earlier connection" in visitor.post(path, connection=seen, name="echo", how="again")["error"]
    assert sent_to("second") == []
    assert "<h1>second" in visitor.get("/server")[1]


@pytest.mark.slow
def test_disconnecting_ends_a_call_that_is_under_way(ui):
    visitor = Visitor(ui("--", *notes("one")))
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(visitor.post, "/server/tools", name="wait")
        wait_until(lambda: sent_to("one"))
        visitor.post("/disconnect")

    assert waiting.result()["cancelled"]
    assert not is_alive("one")


def test_a_failed_connect_and_a_switch_keep_what_was_typed(page, ui):
    page.goto(ui())
    command, env = (
        page.get_by_role("textbox", name="Command"),
        page.get_by_role("textbox", name="Environment"),
    )
    command.fill(broken := shlex.join(notes()))
    env.fill(f"API_KEY={KEY}")
    page.get_by_role("radio", name="URL").check()
    expect(command).to_be_hidden()
    page.get_by_role("radio", name="Command").check()
    press(page, "Connect")

    expect(page.get_by_role("heading", name="did not connect")).to_be_visible()
    expect(command).to_have_value(broken)
    expect(env).to_have_value(f"API_KEY={KEY}")
    assert KEY not in page.content() + page.evaluate("JSON.stringify(sessionStorage)")
    command.fill(f"{broken} mended")
    command.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("mended")


@pytest.mark.slow
def test_a_slow_connect_is_cancelled_after_a_reload(page, ui):
    page.goto(ui("--", *notes("first")))
    press(page, "Change server")
    page.get_by_role("textbox", name="Command").fill(shlex.join(notes("second", "slow")))
    press(page, "Connect")
    wait_until(lambda: logged("second"))
    page.reload()
    assert_fit_for_everyone(page)
    page.get_by_role("button", name="Cancel: Connecting").click()

    wait_until(lambda: not is_alive("second"))
    expect(page.get_by_role("textbox", name="Command")).to_have_value(shlex.join(notes("second", "slow")))


def write_project():
    program, *args = notes("configured")
    entry = {"command": program, "args": args, "env": {"API_KEY": "${NOTES_KEY}"}}
    Path(".mcp.json").write_text(json.dumps({"mcpServers": {"mine": entry}}))
    server = {"command": notes("specified"), "env": {"API_KEY": "${env:NOTES_KEY}"}}
    Path("mcprig.yaml").write_text(json.dumps({"server": server, "tests": [{"name": "a", "list": "tools"}]}))
    Path("broken.rig.yaml").write_text("tests: [")


@pytest.mark.slow
def test_the_projects_servers_take_one_click(page, ui, monkeypatch):
    monkeypatch.setenv("NOTES_KEY", KEY)
    write_project()
    page.goto(ui().replace("/?", "/server?"))
    assert_fit_for_everyone(page)
    press(page, "Connect mine of .mcp.json")
    expect(page.get_by_role("heading", level=1)).to_contain_text("configured")
    press(page, "Change server")
    page.get_by_role("button", name="of mcprig.yaml").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("specified")


@pytest.mark.slow
def test_a_specs_services_run_while_its_server_is_connected(ui):
    service = {"command": notes("service", "slow"), "ready": {"log": "Starting"}}
    spec = {
        "server": {"command": notes("one")},
        "services": [service],
        "tests": [{"name": "a", "list": "tools"}],
    }
    Path("mcprig.yaml").write_text(json.dumps(spec))
    visitor = Visitor(ui())
    assert visitor.post("/connect", offered="spec\nmcprig.yaml\n") == {"go": "/server"}
    assert is_alive("service")
    visitor.post("/disconnect")

    assert not is_alive("service")


def test_the_pages_variables_count_for_the_projects_servers():
    write_project()
    variables = {"NOTES_KEY": KEY, "OTHER_KEY": "not for this server"}

    assert config_flags(".mcp.json", "mine", variables).env == (f"NOTES_KEY={KEY}",)
    spec = NamedSpec("mcprig.yaml", None, None, variables)
    assert spec.server_flags(ServerFlags()).env == (f"API_KEY={KEY}",)
