"""MCP Workbench's specs, commands and JSON, and `convert`."""

import json
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support import command, mcprig, named, reference_data, stdio

RESULT = {
    "content": [{"type": "text", "text": "12 NOK"}],
    "structuredContent": {"a": 1, "b": True, "list": [{"n": 1}, {"n": 2}], "none": []},
}
SAY = {"method": "tools/call", "tool": "say", "args": RESULT}
UNKNOWN = {"method": "tools/call", "tool": "nope"}
DATA = "$.structuredContent"
# Each holds for RESULT, and fails once the change beside it is made.
ASSERTIONS = [
    ({"kind": "status", "equals": "success"}, {"equals": "error"}),
    ({"kind": "protocolError", "equals": False}, {"equals": True}),
    ({"kind": "executionError", "equals": False}, {"equals": True}),
    ({"kind": "jsonpath", "path": f"{DATA}.none", "notEmpty": True}, {"path": "$.missing"}),
    ({"kind": "jsonpath", "path": f"{DATA}.b", "equals": True}, {"equals": 1}),
    ({"kind": "jsonpath", "path": f"{DATA}.list[*].n", "equals": [1, 2]}, {"equals": [2, 1]}),
    ({"kind": "jsonpath", "path": f"{DATA}.none", "equals": []}, {"path": "$.missing"}),
    ({"kind": "jsonpath", "path": f"{DATA}.list.length", "equals": 2}, {"equals": 3}),
    ({"kind": "jsonpath", "path": f"{DATA}.list[*].n", "contains": 2}, {"contains": 3}),
    ({"kind": "jsonpath", "path": "content[0].text", "matches": "^(?<n>\\d+) NOK$"}, {"matches": "nok"}),
    ({"kind": "contains", "path": "content.0.text", "value": "NOK"}, {"value": "EUR"}),
    ({"kind": "contains", "path": f"{DATA}.list", "value": {"n": 2}}, {"value": {"n": 3}}),
    ({"kind": "equals", "path": f"{DATA}.list[*].n", "value": 1}, {"value": 2}),
    ({"kind": "equals", "path": "$.content[0]", "value": {"text": "12 NOK", "type": "text"}}, {"value": {}}),
    ({"kind": "notEmpty", "path": f"{DATA}.list"}, {"path": f"{DATA}.none"}),
    ({"kind": "count", "path": f"{DATA}.list", "min": 1, "max": 2}, {"max": 1}),
    ({"kind": "count", "path": f"{DATA}.none", "max": 2}, {"path": "$.missing"}),
    ({"kind": "contentType", "equals": "text"}, {"equals": "image"}),
    ({"kind": "contentType", "contains": "text"}, {"contains": "tex"}),
    (
        {"kind": "schema", "path": DATA, "schema": {"required": ["a"]}},
        {"schema": {"properties": {"a": {"type": "string"}}}},
    ),
]


def write(tests, *variants, name="spec.yaml", **more):
    program, *args = command("both", "interactive", *variants)
    tests = [{"id": f"t{number}"} | test for number, test in enumerate(tests)]
    server = {"transport": "stdio", "command": program, "args": args}
    Path(name).write_text(
        json.dumps(
            {"apiVersion": "mcp-workbench.dev/v0alpha1", "server": server, "tests": tests} | more, indent=1
        )
    )


def workbench(*words, **options):
    return mcprig("workbench", "run", "spec.yaml", "--json", *words, **options)


def statuses(run):
    return [test["status"] for test in run.json["tests"]]


def test_every_assertion_can_pass_and_can_fail_before_and_after_conversion():
    write(
        [{"act": SAY, "assert": [each]} for holds, change in ASSERTIONS for each in (holds, holds | change)]
    )
    expected = ["passed", "failed"] * len(ASSERTIONS)

    assert statuses(workbench()) == expected
    assert list(mcprig("run", "--json", "spec.yaml").verdicts().values()) == expected
    assert mcprig("convert", "spec.yaml", "-o", "native/a.rig.yaml").code == 0
    assert list(mcprig("run", "--json").verdicts().values()) == expected
    assert mcprig("convert", "spec.yaml", "-o", "native/a.rig.yaml").code == 2


def test_every_action_and_the_client_simulator():
    def asks(method, says):
        act = {"method": "tools/call", "tool": "ask", "args": {"method": method}}
        return {"act": act, "assert": [{"kind": "contains", "path": "content[0].text", "value": says}]}

    def has(act, path, value):
        return {"act": act, "assert": [{"kind": "equals", "path": path, "value": value}]}

    completing = {"ref": {"type": "ref/prompt", "name": "greet"}, "argument": {"name": "who", "value": ""}}
    tests = [
        has({"method": "ping"}, "$", {}),
        has({"method": "resources/list", "cursor": "2"}, "resources[0].name", "logo"),
        has({"method": "prompts/list"}, "prompts.length", 2),
        has({"method": "resources/read", "uri": "note://1"}, "contents[0].text", "Buy milk."),
        has(
            {"method": "prompts/get", "name": "greet", "args": {"who": "${x}"}},
            "messages[0].content.text",
            "Hello, ${x}.",
        ),
        has({"method": "completion/complete", **completing}, "completion.values", ["Ada"]),
        {
            "act": UNKNOWN,
            "assert": [
                {"kind": "protocolError", "equals": True},
                {"kind": "executionError", "equals": False},
            ],
        },
        {"act": {"method": "tools/call", "tool": "add"}, "assert": [{"kind": "status", "equals": "success"}]},
        asks("roots/list", "file:///a"),
        asks("sampling/createMessage", "-32603"),
        asks("elicitation/create", "decline"),
    ]
    write(
        tests,
        fixtures={"roots": [{"uri": "file:///a"}]},
        client={"capabilities": {"sampling": {}, "elicitation": {}}},
    )

    assert statuses(workbench()) == ["passed"] * len(tests)
    mcprig("convert", "spec.yaml", "-o", "mcprig.yaml")
    assert mcprig("run", "--json").json["summary"]["passed"] == len(tests)


def test_its_silent_passes_fail():
    raises = [{"kind": "protocolError", "equals": True}]
    write(
        [
            {"act": UNKNOWN, "assert": [{"kind": "executionError", "equals": False}]},
            {"act": {"method": "tools/call", "tool": "stuck"}, "assert": raises},
            {"act": {"method": "tools/call", "tool": "crash"}, "assert": raises},
            {"act": {"method": "prompts/get", "name": "x"}, "assert": raises},
            {
                "act": {"method": "tools/call", "tool": "add", "args": {"a": 1, "b": 1}},
                "assert": [{"kind": "outputSchemaValid", "equals": True}],
            },
            {"act": SAY, "assert": [{"kind": "snapshot"}]},
            {"act": UNKNOWN},
        ],
        *("hangs_in_a_tool", "hides_its_prompts", "breaks_its_output_schema"),
    )
    run = workbench("--timeout", "1000", env={"CI": "true"})
    assert run.code == 1
    assert statuses(run) == ["failed"] * 6 + ["error"]
    assert "MCP Workbench lets this pass" in run.json["tests"][4]["assertionResults"][0]["message"]
    assert workbench("--tags", "none").code == 1


@pytest.mark.parametrize(
    ("test", "says"),
    [
        ({"act": {"method": "tool/call"}}, "Did you mean 'tools/call'?"),
        ({"act": SAY, "asserts": []}, "Did you mean 'assert'?"),
        ({"act": SAY, "assert": [{"kind": "jsonPath"}]}, "Did you mean 'jsonpath'?"),
        ({"act": SAY, "assert": [{"kind": "jsonpath", "path": "$.a", "value": 1}]}, "has no key 'value'"),
        ({"act": SAY, "assert": [{"kind": "status", "equals": "ok"}]}, "success or error"),
        ({"act": SAY, "assert": [{"kind": "notEmpty", "path": "$.a[-1]"}]}, "can never match"),
        ({"act": SAY, "assert": [{"kind": "snapshot", "name": "../x"}]}, "would leave"),
    ],
)
def test_its_silent_mistakes_are_refused(test, says):
    write([test])
    run = workbench()
    assert run.code == 1
    assert run.out == ""
    assert says in run.err
    assert "spec.yaml:" in run.err
    assert mcprig("run", "spec.yaml").code == 2


def test_the_run_report_and_reporters():
    wrong = {"kind": "equals", "path": "content[0].text", "value": "x", "label": "the price"}
    write(
        [
            {"act": SAY, "tags": ["a"], "description": "Says"},
            {"act": SAY},
            {"act": SAY, "tags": ["a"], "assert": [wrong]},
            {"act": SAY, "tags": ["a"]},
        ]
    )
    run = workbench(
        "--tags", "a,b", "--bail", "--reporter", "junit", "--plugin", "@mcp-workbench/plugin-junit"
    )

    report = run.json
    assert [
        report[key] for key in ("passed", "failed", "skipped", "errors", "total", "snapshotsUpdated")
    ] == [1, 1, 2, 0, 4, 0]
    first = report["tests"][0]
    assert first == {
        "testId": "t0",
        "description": "Says",
        "status": "passed",
        "durationMs": first["durationMs"],
        "rawResult": RESULT,
        "assertionResults": [],
    }
    (result,) = report["tests"][2]["assertionResults"]
    assert result["assertion"] == wrong
    assert result["passed"] is False
    assert result["actual"] == "12 NOK"
    suite = ElementTree.parse("mcp-workbench-report.xml").find("testsuite")
    assert suite.get("name") == "spec.yaml"
    assert suite[0].get("name") == "t0: Says"
    assert suite[2][0].get("type") == "the price"
    shown = mcprig(
        "workbench", "--lang", "ko", "run", "spec.yaml", "--ids", "t0,t2", "--reporter", "html"
    ).out
    assert [line.split()[0] for line in shown.splitlines() if " t" in line[:6]] == ["✓", "○", "✗", "○"]
    assert "FAILED" in Path("mcp-workbench-report.html").read_text()
    misspelt = mcprig("workbench", "run", "spec.yaml", "--ids", "t0,t22")
    assert misspelt.code
    assert "there is no test 't22'" in misspelt.err


def test_snapshots_keep_its_files():
    snapshot = [{"kind": "snapshot", "name": "price", "ignorePaths": [f"{DATA}.list[*].n", f"{DATA}.a"]}]
    write([{"act": SAY, "assert": snapshot}])
    assert workbench(env={"CI": ""}).json["snapshotsUpdated"] == 0
    kept = RESULT | {"structuredContent": {"b": True, "list": [{}, {}], "none": []}}
    assert Path(".mcp-workbench/snapshots/price.json").read_text() == json.dumps(kept, indent=2) + "\n"
    write([{"act": SAY | {"args": RESULT | {"isError": False}}, "assert": snapshot}])
    assert workbench().json["tests"][0]["assertionResults"][0]["diff"] == "+ $.isError: false"
    assert workbench("-u").json["snapshotsUpdated"] == 1
    assert workbench().code == 0


def test_inspect_and_generate():
    program, *args = command()
    server = ("--command", program, "--args", shlex.join(args))
    found = mcprig("workbench", "inspect", *server, "--json").json
    assert found.keys() == {
        "protocolVersion",
        "serverCapabilities",
        "serverInfo",
        "serverInstructions",
        "clientCapabilities",
    }
    assert found["protocolVersion"] == "2025-11-25"
    assert found["serverInfo"]["name"] == "sound"

    generate = ("workbench", "generate", *server, "--depth", "deep", "--exclude", "resources")
    assert mcprig(*generate).code == 1
    assert mcprig(*generate, "-o", "spec.yaml").code == 0
    assert mcprig(*generate, "-o", "spec.yaml").code == 1
    assert mcprig(*generate, "--stdout").out == Path("spec.yaml").read_text()
    run = workbench()
    assert run.code == 0
    assert {"tools-list", "tool-add", "tool-wipe", "prompts-list", "prompt-greet"} <= {
        test["testId"] for test in run.json["tests"]
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sample", "passed", "right", "wrong"),
    [
        ("demo-mcp", 10, 'matches: "Ada"', 'matches: "Bob"'),
        ("client-simulator", 2, 'value: "project-beta"', 'value: "project-gamma"'),
        ("snapshot-example", 3, "city: Seoul", "city: Oslo"),
        ("http-transport", 3, "$.tools", "$.tool"),
    ],
)
def test_its_own_example_specs(sample, passed, right, wrong):
    text = reference_data(f"samples/workbench/{sample}.yaml").read_text()
    with named("http" if "http" in sample else "stdio", "both", "weather_demo") as server:
        Path("spec.yaml").write_text(text)
        for ci in ("", "true"):
            run = mcprig("run", "--json", "spec.yaml", *server, env={"CI": ci})
            assert run.code == 0
            assert run.json["summary"]["passed"] == passed
        mcprig("convert", "spec.yaml", "-o", "mcprig.yaml")
        assert mcprig("run", "--json", *server, env={"CI": ""}).json["summary"]["passed"] == passed
        Path("spec.yaml").write_text(text.replace(right, wrong))
        assert mcprig("run", "--json", "spec.yaml", *server).json["summary"]["failed"] == 1


def test_a_server_on_the_command_line_is_still_spoken_to_as_workbench_would():
    write([{"act": {"method": "ping"}}], client={"protocolVersion": "2025-06-18"})
    assert mcprig("run", "--json", "spec.yaml", *stdio()).json["results"][0]["protocol"] == "2025-06-18"
