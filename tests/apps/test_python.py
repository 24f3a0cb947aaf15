"""The mock host, and apps in a browser from Python."""

import sys
from pathlib import Path

import pytest

from mcprig import AppBrowser, MockHost, ServerFault, UsageError, connect
from tests.support import ROOT, command, mcprig, processes_in

PAGE = ROOT / "examples/tasks.html"


def test_the_mock_host_tells_its_handlers_until_they_unsubscribe():
    host, told = (
        MockHost({"theme": "dark", "locale": "ko-KR"}, tools={"add": lambda given: {"sum": given["a"]}}),
        [],
    )
    stops = [
        host.on_tool_call(lambda call: told.append(call.name)),
        host.on_tool_result(lambda result: told.append(result["content"][0]["text"])),
        host.on_teardown(lambda: told.append("teardown")),
    ]
    for _ in range(2):
        assert host.simulate_tool_call("add", a=1)["structuredContent"] == {"sum": 1}
        host.emit_tool_result("done")
        host.teardown()
        for stop in stops:
            stop()

    assert told == ["add", "done", "teardown"]
    assert [(call.name, call.arguments) for call in host.history] == [("add", {"a": 1})] * 2
    host.clear_history()
    assert host.history == []
    assert host.theme == "dark"
    assert host.context["locale"] == "ko-KR"
    host.set_theme("light")
    assert host.theme == "light"
    assert host.sent[-1]["params"] == {"theme": "light"}
    with pytest.raises(UsageError, match="no tool 'sub'"):
        host.simulate_tool_call("sub")


def test_the_host_keeps_the_order_of_the_specification():
    def ask(method, **params):
        return host.receive({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})

    host = MockHost(handshake=False)
    host.emit_tool_result("early")
    assert host.sent == []
    modes = {"availableDisplayModes": ["inline", "fullscreen"]}
    assert ask("ui/initialize", protocolVersion="2026-01-26", appInfo={}, appCapabilities=modes)["result"][
        "hostContext"
    ]
    host.receive({"jsonrpc": "2.0", "method": "ui/notifications/initialized"})

    assert [each.get("method") for each in host.sent[1:]] == [
        "ui/notifications/tool-input",
        "ui/notifications/tool-result",
    ]
    assert [
        ask("ui/request-display-mode", mode=mode)["result"]["mode"] for mode in ("pip", "fullscreen")
    ] == ["inline", "fullscreen"]
    ask("ui/open-link", url="https://example.com")
    ask("ui/message", role="user", content={"type": "text", "text": "Hi"})
    ask("ui/update-model-context", structuredContent={"a": 1})
    assert host.links == ["https://example.com"]
    assert host.messages == ["Hi"]
    assert host.model_context == {"structuredContent": {"a": 1}}
    assert ask("ui/message")["error"]["code"] == -32602


def test_a_file_is_shown_with_a_canned_result_and_mocked_tools(browser):
    with AppBrowser() as apps:
        app = apps.open_html(PAGE, result={"tasks": []}, tools={"add_task": lambda given: {"tasks": [given]}})
        app.frame.get_by_label("Task").fill("Rest")
        app.frame.get_by_role("button", name="Add").click()

        assert app.host.wait_for_call("add_task").arguments == {"task": "Rest", "due": "today"}
        assert app.frame.get_by_role("listitem").text_content() == "Rest today"
        app.host.emit_tool_result({"tasks": [{"task": "Run", "due": "now"}]})
        assert app.frame.get_by_role("listitem").text_content() == "Run now"
        app.host.set_theme("dark")
        assert app.frame.evaluate("matchMedia('(prefers-color-scheme: dark)').matches")
        with pytest.raises(AssertionError, match="did not call add_task"):
            app.host.wait_for_call("add_task", timeout=0.1)
        other = apps.open_html(PAGE)
        app.frame.evaluate("localStorage.mine = 1")
        assert other.frame.evaluate("localStorage.length") == 0


def test_an_app_that_breaks_a_rule_raises(browser):
    with (
        connect(command("legacy", "app_that_throws"), apps=True) as server,
        AppBrowser(server) as apps,
        pytest.raises(ServerFault, match="nope is not defined"),
    ):
        apps.open("card")


def test_the_fixture_gives_the_frame_and_the_host(browser, folder):
    Path("test_tasks.py").write_text(f"""
import asyncio, pytest
pytestmark = pytest.mark.mcprig({str(ROOT / "examples/tasks_server.py")!r})

def test_adds(mcp_app, mcp_server):
    app = mcp_app.open("show_tasks")
    app.frame.get_by_label("Task").fill("Rest")
    app.frame.get_by_text("Add").click()
    app.host.wait_for_call("add_task")
    assert "Rest" in mcp_server.call("show_tasks").text

def test_calls_what_is_not_mocked(mcp_app):
    app = mcp_app.open_html({str(PAGE)!r})
    app.frame.get_by_label("Task").fill("Rest")
    app.frame.get_by_text("Add").click()

def test_a_loop_can_run_afterwards():
    asyncio.run(asyncio.sleep(0))
""")
    run = mcprig("-q", program=[sys.executable, "-m", "pytest"])

    assert "1 failed, 2 passed in" in run.out, run.out
    assert "app-calls-allowed" in run.out
    assert processes_in(folder) == []
