"""What a load sends, what it counts, and its verdict."""

import json
import shlex
import sys
import time
from collections import Counter
from itertools import count
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.engine.load.support import every, load, rules_of, sent_to, served
from tests.servers.sound import Refusal, text
from tests.support import MCPRIG, mcprig, named, processes_in, quick_if, stdio, write_spec
from tests.systems import posix_only

ADDS = "- {name: adds, call: add, with: {a: 1, b: 2}, expect: {data: {sum: 3}}}"
PLACES = [("http", "legacy"), ("stdio", "modern"), ("http", "modern"), ("stdio", "legacy"), ("sse", "legacy")]


def failing_when(condition):
    return lambda request: text("the database is busy", isError=True) if condition() else "fine"


@pytest.mark.parametrize(("over", "eras"), [quick_if(each in PLACES[:2], *each) for each in PLACES])
def test_a_spec_is_repeated_until_its_calls_are_made(over, eras, folder):
    tests = f"""
        {ADDS}
        - name: reads and greets
          steps: [{{read: "note://1"}}, {{prompt: hello}}, {{list: resources}}]
    """
    with named(over, eras) as server:
        run = load("--calls", 120, "--strict", write_spec(tests, server=None), *server)

    figures = run.json["load"]
    assert (run.code, run.findings()) == (0, [])
    assert 120 <= figures["calls"] <= 122  # a test that has begun is finished
    assert (figures["sessions"], figures["sessions_opened"], figures["errors"]) == (3, 3, 0)
    assert [each["name"] for each in figures["tools"]] == [
        "add",
        "read note://1",
        "prompt hello",
        "resources/list",
    ]
    assert sum(each["calls"] for each in figures["tools"]) == figures["calls"]
    latency = figures["latency_ms"]
    assert 0 < latency["p50"] <= latency["p95"] <= latency["p99"] <= latency["max"]
    assert figures["calls_per_second"] == pytest.approx(figures["calls"] / figures["seconds"], rel=0.05)
    assert processes_in(folder) == []


def test_with_no_spec_the_read_only_tools_are_called_and_each_churned_session_is_ended():
    with served() as server:
        run = load("--calls", 60, "--churn", 5, server.url)

    sent = sent_to(server)
    assert (run.code, run.json["load"]["calls"], sent["tools/call"]) == (0, 60, 60)
    assert run.by_name() == {"call add": "passed", "call wipe": "skipped", "the load as a whole": "passed"}
    assert 12 <= run.json["load"]["sessions_opened"] <= 15
    assert sent["DELETE"] == sent["initialize"] == run.json["load"]["sessions_opened"] + 2


def test_setup_runs_once_and_each_run_has_an_id_of_its_own():
    seen = []
    with served(note=lambda request: seen.append(request.arguments["of"]) or "token-7") as server:
        head = """
            setup: [{call: note, with: {of: setup}, save: {token: $}}]
            teardown: [{call: note, with: {of: teardown}}]
        """
        tests = '- {name: notes, call: note, with: {of: "${token} ${trial.id}"}}'
        run = load("--calls", 30, write_spec(tests, server=None, head=head), server.url)

    assert (run.code, run.json["load"]["calls"]) == (0, 30)
    assert (seen[0], seen[-1], len(seen), len(set(seen))) == ("setup", "teardown", 32, 32)
    assert all(each.startswith("token-7 t") for each in seen[1:-1])


def test_on_stdio_each_process_gets_the_setup_and_a_command_in_it_runs_once():
    head = f"""
        setup:
          - exec: {json.dumps([sys.executable, "-S", "-c", "print('once', file=open('commands', 'a'))"])}
          - {{call: remember, with: {{it: set}}}}
    """
    tests = "- {name: recalls, call: remember, expect: {text: set}}"

    run = load("--calls", 20, "--churn", 4, write_spec(tests, server=("legacy", "remembers"), head=head))

    assert (run.code, run.json["load"]["errors"]) == (0, 0)
    assert Path("commands").read_text("utf-8") == "once\n"


def test_what_cannot_be_repeated_is_named_and_no_snapshot_is_written():
    tests = f"""
        {ADDS}
        - {{name: asks, ask: Add one and two, expect: {{calls: [add]}}}}
        - {{name: shows, app: add}}
        - {{name: known bug, call: add, xfail: true}}
        - {{name: compares, call: add, with: {{a: 1, b: 2}}, expect: {{snapshot: true}}}}
    """

    run = mcprig("load", "--sessions", 2, "--calls", 20, write_spec(tests), env={"CI": ""})

    assert run.code == 1
    assert "expect-snapshot" in run.out
    assert not Path("__snapshots__").exists()
    for line in (
        "asks (a load asks no model)",
        "shows (a load shows no app)",
        "known bug (a load repeats no",
    ):
        assert f"Left out: {line}" in run.out


@pytest.mark.parametrize(
    ("flags", "code", "rules"),
    [
        quick_if(True, (), 1, ["expect-error"]),
        quick_if(True, ("--max-errors", 0.1), 0, ["expect-error"]),
        quick_if(True, ("--max-errors", "9%"), 1, ["expect-error", "max-errors"]),
        quick_if(True, ("--max-errors", 0.1, "--max-p95", 0.001), 1, ["expect-error", "max-p95"]),
        quick_if(False, ("--max-errors", 0.1, "--max-p95", 0.001, "--ignore", "max-p95"), 0, None),
        quick_if(False, ("--max-errors", 1, "--max-p95", 60_000), 0, ["expect-error"]),
    ],
)
def test_the_thresholds_set_the_exit_code(flags, code, rules):
    with served(flaky=failing_when(every(10))) as server:
        run = load("--calls", 100, "--tool", "flaky", "--junit", "junit.xml", *flags, server.url)

    assert (run.json["load"]["errors"], run.json["load"]["errors_by_kind"]) == (10, {"tool error": 10})
    assert run.code == code
    assert rules is None or [rule for rule, _ in rules_of(run)] == rules
    assert (ElementTree.parse("junit.xml").getroot().get("failures") != "0") == bool(code)


@pytest.mark.slow
def test_explain_names_a_threshold_that_was_passed():
    with served(slow=lambda request: time.sleep(0.3) or "done") as server:
        load("--calls", 3, "--max-p95", 50, "--tool", "slow", server.url)

    assert [(each["cause"], each["blame"]) for each in mcprig("explain", "--json").json["causes"]] == [
        ("overload", "server")
    ]


def test_max_errors_does_not_excuse_a_mistake_in_a_test():
    with served(flaky=failing_when(every(10))) as server:
        spec = write_spec("- {name: flaky, call: flaky}\n- {name: slip, call: ad}", server=None)
        run = load("--calls", 50, "--max-errors", 1, spec, server.url)

    assert (run.code, run.json["load"]["calls"]) == (1, 50)
    assert run.findings("tool-listed")[0]["blame"] == "test"


def test_the_rules_hold_for_each_call():
    is_wrong = every(25)
    with served() as server:
        server.runs["add"] = lambda request: text(2, structuredContent={"sum": "2" if is_wrong() else 2})
        run = load("--calls", 100, server.url)

    assert run.code == 1
    assert run.json["load"]["errors_by_kind"] == {"structured-content-conforms": 4}


def test_failing_calls_keep_their_frames_in_the_history_and_the_reports_have_the_figures():
    calls = count(1)
    with served(flaky=lambda request: "wrong | <b>" if next(calls) == 150 else "right") as server:
        spec = write_spec("- {name: is right, call: flaky, expect: {text: right}}", server=None)
        run = load("--calls", 200, "--markdown", "load.md", "--html", "load.html", spec, server.url)
        (finding,) = run.findings("expect-text")
        again = mcprig(*shlex.split(finding["reproduce"])[1:], "--json")

    assert shlex.split(finding["reproduce"])[:3] == ["mcprig", "load", "mcprig.yaml"]
    assert (again.json["load"]["calls"], again.json["load"]["sessions"]) == (200, 3)
    trace = json.dumps(mcprig("show", run.json["run"], "is right", "--json").json["trace"])
    assert (trace.count("wrong | <b>"), trace.count('"tools/call"')) == (1, 2)
    assert mcprig("show", run.json["run"], "--json").json["load"] == run.json["load"]
    assert "| flaky | 200 | 1 |" in Path("load.md").read_text("utf-8")
    assert "<td>200</td><td>1</td>" in Path("load.html").read_text("utf-8")


def test_a_tool_that_refuses_made_up_arguments_is_not_blamed():
    with served() as server:
        server.tool(
            "get",
            lambda request: text("no such item", isError=True),
            inputSchema={"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]},
        )
        made_up = load("--calls", 20, "--tool", "get", server.url)
        given = load("--calls", 20, "--tool", "get", "--args", '{"id": 7}', server.url)

    assert (made_up.code, made_up.json["load"]["calls"], made_up.findings()) == (3, 0, [])
    assert '"no such item". Give some with --args' in made_up.json["results"][0]["reason"]
    assert (given.code, given.json["load"]["errors"]) == (1, 20)


@pytest.mark.slow
def test_an_internal_error_is_no_refusal_of_made_up_arguments():
    def fail(request):
        raise Refusal(-32603, "the pool is exhausted")

    with served() as server:
        server.runs["add"] = fail
        run = load("--calls", 20, server.url)

    assert (run.code, run.json["load"]["errors_by_kind"]) == (1, {"protocol error -32603": 20})


def test_a_secret_reaches_no_figure():
    secret = "sk-live-4f9aZq71Lm0Pw9RdY"
    with served() as server:
        spec = write_spec('- {name: reads, read: "note://${env:API_KEY}", expect: {error: true}}', None)
        run = load("--calls", 9, "--bearer-env", "API_KEY", spec, server.url, env={"API_KEY": secret})

    assert (run.code, run.json["load"]["calls"]) == (0, 9)
    assert secret not in run.out + mcprig("show", "last", "reads").out


@pytest.mark.slow
def test_a_pool_that_runs_out_is_the_servers_fault():
    left = iter(range(3))
    with served() as server:
        server.tool("create", lambda request: text("full", isError=next(left, None) is None), annotations={})
        spec = write_spec('- {name: t, call: create, with: {name: "${trial.id}"}}', None)
        (finding,) = load("--calls", 30, spec, server.url).findings()

    assert (finding["blame"], "${trial.id}" in finding["fix"]) == ("server", False)


@pytest.mark.slow
def test_a_test_that_its_own_writes_spoil_is_the_tests_mistake():
    names = set()

    def create(request):
        is_taken = request.arguments["name"] in names
        names.add(request.arguments["name"])
        return text("it exists", isError=True) if is_taken else text("created")

    with served() as server:
        server.tool("create", create, annotations={})
        run = load("--calls", 30, write_spec("- {name: t, call: create, with: {name: a}}", None), server.url)

    (finding,) = run.findings()
    assert (finding["blame"], "${trial.id}" in finding["fix"]) == ("test", True)


@pytest.mark.parametrize(
    "flags", [quick_if(True, ("--tools", "read-only")), quick_if(False, ("--deny-tool", "w*"))]
)
def test_the_choice_of_tools_holds_for_a_spec(flags):
    with served() as server:
        run = load(
            "--calls", 10, *flags, write_spec(f"{ADDS}\n- {{name: wipes, call: wipe}}", None), server.url
        )

    called = Counter(each["params"]["name"] for each in server.messages if each["method"] == "tools/call")
    assert (run.code, called) == (3, {"add": 10})


def test_an_open_loop_counts_latency_from_when_a_call_was_due():
    with served(slow=lambda request: time.sleep(0.05) or "done") as server:
        run = load("--calls", 12, "--arrival-rate", 200, "--tool", "slow", server.url, sessions=1)

    # The twelfth is due after 55 ms, and cannot be answered before 600.
    assert (run.code, run.json["load"]["calls"]) == (0, 12)
    assert run.json["load"]["latency_ms"]["max"] >= 540


@pytest.mark.slow
def test_an_open_loop_that_falls_behind_still_ends_and_says_what_it_did_not_send():
    with served(slow=lambda request: time.sleep(0.1) or "done") as server:
        run = load("--duration", 1, "--arrival-rate", 500, "--tool", "slow", server.url, sessions=1)

    assert run.json["load"]["calls"] + run.json["load"]["unsent"] == 500
    assert (run.code, rules_of(run)) == (0, [("arrival-rate", "warning")])


@pytest.mark.slow
def test_several_specs_share_the_calls():
    first, second = (write_spec(ADDS, name=f"{name}.rig.yaml") for name in "ab")

    run = load("--calls", 41, first, second, sessions=2)

    assert (run.code, run.json["load"]["calls"], run.json["load"]["sessions"]) == (0, 41, 2)


@pytest.mark.parametrize(
    ("words", "says"),
    [
        quick_if(True, ["http://127.0.0.1:9/mcp"], "give --duration SECONDS or --calls N"),
        quick_if(
            True,
            ["--calls", 9000, "https://mcp.example.invalid/mcp?key=hunter2"],
            "9,000 calls of its read-only tools to mcp.example.invalid, from 3 sessions",
        ),
        quick_if(
            False, ["--calls", 9, "--proxy", "http://proxy.invalid", "http://localhost:9"], "--allow-remote"
        ),
        quick_if(False, ["--calls", 9, "--tool", "add", "mcprig.yaml"], "for a server with no spec"),
        quick_if(False, ["--calls", 9, "--args", "[1]", *stdio()], "--args takes a JSON object"),
        quick_if(False, ["--calls", 9, "--max-errors", 5], "5 is not between 0 and 1"),
        quick_if(False, ["--calls", 9, "--shard", "1/4"], "too small to be split"),
        quick_if(False, ["--calls", 9, "--upstream", "faults"], "cannot go with --upstream faults"),
        quick_if(False, ["--duration", "inf"], "is not a number above 0"),
    ],
)
def test_a_load_that_is_not_safe_or_not_clear_is_refused(words, says):
    write_spec(ADDS)

    run = load(*words)

    assert run.code == 2
    assert says in run.json["message"]
    assert "hunter2" not in run.out


@posix_only("a limit on open files")
def test_too_few_descriptors_is_said_before_anything_is_sent():
    def within(limit):
        return ["sh", "-c", f'ulimit {limit} 64 && exec "$@"', "sh", *MCPRIG]

    with served() as server:
        refused = load("--calls", 80, server.url, sessions=40, program=within("-n"))
        sent = len(server.messages)
        raised = load("--calls", 80, server.url, sessions=40, program=within("-Sn"))

    assert (refused.code, sent) == (3, 0)
    assert "40 sessions need about 168 file descriptors" in refused.json["message"]
    assert (raised.code, raised.json["load"]["sessions_opened"]) == (0, 40)
