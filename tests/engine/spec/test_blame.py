"""A failure is laid on whoever caused it, in a spec and in Python."""

import json
import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

from mcprig import NoVerdict, connect, expect
from tests.support import command, mcprig, python, write_spec

SERVER = ("legacy", "interactive")
SDK_SERVER = """
import os
from mcp.server.mcpserver import MCPServer

server = MCPServer("sdk")

@server.tool()
def page(limit: int = 10) -> int:
    return limit

@server.tool()
def nothing() -> list[str]:
    return []

@server.tool()
def region() -> str:
    return os.environ["REGION"]

if __name__ == "__main__":
    server.run()
"""
FAILING_SERVER = """
import json, os, sys, traceback

for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params", {})
    schema = {"type": "object", "properties": {"id": {"type": "integer"}}}
    tools = {"typo": "NotFound()", "null": "{}.get(1).name", "key": "os.environ['REGION']", "divide": "1 / 0"}
    if request["method"] == "initialize":
        info = {"name": "failing", "version": "1"}
        result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
    elif request["method"] == "tools/list":
        result = {"tools": [{"name": name, "inputSchema": schema} for name in tools]}
    elif request["method"] == "tools/call":
        try:
            eval(tools[params["name"]])
        except Exception as error:
            print(traceback.format_exc(), file=sys.stderr, flush=True)
            result = {"content": [{"type": "text", "text": str(error)}], "isError": True}
    else:
        continue
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""
CLEANS = python("open('cleaned', 'w')")


def blames(run):
    return {trial.partition("::")[2]: each["blame"] for each in run.findings() for trial in each["trials"]}


def test_what_the_test_got_wrong_is_not_the_servers_fault():
    write_spec(
        """
        - {name: no answer, call: ask, with: {method: roots/list}, expect: {data: {roots: []}}}
        - name: another test's capability
          call: ask
          with: {method: elicitation/create}
          expect: {data: {action: accept}}
        - name: answered
          client: {elicitation: {action: decline}}
          call: ask
          with: {method: elicitation/create}
          expect: {data: {action: accept}}
        - {name: misspelt prompt, prompt: gret, with: {who: Ada}}
        - {name: wrong sum, call: add, with: {a: 1, b: 2}, expect: {data: {sum: 4}}}
        """,
        SERVER,
        head="client: {capabilities: {roots: {}}}\n",
    )
    run = mcprig("run", "--json")
    assert blames(run) == {
        "no answer": "test",
        "another test's capability": "test",
        "answered": "server",
        "misspelt prompt": "test",
        "wrong sum": "server",
    }
    assert "Did you mean 'greet'?" in run.out


def test_workbench_expects_no_error_with_execution_error_false():
    program, *words = command(*SERVER)
    test = {
        "id": "a",
        "act": {"method": "tools/call", "tool": "add", "args": {"a": "one", "b": 1}},
        "assert": [{"kind": "executionError", "equals": False}],
    }
    server = {"transport": "stdio", "command": program, "args": words}
    spec = {"apiVersion": "mcp-workbench.dev/v0alpha1", "server": server, "tests": [test]}
    Path("w.json").write_text(json.dumps(spec))
    assert blames(mcprig("run", "w.json", "--json")) == {"a": "test"}


def blame_of(result, **expectation):
    with pytest.raises(AssertionError) as raised:
        expect(result).to_meet(**expectation)
    (finding,) = raised.value.findings
    return finding.blame


def test_python_blames_as_a_spec_does():
    with connect(command(*SERVER)) as server:
        refused = server.call("add", a="one", b=1)
        assert blame_of(refused, data={"sum": 2}) == "test"
        assert blame_of(refused, error={"contains": "other words"}) == "server"
        assert blame_of(server.prompt("greet"), error=False) == "test"
        assert blame_of(server.prompt("gret"), error=False) == "test"
        assert blame_of(server.call("add", a=1, b=1), data={"sum": 3}) == "server"
        with pytest.raises(AssertionError, match="arguments do not fit"):
            _ = refused.data


def test_an_answer_that_does_not_fit_the_form_is_the_tests_fault():
    with connect(command("legacy", "insists_on_its_form"), elicitation={"name": 7}) as server:
        assert blame_of(server.call("register"), error=False) == "test"
    with connect(command("legacy", "insists_on_its_form"), elicitation={"age": 7}) as server:
        assert blame_of(server.call("register"), error=False) == "server"


def test_a_server_that_is_down_stops_only_the_tests_that_need_it():
    servers = {
        "up": {"command": command(*SERVER)},
        "down": {"command": command("legacy", "ends_without_serving")},
    }
    write_spec(
        """
        - {name: first, server: down, call: count}
        - {name: healthy, server: up, call: count}
        - {name: both, steps: [{server: up, call: count}, {server: down, call: count}]}
        """,
        None,
        head=f"servers: {json.dumps(servers)}\nteardown: [{{exec: {CLEANS}}}]\n",
    )
    run = mcprig("run", "--json")
    assert run.by_name() == {"first": "failed", "healthy": "passed", "both": "error"}
    assert "the server down could not" in run.json["results"][2]["reason"]
    assert Path("cleaned").exists()


def test_a_wrong_result_after_a_test_fails_it():
    check = "{call: add, with: {a: 1, b: 1}, expect: {data: {sum: 3}}}"
    write_spec(
        f"""
        - {{name: checked, call: count, teardown: [{check}]}}
        - {{name: not excused, call: count, xfail: true, teardown: [{check}]}}
        - {{name: follows a mistake, call: cuont, teardown: [{check}]}}
        - {{name: cannot clean up, call: count, teardown: [{{read: "note://none"}}]}}
        """,
        SERVER,
    )
    run = mcprig("run", "--json")
    assert list(run.by_name().values()) == ["failed", "failed", "failed", "error"]
    assert list(map(blames(run).get, run.by_name())) == ["server", "server", "test", "test"]


def test_a_process_that_a_teardown_started_gets_the_setup_too():
    write_spec(
        """
        - {name: crashes, call: crash}
        - {name: follows the setup, call: count, expect: {text: 2}}
        - {name: has it only once, call: count, expect: {text: 3}}
        """,
        SERVER,
        head="setup: [{call: count}]\nafter_each: [{call: add, with: {a: 1, b: 1}}]\n",
    )
    assert blames(mcprig("run", "--json")) == {"crashes": "server"}


def test_logs_are_asked_of_a_modern_server_that_does_not_declare_them():
    step = (
        "call: add, with: {a: 1, b: 2}, expect: {notifications: [{method: message, params: {data: adding}}]}"
    )
    write_spec(f"- {{name: logs, {step}}}", ("modern", "logs_undeclared"))
    run = mcprig("run", "--json")
    assert run.by_name() == {"logs": "passed"}
    assert run.findings("log-messages-allowed")


def test_the_result_of_an_xfail_test_never_becomes_its_baseline():
    def verdict(b, xfail, *flags):
        step = f"call: add, with: {{a: 1, b: {b}}}, expect: {{snapshot: true}}"
        write_spec(f"- {{name: adds, xfail: {xfail}, {step}}}", SERVER)
        return mcprig("run", "--json", *flags).by_name()["adds"]

    assert verdict(5, "true", "--update-snapshots") == "skipped"
    assert not Path("__snapshots__").exists()
    assert verdict(2, "false", "--update-snapshots") == "passed"
    assert verdict(5, "true", "--update-snapshots") == "skipped"
    assert verdict(2, "true") == "failed"  # it still matches the baseline


def test_cases_that_share_a_snapshot_are_not_told_to_update_it():
    step = "call: add, with: {a: 1, b: '${b}'}, expect: {snapshot: {name: sum}}"
    write_spec(f"- {{name: adds, cases: [{{b: 1}}, {{b: 2}}], {step}}}", SERVER)
    (finding,) = mcprig("run", "--json", "--update-snapshots").findings("expect-snapshot")
    assert "its own name" in finding["fix"]


def test_a_misspelt_argument_that_the_server_dropped_is_the_tests_fault():
    Path("server.py").write_text(SDK_SERVER)
    with connect("server.py:server") as server:
        assert blame_of(server.call("page", limt=2), text="2") == "test"
        assert blame_of(server.call("page", limit=3, limt=2), text="2") == "server"
        assert blame_of(server.call("page", other=2), text="2") == "server"


def test_the_python_sdks_wrapper_neither_passes_a_test_nor_blames_the_server():
    Path("server.py").write_text(SDK_SERVER)
    with connect("server.py:server") as server:
        number, nothing = server.call("page"), server.call("nothing")
    for right in ({"data": 10}, {"exact": 10}, {"schema": {"type": "integer"}}, {"paths": {"$": {"gt": 1}}}):
        assert blame_of(number, **right) == "test"
    assert blame_of(number, data=11) == blame_of(number, data={"result": 11}) == "server"
    assert blame_of(number, paths={"$.result": {"exists": False}}) == "server"
    assert blame_of(nothing, paths={"$": {"empty": False}}) == "test"
    assert blame_of(nothing, paths={"$[*]": {"length": 1}}) == "test"
    assert blame_of(nothing, paths={"$.result": {"length": 1}}) == "server"


def test_json_that_a_python_tool_returns_as_a_string_hides_nothing():
    tool = """@server.tool()\ndef user() -> str:\n    return '{"name": "Ada", "password": "p"}'\n"""
    Path("dumping.py").write_text(SDK_SERVER + tool)
    with connect("dumping.py:server") as server:
        user = server.call("user")
    for path in ("$.password", "$..password", "$.result.password"):
        assert blame_of(user, paths={path: {"exists": False}}) == "test"
    assert blame_of(user, data={"name": "Ada"}) == blame_of(user, schema={"required": ["name"]}) == "test"
    assert blame_of(user, data={"name": "Bob"}) == blame_of(user, data={"result": "Ada"}) == "server"
    assert blame_of(user, schema={"properties": {"password": False}}) == "test"
    expect(user).to_meet(paths={"$..token": {"exists": False}, "$.result": {"contains": "Ada"}})
    expect(user).to_meet(schema={"properties": {"token": False}})
    tests = [
        {"name": "save", "call": "user", "save": {"name": "$.name"}},
        {"name": "mask", "call": "user", "expect": {"snapshot": {"mask": ["$.password"]}}},
    ]
    server = {"command": [sys.executable, "-c", "from dumping import server; server.run()"]}
    Path("dumping.rig.yaml").write_text(json.dumps({"server": server, "tests": tests}))
    run = mcprig("run", "--json")
    assert [run.findings(rule)[0]["blame"] for rule in ("expect-save", "expect-snapshot")] == ["test"] * 2


def test_a_list_that_comes_as_a_block_for_each_item_is_not_blamed():
    tool = "@server.tool()\ndef rows():\n    return [{'id': 1}, {'id': 2}]\n"
    Path("listing.py").write_text(SDK_SERVER + tool)
    with connect("listing.py:server") as server:
        assert blame_of(server.call("rows"), data=[{"id": 1}, {"id": 2}]) == "test"


@pytest.mark.slow
def test_a_variable_that_the_server_was_not_given_is_not_its_fault():
    Path("server.py").write_text(SDK_SERVER)
    target = ("--", sys.executable, "server.py")
    write_spec("- {name: lacks it, call: region}\n", SERVER)
    run = mcprig("run", "--json", *target)
    assert run.code == 3
    assert run.findings()[0]["blame"] == "environment"
    assert "--env REGION" in mcprig("generate", "--depth", "deep", "--tools", "run", "-o", "-", *target).out
    with (
        connect([sys.executable, "server.py"]) as server,
        pytest.raises(NoVerdict, match="the variable REGION"),
    ):
        expect(server.call("region")).to_meet(error=False)


def test_a_service_is_not_ready_because_another_program_answers():
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as other:
        Thread(target=other.serve_forever, args=(0.01,), daemon=True).start()
        service = {"command": "sleep 60", "ready": {"url": f"http://127.0.0.1:{other.server_port}/"}}
        write_spec("- {name: counts, call: count}\n", SERVER, head=f"services: [{json.dumps(service)}]\n")
        run = mcprig("run")
        other.shutdown()
    assert run.code == 3
    assert "answers before the service has started" in run.out


def test_a_misspelt_uri_and_a_baseline_that_cannot_be_used_are_the_tests_fault():
    write_spec(
        """
        - {name: misspelt, read: "nots://1"}
        - {name: another id, read: "note://99"}
        - {name: missing, read: "note://1", expect: {snapshot: true}}
        - {name: conflict, read: "note://1", expect: {snapshot: {name: conflict}}}
        """,
        SERVER,
    )
    Path("__snapshots__/mcprig").mkdir(parents=True)
    Path("__snapshots__/mcprig/conflict.json").write_text("<<<<<<< HEAD")
    run = mcprig("run", "--json", env={"CI": "true"})
    assert blames(run) == {"misspelt": "test", "another id": "server", "missing": "test", "conflict": "test"}
    assert "Did you mean 'note://1'?" in run.out
    assert "cannot be read" in run.out
    assert "missing-snapshot  2 trials  blame: test" in mcprig("explain").out


def test_a_tools_error_is_an_error_in_a_raw_request_too():
    with connect(command(*SERVER)) as server:
        result = server.request("tools/call", {"name": "add"})
    assert not result
    expect(result).to_have_error(kind="tool")
    expect(result).to_match_object({"isError": True})
    with pytest.raises(AssertionError, match="a tool error"):
        expect(result).to_have_no_error()


def test_a_bug_or_an_unset_variable_is_not_the_expected_error():
    Path("failing.py").write_text(FAILING_SERVER)
    Path("mcprig.yaml").write_text(
        """
        server: {command: python failing.py, protocol: legacy}
        tests:
          - {name: typo, call: typo, expect: {error: true}}
          - {name: none, call: "null", expect: {error: {kind: tool}}}
          - {name: key, call: key, expect: {error: true}}
          - {name: meant, call: divide, expect: {error: true}}
          - {name: named, call: typo, expect: {error: {contains: NotFound}}}
          - {name: forbidden, call: typo, with: {id: []}, expect: {error: true}}
          - {name: sent, call: typo, with: {code: NotFound()}, expect: {error: true}}
        """
    )
    assert blames(mcprig("run", "--json")) == {"typo": "server", "none": "server", "key": "environment"}
    with connect("python failing.py", protocol="legacy") as server:
        expect(server.call("typo")).to_have_error("NotFound")
        with pytest.raises(AssertionError, match="a bug, not a refusal"):
            expect(server.call("typo")).to_have_error()
        with pytest.raises(NoVerdict, match="REGION"):
            expect(server.call("key")).to_have_error()


def test_a_type_that_overlooks_the_wrapper_is_the_tests_fault():
    from mcp.server.mcpserver import MCPServer

    sdk = MCPServer("sdk")

    @sdk.tool()
    def names() -> list[str]:
        return ["a", "b"]

    with connect(sdk) as server:
        for wanted, blame in ((list[str], "test"), (list[int], "server")):
            with pytest.raises(AssertionError) as raised:
                expect(server.call("names")).to_match_schema(wanted)
            assert [each.blame for each in raised.value.findings] == [blame]
