"""A failure is laid on whoever caused it, in a spec and in Python."""

import json
from pathlib import Path

import pytest

from mcprig import connect, expect
from tests.support import command, mcprig, write_spec

SERVER = ("legacy", "interactive")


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
        head=f"servers: {json.dumps(servers)}\nteardown: [{{exec: touch cleaned}}]\n",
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
