"""No option of an expectation is ignored, wherever it is written. What cannot be checked is refused."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from msgspec import inspect

import mcprig as library
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import replaced
from mcprig.core.steps import AGENT_KEYS, JUDGE_KEYS, VIEW_KEYS, Expect
from mcprig.specs.discover import parse_spec
from mcprig.specs.source import SpecSource
from tests.matchers import options
from tests.support import MCPRIG, command, mcprig, wait_until
from tests.testing.test_plugin import run_pytest
from tests.web.support import Visitor

SERVER = command("legacy", "answers_as_told")
# These need a model, a browser, a baseline or an upstream, and have tests of their own.
ELSEWHERE = {*AGENT_KEYS, *JUDGE_KEYS, *VIEW_KEYS, "snapshot", "requests"}


def spec_of(tests):
    named = [{"name": str(number)} | test for number, test in enumerate(tests)]
    return json.dumps({"server": {"command": SERVER}, "tests": named})


def is_refused(test):
    try:
        parse_spec(SpecSource(Path("mcprig.json"), text=spec_of([test])))
    except UsageError:
        return True
    return False


def options_in(shape, seen):
    """Every (struct, key) that can be written under `shape`."""
    if isinstance(shape, inspect.StructType) and shape.cls not in seen:
        seen.add(shape.cls)
        for field in shape.fields:
            if shape.cls is not Expect or field.name not in ELSEWHERE:
                yield shape.cls.__name__, field.name
                yield from options_in(field.type, seen)
    inner = (getattr(shape, name, None) for name in ("type", "item_type", "value_type"))
    for each in filter(None, (*inner, *getattr(shape, "types", ()))):
        yield from options_in(each, seen)


def test_every_option_is_in_the_table():
    table = {
        "Expect": [*options.TOP, "messages", "notifications"],
        "TextMatch": options.TEXT,
        "ErrorMatch": [*options.ERROR, "optional"],
        "MessagesMatch": [*options.MESSAGES, "assistant"],
        "NotificationMatch": options.NOTIFICATION,
        "ProgressMatch": options.PROGRESS,
        "Comparison": [key for each in options.COMPARISONS.values() for key in each],
    }
    assert set(options_in(inspect.type_info(Expect), set())) == {(s, key) for s in table for key in table[s]}


def test_in_python_every_option_can_fail_at_every_depth():
    results, refused = {}, []
    with library.connect(SERVER) as server:
        for step, holds, fails in options.expectations(depth=2):
            if (key := json.dumps(step)) not in results:
                send = server.call if "call" in step else server.prompt
                results[key] = send(step.get("call") or step["prompt"], step["with"])
            try:
                library.expect(results[key]).to_meet(**holds)
            except UsageError:
                refused.append(holds)
            with pytest.raises((AssertionError, UsageError)):
                library.expect(results[key]).to_meet(**fails)
    assert all("exists" in json.dumps(each) for each in refused)


def run_on_the_command_line(ui):
    mcprig("run")


def run_in_pytest(ui):
    run_pytest(None, "--tb=no")


def run_in_serve(ui):
    with library.connect([*MCPRIG, "serve", "--toolset", "bench"], inherit_env=True, timeout=120) as server:
        server.call("run_spec", specPath="mcprig.yaml")


def run_in_the_pages(ui):
    Visitor(ui()).post("/runs", file="mcprig.yaml")
    wait_until(lambda: any(run["verdict"] for run in mcprig("runs", "--json").json.get("runs", ())), 120)


@pytest.mark.parametrize(
    "run",
    [
        run_on_the_command_line,
        *(
            pytest.param(each, marks=pytest.mark.slow)
            for each in (run_in_pytest, run_in_serve, run_in_the_pages)
        ),
    ],
)
def test_in_a_spec_every_option_can_hold_and_can_fail(run, ui):
    wanted = [
        (test, verdict)
        for step, *pair in options.expectations(depth=1)
        for expect, verdict in zip(pair, ("passed", "failed"), strict=True)
        if not is_refused(test := step | {"expect": expect})
    ]
    Path("mcprig.yaml").write_text(spec_of(test for test, _ in wanted))
    run(ui)
    verdicts = [result["verdict"] for result in mcprig("show", "--json").json["results"]]
    assert len(wanted) > 1000
    assert [pair for pair, verdict in zip(wanted, verdicts, strict=True) if verdict != pair[1]] == []


def places_that_differ(one, other, place=()):
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        for key in one:
            yield from places_that_differ(one[key], other[key], (*place, key))
    elif one != other:
        yield place


def test_no_empty_value_switches_an_option_off():
    """Whether it is typed, in a row or saved, the result is a refusal or a failure."""
    tests = []
    for step, holds, fails in options.expectations(depth=0):
        (place, *_) = places_that_differ(holds, fails)
        is_alone = len(fails) == 1 and all(
            len(each) == 1 for each in fails.values() if isinstance(each, dict)
        )
        if not place or not is_alone or place[-1] in ("not_equals", "lt", "lte", "params"):
            continue  # those are met by an empty value, or say nothing with it
        for empty in (None, "", []):
            referring = step | {"expect": replaced(fails, place, "${v}")}
            save = {"call": "answer", "with": {"result": {"content": [], "structuredContent": {"v": empty}}}}
            tests += [
                step | {"expect": replaced(fails, place, empty)},
                referring | {"cases": [{"v": empty}]},
                {"steps": [save | {"save": {"v": "$.v"}}, referring]},
            ]
    tests = [test for test in tests if not is_refused(test)]
    Path("mcprig.yaml").write_text(spec_of(tests))
    results = mcprig("run", "--json").json["results"]
    assert len(tests) > 100
    assert [test for test, result in zip(tests, results, strict=True) if result["verdict"] != "failed"] == []


@pytest.mark.parametrize(
    ("holding", "opposite"),
    [
        ({"text": {"contains": "tea"}}, {"text": {"not_contains": "tea"}}),
        ({"error": False}, {"error": True}),
        ({"progress": False}, {"progress": True}),
        ({"paths": {"$.n": {"exists": True}}}, {"paths": {"$.n": {"exists": False}}}),
        ({"paths": {"$.n": {"equals": 5}}}, {"paths": {"$.n": {"not_equals": 5}}}),
        ({"paths": {"$.n": {"gte": 5}}}, {"paths": {"$.n": {"lt": 5}}}),
        ({"paths": {"$.*": {"empty": False}}}, {"paths": {"$.*": {"empty": True}}}),
        ({"paths": {"$.*": {"some": {"equals": 5}}}}, {"paths": {"$.*": {"each": {"not_equals": 5}}}}),
    ],
)
def test_an_expectation_and_its_opposite_never_both_pass(holding, opposite):
    values = (5, 5.0, "5", None, True, "", [], [5], {}, {"n": 5})
    answers = [
        {"content": content, "isError": is_error} | data
        for content in ([], [{"type": "text", "text": "tea"}], [{"type": "text", "text": '{"n": 5}'}])
        for is_error in (False, True)
        for data in ({}, {"structuredContent": {}}, *({"structuredContent": {"n": each}} for each in values))
    ]
    passes = []
    with library.connect(SERVER) as server:
        for answer in answers:
            result, passed = server.call("answer", result=answer), []
            for expectation in (holding, opposite):
                with suppress(AssertionError):
                    library.expect(result).to_meet(**expectation)
                    passed.append(expectation)
            passes.append(passed)
    assert [holding] in passes
    assert [holding, opposite] not in passes
