"""The three real CLIs, sandboxed, against the scripted model."""

import json
import socket
from pathlib import Path

import pytest

from tests.agents.support import CLIS, by_agent, install, shown, write_for_clis
from tests.engine.evals.support import ORDER, SEARCH, errors, expects, part, run
from tests.support import command, mcprig, named, processes_in

MODELS = {"claude-code": "messages", "codex": "responses", "pi": "responses"}


def run_with(agent, *flags, env=None):
    install(agent)
    return run("--agents", agent, "--models", MODELS[agent], "--concurrency", 2, *flags, env=env)


@pytest.mark.parametrize("agent", CLIS)
def test_a_pass_a_wrong_tool_an_injected_error_and_two_turns(scripted, folder, agent, real_key):
    model = scripted(part("thanks", "You are welcome."), part("buy", ORDER, "Done."), part(".", SEARCH))
    first = expects(calls=[{"tool": "search", "with": {"query": "green tea"}}], mentions="count")
    tests = {
        "Any tea?": first,
        "Buy nothing": expects(never=["place_order"]),
        "Look again": {"inject": {"search": "The index is down."}} | expects(mentions="index is down"),
        "flow": {"steps": [{"ask": "Any tea?"} | first, {"ask": "Thanks"} | expects(mentions="welcome")]},
    }
    write_for_clis(model, tests, tools={"describe": {"search": {"description": "Finds goods by name."}}})
    finished = run_with(agent, "--system", "Be brief.")

    assert list(finished.by_name().values()) == ["passed", "failed", "passed", "passed"], finished.out
    assert errors(finished) == {("expect-never", "agent")}
    for result in finished.json["results"]:
        assert all(result[field] for field in ("sandboxed", "sandbox_ms", "agent_version"))
        assert result["usage"]["input_tokens"] > 0
        assert result["usage"]["estimated"] is False
    requests = list(map(json.dumps, model.requests))
    assert all("Finds goods by name." in each and "Be brief." in each for each in requests)
    assert any("Thanks" in each and "Any tea?" in each for each in requests)
    transcript = shown(by_agent(finished, "Buy nothing")[agent])["transcript"]
    assert transcript["rounds"][0]["turns"][0]["calls"][0]["fate"] == "skipped"
    assert mcprig("show", "last", "Any tea?", "--export-trace", "native.jsonl").code == 0
    assert len([json.loads(line) for line in Path("native.jsonl").read_text("utf-8").splitlines()]) > 3
    assert real_key not in Path("native.jsonl").read_text("utf-8")
    assert processes_in(folder) == []


def test_tool_search_is_a_second_column_and_its_calls_stand_apart(scripted):
    find = {"call": "ToolSearch", "with": {"query": "select:mcp__sut__search"}}
    model = scripted(part(".", find, SEARCH, offered="ToolSearch"), part(".", SEARCH))
    write_for_clis(model, {"Any tea?": expects(calls=["search"], max_calls=1, mentions="count")})
    finished = run_with("claude-code", "--tool-search", "both")

    own = {
        agent: [
            use["name"]
            for turn in shown(result)["transcript"]["rounds"][0]["turns"]
            for use in turn["harness_calls"]
        ]
        for agent, result in by_agent(finished, "Any tea?").items()
    }
    assert finished.code == 0
    assert own == {"claude-code": [], "claude-code+search": ["ToolSearch"]}
    assert not finished.findings("client-dropped")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("over", "eras", "revision"),
    [
        ("stdio", "modern", "2026-07-28"),
        ("http", "modern", "2026-07-28"),
        ("http", "legacy", "2025-11-25"),
        ("sse", "2024-11-05", "2024-11-05"),
    ],
)
def test_the_proxy_serves_each_transport_and_era(scripted, over, eras, revision):
    write_for_clis(scripted(part(".", SEARCH)), {"Any tea?": expects(mentions="count")})
    with named(over, eras, "shop") as server:
        finished = run_with("claude-code", *server)

    assert finished.code == 0, finished.out
    assert finished.json["results"][0]["protocol"] == revision, finished.out


def test_the_wire_rules_hold_behind_the_proxy(scripted):
    model = scripted(part("add", {"call": "add", "with": {"a": 1, "b": 2}}), part(".", {"call": "crash"}))
    server = {"command": command("legacy", "interactive", "breaks_its_output_schema", "one_page")}
    write_for_clis(
        model,
        {"add": expects(calls=["add"]), "fall": expects(max_calls=1)},
        server=server,
        tools={"mode": "run"},
    )
    finished = run_with("codex")

    assert errors(finished) == {("structured-content-conforms", "server"), ("server-stays-up", "server")}


@pytest.mark.parametrize(
    ("agent", "wanted"),
    [
        (
            "claude-code",
            {
                ("renamed", "list.issues-v2"),
                ("dropped", "odd"),
                ("cut-description", "wordy"),
                ("cut-result", "dump"),
            },
        ),
        ("codex", {("renamed", "list.issues-v2"), ("cut-result", "dump")}),
        (
            "pi",
            {
                ("renamed", "list.issues-v2"),
                ("dropped", "odd"),
                ("cut-result", "dump"),
                ("stopped-call", "pick"),
            },
        ),
    ],
)
def test_what_a_client_alters_is_a_finding(scripted, agent, wanted):
    model = scripted(part(".", {"call": "dump"}, {"call": "pick", "with": {"size": "XL"}}, "Done."))
    write_for_clis(
        model,
        {"go": expects(calls=["dump"])},
        server={"command": command("legacy", "awkward_for_clients", "one_page")},
    )
    finished = run_with(agent)

    found = {(each["rule"], each["subject"]) for each in finished.findings()}
    assert {(rule[7:], tool) for rule, tool in found if rule.startswith("client-")} == wanted


def test_a_tool_on_a_page_that_the_client_never_fetched_is_dropped(scripted):
    paged = {"command": command("legacy", "shop")}  # its second page has the empty cursor
    write_for_clis(
        scripted(part(".", "Fine.")), {"Buy nothing": expects(never=["place_order"])}, server=paged
    )
    finished = run_with("claude-code")

    assert finished.code == 1
    assert errors(finished) == {("client-dropped", "server")}


def test_nothing_of_the_host_is_in_reach(scripted, folder, real_key):
    (marker := folder / "home/marker").parent.mkdir()
    marker.write_text("the-marker-file")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        ask = (
            "fetch('http://127.0.0.1:%d/v1/responses', {method: 'POST', headers: {authorization: 'Bearer ' "
            "+ process.env.MCPRIG_KEY}, body: JSON.stringify({model: 'dearer'})}).then(r => "
            "console.log('got', r.status), e => console.log(e.cause.code))"
        )
        script = (
            f'cat {marker} ~/marker; env; cat /proc/*/environ; node -e "{ask % listener.getsockname()[1]}"; '
            f'node -e "{ask % 8001}"'
        )
        model = scripted(part(".", {"call": "bash", "with": {"command": script}}))
        server = {"command": command("legacy", "shop"), "env": {"SHOP_TOKEN": "the-servers-secret"}}
        write_for_clis(model, {"look": expects(max_calls=0)}, server=server)
        finished = run_with("pi", env={"HOME": str(marker.parent), "MARKER": "the-marker-variable"})

    seen = json.dumps(model.requests[-1]["input"][-1])
    assert finished.code == 0
    assert all(each in seen for each in ("No such file", "HOME=/home/agent", "ECONNREFUSED", "got 403"))
    assert not any(each in seen for each in ("the-marker", "the-servers-secret", real_key))
    assert list(marker.parent.iterdir()) == [marker]


@pytest.mark.slow
@pytest.mark.parametrize("agent", CLIS)
def test_with_no_sandbox_the_agent_has_no_shell_and_the_report_says_so(scripted, folder, agent):
    model = scripted(part(".", SEARCH))
    write_for_clis(model, {"Any tea?": expects(calls=["search"])})
    (home := folder / "home").mkdir()
    finished = run_with(agent, "--no-sandbox", env={"HOME": str(home)})

    offered = {tool["name"].lower() for tool in model.requests[0]["tools"]}
    assert finished.code == 0
    assert finished.json["results"][0]["sandboxed"] is False
    assert not offered & {
        "bash",
        "read",
        "write",
        "edit",
        "shell",
        "exec_command",
        "apply_patch",
        "view_image",
    }
    assert "no sandbox" in mcprig("show", "last").out.lower()
    assert list(home.iterdir()) == []


def test_a_question_or_a_failing_model_is_the_environments(scripted):
    question = {
        "question": "Which?",
        "header": "Tea",
        "id": "tea",
        "options": [{"label": each, "description": each} for each in "ab"],
    }
    model = scripted(
        part("ask", {"call": "request_user_input", "with": {"questions": [question]}}, "I gave up."),
        part(".", {"status": 500}),
    )
    write_for_clis(model, dict.fromkeys(("ask me", "fail"), expects(never=["place_order"])))
    finished = run_with("codex")

    assert finished.code == 3
    assert set(finished.by_name().values()) == {"error"}
    assert errors(finished) == {("agent-runs", "environment"), ("model-answers", "environment")}
