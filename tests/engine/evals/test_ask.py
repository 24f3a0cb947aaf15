"""`ask:` tests, through the real SDKs."""

import json
import sys
from pathlib import Path

import pytest

from tests.engine.evals.support import ORDER, SEARCH, entry, errors, expects, part, run, trial, write
from tests.servers.faults_fuzz import SEARCH as SEARCH_SCHEMA
from tests.support import command, mcprig, named, processes_in


def test_each_api_carries_a_conversation_and_the_schema_unchanged(scripted, folder):
    model = scripted(part("tea", SEARCH, "We have ${result}"), part("thanks", "You are welcome."))
    apis = {"chat": {"api": "chat"}, "responses": {"api": "responses"}, "messages": {"provider": "anthropic"}}
    steps = [
        {"ask": "Any tea?"}
        | expects(calls=[{"tool": "search", "with": {"query": "green tea"}}], mentions='"COUNT": 3'),
        {"ask": "Thanks"} | expects(max_calls=0, mentions="welcome"),
    ]
    write(model, {"flow": {"steps": steps}}, models={name: entry(model, **api) for name, api in apis.items()})
    finished = run("--models", ",".join(apis), "--system", "Be brief.")

    assert finished.code == 0
    assert [result["model"] for result in finished.json["results"]] == list(apis)
    assert len(model.requests) == 9
    for request in model.requests:
        tool = request["tools"][0].get("function", request["tools"][0])
        assert tool.get("parameters", tool.get("input_schema")) == SEARCH_SCHEMA
        assert "Be brief." in json.dumps(request)
    assert all(
        result["usage"]["cost"] is None and result["usage"]["input_tokens"]
        for result in finished.json["results"]
    )
    assert processes_in(folder) == []


def test_each_expectation_can_fail_and_says_whose_fault_it_is(scripted):
    model = scripted(part("loop", *[SEARCH] * 5), part(".", SEARCH, ORDER, "Done."))
    cases = {
        "any order": (expects(calls=["place_order", "search"]), None),
        "in order": (expects(in_order=["search", "place_order"]), None),
        "wrong order": (expects(in_order=["place_order", "search"]), ("expect-in-order", "agent")),
        "missing": (expects(calls=["get_order"]), ("expect-calls", "agent")),
        "twice": (expects(calls=["search", "search"]), ("expect-calls", "agent")),
        "arguments": (
            expects(calls=[{"tool": "search", "with": {"query": "green"}}]),
            ("expect-calls", "agent"),
        ),
        "forbidden": (expects(never=["place_order"]), ("expect-never", "agent")),
        "too many": (expects(max_calls=1), ("expect-max-calls", "agent")),
        "silent": (
            {"stubs": {"place_order": "ok"}} | expects(mentions=["tea"]),
            ("expect-mentions", "agent"),
        ),
        "loop": (expects(calls=["search"]), ("agent-answers", "agent")),
        "misspelt": (expects(never=["serch"]), ("tool-listed", "test")),
    }
    write(model, {name: keys for name, (keys, _) in cases.items()})
    finished = run("--max-turns", 3)

    found = {
        id: (each["rule"], each["blame"])
        for each in finished.findings()
        if each["level"] == "error"
        for id in each["trials"]
    }
    assert [found.get(result["id"]) for result in finished.json["results"]] == [
        wanted for _, wanted in cases.values()
    ]
    assert list(finished.by_name().values()) == [
        "failed" if wanted else "passed" for _, wanted in cases.values()
    ]


def test_a_write_runs_only_if_allowed_and_a_state_check_after_a_skipped_one_is_inconclusive(scripted):
    model = scripted(part(".", ORDER, "${result}"))
    steps = [
        {"ask": "Order tea", "save": {"id": "$.id"}},
        {"call": "get_order", "with": {"order_id": "${id}"}},
    ]
    stubbed = {"stubs": {"place_order": {"id": "o-1"}}}
    write(
        model,
        {
            "told": expects(calls=["place_order"], mentions="succeeded"),
            "stubbed": stubbed | expects(data={"id": "o-1"}),
            "unreal": stubbed | {"steps": steps},
            "real": {"tools": {"allow": ["place_order"]}, "steps": steps},
        },
    )
    finished = run()

    assert finished.code == 3
    assert finished.by_name() == {
        "told": "passed",
        "stubbed": "passed",
        "unreal": "inconclusive",
        "real": "passed",
    }
    assert trial("told")["report"]["tools"][0]["not_run"] == 1
    assert "place_order" not in json.dumps(
        [each for each in trial("told")["trace"] if each["source"] == "client"]
    )


def test_setup_and_teardown_run_for_each_trial_and_state_checks_run_alone(scripted):
    model = scripted(part(".", SEARCH, "Done."), latency=0.05)
    log = "import sys; print(*sys.argv[1:], file=open('log', 'a'))"
    note = lambda word: [{"exec": [sys.executable, "-S", "-c", log, word, "${trial.id}"]}]  # noqa: E731
    steps = [{"ask": "Look"}, SEARCH]
    with named("http", "legacy", "shop") as (url,):
        write(model, {"state": {"steps": steps, "setup": note("up"), "teardown": note("down")}}, server=url)
        assert run("--runs", 3).code == 0

    words, ids = zip(*(line.split() for line in Path("log").read_text("utf-8").splitlines()), strict=True)
    assert words == ("up", "down") * 3
    assert len(set(ids)) == 3


@pytest.mark.slow
def test_injected_errors_follow_the_seed_and_a_recovered_one_fails_nothing(scripted):
    model = scripted(part("again", SEARCH, SEARCH, "${result}"), part(".", SEARCH, "${result}"))
    write(
        model,
        {
            "again": {"inject": {"search": {"error": "Busy", "times": 1}}} | expects(mentions="count"),
            "chance": {"inject": {"search": {"error": "Busy", "probability": 0.5}}}
            | expects(mentions="count"),
        },
    )
    first, second, other = (list(run("--runs", 8, "--seed", seed).verdicts().values()) for seed in (1, 1, 2))

    assert first == second != other
    assert set(first[:8]) == {"passed"}
    assert set(first[8:]) == {"passed", "failed"}


def test_an_invented_tool_and_malformed_arguments_are_the_agents(scripted):
    model = scripted(part(".", {"call": "find"}, {"call": "search", "with": "{query"}, "Sorry."))
    write(model, {"lost": expects(calls=["search"])})
    found = {(each["rule"], each["blame"]) for each in run().findings()}
    assert found == {
        (rule, "agent") for rule in ("expect-calls", "agent-tool-exists", "agent-arguments-valid")
    }


def test_several_servers_share_one_agent(scripted):
    model = scripted(part(".", {"call": "b__search", "with": {"query": "x"}}, "Done."))
    servers = {name: {"command": command("legacy", "shop")} for name in "ab"}
    write(model, {"second": expects(calls=["b/search"], never=["a/search"])}, server=None, servers=servers)
    assert run().code == 0
    assert len(model.requests[0]["tools"]) == 6


def test_a_crash_in_a_call_is_the_servers_and_comes_with_a_prompt_to_mend_it(scripted):
    model = scripted(part(".", {"call": "search", "with": {"query": "a", "exact": True, "limit": 99}}))
    write(
        model,
        {"crash": expects(calls=["search"])},
        server={"command": command("legacy", "crashes_on_two_arguments_together")},
    )
    assert errors(run()) == {("server-stays-up", "server")}
    (problem,) = trial("crash")["report"]["problems"]
    assert '"limit":99' in problem["prompt"]
    assert mcprig("show", "last", "crash", "--export", "out.json").out.count("For a coding assistant") == 1
    assert json.loads(Path("out.json").read_text("utf-8"))["trace"]


@pytest.mark.parametrize(
    ("test", "says"),
    [
        ({}, "checks nothing"),
        (expects(error=True), "cannot go with `ask`"),
        (expects(criteria=["acuracy"]), "Did you mean 'accuracy'?"),
        (SEARCH | expects(never=["search"]), "goes with `ask`"),
    ],
)
def test_a_test_that_cannot_be_meant_is_refused(scripted, test, says):
    write(scripted(), {"t": test})
    finished = run()
    assert finished.code == 2, finished.out
    assert says in finished.json["message"], finished.out


def test_what_looks_like_a_pass_and_is_none(scripted):
    model = scripted(
        part("empty", ""),
        part("refused", {"call": "search", "with": {"query": 5}}, "Done."),
        part("idle", "Done."),
        part("order", ORDER, "${result}"),
    )
    missing = {"call": "get_order", "with": {"order_id": "none"}}
    write(
        model,
        {
            "empty": expects(never=["place_order"]),
            "refused": expects(calls=["search"]),
            "idle ${unsaved}": {"steps": [{"ask": "idle"}, missing]},
            "order denied": {"tools": {"mode": "run", "deny": ["default/place_order"]}}
            | expects(mentions="succeeded"),
            "order misspelt": {"tools": {"mode": "run", "deny": ["plaice_order"]}} | expects(max_calls=1),
            "hidden ${unsaved}": {"ask": "idle", "tools": {"hide": ["search"]}} | expects(never=["search"]),
        },
    )
    finished = run()
    assert list(finished.by_name().values()) == [
        "inconclusive",
        "failed",
        "failed",
        "passed",
        "failed",
        "passed",
    ]
    assert "server" not in {blame for _, blame in errors(finished)}
    assert run("--threshold", 7).code == 2
