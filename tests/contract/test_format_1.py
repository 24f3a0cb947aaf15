"""What the first release stored opens whole. The files in format_1/ are never made anew."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import mcprig as library
from mcprig.core.jsonvalue import projected
from mcprig.core.results import TrialResult, Verdict
from tests.support import MCPRIG, ON_PATH, ROOT, mcprig
from tests.web.support import Visitor


@pytest.fixture(autouse=True)
def stored(folder):
    shutil.copytree(Path(__file__).with_name("format_1"), folder, dirs_exist_ok=True)
    for dump, path in (
        ("history.sql", ".mcprig/history.db"),
        ("workspaces.sql", "workspaces/mcprig-workspaces.db"),
    ):
        Path(path).parent.mkdir()
        with closing(sqlite3.connect(path)) as database:
            database.executescript(Path(dump).read_text(encoding="utf-8"))


def then(name):
    return json.loads(Path(name).read_bytes())


def assert_still_holds(now, before):
    assert projected(now, before) == before  # fields may be added


def test_its_history(ui):
    assert_still_holds(mcprig("show", "--json").json, then("report.json"))
    assert_still_holds(mcprig("show", "last", "judged", "--json").json, then("trial.json"))
    assert "judged" in Visitor(ui()).get(f"/runs/{then('report.json')['run']}")[1]
    assert mcprig("regrade", "--threshold", 0.3, "--json").by_name()["judged"] == "passed"


def test_its_spec_snapshot_recording_and_report():
    shutil.copy(ROOT / "examples/notes_server.py", "server.py")
    Path("script.yaml").write_text("replies: [{steps: [{status: 500}]}]")
    again = mcprig("run", "--replay", "--json", "--baseline", "report.json", env=ON_PATH | {"CI": "true"})

    assert again.by_name() == {"snapshot": "passed", "wrong": "skipped", "judged": "skipped"}


def test_its_workspace():
    before, kept = then("workspace.json"), {"TDD_MCP_AUTO_CLEANUP_ON_START": "false"}
    with library.connect([*MCPRIG, "serve", "--toolset", "tdd"], inherit_env=True, env=kept) as server:
        workspace = server.call("get-test-workspace", workspaceId=before["workspace"]["workspaceId"]).data
        result = server.call("get-test-run-details", historyId=before["result"]["historyId"]).data

    del before["workspace"]["lastUsed"]  # which is now
    assert_still_holds({"workspace": workspace, "result": result}, before)


@pytest.mark.parametrize(
    ("verdict", "reason", "status"),
    [
        ("error", "it was stopped on request", "stopped"),
        ("error", "its run was killed before it ended", "stopped"),
        ("skipped", "not run, after a failure with --bail", "not_run"),
    ],
)
def test_the_stored_reasons_that_give_a_trial_its_status(verdict, reason, status):
    assert TrialResult(id="a", case="a", name="a", verdict=Verdict(verdict), reason=reason).status == status
