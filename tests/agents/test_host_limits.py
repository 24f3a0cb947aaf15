"""The limits that `check` holds a server to, against what the pinned CLIs really send to a model."""

import json

import pytest

from mcprig.core.hosts import HOSTS, ROOM_FOR_SERVER_NAME
from tests.agents.support import write_for_clis
from tests.agents.test_clis import run_with
from tests.engine.evals.support import expects, part
from tests.support import command

SERVER = {"command": command("legacy", "at_the_limits_of_hosts", "one_page")}


def last_request(scripted, agent, *calls):
    model = scripted(part(".", *({"call": name, "with": {"size": size}} for name, size in calls), "Done."))
    write_for_clis(model, {"Write": expects(mentions="Done")}, server=SERVER)
    run_with(agent)
    return model.requests[-1]


def longest_name_in(tools):
    """As it would be with a server's name of the length that we leave room for."""
    return max(len(name) for name in tools if set(name) == {"n"}) + len("sut") - ROOM_FOR_SERVER_NAME


@pytest.mark.slow
def test_claude_code(scripted):
    host = HOSTS["claude-code"]
    limits = {"write": host.result_characters, "write_more": host.declared_result_characters}
    calls = [(name, limit + more) for name, limit in limits.items() for more in (1, -100)]
    request = last_request(scripted, "claude-code", *calls)
    tools = {tool["name"].removeprefix("mcp__sut__"): tool for tool in request["tools"]}
    blocks = [
        block for message in request["messages"] for block in message["content"] if "tool_use_id" in block
    ]

    assert longest_name_in(tools) == host.name_length
    assert tools["fits"]["description"] == "é" * (host.description_characters - 1) + "."
    assert "truncated" in tools["too_long"]["description"]
    assert "odd_property" not in tools
    assert "anyOf" not in tools["union"]["input_schema"]
    assert ["END" in json.dumps(block) for block in blocks] == [False, True, False, True]


@pytest.mark.slow
def test_claude_code_counts_embedded_and_structured_data(scripted):
    limit = HOSTS["claude-code"].result_characters
    calls = [(name, limit + more) for name in ("embed", "data") for more in (1, -500)]
    request = last_request(scripted, "claude-code", *calls, ("both", limit * 2))
    *sized, both = (
        json.dumps(block)
        for message in request["messages"]
        for block in message["content"]
        if "tool_use_id" in block
    )

    assert ["END" in block for block in sized] == [False, True, False, True]
    assert "DATA" in both
    assert "tea" not in both


@pytest.mark.slow
def test_codex(scripted):
    (namespace,) = (tool for tool in last_request(scripted, "codex")["tools"] if tool["name"] == "mcp__sut")
    tools = {tool["name"]: tool for tool in namespace["tools"]}

    assert longest_name_in(tools) == HOSTS["codex"].name_length
    assert tools.keys() >= {"dotted_name", "odd_property", "union"}
    assert tools["too_long"]["description"].endswith("😀")
