"""What the probes of tasks and elicitation may call, and what they leave alone."""

from pathlib import Path

import pytest

from tests.servers.faults_tokens import WITH_TOKEN
from tests.support import mcprig, named, need, stdio

OTHER = ("--other-bearer-env", "OTHER")


def test_a_server_with_neither_gets_no_trial_and_no_start_more():
    run = mcprig("check", "--json", *stdio("legacy", "logged"))

    assert [name for name in run.by_name() if "task" in name or "elicit" in name] == []
    assert len(Path("starts").read_text().split()) == 2


@pytest.mark.parametrize(("flags", "answers"), [((), None), (("--tools", "run"), ["decline"])])
def test_a_writing_tool_is_asked_only_if_allowed_and_is_never_told_yes(flags, answers):
    server = stdio("modern", "asks_before_it_deletes")
    run = mcprig("check", "--json", "--strict", "--probe", "lists", "--probe", "elicitation", *flags, *server)

    assert run.code == 0
    assert (Path("answers").read_text().split() if Path("answers").exists() else None) == answers


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_a_tool_that_writes_before_it_asks_writes_once(era):
    run = mcprig("check", "--json", "--allow-tool", "confirm", *stdio(era, "saves_a_draft_and_then_asks"))

    assert Path("drafts").read_text().split() == ["draft"]
    assert run.by_name()["decline call confirm"] == "skipped"


def test_in_the_sandbox_a_writing_tool_gets_every_trial():
    need("bwrap")
    flags = ("--deep", "--probe", "tools", "--probe", "elicitation")
    run = mcprig("check", "--json", *flags, *stdio("legacy", "asks_before_it_deletes"))

    assert run.by_name()["decline call confirm"] == "passed"
    assert not Path("answers").exists()


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_a_writing_tool_runs_as_one_task_and_only_if_allowed(era):
    with named("http", era, "has_tasks_of_all_kinds") as server:
        only = ("--tools", "none", "--allow-tool", "double")
        run = mcprig("check", "--json", "--strict", *only, *server)
        statuses = mcprig("call", "statuses", *server).out

    assert (run.code, statuses.split().count("completed"), "cancelled" in statuses) == (0, 1, False)
    assert (run.by_name()["ended task"], run.by_name()["running task"]) == ("passed", "skipped")


@pytest.mark.parametrize(("eras", "name"), [("both", "asks_in_a_task"), ("legacy", "requires_a_login_first")])
def test_a_sound_way_to_ask_has_no_finding(eras, name):
    run = mcprig("check", "--json", *stdio(eras, name))

    assert run.findings() == []
    assert run.by_name()["decline call confirm"] == ("passed" if name == "asks_in_a_task" else "skipped")


@pytest.mark.parametrize("era", ["legacy", "modern"])
@pytest.mark.parametrize(
    ("name", "is_shared"), [("shares_tasks_between_users", True), ("keeps_tasks_by_user", False)]
)
def test_another_users_token_gets_no_task(era, name, is_shared):
    with named("http", era, name) as server:
        flags = ("--probe", "task-access", *WITH_TOKEN, *OTHER)
        run = mcprig("check", "--json", *flags, *server, env={"OTHER": "right-token-2"})

    found = run.findings("tasks-isolated")
    assert [
        ("the token of OTHER" in each["message"], "--other-bearer-env" in each["reproduce"]) for each in found
    ] == [(True, True)] * is_shared
    assert run.by_name()["another client's task"] == ("failed" if is_shared else "passed")


def test_a_whole_challenge_for_a_scope_is_only_an_obstacle():
    with named("http", "legacy", "challenges_for_a_scope") as server:
        run = mcprig("check", "--json", "--probe", "tools", *WITH_TOKEN, *server)

    assert (run.code, [each["rule"] for each in run.findings()]) == (3, ["access-granted"])
