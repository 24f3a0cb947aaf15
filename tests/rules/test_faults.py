"""Every rule against a server with just that fault, and against its healthy twin."""

import pytest

from mcprig.core.registry import RuleKind
from mcprig.planning.registry import load_registry
from tests.servers.variants import FAULTS, load
from tests.support import mcprig, named, processes_in, quick_if

load()
CHECKED = {name: fault for name, fault in FAULTS.items() if fault.by == "check"}
FIRST_OF_ITS_RULE = {fault.rule: name for name, fault in reversed(CHECKED.items())}
TWINS = {(fault.over, fault.eras, fault.flags) for fault in CHECKED.values()}
TWINS |= {("stdio", "both", ()), ("http", "both", ()), ("sse", "legacy", ())}


def test_every_rule_has_a_faulty_server():
    rules = {rule.id for rule in load_registry().rules.values() if rule.kind is RuleKind.PROTOCOL}

    assert {fault.rule for fault in FAULTS.values()} == rules


@pytest.mark.parametrize("name", [quick_if(name in FIRST_OF_ITS_RULE.values(), name) for name in CHECKED])
def test_a_fault_is_one_finding_that_names_its_cause(name, folder):
    fault = FAULTS[name]
    with named(fault.over, fault.eras, name) as server:
        run = mcprig("check", "--json", *fault.flags, *server)

    found = [
        each
        for each in run.findings()
        if not {each["rule"], "{rule} {level}".format(**each)} & {*fault.beside}
    ]
    assert [(finding["rule"], finding["level"]) for finding in found] == [(fault.rule, fault.level)], found
    (finding,) = found
    assert fault.says in finding["message"]
    assert finding["subject"] == fault.subject
    assert finding["fix"]
    assert set(finding["trials"]) <= set(run.verdicts())
    assert run.code == (fault.code or (3 if finding["blame"] != "server" else int(fault.level == "error")))
    assert run.peak_mb < 300
    assert processes_in(folder) == []


@pytest.mark.parametrize(("over", "eras", "flags"), sorted(TWINS), ids=str)
def test_the_healthy_twin_has_no_finding_at_all(over, eras, flags):
    with named(over, eras) as server:
        run = mcprig("check", "--json", "--strict", *flags, *server)

    assert run.findings() == []
    assert run.code == 0
    unused = [] if "run" in flags else ["add"] if "--deny-tool" in flags else ["wipe"]
    assert run.json["coverage"]["tools"] == {
        "listed": 2,
        "used": 2 - len(unused),
        "only_errors": 0,
        "unused": unused,
    }


def test_the_twin_of_a_server_with_broken_authorization_passes():
    with named("http", "both", "needs_token") as server:
        run = mcprig("check", "--json", "--bearer-env", "TOKEN", *server, env={"TOKEN": "right-token-1"})

    assert run.code == 0
    assert run.findings() == []
    assert run.verdicts()["authorization/authorization"] == "passed"


@pytest.mark.parametrize(
    ("over", "eras", "name"),
    [
        ("http", "legacy", "does_not_allow_delete"),
        ("http", "legacy", "behind_a_balancer"),
        ("http", "legacy", "ends_a_session_before_its_first_call"),
        ("stdio", "both", "runs_a_task"),
        ("http", "both", "runs_a_task"),
        ("stdio", "both", "asks_politely"),
        ("http", "both", "asks_politely"),
        ("http", "modern", "mirrors_a_region"),
        ("stdio", "both", "refuses_early_polls"),
        ("stdio", "modern", "signs_its_state"),
        ("stdio", "modern", "has_tasks_and_no_subscriptions"),
        ("stdio", "legacy", "completes_its_elicitation"),
        ("stdio", "both", "comes_close_to_each"),
        ("stdio", "both", "gives_ordinary_advice"),
    ],
)
def test_what_the_specification_allows_passes(over, eras, name):
    with named(over, eras, name) as server:
        run = mcprig("check", "--json", "--strict", *server)

    assert [finding for finding in run.findings() if finding["level"] != "info"] == []
    assert run.code == 0
    assert run.json["coverage"]["tools"]["unused"] == ["wipe"]
    assert run.json["coverage"]["tools"]["only_errors"] == 0


def test_an_ordinary_failure_is_not_taken_for_a_bug():
    with named("stdio", "legacy", "fails_for_ordinary_reasons") as server:
        run = mcprig("check", "--json", "--strict", *server)

    assert run.findings() == []
    assert run.json["coverage"]["tools"]["only_errors"] == 5


@pytest.mark.parametrize(
    ("over", "name", "advice"),
    [
        ("http", "serves_only_its_first_client", "a new transport"),
        ("sse", "has_read_the_body_of_a_message", "req.body"),
        ("http", "has_read_the_body_of_a_request", "req.body"),
    ],
)
def test_a_refusal_by_the_http_layer_gets_advice_of_its_own(over, name, advice):
    with named(over, "legacy", name) as server:
        (finding,) = mcprig("check", "--json", *server).findings()

    assert advice in finding["fix"]


@pytest.mark.parametrize(("glob", "unused"), [("wpie", ["wipe"]), ("WIP*", ["wipe"]), ("delete_*", [])])
def test_a_misspelt_deny_still_holds_back_a_writing_tool(glob, unused):
    with named("stdio", "legacy") as server:
        run = mcprig("check", "--json", "--probe", "tools", "--tools", "run", "--deny-tool", glob, *server)

    assert run.json["coverage"]["tools"]["unused"] == unused
