"""A tool that runs as a task works in every front end, and is never left running."""

import json
from pathlib import Path

import pytest

import mcprig as library
from tests.support import command, mcprig, named, stdio, write_spec

ERAS = ["legacy", "modern"]
KINDS = "has_tasks_of_all_kinds"
SPEC = """
- {name: required, call: report, expect: {task: completed, data: {pages: 3}}}
- {name: optional, call: outline, expect: {task: false, text: an outline}}
- {name: asked for, call: outline, task: true, expect: {task: true, text: an outline}}
- {name: cancelled, call: endless, task: cancel, expect: {task: cancelled}}
- {name: answered, call: interview, expect: {data: {action: accept, content: {title: Tea}}}}
- {name: tool error, call: refuse, expect: {error: {kind: tool, contains: no paper}}}
- {name: protocol error, call: break_down, expect: {task: failed, error: {code: -32603}}}
- {name: wrong status, call: report, expect: {task: cancelled}}
- {name: no task, call: outline, expect: {task: completed}}
- {name: given up, call: give_up}
- {name: slow, call: endless, timeout: 0.5}
"""
NONE_LEFT = "- {name: none left, call: statuses, expect: {text: {not_contains: working}}}\n"


@pytest.mark.parametrize("over", ["stdio", "http"])
@pytest.mark.parametrize("era", ERAS)
def test_a_spec_follows_asks_for_and_cancels_tasks(over, era):
    with named(over, era, KINDS) as server:
        named_as = {"url": server[0]} if over == "http" else {"command": command(era, KINDS)}
        head = f"server: {json.dumps(named_as)}\nclient: {{elicitation: {{content: {{title: Tea}}}}}}\n"
        Path("mcprig.yaml").write_text(f"{head}tests:{SPEC}{NONE_LEFT * (over == 'stdio')}")
        run = mcprig("run", "--json")
        if over == "http":  # a later call may overtake the cancellation, which the run's end waits for
            left = mcprig("call", "statuses", *server).out
            assert ("cancelled" in left, "working" in left) == (True, False), left

    unpassed = {name: verdict for name, verdict in run.by_name().items() if verdict != "passed"}
    assert unpassed == {"wrong status": "failed", "no task": "failed", "given up": "failed", "slow": "error"}
    errors = {each["rule"] for each in run.findings() if each["level"] == "error"}
    assert errors == {"expect-task", "expect-error"}
    (slow,) = (each for each in run.json["results"] if each["name"] == "slow")
    assert "its task had not ended" in slow["reason"]


def test_a_call_that_expects_the_refusal_is_not_sent_again_as_a_task():
    tests = "- {name: a, call: report}\n- {name: b, call: report, expect: {error: {code: -32021}}}"
    write_spec(tests, ("modern", KINDS))
    assert mcprig("run", "--strict").code == 0


def test_a_tasks_progress_belongs_to_its_call():
    write_spec("- {name: a, call: progress, expect: {progress: {final: 1}}}", ("legacy", KINDS))
    assert mcprig("run", "--strict").code == 0


@pytest.mark.parametrize(("variants", "says"), [((), "declares no tasks"), ((KINDS,), "no taskSupport")])
def test_a_task_is_not_asked_of_a_server_that_offers_none(variants, says):
    write_spec("- {name: a, call: wipe, task: true, expect: {error: true}}", ("legacy", *variants))
    (finding,) = mcprig("run", "--json").findings()
    called = mcprig("call", "wipe", "--task", *stdio("legacy", *variants))

    assert (finding["rule"], says in finding["message"]) == ("capability-declared", True)
    assert (called.code, says in called.out + called.err) == (3, True)


@pytest.mark.parametrize("step", ["read: 'note://1', task: true", "list: tools, expect: {task: completed}"])
def test_only_a_call_takes_a_task(step):
    write_spec(f"- {{name: a, {step}}}")
    run = mcprig("run")
    assert (run.code, "`task` goes with `call`" in run.err) == (2, True)


@pytest.mark.parametrize("era", ERAS)
def test_call_prints_the_result_of_a_task(era):
    run = mcprig("call", "double", "n=4", "--json", *stdio(era, KINDS))
    assert (run.code, run.json["result"]["content"][0]["text"]) == (0, "8")


@pytest.mark.parametrize("era", ERAS)
def test_fuzz_calls_a_tool_that_requires_a_task(era):
    flags = ("--tool", "double", "--allow-tool", "double", "--examples", 20, "--seed", 1, "--strict")
    run = mcprig("fuzz", "--json", *flags, *stdio(era, KINDS))
    assert (run.code, run.findings(), run.json["coverage"]["tools"]["only_errors"]) == (0, [], 0)
    assert run.by_name()["fuzz double"] == "passed"


@pytest.mark.parametrize("era", ERAS)
def test_a_load_counts_a_task_as_one_call(era):
    write_spec("- {name: a, call: double, with: {n: 2}, expect: {text: '4'}}", (era, KINDS))
    load = mcprig("load", "--json", "--sessions", 2, "--calls", 10).json["load"]
    assert (load["calls"], load["errors"]) == (10, 0)


@pytest.mark.parametrize("era", ERAS)
def test_check_holds_no_slow_task_against_the_server_and_cancels_it(era):
    with named("http", era, KINDS) as server:
        flags = ("--probe", "tools", "--allow-tool", "endless", "--timeout", 1, "--strict")
        run = mcprig("check", "--json", *flags, *server)
        statuses = mcprig("call", "statuses", *server).out

    assert (run.code, run.findings(), run.by_name()["call endless"]) == (0, [], "skipped")
    assert ("cancelled" in statuses, "working" in statuses) == (True, False)


def test_a_server_that_stops_answering_polls_is_at_fault():
    run = mcprig("call", "report", "--json", "--timeout", 1, *stdio("modern", "never_answers_a_poll"))
    assert [each["rule"] for each in run.findings()] == ["request-answered"]


@pytest.mark.parametrize("era", ERAS)
def test_python_has_the_same(era):
    with library.connect(command(era, KINDS), elicitation=lambda params: "decline") as server:
        assert (server.call("report").data, server.call("outline").task_status) == ({"pages": 3}, None)
        assert server.call_as_task("outline").task_status == "completed"
        assert server.call_as_task("endless", cancel=True).task_status == "cancelled"
        assert server.call("interview").data == {"action": "decline"}
        library.expect(server.call("double", n=2)).to_meet(task="completed", text="4")
        with pytest.raises(library.NoVerdict, match="its task had not ended"):
            server.call("endless", timeout=0.3)
        assert "working" not in server.call("statuses")
        assert [each.name for each in server.history].count("report") == 1


def test_what_a_handler_raises_in_a_task_is_raised_by_the_call():
    with library.connect(command("modern", KINDS), elicitation=lambda params: 1 / 0) as server:
        with pytest.raises(ZeroDivisionError):
            server.call("interview")
        assert server.call("statuses").text == "cancelled"


@pytest.mark.parametrize("era", ERAS)
def test_a_client_declares_only_the_modes_that_it_is_given(era):
    tests = """
- {name: form, call: confirm, expect: {text: cancel}}
- {name: url, call: connect, expect: {error: true}}
"""
    write_spec(tests, (era, "asks_politely"), head="client: {elicitation: {action: cancel, modes: [form]}}\n")
    assert mcprig("run", "--strict").code == 0

    options = {"elicitation": "decline", "elicitation_modes": ["form"]}
    with (
        library.connect(command(era, "sends_any_client_to_a_url"), **options) as server,
        pytest.raises(library.ServerFault, match="elicitation-mode-declared"),
    ):
        server.call("confirm")


@pytest.mark.parametrize("era", ERAS)
def test_a_tests_own_answer_declares_both_modes(era):
    test = "- {name: a, call: connect, client: {elicitation: {action: decline}}, expect: {text: decline}}"
    write_spec(test, (era, "asks_politely"))
    assert mcprig("run", "--strict").code == 0


def test_modes_belong_to_the_file():
    write_spec("- {name: a, call: add, client: {elicitation: {modes: [url]}}}")
    run = mcprig("run")
    assert (run.code, "go under the file's `client`" in run.err) == (2, True)


@pytest.mark.parametrize("era", ERAS)
def test_what_a_task_asks_of_its_api_belongs_to_its_call(era):
    test = """
- name: a
  upstream: [{request: "GET https://api.example.com/users/*", reply: {json: {name: Ada}}}]
  call: whois
  expect: {text: Ada, requests: ["GET https://api.example.com/users/7"]}
"""
    write_spec(test, (era, "asks_its_api_in_a_task"))
    assert mcprig("run", "--strict").code == 0

    failing = mcprig("call", "whois", "--json", "--upstream", "faults", *stdio(era, "asks_its_api_in_a_task"))
    assert [each["subject"] for each in failing.findings("upstream-failure-reported")] == ["whois"]
