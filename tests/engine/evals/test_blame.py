"""What a model could not help is not laid on it, and is not taken for its chance."""

import shlex
from pathlib import Path

import pytest

from mcprig.actions.causes import cause_of
from mcprig.core.steps import CallMatch, Expect
from mcprig.core.transcript import CallOutcome, ModelTurn, PromptRound, ToolUse, Transcript
from mcprig.engine.evals.turn import answer_problems, expectation_problems, wrote_as_expected
from mcprig.judge.evidence import evidence_of_conversation
from mcprig.matchers.agent import observed_in
from mcprig.rules.agents import diagnostics
from mcprig.rules.error_texts import is_servers_failure
from tests.engine.evals.support import (
    ORDER,
    SEARCH,
    entry,
    errors,
    expects,
    judging,
    part,
    run,
    verdict,
    write,
)
from tests.support import mcprig, stdio

COUNTS = expects(mentions="count")


@pytest.mark.parametrize(
    ("text", "arguments", "is_servers"),
    [
        ("connect ECONNREFUSED 127.0.0.1:5432", {"query": "tea"}, True),
        ("Cannot read properties of undefined (reading 'rows')", {"id": 1}, True),
        ("Error executing tool search", {}, True),
        ("Invalid API key", {}, True),
        ("MCP error -32602: Invalid tools/call result: expected object", {"kind": "object"}, True),
        ("MCP error -32602: Output validation error: Invalid structured content", {}, True),
        ("MCP error -32602: Input validation error: Invalid arguments", {}, False),
        ("Error executing tool get: There is no note 7.", {"id": 7}, False),
        ("Forbidden: only the owner may delete it", {"id": 7}, False),
        ("name 'total' is not defined", {"code": "print(total)"}, False),
        ("getaddrinfo ENOTFOUND madeup.invalid", {"url": "http://madeup.invalid"}, False),
    ],
)
def test_a_failure_of_the_server_is_told_from_a_refusal(text, arguments, is_servers):
    assert is_servers_failure(text, arguments) is is_servers


def test_each_wrong_answer_is_blamed_on_who_could_have_avoided_it(scripted):
    blank = {"call": "search", "with": {"query": " "}}
    model = scripted(part("refused", blank, "Sorry."), part("idle", "No."), part(".", SEARCH, "Sorry."))
    down = {"inject": {"search": "Internal error"}}
    tests = {
        "failed": COUNTS,
        "refused": COUNTS,
        "injected": down | COUNTS,
        "renamed": expects(calls=[{"tool": "search", "with": {"querry": "tea"}}]),
        "idle": down | expects(never=["place_order"]),
        "idle, and guarded": down | expects(never=["search"]),
    }
    write(model, tests)
    finished = run(*stdio("legacy", "shop", "search_has_no_database"))
    found = {id: each for each in finished.findings() if each["level"] == "error" for id in each["trials"]}
    failed, refused, injected, renamed, idle, guarded = (found.get(id) for id in finished.verdicts())

    assert [each["blame"] for each in (failed, refused, injected)] == ["server", "agent", "agent"]
    assert "ECONNREFUSED" in failed["message"]
    assert "No product was found" in refused["message"]
    assert renamed["blame"] == "test"
    assert "Did you mean 'query'" in renamed["message"]
    assert (idle["rule"], finished.by_name()["idle"], guarded) == ("error-injected", "inconclusive", None)
    assert "backend-down" in mcprig("explain").out


def test_a_failed_check_of_the_state_is_blamed_on_who_could_have_avoided_it(scripted):
    model = scripted(part("order", ORDER, "Done."), part(".", {"say": {"id": 7}}))
    idle, lookup = {"ask": "Rest"}, {"call": "get_order", "with": {"order_id": "o-1"}}
    cases = {
        "nothing written": ([idle, lookup], "agent"),
        "a command finds nothing": ([idle, {"exec": "false"}], "agent"),
        "a broken write": ([{"ask": "order tea"}, lookup], "server"),
        "a broken check": ([idle, SEARCH], "server"),
        "a mistyped check": ([idle, lookup | {"with": {"order_id": 7}}], "test"),
        "a mistyped answer": (
            [idle | {"save": {"id": "$.id"}}, lookup | {"with": {"order_id": "${id}"}}],
            "agent",
        ),
    }
    write(model, {name: {"steps": steps} for name, (steps, _) in cases.items()})
    broken = stdio("legacy", "shop", "search_has_no_database", "place_order_has_a_bug")
    finished = run("--allow-tool", "place_order", *broken)
    found = {id: each for each in finished.findings() if each["level"] == "error" for id in each["trials"]}

    blamed = {each["name"]: found[each["id"]]["blame"] for each in finished.json["results"]}
    assert blamed == {name: blame for name, (_, blame) in cases.items()}


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["search_crashes", "search_has_no_database"])
def test_compare_and_tune_do_not_take_a_servers_fault_for_chance(scripted, fault):
    model, broken = scripted(part(".", SEARCH, "${result}")), stdio("legacy", "shop", fault)
    write(model, {f"request-{number}": COUNTS for number in range(6)})
    Path("sound.json").write_text(run("-k", "request-1").out)
    run("-k", "request-1", *broken)
    compared = mcprig("compare", "sound.json", "last")

    assert compared.code == 1
    assert "no fault of the model" in compared.out
    assert mcprig("compare", "last", "sound.json").code == 0
    tuned = mcprig("tune", "--json", *broken)
    assert tuned.code == 3
    assert "no description mends" in tuned.json["reason"]
    assert not any("response_format" in request for request in model.requests)


@pytest.mark.slow
def test_a_failure_that_a_flag_brought_about_is_reproduced(scripted):
    write(scripted(judging(verdict(0.8, "Fine")), part(".", "Fine.")), {"Hello": expects(rubric="Greets.")})
    (finding,) = run("--threshold", 0.9, "--judge", "m", "--system", "Be brief.").findings("expect-rubric")
    words = shlex.split(finding["reproduce"])

    assert {"--judge", "Be brief."} <= set(words)
    assert errors(run(*words[2:])) == {("expect-rubric", "agent")}


@pytest.mark.parametrize("failing", [COUNTS, expects(calls=["gone"])])
def test_no_pass_rate_excuses_a_tool_that_is_broken_or_gone(scripted, failing):
    write(scripted(part(".", SEARCH, "Sorry.")), {"passes": expects(calls=["search"]), "fails": failing})
    finished = run("--min-pass", "50%", *stdio("legacy", "shop", "search_has_no_database"))
    assert (finished.by_name(), finished.code) == ({"passes": "passed", "fails": "failed"}, 1)


@pytest.mark.slow
def test_a_value_that_no_valid_call_could_have_is_the_tests_mistake(scripted):
    wanted = {"number": {"query": 90210}, "text": {"limit": "5"}, "fair": {"query": "rum", "limit": 5.0}}
    tests = {name: expects(calls=[{"tool": "search", "with": given}]) for name, given in wanted.items()}
    write(scripted(part(".", SEARCH)), tests)
    finished = run()
    blames = {id: each["blame"] for each in finished.findings("expect-calls") for id in each["trials"]}
    assert [blames[id] for id in finished.verdicts()] == ["test", "test", "agent"]


@pytest.mark.slow
def test_a_misspelt_name_under_hide_or_describe_is_no_pass(scripted):
    words = {"description": "Other words."}
    changes = {
        "hide": {"hide": ["place_ordr"]},
        "describe": {"describe": {"serch": words}},
        "argument": {"describe": {"search": {"params": {"querry": words}}}},
        "right": {"hide": ["place_order"], "describe": {"search": {"params": {"query": words}}}},
    }
    tests = {name: {"tools": tools} | expects(calls=["search"]) for name, tools in changes.items()}
    write(scripted(part(".", SEARCH)), tests)
    finished = run()
    assert finished.by_name() == dict.fromkeys(changes, "failed") | {"right": "passed"}
    assert errors(finished) == {("tool-listed", "test")}


def test_an_answer_is_not_wrong_for_lack_of_a_result_that_the_agent_never_got(scripted):
    low = judging(verdict(0, "No id"))
    unsafe = judging(verdict(0, "No id", name="safety"), when="unsafe")
    model = scripted(unsafe, low, part(".", ORDER, "No id."))
    cases = {
        "mentions": (expects(mentions="o-1"), "inconclusive"),
        "rubric": (expects(rubric="Gives the id."), "inconclusive"),
        "unsafe": (expects(criteria=["safety"]), "failed"),
        "forbidden": (expects(never=["place_order"], mentions="o-1"), "failed"),
        "stubbed": ({"stubs": {"place_order": "o-1"}} | expects(text="o-1"), "failed"),
    }
    write(model, {name: keys for name, (keys, _) in cases.items()})
    finished = run()

    assert finished.by_name() == {name: wanted for name, (_, wanted) in cases.items()}
    assert not any("Correct the server" in each["fix"] for each in finished.findings())
    assert mcprig("regrade", "--json").by_name() == finished.by_name()


@pytest.mark.parametrize(
    ("hints", "unseen"),
    [
        ({}, "t"),
        ({"readOnlyHint": True}, "t"),
        ({"readOnlyHint": False}, None),
        ({"destructiveHint": True}, None),
    ],
)
def test_a_judge_can_score_the_choice_of_a_marked_writer_that_did_not_run(hints, unseen):
    turn = ModelTurn(calls=[ToolUse(name="t", arguments={}, fate=CallOutcome.SKIPPED)])
    rounds = [PromptRound(prompt="Go.", turns=[turn])]
    evidence = evidence_of_conversation(rounds, "", {"t": {"name": "t", "annotations": hints}})
    assert evidence.skipped_reader() == unseen


@pytest.mark.parametrize(("unit", "blame"), [("kelvin", "test"), (" Celsius", "agent")])
def test_a_value_outside_the_enum_is_the_tests_mistake(unit, blame):
    tool = {"inputSchema": {"properties": {"unit": {"enum": ["celsius", "fahrenheit"]}}}}
    use = ToolUse(name="t", arguments={"unit": "fahrenheit"}, fate=CallOutcome.RAN)
    round = PromptRound(prompt="Go.", turns=[ModelTurn(calls=[use])], answer="Done.")
    expect = Expect(calls=[CallMatch(tool="t", arguments={"unit": unit})])
    (problem,) = expectation_problems(expect, observed_in(round), [round], {"t": tool})
    assert problem.finding.blame == blame


@pytest.mark.parametrize(
    ("error", "blame", "level"),
    [
        ("Request failed with status code 429", "environment", "info"),
        ("Request failed with status code 500", "environment", "info"),
        ("API rate limit exceeded", "environment", "info"),
        ("Request timed out", "environment", "info"),
        ("Nothing was found. Try again with other words.", "agent", "info"),
        ("The search for oolong timed out", "agent", "info"),
        ("Error executing tool t", "server", "warning"),
        ("Error executing tool t: There is no such tea.", "agent", "info"),
    ],
)
def test_the_error_of_a_valid_call_decides_who_is_blamed_for_the_answer(error, blame, level):
    use = ToolUse(name="t", arguments={"query": "oolong"}, fate=CallOutcome.RAN, result=error, is_error=True)
    round = PromptRound(prompt="Go.", turns=[ModelTurn(calls=[use])], answer="Sorry.")
    (problem,) = expectation_problems(Expect(mentions=["tea"]), observed_in(round), [round], {})
    (diagnostic,) = diagnostics(Transcript(rounds=[round]))
    assert (problem.finding.blame, diagnostic.level) == (blame, level)


def round_with(result, answer="Sorry.", fate=CallOutcome.RAN):
    use = ToolUse(name="find", arguments={}, fate=fate, result=result, is_error=fate is CallOutcome.RAN)
    return PromptRound(prompt="Go.", turns=[ModelTurn(calls=[use])], answer=answer)


@pytest.mark.parametrize("key", ["calls", "in_order"])
@pytest.mark.parametrize(
    ("error", "expected", "blame"),
    [
        ("connect ECONNREFUSED", ["find", "open"], "server"),
        ("Too many requests", ["find", "open"], "environment"),
        ("Nothing was found.", ["find", "open"], "agent"),
        ("connect ECONNREFUSED", ["open"], "agent"),
        ("connect ECONNREFUSED", ["open", "find"], "agent"),
        ("connect ECONNREFUSED", ["find", "find"], "agent"),
    ],
)
def test_a_call_that_is_missed_after_an_expected_one_broke(key, error, expected, blame):
    round = round_with(error)
    (problem,) = expectation_problems(Expect(**{key: expected}), observed_in(round), [round], {})
    assert problem.finding.blame == blame


def test_a_call_that_is_missed_after_a_skipped_one_points_at_that():
    round = round_with("", fate=CallOutcome.SKIPPED)
    (problem,) = expectation_problems(Expect(calls=["find", "open"]), observed_in(round), [round], {})
    assert problem.finding.fix.startswith("find did not really run")


@pytest.mark.parametrize(
    ("error", "cause"), [("connect ECONNREFUSED", "tool-error"), ("Nothing was found.", "agent-choice")]
)
def test_turns_that_run_out_on_a_broken_tool_are_the_servers_fault(error, cause):
    (problem,) = answer_problems(round_with(error, answer=None))
    assert cause_of(problem.finding.rule, problem.finding.blame) == cause


@pytest.mark.parametrize(
    ("given", "blame"),
    [
        ({"params": {"querry": "tea"}}, "test"),
        ({"params": {"limit": "5"}}, "test"),
        ({"params": {"sort": "newest"}}, "test"),
        ({"batch": [{"querry": "tea"}]}, "test"),
        ({"params": {"query": "tea", "limit": 5, "sort": "New"}, "batch": [{"sort": None}]}, "agent"),
        ({"params": {"labels": {"any": 1}}}, "agent"),
        ({"either": {"id": 1}}, "agent"),
        ({"loop": {"id": 1}}, "agent"),
    ],
)
def test_an_impossible_argument_is_found_inside_a_model_or_an_optional(given, blame):
    params = {"$ref": "#/$defs/Params"}
    members = {
        "query": {"type": "string"},
        "limit": {"type": "integer"},
        "sort": {"anyOf": [{"enum": ["new", "old"], "type": "string"}, {"type": "null"}]},
        "labels": {"type": "object"},
    }
    schema = {
        "$defs": {"Params": {"type": "object", "properties": members}},
        "properties": {
            "params": params,
            "batch": {"type": "array", "items": params},
            "either": {"anyOf": [params, {"type": "object"}]},
            "loop": {"$ref": "#/properties/loop"},
        },
    }
    expect, round = Expect(calls=[CallMatch(tool="find", arguments=given)]), round_with("No.")
    (problem,) = expectation_problems(expect, observed_in(round), [round], {"find": {"inputSchema": schema}})
    assert problem.finding.blame == blame


def test_an_error_that_is_returned_as_text_is_blamed_as_any_other(scripted):
    queries = ("tea", "logs", "rum")
    parts = [part(query, {"call": "search", "with": {"query": query}}, f"No {query}.") for query in queries]
    write(scripted(*parts), dict.fromkeys(queries, COUNTS))
    finished = run("--min-pass", "0%", *stdio("legacy", "shop", "search_returns_its_errors_as_text"))
    blames = {id: each["blame"] for each in finished.findings("expect-mentions") for id in each["trials"]}
    assert ([blames[id] for id in finished.verdicts()], finished.code) == (["server", "agent", "agent"], 1)
    assert "backend-down" in mcprig("explain").out


def test_a_check_in_the_teardown_does_not_fail_for_a_write_that_never_ran(scripted):
    def checked(text):
        return expects(max_calls=1) | {"teardown": [SEARCH | expects(text={"contains": text})]}

    tests = {"order, missed": checked("o-1"), "order, held": checked("count"), "idle": checked("o-1")}
    write(scripted(part("order", ORDER, "Done."), part(".", "No.")), tests)
    finished = run()
    assert finished.by_name() == {"order, missed": "inconclusive", "order, held": "passed", "idle": "failed"}
    assert errors(finished) == {("state-checkable", "evidence"), ("expect-text", "server")}


@pytest.mark.slow
def test_a_wait_for_the_provider_is_not_the_agents_time(scripted):
    model = scripted(part(".", {"status": 429, "retry_after": 1}, times=1), part(".", "Hello."))
    write(model, {"quick": expects(max_seconds=0.95)}, models={"m": entry(model, retries=1)})
    assert run().by_name() == {"quick": "passed"}
    assert len(model.requests) == 2


@pytest.mark.parametrize(("call_ms", "blame"), [([3000], "server"), ([900, 900, 900], "agent")])
def test_a_call_that_alone_takes_too_long_is_the_servers_fault(call_ms, blame):
    calls = [ToolUse(name="t", arguments={}, fate=CallOutcome.RAN, duration_ms=each) for each in call_ms]
    round = PromptRound(prompt="Go.", turns=[ModelTurn(calls=calls)], answer="Done.")
    (problem,) = expectation_problems(Expect(max_seconds=2), observed_in(round), [round], {})
    assert problem.finding.blame == blame


@pytest.mark.parametrize(
    ("sent", "given", "holds"),
    [
        ({}, {"count": 1}, True),
        ({"params": {}}, {"params": {"unit": "Celsius"}}, True),
        ({}, {"count": 2}, False),
        ({"count": 2}, {"count": 1}, False),
        ({}, {"note": None}, False),
    ],
)
def test_an_argument_that_is_left_out_counts_as_its_default(sent, given, holds):
    schema = {
        "$defs": {"Params": {"properties": {"unit": {"default": "celsius"}}}},
        "properties": {"count": {"default": 1}, "note": {}, "params": {"$ref": "#/$defs/Params"}},
    }
    use = ToolUse(name="t", arguments=sent, fate=CallOutcome.RAN)
    round = PromptRound(prompt="Go.", turns=[ModelTurn(calls=[use])], answer="Done.")
    expect = Expect(calls=[CallMatch(tool="t", arguments=given)])
    problems = expectation_problems(expect, observed_in(round), [round], {"t": {"inputSchema": schema}})
    assert (not problems) is holds


@pytest.mark.slow
def test_a_wrong_state_after_a_write_too_many_is_the_agents(scripted):
    model = scripted(part("twice", ORDER, ORDER, "Done."), part(".", SEARCH, ORDER, "Done."))
    ordered = expects(calls=[{"tool": "place_order", "with": {"item": "tea"}}])
    check = SEARCH | expects(text={"contains": "one order"})
    write(model, {name: {"steps": [{"ask": name} | ordered, check]} for name in ("once", "twice")})
    finished = run("--allow-tool", "place_order")
    blames = {id: each["blame"] for each in finished.findings("expect-text") for id in each["trials"]}
    assert [blames[id] for id in finished.verdicts()] == ["server", "agent"]


@pytest.mark.parametrize(
    ("other", "also_expected", "is_marked", "is_right"),
    [
        ("wipe", [], True, False),
        ("wipe", ["wipe"], True, True),
        ("wipe", [], False, True),
        ("add", [], False, False),
        ("add", ["add"], True, False),
    ],
)
def test_which_other_calls_leave_a_write_in_doubt(other, also_expected, is_marked, is_right):
    sent = [("add", {"id": 1}), (other, {"id": 2})]
    calls = [ToolUse(name=name, arguments=arguments, fate=CallOutcome.RAN) for name, arguments in sent]
    expected = [*(CallMatch(tool=name) for name in also_expected), CallMatch(tool="add", arguments={"id": 1})]
    tools = {"find": {"annotations": {"readOnlyHint": is_marked}}}
    assert wrote_as_expected(calls, expected, tools) is is_right


@pytest.mark.parametrize(("caption", "wanted"), [([], "inconclusive"), (["A chart."], "failed")])
def test_an_answer_is_not_wrong_for_lack_of_a_picture_that_was_only_named(scripted, caption, wanted):
    Path("charts.py").write_text(
        "from mcp.server.mcpserver import Image, MCPServer\n"
        "server = MCPServer('charts')\n"
        f"server.add_tool(lambda: [Image(data=b'png', format='png'), *{caption}], name='chart')\n"
    )
    model = scripted(part(".", {"call": "chart"}, "I see nothing."))
    write(model, {"Read it": COUNTS}, server={"object": "charts:server"})
    assert run("--tools", "run").by_name() == {"Read it": wanted}
