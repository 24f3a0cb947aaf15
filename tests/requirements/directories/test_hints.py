"""Hints against behaviour, in the sandbox."""

import json
from pathlib import Path

import pytest

from tests.published.install import offline
from tests.support import mcprig, stdio

DEEP = ("ready", "--for", "claude", "--for", "chatgpt", "--deep", "--json", "--timeout", 2)


@pytest.fixture(autouse=True)
def sandbox():
    offline()


@pytest.mark.slow
def test_true_hints_are_met():
    run = mcprig(*DEEP, *stdio("legacy", "has_true_hints"))

    assert run.code == 0, run.findings()
    own = [item for each in run.json["checklists"] for item in each["items"] if "hints-match" in item["rule"]]
    assert [item["status"] for item in own] == ["met", "met"]


def test_a_contradiction_names_its_tool_and_no_evidence_is_unknown():
    Path("notes.txt").write_text("kept")
    run = mcprig(*DEEP, "--submission", "draft.json", *stdio("legacy", "has_false_hints"))

    table = {each["tool"]: each for each in run.json["hints"]}
    assert {name: [hint["standing"] for hint in each["hints"]] for name, each in table.items()} == {
        "peek": ["contradicted", "unknown", "agrees"],
        "tidy": ["agrees", "contradicted", "agrees"],
        "close": ["agrees", "contradicted", "agrees"],
        "erase": ["agrees", "contradicted", "unknown"],
        "fetch": ["agrees", "agrees", "contradicted"],
        "revoke": ["agrees", "contradicted", "agrees"],
        "create_user": ["doubtful", "unknown", "agrees"],
        "remove_post": ["agrees", "doubtful", "agrees"],
        "get_logs": ["agrees"] * 3,
        "search": ["unknown", "unknown", "agrees"],
        "own_account": ["agrees", "agrees", "doubtful"],
        "undeclared": ["undeclared"] * 3,
        "delete_old": ["unknown", "unknown", "undeclared"],
        "provision": ["unknown", "unknown", "agrees"],
        "get_report": ["doubtful", "agrees", "agrees"],
        "add_up": ["unknown"] * 3,
        "refuses": ["unknown"] * 3,
        "stops_early": ["unknown", "unknown", "agrees"],
    }
    assert table["tidy"]["annotations"] == {
        "readOnlyHint": False,
        "destructiveHint": True,
        "openWorldHint": True,
    }
    assert table["own_account"]["annotations"]["openWorldHint"] is False
    assert table["delete_old"]["annotations"] == {"openWorldHint": True}
    assert table["tidy"]["observed"] == ["DELETE https://api.example.com/users/1"]

    def named(rule, level="error"):
        return {each["subject"] for each in run.findings(rule) if each["level"] == level}

    assert run.code == 1
    assert named("claude-hints-match-behaviour") == {"peek", "tidy", "close", "erase", "revoke"}
    assert named("claude-hints-match-behaviour", "warning") == {"create_user", "remove_post"}
    assert named("chatgpt-hints-match-behaviour") == {"peek", "tidy", "close", "erase", "revoke", "fetch"}
    assert run.findings("read-only-hint-true") == []
    assert Path("notes.txt").read_text("utf-8") == "kept"

    drafted = json.loads(Path("draft.json").read_text("utf-8"))["tools"]
    assert drafted["tidy"]["annotations"] == table["tidy"]["annotations"]
    assert (
        "DELETE https://api.example.com/users/1"
        in drafted["tidy"]["justifications"]["destructive_justification"]
    )
    assert all(each.startswith("TODO") for each in drafted["add_up"]["justifications"].values())
