"""`ready`, for a coding agent."""

import json
from pathlib import Path

import pytest

from tests.actions.ready.launcher import KEY, write_package
from tests.serve.support import served
from tests.support import command, mcprig


@pytest.mark.asyncio
async def test_a_coding_agent_gets_the_checklist_and_can_read_it_again():
    program, *args = command("legacy")
    async with served("--toolset", "bench") as call:
        result = await call("check_readiness", targets=["claude"], command=program, args=args)
        assert call.summary.startswith("FAILED. Errors: 1. Warnings: 0. claude-tool-titles: it has no title")
        assert "truncated" not in result
        assert (await call.whole(await call("get_run")))["checklists"] == result["checklists"]
        await call("check_readiness", targets=["chatgpt"], submission="s.json", command=program, args=args)
        assert list(json.loads(Path("s.json").read_text())["tools"]) == ["add", "wipe"]
        assert "it has no package.json" in await call.refusal("check_readiness")

    (checklist,) = result["checklists"]
    items = mcprig("show", "previous", "--json").json["checklists"][0]["items"]
    not_checked = [rule for group in checklist["notChecked"] for rule in group["rules"]]
    assert [each["rule"] for each in checklist["notMet"]] == ["claude-tool-titles"]
    assert len(items) == sum(
        map(len, [not_checked, *(checklist[key] for key in ("met", "notMet", "forAPerson"))])
    )


@pytest.mark.slow
@pytest.mark.asyncio
async def test_a_package_is_built_through_serve_only_if_its_manager_is_allowed():
    write_package()
    asked = {"path": "notes", "args": ["--serve"], "env": {"API_KEY": KEY}}
    async with served("--toolset", "bench", "--allow-command", "node") as call:
        assert "--allow-command forbids 'npm'" in await call.refusal("check_readiness", **asked)
    async with served("--toolset", "bench") as call:
        result = await call("check_readiness", **asked)
    assert (result["verdict"], result["checklists"][0]["target"]) == ("passed", "package")
    assert KEY not in json.dumps(result)
