"""`suggest`, `review` and `tune`."""

import json
import sys
from pathlib import Path

import pytest

from mcprig.advice.plain_review import notes_on_set, notes_on_tool
from mcprig.advice.review import SET_ASPECTS, TOOL_ASPECTS
from mcprig.store.index import TrialIndex
from tests.engine.evals.support import SEARCH, expects, part, run, write
from tests.support import mcprig, stdio

SHOP = stdio("legacy", "shop")
CALLS = expects(calls=["search"])


def as_default(model):
    return {"MCPRIG_MODEL": "llamacpp", "LLAMACPP_BASE_URL": model.url}


def test_suggested_tests_are_held_against_the_catalog_and_run(scripted):
    ideas = [
        {
            "name": "tea",
            "prompt": "Find green tea for ${5}",
            "must_call": "search",
            "arguments": '{"query": "green tea", "limit": 0, "colour": 1}',
        },
        {"name": "tea", "prompt": "Only looking", "must_not_call": "place_order"},
        {"prompt": "Cancel it", "must_call": "cancel_order"},
    ]
    model = scripted(part(".", {"say": {"tests": ideas}}, system="You write tests"), part(".", SEARCH))
    assert mcprig("suggest", *SHOP).code == 3
    suggested = mcprig("suggest", "--json", *SHOP, env=as_default(model))

    assert suggested.code == 0
    assert suggested.json["tests"] == 2
    assert len(suggested.json["warnings"]) == 4
    assert suggested.json["warnings"][-1] == "no suggested test calls get_order, place_order"
    assert run(env=as_default(model)).by_name() == {"tea": "passed", "tea (2)": "passed"}
    assert mcprig("suggest", *SHOP, env=as_default(model)).code == 2


@pytest.mark.slow
def test_review_rates_each_tool_and_the_set_and_gives_the_plain_part_with_no_model(scripted):
    def rated(aspects, **more):
        return {"say": {"ratings": {name: {"score": 2, "reason": "Thin."} for name in aspects}} | more}

    rewrite = {"description": "Find products.", "parameters": [{"name": "query", "description": "Words."}]}
    model = scripted(part("<siblings>", rated(TOOL_ASPECTS, **rewrite)), part(".", rated(SET_ASPECTS)))
    plain = mcprig("review", "--json", *SHOP)
    full = mcprig("review", "--json", *SHOP, env=as_default(model)).json

    assert plain.code == 0
    assert plain.json["score"] is None
    assert all(tool["notes"] for tool in plain.json["tools"])
    assert full["score"] == 2
    assert list(full["ratings"]) == list(SET_ASPECTS)
    assert list(full["tools"][0]["ratings"]) == list(TOOL_ASPECTS)
    assert [list(tool["rewrite"].get("params", {})) for tool in full["tools"]] == [["query"], [], []]
    assert "2.0 of 5" in mcprig("review", *SHOP, env=as_default(model)).out
    assert mcprig("review", *SHOP, env=as_default(scripted(part(".", "No.")))).code == 3


def test_the_plain_review_is_silent_on_a_good_tool():
    good = {
        "description": "Find the products whose name contains the query, cheapest first.",
        "annotations": {"readOnlyHint": True},
        "inputSchema": {"properties": {"query": {}}},
    }
    assert [*notes_on_tool("search", good), *notes_on_set({"search": good})] == []
    assert len(list(notes_on_set({"find_one": good, "findAll": good}))) == 2


def test_a_parameter_may_be_described_by_its_type_or_by_a_branch():
    named, null = {"$ref": "#/$defs/Filter"}, {"type": "null"}
    properties = {
        "a1": named,
        "a2": {"anyOf": [named, null]},
        "a3": {"anyOf": [{"type": "string", "description": "A colour."}, null]},
        "a4": {"anyOf": [{"$ref": "#/$defs/Bare"}, null]},
    }
    schema = {"properties": properties, "$defs": {"Filter": {"description": "What to keep."}, "Bare": {}}}
    assert "Nothing says what these parameters mean: a4." in notes_on_tool("find", {"inputSchema": schema})


BREAKS_ON_PAGE_TWO = """
import json, sys
for request in map(json.loads, sys.stdin):
    reply = {"error": {"code": -32601, "message": "no such method"}}
    if request["method"] == "initialize":
        info = {"serverInfo": {"name": "half", "version": "1"}}
        reply = {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, **info}}
    elif "cursor" in request.get("params", {}):
        reply = {"error": {"code": -32603, "message": "db down"}}
    elif request["method"] == "tools/list":
        reply = {"result": {"tools": [{"name": "one", "inputSchema": {"type": "object"}}], "nextCursor": "2"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


@pytest.mark.parametrize("command", ["review", "suggest"])
def test_a_list_that_broke_off_is_not_taken_for_all_the_tools(scripted, command):
    model = scripted(part(".", {"status": 500}))
    Path("half.py").write_text(BREAKS_ON_PAGE_TWO)
    half = mcprig(command, "--json", "--", sys.executable, "half.py", env=as_default(model))
    assert half.code == 1
    assert "db down" in half.json["findings"][0]["message"]
    assert model.requests == []


@pytest.mark.slow
def test_the_advice_after_a_providers_error_says_which_command_can_resume(scripted):
    busy = mcprig(
        "review", "--json", "--retries", 0, *SHOP, env=as_default(scripted(part(".", {"status": 500})))
    )
    assert "`mcprig run` has --resume" in busy.json["reason"]


def tune(scripted, tests, helps):
    """The model calls the tool only for requests that `helps` fits, and once it is described anew."""
    proposal = {"say": {"rewrites": [{"tool": "search", "description": "Finds products.", "parameters": []}]}}
    model = scripted(
        part(".", proposal, system="Rewrite the descriptions"),
        part(helps, SEARCH, offered="Finds products"),
        part(".", "No."),
    )
    write(model, {f"request-{number}.": CALLS for number in range(tests)})
    return model, mcprig("tune", "--json", "--candidates", 2)


@pytest.mark.slow
def test_tune_offers_a_rewrite_that_wins_on_tests_that_the_proposer_never_saw(scripted):
    model, tuned = tune(scripted, 10, ".")
    (proposing,) = (json.dumps(each) for each in model.requests if "response_format" in each)

    assert tuned.code == 0
    assert tuned.json["outcome"] == "improved"
    assert tuned.json["confirmation"]["tests"] == 5
    assert [(each["tool"], each["new"]) for each in tuned.json["rewrites"]] == [("search", "Finds products.")]
    assert [
        case.partition("::")[2] in proposing for case in tuned.json["choosing"] + tuned.json["held_out"]
    ] == [True] * 5 + [False] * 5

    only_those = "|".join(case.partition("::")[2] for case in tuned.json["choosing"])
    _, overfitted = tune(scripted, 10, only_those)
    assert overfitted.json["outcome"] == "nothing-helped"
    assert overfitted.json["rewrites"] == []
    assert overfitted.json["candidates"][0]["new_rate"] == 1


@pytest.mark.slow
def test_a_run_with_rewrites_is_not_taken_for_the_servers_own_result(scripted):
    _, tuned = tune(scripted, 10, ".")
    baseline, _, before, after = tuned.json["runs"]
    held_out = tuned.json["held_out"][0]
    index = TrialIndex()
    try:
        assert len(index.failing(str(Path.cwd()))) == 10
        assert index.latest(held_out)[0] == before
        assert [header.id for header, _ in index.recent(held_out.partition("::")[0], 0, 9)] == [
            before,
            baseline,
        ]
    finally:
        index.close()
    assert mcprig("show", "last", "--json").json["verdict"] == "failed"
    assert mcprig("show", after, "--json").json["verdict"] == "passed"
    assert mcprig("runs").out.count("with rewritten descriptions") == 2


def test_tune_says_when_there_are_too_few_tests_before_it_spends_anything(scripted):
    model, tuned = tune(scripted, 5, ".")
    assert tuned.code == 3
    assert tuned.json["outcome"] == "too-few-tests"
    assert model.requests == []


def test_tune_refuses_a_client_that_is_run_by_hand(scripted):
    write(scripted(), {"Any tea?": expects(calls=["search"])})
    refused = mcprig("tune", "--agents", "manual")
    assert refused.code == 2
    assert "cannot use the agent `manual`" in refused.err
