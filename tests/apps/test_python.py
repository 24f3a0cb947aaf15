"""The mock host, and apps in a browser from Python."""

import re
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


@pytest.mark.slow
def test_python_has_the_steps_of_a_spec(browser):
    with AppBrowser() as apps:
        app = apps.open_html(PAGE, result={"tasks": []}, tools={"add_task": {"tasks": []}}, viewport=375)
        assert app.frame.evaluate("innerWidth") == 375
        app.host.set_viewport(900, 300)
        assert app.frame.evaluate("[innerWidth, innerHeight]") == [900, 300]
        assert app.host.context["containerDimensions"] == {"width": 900, "height": 300}
        app.host.inject("add_task", "Full", times=1)
        app.hover("Add")
        for _ in range(2):
            app.select(label="Due", value="tomorrow")
            app.fill(label="Task", value="Rest")
            app.press("Enter")
        app.expect(calls=[{"tool": "add_task", "with": {"due": "tomorrow"}, "count": 2}], fits=True)
        assert [call.injected for call in app.host.history] == ["an error that the test made up", None]

        with pytest.raises(AssertionError, match="called 2 times, expected 1") as failure:
            app.expect(calls=[{"tool": "add_task", "count": 1}])
        assert Path(str(failure.value).rpartition("picture: ")[2]).read_bytes().startswith(b"\x89PNG")
        for mistake, says in [
            (lambda: app.expect(), "takes one or more of visible"),
            (lambda: app.expect(visble="a"), "unknown field `visble`"),
            (lambda: app.expect(visible=None), "got `null`"),
            (lambda: app.expect(visible="a", text="a"), "can expect only"),
            (lambda: app.expect(never=["add"]), "add_task"),
            (lambda: app.click(role="button"), "2 things"),
            (lambda: app.click(), "exactly one of"),
            (lambda: app.host.inject("add_task"), "needs an `error`"),
            (lambda: app.host.set_viewport(0), ">= 100"),
        ]:
            with pytest.raises(UsageError, match=says):
                mistake()
    with pytest.raises(UsageError, match="closed"):
        app.click("Add")


ASYNC_TESTS = """
import asyncio, anyio, pytest
from playwright.async_api import expect
pytestmark = [pytest.mark.mcprig(SERVER), pytest.mark.PLUGIN]

@pytest.fixture(params=BACKENDS)
def anyio_backend(request):
    return request.param

async def test_passes_with_steps(mcp_app, async_mcp_server):
    app = await mcp_app.open("show_tasks", viewport=375)
    await app.host.inject("add_task", delay=0.2)
    await app.fill(label="Task", value="Rest")
    await app.click("Add")
    await app.expect(visible="Rest today", calls=[{"tool": "add_task", "count": 1}])
    assert "Rest" in (await async_mcp_server.call("show_tasks")).text

class TestInAClass:
    async def test_passes_with_playwright_and_an_async_mock(self, mcp_app):
        async def add(given):
            await anyio.sleep(0)
            return {"tasks": [given]}

        app = await mcp_app.open_html(PAGE, tools={"add_task": add})
        await app.fill(label="Task", value="Run")
        if asyncio._get_running_loop():
            await app.frame.get_by_text("Add").click()
            await expect(app.frame.get_by_role("listitem")).to_have_text("Run today")
        else:
            await app.click("Add")
            with pytest.raises(Exception, match="does not run under Trio"):
                app.frame
        assert (await app.host.wait_for_call("add_task")).result["structuredContent"]

async def test_passes_while_a_mock_holds_its_answer(mcp_app):
    async def add(given):
        await anyio.sleep_forever()

    app = await mcp_app.open_html(PAGE, tools={"add_task": add})
    await app.fill(label="Task", value="Run")
    with anyio.fail_after(15):
        await app.click("Add")
        await app.expect(calls=["add_task"])

async def test_fails_with_no_await(mcp_app):
    app = await mcp_app.open("show_tasks")
    app.expect(visible="Tasks")

async def test_fails_for_a_broken_rule(mcp_app):
    app = await mcp_app.open_html(PAGE)
    await app.fill(label="Task", value="Rest")
    await app.press("Enter")

async def test_fails_for_an_unmet_injection(mcp_app):
    await mcp_app.open("show_tasks", inject={"add_task": "Full"})
"""
SYNC_TESTS = """
import pytest
from threading import Event

def test_passes_after_them(mcp_app):
    assert mcp_app.open_html(PAGE).frame.title() == "Tasks"

def test_passes_with_one_answer_held_back_and_one_that_never_comes(mcp_app):
    gates = {"Run": Event(), "Rest": Event()}
    add = lambda given: gates[given["task"]].wait() and {"tasks": [given]}
    app = mcp_app.open_html(PAGE, tools={"add_task": add})
    for task in gates:
        app.fill(label="Task", value=task)
        app.click("Add")
    assert not any(call.is_answered for call in app.host.history)
    gates["Run"].set()
    assert app.host.wait_for_call("add_task").arguments["task"] == "Run"
    with pytest.raises(AssertionError, match="got no answer to its call of add_task"):
        app.host.wait_for_call("add_task", timeout=0.1)

def test_fails_for_an_unmet_injection_too(mcp_app):
    mcp_app.open_html(PAGE, tools={"add_task": "a"}, inject={"add_task": "Full"})
"""


@pytest.mark.slow
@pytest.mark.parametrize(("plugin", "backends"), [("asyncio", ["asyncio"]), ("anyio", ["asyncio", "trio"])])
def test_the_fixture_is_async_in_an_async_test(browser, folder, plugin, backends):
    names = f"SERVER, PAGE = {str(PAGE.with_name('tasks_server.py'))!r}, {str(PAGE)!r}\nBACKENDS = {backends}"
    Path("test_async.py").write_text(names + ASYNC_TESTS.replace("PLUGIN", plugin))
    Path("test_sync.py").write_text(names + SYNC_TESTS)
    run = mcprig("-v", program=[sys.executable, "-m", "pytest"])

    outcomes = re.findall(r"::test_(pass|fail)\S+ ([A-Z]+)", run.out)
    assert set(outcomes) == {("pass", "PASSED"), ("fail", "FAILED")}, run.out
    assert len(outcomes) == 6 * len(backends) + 3
    for words in ("AsyncApp.expect() was not awaited", "app-calls-allowed", "never called add_task"):
        assert words in run.out
    assert "Traceback" not in run.err
    assert processes_in(folder) == []


@pytest.mark.slow
def test_the_claude_host_in_pytest(browser):
    Path("test_card.py").write_text(f"""
import pytest

@pytest.mark.mcprig({command("legacy", "has_a_tall_app_for_claude")!r})
def test_it_is_clipped(mcp_app):
    mcp_app.open("card", host="claude").expect(visible=["14px at most 500", "clipped at 500"])
""")
    run = mcprig("-q", "test_card.py", program=[sys.executable, "-m", "pytest"])

    assert (run.code, "1 passed" in run.out) == (0, True), run.out
