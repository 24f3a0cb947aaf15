"""The Python client, sync and async."""

import asyncio
import inspect
import json
import socket
import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pytest
import trio

import mcprig
from mcprig import NoVerdict, ServerFault, UsageError, connect
from tests.support import ROOT, command, mcprig as cli, named, processes_in, wait_until, write_spec

OVER_HTTP = [sys.executable, str(ROOT / "tests/servers/over_a_port.py")]


@pytest.fixture(
    params=[("stdio", "legacy"), ("stdio", "modern"), ("http", "legacy"), ("http", "modern")], ids=str
)
def target(request):
    with named(*request.param, "interactive") as words:
        yield words[1:] or words[0]


def test_every_request(target):
    with connect(target) as server:
        assert server.info.name == "sound"
        assert server.call("add", a=1, b=2).data == server.call("add", {"a": 2, "b": 1}).data == {"sum": 3}
        assert [tool.name for tool in server.list_tools() if tool.is_read_only] == ["add"]
        assert server.tool("add").input_schema["required"] == ["a", "b"]
        assert [each.uri for each in server.list_resources() + server.list_resource_templates()][2:] == [
            "note://logo",
            "note://{id}",
        ]
        assert server.read("note://1").text == "Buy milk."
        assert server.read("note://logo").bytes == b"\0\1\2"
        assert server.list_prompts()[0].arguments[0]["name"] == "who"
        assert server.prompt("greet", who=7).messages == [mcprig.Message("user", "Hello, 7.")]
        assert server.complete("who", prompt="greet") == ["Ada"]
        assert server.request("no/such").error["code"] == -32601
        assert server.findings == []


def test_notifications(target):
    with connect(target) as server:
        server.set_log_level("debug")
        methods = [
            each.method.removeprefix("notifications/") for each in server.call("add", a=1, b=1).notifications
        ]
        assert methods == ["progress", "progress", "message"]
        server.subscribe("note://1")
        server.call("touch")
        assert server.wait_for_notification("resources/updated").params["uri"] == "note://1"
        with pytest.raises(ServerFault, match="no notifications/resources/updated came"):
            server.wait_for_notification("resources/updated", timeout=0.05)


def test_handlers(target, folder):
    async def sample(params):
        return f"{params['maxTokens']} tokens"

    with connect(target, roots=["."], sampling=sample, elicitation=lambda params: {"name": "Ada"}) as server:
        assert server.call("ask", method="roots/list").data["roots"][0]["uri"] == folder.as_uri()
        assert server.call("ask", method="sampling/createMessage").data["content"]["text"] == "5 tokens"
        assert server.call("ask", method="elicitation/create").data["content"] == {"name": "Ada", "age": 30}
    with connect(target, sampling=lambda params: 1 / 0) as server, pytest.raises(ZeroDivisionError):
        server.call("ask", method="sampling/createMessage")


def test_the_two_clients_have_the_same_names_and_signatures():
    names = [name for name in dir(mcprig.Client) if not name.startswith("_")]
    assert names == [name for name in dir(mcprig.AsyncClient) if not name.startswith("_")]
    for name in names:
        if callable(method := getattr(mcprig.Client, name)):
            assert inspect.signature(method) == inspect.signature(getattr(mcprig.AsyncClient, name))


@pytest.mark.parametrize("run", [lambda main: asyncio.run(main()), trio.run], ids=["asyncio", "trio"])
def test_the_async_client(run, folder):
    async def sample(params):
        return "hello"

    async def main():
        async with connect(command("both", "interactive"), sampling=sample) as server:
            assert "hello" in await server.call("ask", method="sampling/createMessage")
            suite = mcprig.Suite(
                "add", [mcprig.Case("one", {"a": 1, "b": 1}, expected={"sum": 2})], tool="add"
            )
            assert (await suite.run(server)).passed == 1

            async def is_small(given):
                return (await server.call("add", given)).data["sum"] < 5

            with pytest.raises(AssertionError, match="gave False"):
                await mcprig.for_all(mcprig.arguments_for(await server.tool("add")), is_small, seed=1)

    run(main)
    assert processes_in(folder) == []


def test_history_and_arguments():
    @dataclass
    class Point:
        x: int

    with connect(command("both", "interactive")) as server:
        given = {"timeout": 1, "tool": date(2024, 1, 2), "at": Point(1)}
        assert server.call("echo", given, timeout=5).data == {
            "timeout": 1,
            "tool": "2024-01-02",
            "at": {"x": 1},
        }
        with pytest.raises(ServerFault, match="request-answered"):
            server.call("wait", timeout=0.05)
        first, second = server.history
        assert first.name == "echo"
        assert first.arguments["timeout"] == 1
        assert first.result.is_error is False
        assert second.result is None
        assert second.duration >= 0.05
        assert second.time >= first.time
        server.clear_history()
        assert server.history == []
        assert server.notifications == []


def test_mistakes_are_named():
    with connect(command("both")) as server:
        for mistake, says in (
            (lambda: server.call("ad"), "Did you mean 'add'"),
            (lambda: server.call("add", {"a": 1}, b=2), "either as one dict or by keyword"),
            (lambda: server.call("add", a=object()), "not JSON"),
            (lambda: connect("no-such-program"), "command not found"),
            (lambda: connect(command(), timout=1), "Did you mean 'timeout'"),
            (lambda: connect(42), "not a server"),
            (lambda: connect("no_such_module:mcp"), "no module"),
        ):
            with pytest.raises(UsageError, match=says):
                mistake()
    with pytest.raises(UsageError, match="closed"):
        server.call("add")


def test_a_broken_rule_raises_unless_it_is_accepted():
    faulty = command("both", "breaks_its_output_schema")
    with connect(faulty) as server, pytest.raises(ServerFault) as raised:
        server.call("add", a=1, b=2)
    assert [finding.rule for finding in raised.value.findings] == ["structured-content-conforms"]
    with connect(faulty, ignore=["structured-content-conforms"]) as server:
        assert server.call("add", a=1, b=2)


def test_a_crash_shows_stderr_and_the_next_call_gets_a_new_process(folder):
    with connect(command("both", "interactive")) as server:
        with pytest.raises(ServerFault, match="RuntimeError: boom"):
            server.call("crash")
        assert server.call("count").text == "1"
    with pytest.raises(ServerFault, match="exited with status 3"), connect(["sh", "-c", "exit 3"]):
        pass
    with pytest.raises(NoVerdict, match="server-reachable"), connect("http://127.0.0.1:1/mcp"):
        pass
    assert processes_in(folder) == []


def test_secrets_stay_out_of_messages():
    options = {"env": {"API_KEY": "sk-0123456789"}, "ignore": ["secrets-kept"]}
    with connect(command("both", "interactive"), **options) as server:
        result = server.call("environment")
        with pytest.raises(AssertionError) as raised:
            mcprig.expect(result).to_match_object({"env": {"API_KEY": "other"}})
    assert "sk-0123456789" in result
    assert "sk-0123" not in str(raised.value)


def test_an_external_server_is_started_awaited_and_stopped(folder):
    with (
        mcprig.start_server([*OVER_HTTP, "${port}"], ready_log="listening") as running,
        connect(running) as server,
    ):
        assert server.call("add", a=1, b=1)
        assert "listening" in running.output
        with pytest.raises(UsageError, match="in use"):
            mcprig.start_server([*OVER_HTTP, "${port}"], port=running.port)
    with pytest.raises(ServerFault, match=r"(?s)exited with status 1.*ValueError"):
        mcprig.start_server([*OVER_HTTP, "no port"])
    with pytest.raises(ServerFault, match="not ready"):
        mcprig.start_server("sleep 60", timeout=0.1)
    assert processes_in(folder) == []


def test_a_request_that_crashes_a_started_program_has_its_output():
    running = mcprig.start_server([*OVER_HTTP, "${port}"])
    with connect(running) as server, pytest.raises(ServerFault, match=r"(?s)server-stays-up.*boom"):
        server.call("crash")

    assert [each.rule for each in server.findings if each.level == "error"] == ["server-stays-up"]
    with pytest.raises(ServerFault, match="boom"):
        running.stop()


def test_a_spec_starts_an_external_server_again_after_a_crash(folder):
    entry = {"command": [*OVER_HTTP, "${port}"], "url": "http://127.0.0.1:${port}/mcp"}
    tests = "- {name: crashes, call: crash}\n- {name: counts, call: count, expect: {text: 1}}"
    write_spec(tests, None, head=f"server: {json.dumps(entry)}\n")
    run = cli("run", "--json")

    assert run.by_name() == {"crashes": "failed", "counts": "passed"}
    assert [(each["rule"], "boom" in each["stderr"]) for each in run.findings()] == [
        ("server-stays-up", True)
    ]
    write_spec(tests, None, head=f"server: {json.dumps(entry | {'command': [*OVER_HTTP, 'x']})}\n")
    assert [(each["rule"], "ValueError" in each["stderr"]) for each in cli("run", "--json").findings()] == [
        ("server-starts", True)
    ]
    assert processes_in(folder) == []


@pytest.mark.parametrize("ending", ["raise SystemExit", "import psutil; psutil.Process().kill()"])
def test_nothing_is_left_however_the_program_ends(ending, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    start = f"mcprig.start_server({[*OVER_HTTP, str(port)]}, port={port})"
    program = f"import mcprig; {start}; print('up', flush=True); {ending}"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "up\n"
    wait_until(lambda: not processes_in(folder))


def test_an_object_that_cannot_be_imported_is_a_server_that_does_not_start():
    Path("broken.py").write_text("print('hello')\nraise RuntimeError('no database')\n")
    run = cli("check", "--json", "--object", "broken:mcp")
    assert [(each["rule"], "no database" in each["stderr"]) for each in run.findings()] == [
        ("server-starts", True)
    ]
    wrong = cli("check", "--object", f"{ROOT}/examples/notes_server.py:mcp")
    assert wrong.code == 2
    assert "Its server is 'server'" in wrong.err


def test_every_public_name_is_there_and_is_documented():
    manual = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    assert [name for name in mcprig.__all__ if not getattr(mcprig, name) or name not in manual] == []


def test_what_cannot_be_meant_is_refused():
    with pytest.raises(UsageError, match="timeout is a number"):
        connect(command(), timeout="5")
    with pytest.raises(AttributeError, match="with connect"):
        connect(command()).call("echo")
    with connect(command("both", "interactive")) as server, pytest.raises(UsageError, match="inf has no"):
        server.call("echo", a=[float("inf")])


def test_a_started_servers_secrets_stay_hidden_in_its_clients():
    with (
        mcprig.start_server([*OVER_HTTP, "${port}"], env={"API_KEY": "sk-4f9a-Zq71"}) as running,
        connect(running) as server,
    ):
        server.call("add", a=1, b=2, key="sk-4f9a-Zq71")
        assert "4f9a" not in repr(server.history)


def test_a_started_program_that_crashes_is_at_fault_whoever_notices(folder):
    crashed = r"(?s)exited with status.*boom"

    def crash_and_connect_again():
        with mcprig.start_server([*OVER_HTTP, "${port}"]) as running:
            with pytest.raises(ServerFault), connect(running) as server:
                server.call("crash")
            wait_until(lambda: not processes_in(folder))
            with connect(running):  # to a client, it only cannot be reached
                pass

    with pytest.raises(ServerFault, match=crashed):
        crash_and_connect_again()

    running = mcprig.start_server([*OVER_HTTP, "${port}"])
    with pytest.raises(ServerFault), connect(running) as server:
        server.call("crash")
    wait_until(lambda: running._host.how_it_exited)
    with pytest.raises(ServerFault, match=crashed):
        running.stop()
    running.stop()


def test_a_name_is_not_looked_for_among_listed_items():
    with connect(command("legacy", "interactive")) as server:
        for items in (server.list_tools(), server.list_resources(), server.list_prompts()):
            with pytest.raises(UsageError, match="never equals a text"):
                assert "add" not in items
        assert server.tool("add") in server.list_tools()


def test_a_text_is_not_looked_for_in_any_list_of_objects():
    with connect(f"{Path(__file__).parents[2]}/examples/notes_server.py:server") as server:
        note, prompt = server.call("get_note", id=1), server.prompt("summarise", topic="food")
        of_results = (
            note.content,
            note.notifications,
            prompt.messages,
            server.read("notes://titles").contents,
        )
        for items in (server.history, server.notifications, server.findings, *of_results):
            with pytest.raises(UsageError, match="never equals a text"):
                assert "get_note" not in items
        assert note.content[0] in note.content
        assert json.loads(json.dumps(note.content)) == note.content
        mcprig.expect(note).to_meet(result={"$.content": {"equals": note.content}})
