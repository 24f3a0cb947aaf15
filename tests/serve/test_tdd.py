"""The tools of the red-green loop."""

import asyncio
import os
from pathlib import Path

import pytest

from tests.serve.support import ADD, ADDS, file, served, statuses
from tests.workspaces.support import ISOLATION

pytestmark = pytest.mark.asyncio
WRONG = ADD.replace("+", "-")
PY_ADD = "def add(a, b):\n    return a + b\n"
PY_ADDS = "from add import add\n\ndef test_adds():\n    assert add(2, 3) == 5\n"
LANGUAGES = {"ts": (ADD, ADDS), "py": (PY_ADD, PY_ADDS), "js": (ADD.replace(": number", ""), ADDS)}


async def test_the_loop_from_red_to_green_and_its_history():
    async with served("--toolset", "tdd") as call:
        red = await call.run(code=WRONG)
        (test,) = red["tests"]
        assert red["status"] == "failed"
        assert red["isolation"] == ISOLATION["ts"]
        assert "Received: -1" in test["message"]
        assert "add.test.ts:3:21" in test["stack"]
        assert call.summary.startswith("FAILED: 0 passed, 1 failed")

        green = await call.edit(
            red,
            "add.ts",
            ADD + "export function unused() {\n  console.log('no');\n}\nconsole.log('loaded');\n",
        )
        assert green["status"] == "passed"
        assert green["fileName"] == "add.ts"
        assert green["changes"] == {"turnedRed": [], "turnedGreen": ["add.test.ts: adds"]}
        assert green["coverage"]["functions"] == 50
        assert green["uncoveredLines"] == {"add.ts": "5"}
        assert "loaded" in green["output"]

        typed = await call.edit(red, "add.ts", ADD.replace("a: number", "a: string").replace("a + b", "b"))
        assert "add.test.ts:3:14 - error TS2345" in typed["tests"][0]["message"]
        assert (await call.edit(red, "add.ts", ADD, autoRunTests=False)).keys() == {"workspaceId", "fileName"}

        listed = await call("list-test-history", limit=2)
        assert [each["historyId"] for each in listed["history"]] == [typed["historyId"], green["historyId"]]
        assert listed["statistics"] == {"total": 3, "passed": 1, "failed": 2, "workspaces": 1}
        assert len((await call("list-test-history", status="passed", since="2020-01-01"))["history"]) == 1
        assert (await call("list-test-history", since="2999-01-01T00:00:00Z"))["history"] == []
    async with served() as call:
        assert await call("get-test-run-details", historyId=red["historyId"]) == red
        workspace = await call("get-test-workspace", workspaceId=red["workspaceId"])
        assert [(each["name"], each["content"]) for each in workspace["files"]] == [
            ("add.test.ts", ADDS),
            ("add.ts", ADD),
        ]


@pytest.mark.parametrize("edits", [4, pytest.param(200, marks=pytest.mark.slow)])
@pytest.mark.parametrize("ending", LANGUAGES)
@pytest.mark.timeout(900)
async def test_edits_of_equal_size_each_get_their_own_verdict(ending, edits):
    code, tests = LANGUAGES[ending]
    async with served() as call:
        first = await call.run(tests, code, ending, language={"js": "javascript"}.get(ending))
        verdicts = [
            (await call.edit(first, f"add.{ending}", code.replace("+", "-+"[edit % 2])))["status"]
            for edit in range(edits)
        ]
    assert verdicts == ["failed", "passed"] * (edits // 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "name", "failing"),
    [
        ("ts", "slow.integration.test.ts", "test('subtracts', () => expect(1).toBe(2));"),
        ("py", "test_integration.py", "def test_subtracts():\n    assert 1 == 2"),
    ],
)
async def test_filters_thresholds_and_no_test_at_all(ending, name, failing):
    code, tests = LANGUAGES[ending]
    unused = "export function no() { return 1; }" if ending == "ts" else "def no():\n    return 1\n"
    async with served() as call:
        first = await call.run(tests, code + unused, ending)
        here = {"workspaceId": first["workspaceId"]}
        both = await call.add(first, name, failing)
        assert both["status"] == "failed"
        assert len(both["tests"]) == 2
        assert len(both["changes"]["turnedRed"]) == 1
        for filters, status, ran in [
            ({"testNamePattern": "add.$"}, "passed", 1),
            ({"testPathPattern": "*integration.*"}, "failed", 1),
            ({"testPathPattern": r"add\.(test|py)"}, "passed", 1),
            ({"testNamePattern": "nothing"}, "failed", 0),
            ({"testPathPattern": "nothing"}, "failed", 0),
        ]:
            some = await call("run-specific-tests", **here, **filters)
            assert some["status"] == status
            assert len(some["tests"]) == ran
            assert some["filters"] == filters
        assert "No test matched" in some["reason"]
        assert "required" in await call.refusal("run-specific-tests", **here)
        assert "regular expression" in await call.refusal("run-specific-tests", testNamePattern="(", **here)
        assert name not in (await call("delete-file", name=name, **here))["files"]

        await call(
            "update-jest-config", configUpdates={"coverageThreshold": {"global": {"functions": 90}}}, **here
        )
        config = (
            await call(
                "update-jest-config", configUpdates={"coverageThreshold": {"global": {"lines": 1}}}, **here
            )
        )["config"]
        assert config["coverageThreshold"] == {"global": {"functions": 90, "lines": 1}}
        for wrong in (
            {"testTimeuot": 5},
            {"bail": "x"},
            {"rootDir": "/"},
            {"coverageThreshold": {"global": {"line": 1}}},
            {"testEnvironment": "none"},
        ):
            assert "unchanged" in await call.refusal("update-jest-config", configUpdates=wrong, **here)
        short = await call.run(tests, code + unused, ending, **here)
        assert short["status"] == "failed"
        assert set(statuses(short).values()) == {"passed"}
        assert "threshold" in short["reason"]


@pytest.mark.slow
async def test_a_name_that_every_object_has_is_no_option():
    async with served() as call:
        here = {"workspaceId": (await call.run())["workspaceId"]}
        for name, wrong in (("__proto__", {"__proto__": False}), ("valueOf", {"haste": {"valueOf": 1}})):
            said = await call.refusal("update-jest-config", configUpdates=wrong, **here)
            assert f"Jest has no option {name}" in said
        free = {"globals": {"__DEV__": True}}
        assert (
            free.items() <= (await call("update-jest-config", configUpdates=free, **here))["config"].items()
        )


@pytest.mark.slow
async def test_snapshots_are_kept_and_what_jest_read_ahead_of_time_is_never_stale():
    snapshot = "import { add } from './add';\ntest('s', () => expect(add(2, 3)).toMatchSnapshot());"
    async with served() as call:
        first = await call.run(snapshot)
        assert (await call.edit(first, "add.ts", WRONG))["status"] == "failed"
        await call("delete-file", workspaceId=first["workspaceId"], name="__snapshots__/add.test.ts.snap")
        assert (await call.edit(first, "add.ts", WRONG))["status"] == "passed"
        assert (await call.add(first, "add.test.ts", f"/** @jest-environment none */\n{snapshot}"))[
            "status"
        ] == "failed"
        assert (await call.add(first, "add.test.ts", snapshot))["status"] == "passed"
        assert (
            statuses(await call.add(first, "oddly named.ts", "test('odd', () => expect(1).toBe(2));"))["odd"]
            == "failed"
        )


@pytest.mark.slow
async def test_workspaces_run_side_by_side_and_calls_on_one_take_turns():
    async with served() as call:
        waiting = asyncio.create_task(
            call.run("test('waits', () => new Promise(() => {}), 600_000);\nsetInterval(() => {}, 99);")
        )
        first = await call.run()
        results = await asyncio.gather(
            *(call.edit(first, "add.ts", code) for code in (WRONG, ADD, WRONG, ADD))
        )
        assert [each["status"] for each in results] == ["failed", "passed"] * 2
        assert waiting.done() is False
        waiting.cancel()


async def test_cleaning_takes_only_what_is_ours_and_old_enough():
    base = Path(os.environ["TDD_MCP_BASE_DIR"])
    (base / "workspaces/old").mkdir(parents=True)
    (base / "workspaces/old/a.ts").write_text("theirs")
    async with served(TDD_MCP_MAX_HISTORY_ENTRIES="2", TDD_MCP_TIMEOUT="1") as call:
        one, two = [await call.run(PY_ADDS, PY_ADD, "py") for _ in range(2)]
        await call.edit(one, "more.py", "")
        assert (await call("list-test-history"))["statistics"]["total"] == 2
        for order, wanted in (("created", [two, one]), ("fileCount", [one, two])):
            listed = (await call("list-workspaces", sortBy=order))["workspaces"]
            assert [each["workspaceId"] for each in listed] == [each["workspaceId"] for each in wanted]
        assert (await call("clean-workspace"))["deletedWorkspaces"] == 0
        assert (await call("clean-workspace", workspaceId=two["workspaceId"], olderThanHours=1))[
            "deletedWorkspaces"
        ] == 0
        cleaned = await call("clean-workspace", workspaceId=two["workspaceId"])
        assert cleaned["deletedWorkspaces"] == 1
        assert cleaned["deletedHistoryEntries"] == 1
        gone = await call.refusal("get-test-workspace", workspaceId=two["workspaceId"])
        assert "retention" in gone
        assert "list-workspaces" in gone
    async with served(TDD_MCP_WORKSPACE_RETENTION_HOURS="0.000001") as call:
        assert (await call("list-workspaces"))["total"] == 0
    assert (base / "workspaces/old/a.ts").read_text() == "theirs"
    assert "WARNING TDD_MCP_TIMEOUT is not a setting" in Path("serve.log").read_text()


async def test_a_name_that_leads_elsewhere_is_refused():
    async with served() as call:
        for name in (
            "../a.ts",
            "/tmp/a.ts",
            "a/../../b.ts",
            "C:\\a.ts",
            "",
            "node_modules/a.ts",
            "a\0.ts",
            "add.test.ts/a.ts",
        ):
            assert await call.refusal(
                "run-test", implementationFile=file(name, ADD), testFile=file("add.test.ts", ADDS)
            )
        assert (await call("list-workspaces"))["total"] == 0


async def test_a_python_run_that_ends_early_is_not_green_and_unused_code_is_not_covered():
    tests = (
        "import pytest\ndef test_a(): print('mine')\ndef test_b(): pytest.exit('enough', 0)\ndef test_c(): "
        "assert 0\n"
    )
    async with served("--toolset", "tdd") as call:
        ran = await call.run(tests, PY_ADD, "py")

    assert ran["status"] == "failed"
    assert ran["coverage"]["lines"] == 0
    assert ran["output"].strip() == "mine"
    assert "enough" in str(ran)


async def test_a_python_test_can_start_its_server_over_stdio():
    server = "from mcp.server.mcpserver import MCPServer\nif __name__ == '__main__': MCPServer('a').run()\n"
    tests = """
        import sys, pytest
        from mcp import Client, StdioServerParameters
        from mcp.client.stdio import stdio_client

        @pytest.mark.parametrize("python", ["python", sys.executable])
        async def test_lists(python):
            async with Client(stdio_client(StdioServerParameters(command=python, args=["add.py"]))) as client:
                assert (await client.list_tools()).tools == []
    """
    async with served() as call:
        result = await call.run(tests, server, "py")
    assert [test["status"] for test in result["tests"]] == ["passed", "passed"], result


async def test_a_python_failure_inside_a_task_group_leads_the_summary():
    tests = """
        import anyio

        async def test_adds():
            async with anyio.create_task_group(), anyio.create_task_group():
                assert 2 + 3 == 6
    """
    async with served("--toolset", "tdd") as call:
        (test,) = (await call.run(tests, PY_ADD, "py"))["tests"]
    assert "test_adds: AssertionError: assert (2 + 3) == 6" in call.summary
    assert "test_add.py" in test["stack"]
