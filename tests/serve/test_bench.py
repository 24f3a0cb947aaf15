"""The bench's tools, and the server itself."""

import json
import re
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from mcprig import ScriptedModel, connect
from tests.engine.evals.support import part
from tests.published.install import offline
from tests.serve.support import file, served
from tests.support import MCPRIG, command, mcprig, named

asynchronous = pytest.mark.asyncio
HEADER, TOKEN = "acme-4f9aZq71", "right-token-1"
SPEC = """
apiVersion: mcp-workbench.dev/v0alpha1
server: %s
tests:
  - id: right
    act: &adding {method: tools/call, tool: add, args: {a: 1, b: 2}}
    assert: [{kind: status, equals: success}]
  - {id: wrong, act: *adding, assert: [{kind: equals, path: "$.content[0].text", value: token}]}
"""


def stdio(*variants):
    program, *args = command("both", *variants)
    return {"transport": "stdio", "command": program, "args": args}


@asynchronous
async def test_workbenchs_four_tools_keep_their_fields():
    async with served("--toolset", "bench") as call:
        seen = await call("inspect_server", **stdio())
        assert seen["serverName"] == "sound"
        assert seen["capabilities"]["tools"] is True
        generated = await call("generate_spec", depth="deep", include=["tools"], **stdio())
        ran = await call("run_spec", specText=generated["yaml"])
        assert ran["verdict"] == "passed"
        assert ran["total"] == generated["testCount"]
        assert ran["failures"] == []
        merged = await call("generate_spec", specText=generated["yaml"])
        assert merged["yaml"].startswith(generated["yaml"])
        assert merged["addedCount"] > 0
        assert (await call("diff_specs", old=merged["yaml"], new=generated["yaml"]))["changes"]

        red = await call("run_spec", specText=SPEC % json.dumps(stdio()))
        assert red["passed"] == 1
        assert red["failed"] == 1
        assert call.summary.startswith("FAILED: 1 passed, 1 failed, 0 skipped.")
        assert [each["testId"] for each in red["failures"]] == ["wrong"]
        assert len(red["tests"]) == 2
        for report in (red, {"failures": red["failures"]}, {"tests": red["tests"]}):
            explained = await call("explain_failure", runResult=report)
            assert explained["summary"] == "1 assertion failure"
            assert len(explained["recommendations"]) == 1
        assert (await call("explain_failure", runResult=ran))["summary"] == "All tests passed"
        assert (await call("get_run", runId=red["runId"], trial="wrong"))["trial"]["trace"]
        asking = {"tests": [{"name": "has no model", "ask": "Add 1 and 2.", "expect": {"calls": ["add"]}}]}
        undecided = await call("run_spec", specText=json.dumps(asking), **stdio())
        assert call.summary.startswith("NO VERDICT: 0 passed, 0 failed, 1 undecided")
        await call("explain_failure", runResult=undecided)
        assert call.summary.startswith("Failed or undecided tests: 1.")
        assert "run-test" not in [tool.name for tool in (await call.client.list_tools()).tools]
    assert sorted(path.name for path in Path().iterdir()) == [".mcprig", "serve.log"]
    assert re.search(
        r"^\d{4}-\S+Z INFO tool=run_spec outcome=done duration_ms=\d+$",
        Path("serve.log").read_text(),
        re.MULTILINE,
    )


@asynchronous
async def test_the_other_tools_and_a_failures_stderr():
    async with served(MCP_WORKBENCH_LANG="ko") as call:
        assert (await call("check_server", **stdio()))["verdict"] == "passed"
        assert call.summary.startswith("통과")
        fuzzed = await call("fuzz_server", seed=1, **stdio("crashes_on_two_arguments_together"))
        assert fuzzed["verdict"] == "failed"
        assert "boom" in fuzzed["findings"][0]["stderr"]
        called = await call("call_tool", tool="add", arguments={"a": 1, "b": 2}, **stdio())
        assert called["result"]["structuredContent"] == {"sum": 3}
        assert "not called" in await call.refusal(
            "call_tool", tool="place_order", tools="read-only", **stdio("shop")
        )
        assert "no database" in await call.refusal(
            "inspect_server", command=sys.executable, args="-c 'exit(\"no database\")'"
        )
        assert "Did you mean 'specText'?" in await call.refusal("run_spec", specTxt="")
        assert "## Expectations" in (await call("get_help"))["text"]
        assert "outputSchema" in (await call("get_help", topic="structured-content-conforms"))["text"]


@asynchronous
async def test_a_large_result_is_cut_and_the_rest_can_be_fetched():
    async with served() as call:
        cut = await call("inspect_server", **stdio("ten_thousand_tools"))
        assert len(json.dumps(cut)) < 30_000
        whole, page = "", {"nextOffset": 0}
        while "nextOffset" in page:
            page = await call("fetch_rest", id=cut["truncated"]["id"], offset=page["nextOffset"])
            whole += page["text"]
        assert len(json.loads(whole)["tools"]) > 10_000 - 1


@asynchronous
async def test_headers_are_forwarded_and_never_stored_or_echoed(folder):
    with named("http", "legacy", "needs_token", "interactive") as (url,):
        headers = {"Authorization": f"Bearer {TOKEN}", "X-Tenant": HEADER}
        async with served() as call:
            spec = SPEC % json.dumps({"transport": "streamable-http", "url": url})
            refused = await call("run_spec", specText=spec)
            assert (await call("explain_failure", runResult=refused))["causes"][0]["type"] == "auth"
            results = [
                await call("run_spec", specText=spec, headers=headers),
                await call("generate_spec", url=url, headers=headers),
                await call("generate_spec", url=url, headers=headers, format="native"),
                await call("check_server", url=url, headers=headers),
                await call("call_tool", url=url, headers=headers, tool="echo", arguments={"a": HEADER}),
            ]
    assert results[0]["passed"] == 1
    written = [
        json.dumps(results).encode(),
        *(path.read_bytes() for path in folder.rglob("*") if path.is_file()),
    ]
    assert not any(secret.encode() in content for secret in (HEADER, TOKEN) for content in written)


@asynchronous
async def test_only_allowed_commands_start():
    native = {
        "server": {"command": command()},
        "tests": [{"name": "t", "call": "add", "with": {"a": 1, "b": 1}}],
    }
    touch = ["touch", "touched"]
    async with served("--allow-command", f"{sys.executable} -S *") as call:
        assert (await call("run_spec", specText=json.dumps(native)))["verdict"] == "passed"
        assert "--allow-command" in await call.refusal("inspect_server", command="touch", args=["touched"])
        assert "PYTHONPATH" in await call.refusal("inspect_server", env={"PYTHONPATH": "."}, **stdio())
        for more in ({"setup": [{"exec": touch}]}, {"services": [{"command": touch, "ready": {"log": "x"}}]}):
            ran = await call("run_spec", specText=json.dumps(native | more))
            assert ran["errors"] == 1
            assert call.summary.startswith("NO VERDICT: 0 passed, 0 failed, 1 undecided")
            assert "--allow-command" in ran["failures"][0]["message"]
        for server in ({"command": touch}, {"command": touch, "sandbox": True}, {"object": "os:system"}):
            await call.refusal("run_spec", specText=json.dumps(native | {"server": server}))
    assert not Path("touched").exists()


@asynchronous
async def test_a_model_adds_assertions_and_advice():
    suggestion = {"say": {"assertions": [{"test": "add works", "contains": ["sum", "never there"]}]}}
    with ScriptedModel([part("<tests>", suggestion), part("<failures>", "Look at the sum.")]) as model:
        async with served(MCPRIG_MODEL="llamacpp", LLAMACPP_BASE_URL=model.url) as call:
            spec = (await call("generate_spec", depth="deep", include=["add"], **stdio()))["yaml"]
            assert "suggested by a model" in spec, spec
            assert "never there" not in spec, spec
            assert (await call("run_spec", specText=spec))["verdict"] == "passed"
            red = await call("run_spec", specText=SPEC % json.dumps(stdio()))
            assert (await call("explain_failure", runId=red["runId"]))["advice"] == "Look at the sum."


IN_TYPESCRIPT = """
    import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
    import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
    import { z } from 'zod';
    import { add } from './add.js';

    const server = new McpServer({ name: import.meta.url.slice(-9), version: '1.0.0' });
    const inputSchema = { a: z.number(), b: z.number() };
    server.registerTool(
      'add',
      { description: 'Add.', inputSchema, annotations: { readOnlyHint: true } },
      async ({ a, b }) => ({ content: [{ type: 'text', text: String(add(a, b)) }] }),
    );
    await server.connect(new StdioServerTransport());
"""
IN_PYTHON = '''
    from mcp.server.mcpserver import MCPServer
    import add as adding

    server = MCPServer("adder")

    @server.tool(annotations={"readOnlyHint": True})
    def add(a: int, b: int) -> str:
        """Add."""
        return str(adding.add(a, b))

    server.run()
'''


@asynchronous
@pytest.mark.parametrize(
    ("ending", "server", "code"),
    [
        ("ts", IN_TYPESCRIPT, "export const add = (a: number, b: number) => a - b;"),
        ("py", IN_PYTHON, "def add(a, b): return a - b"),
    ],
    ids=["ts", "py"],
)
async def test_a_new_server_goes_from_a_red_spec_to_green_and_a_clean_check(ending, server, code):
    spec = "tests:\n  - {name: adds, call: add, with: {a: 2, b: 3}, expect: {text: '5'}}\n"
    async with served("--allow-command", "") as call:
        workspace = await call.run("", code, ending)
        await call(
            "update-implementation",
            workspaceId=workspace["workspaceId"],
            implementationFile=file(f"server.{ending}", server),
            autoRunTests=False,
        )
        inside = {"workspaceId": workspace["workspaceId"], "entry": f"server.{ending}"}
        red = await call("run_spec", specText=spec, **inside)
        assert red["failed"] == 1, red
        assert "-1" in json.dumps(red["failures"]), red
        await call.edit(workspace, f"add.{ending}", code.replace("- b", "+ b"), autoRunTests=False)
        assert (await call("run_spec", specText=spec, **inside))["verdict"] == "passed"
        checked = await call("check_server", **inside)
        assert checked["verdict"] == "passed", checked["findings"]
        assert checked["toolsNotCalled"] == [], checked["findings"]
        assert "bwrap" not in (await call("generate_spec", **inside))["yaml"]


COMMONJS_NAMES = """
    import { createRequire } from 'node:module';
    import { dirname } from 'node:path';
    import { fileURLToPath } from 'node:url';

    const require = createRequire(import.meta.url);
    const __filename = fileURLToPath(import.meta.url);
    const __dirname = dirname(__filename);
    require('node:fs').accessSync(__dirname);
"""


@pytest.mark.slow
@asynchronous
async def test_a_servers_modules_may_declare_the_names_that_commonjs_has():
    async with served() as call:
        workspace = await call.run("", "export const add = (a: number, b: number) => a + b;", "ts")
        await call.edit(workspace, "paths.ts", COMMONJS_NAMES, autoRunTests=False)
        server = f"import './paths.js';{COMMONJS_NAMES}{IN_TYPESCRIPT}"
        tested = await call.edit(workspace, "server.ts", server)
        assert not {"paths.ts", "server.ts"} & {test["file"] for test in tested["tests"]}
        checked = await call("check_server", workspaceId=workspace["workspaceId"], entry="server.ts")
        assert checked["verdict"] == "passed", checked["findings"]


def test_it_passes_its_own_strict_check():
    checked = mcprig("check", "--strict", "--json", "--env", "TDD_MCP_BASE_DIR", "--", *MCPRIG, "serve")
    assert checked.code == 0
    assert [each for each in checked.findings() if each["level"] != "info"] == []


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("examples", [6, pytest.param(200, marks=pytest.mark.slow)])
def test_it_survives_its_own_fuzzer(examples):
    assert mcprig("setup").code == 0
    passed = ["--env", "TDD_MCP_BASE_DIR", "--env", "MCPRIG_CACHE"]
    words = [
        "fuzz",
        "--json",
        "--strict",
        "--tools",
        "run",
        "--seed",
        1,
        "--examples",
        examples,
        *passed,
        "--",
        *MCPRIG,
        "serve",
        "--allow-command",
        "",
    ]
    fuzzed = mcprig(*words, program=[*offline(), *MCPRIG])
    assert fuzzed.code == 0
    assert [each for each in fuzzed.findings() if each["level"] != "info"] == []


def test_over_http_it_needs_its_token_and_a_local_origin():
    with subprocess.Popen([*MCPRIG, "serve", "--http"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url, token = server.stdout.readline().strip(), server.stdout.readline().split()[-1]
            with connect(url, auth=token) as client:
                assert client.call("list-workspaces").data["total"] == 0
            foreign = {
                "Authorization": f"Bearer {token}",
                "Origin": "https://example.com",
                "Content-Type": "application/json",
            }
            for headers, status in (({}, 401), ({"Authorization": "Bearer no"}, 401), (foreign, 403)):
                with pytest.raises(urllib.error.HTTPError, match=str(status)):
                    urllib.request.urlopen(urllib.request.Request(url, b"{}", headers))
        finally:
            server.terminate()
    assert url.startswith("http://127.0.0.1:")


def test_the_arguments_that_stand_for_flags_exist():
    listed = mcprig("inspect", "--json", "--", *MCPRIG, "serve", "--toolset", "bench").json
    arguments = {name for tool in listed["tools"] for name in tool["inputSchema"]["properties"]}
    advice = listed["server"]["instructions"]
    assert set() < set(re.findall(r"(\w+) for --", advice)) <= arguments
    helps = mcprig("run", "--help").out + mcprig("fuzz", "--help").out
    assert set(re.findall(r"--[a-z-]+", advice)) <= set(re.findall(r"--[a-z-]+", helps))


@pytest.mark.slow
@asynchronous
async def test_a_pass_that_only_wrote_its_baseline_says_so(monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    spec = "tests: [{name: adds, call: add, with: {a: 1, b: 2}, expect: {snapshot: true}}]"
    async with served("--toolset", "bench") as call:
        await call("run_spec", specText=spec, **stdio())
        assert "New baselines were written for 1 test." in call.summary
        assert (await call("run_spec", specText=spec, **stdio()))["notes"] == []


@asynchronous
async def test_a_load_gives_its_figures_and_goes_to_no_other_machine_unasked():
    async with served("--toolset", "bench") as call:
        loaded = await call("load_server", sessions=2, calls=20, only=["add"], **stdio())
        assert (loaded["verdict"], loaded["load"]["calls"], loaded["load"]["errors"]) == ("passed", 20, 0)
        assert "20 calls from 2 sessions" in (await call("get_run", runId=loaded["runId"]))["overview"]
        refusal = await call.refusal("load_server", calls=20, url="https://mcp.example.invalid/mcp")
        assert "That is not this machine" in refusal
