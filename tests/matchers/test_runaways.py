"""Wherever a regular expression can be given, one that runs away is named, blamed and never a pass."""

import json
import sys
from itertools import count

import msgspec
import pytest

from mcprig.core import regexes
from mcprig.core.finding import Blame
from mcprig.core.limits import MAX_DEPTH
from mcprig.core.regexes import CannotMatch, search
from mcprig.core.results import Mutations
from mcprig.core.steps import Expect, Step
from mcprig.engine.failures import StepFailure
from mcprig.engine.spec.mutation import try_mutants
from mcprig.engine.spec.request_step import check_and_save
from mcprig.matchers import Observed, match
from mcprig.matchers.paths import pick
from mcprig.models.script import ConversationState, ModelScript, ScriptPlayer
from mcprig.schemas import matching
from mcprig.schemas.patterns import varied
from mcprig.schemas.validate import Schema, SchemaDefect
from mcprig.workspaces.files import matching as matching_files
from tests.support import command, mcprig, program_with, write_spec

RUNAWAY, TEXT = "(a|aa)+[bc]", "a" * 60 + "!"
LOOKING = r"^(a|aa)+\1(?!a)[bc]"
FILTER = f"$[?match(@, '{RUNAWAY}')]"
IMPATIENT = program_with("core.regexes", TIME_LIMIT=0.05)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(regexes, "TIME_LIMIT", 0.1)


@pytest.fixture
def slow_clock(monkeypatch):
    """Each search seems to take 0.04 s."""
    monkeypatch.setattr(regexes, "thread_time", count(step=0.04).__next__)


def observed(data):
    return Observed("tools/call", {"content": [], "structuredContent": data}, baselines=object())


def judged(expect, data):
    return match(msgspec.convert(expect, Expect), observed(data))


@pytest.mark.parametrize(
    "expect",
    [
        {"paths": {FILTER: {"exists": False}}},
        {"paths": {f"$[?!search(@, '{RUNAWAY}')]": {"length": 2}}},
        {"paths": {"$[?match(@, $.pattern)]": {"empty": True}}},
        {"result": {f"$.structuredContent[?search(@, '{RUNAWAY}')]": {"exists": False}}},
        {"snapshot": {"mask": [FILTER]}},
        {"schema": {"properties": {"a": {"pattern": LOOKING}}}},
        {"schema": {"properties": {"a": {"not": {"pattern": LOOKING}}}}},
        {"schema": {"patternProperties": {LOOKING: False}}},
    ],
    ids=str,
)
def test_an_expectation_is_blamed_for_its_pattern(expect):
    (mismatch,) = judged(expect, {"a": TEXT, "pattern": RUNAWAY})
    assert mismatch.blame == Blame.TEST
    assert "(a|aa)+" in mismatch.message


@pytest.mark.parametrize("pattern", ["((a{999}){999}){999}", "(" * 100_000], ids=["counts", "groups"])
def test_a_servers_pattern_that_is_too_large_is_not_taken_for_no_match(pattern):
    (mismatch,) = judged({"paths": {"$[?match(@, $.a)]": {"exists": False}}}, {"a": pattern})
    assert mismatch.blame is Blame.TEST


def test_nor_is_a_path_that_cannot_be_followed():
    deep = json.loads('{"a":' * 450 + "1" + "}" * 450)
    (mismatch,) = judged({"paths": {"$..a": {"exists": False}}}, deep)
    assert "cannot be followed" in mismatch.message


def test_a_path_reaches_the_bottom_of_any_result_that_is_accepted():
    deep = json.loads('{"a":' * (MAX_DEPTH - 1) + '{"b": 1}' + "}" * (MAX_DEPTH - 1))
    assert judged({"paths": {"$..b": [1]}}, deep) == []


@pytest.mark.parametrize(
    ("call", "found"),
    [
        ("match(@, 'a.')", ["ab"]),
        ("search(@, 'a.')", ["ab", "cab", "a" * 12]),
        ("match(@, 'a{12}')", ["a" * 12]),
        ("match(@, '[.]')", ["."]),
    ],
)
def test_match_and_search_keep_to_the_standard(call, found):
    assert pick(f"$[?{call}]", ["ab", "cab", "a\r", ".", "a" * 12, 1]) == found


@pytest.mark.parametrize(
    "expect",
    [
        {"paths": {"$[*]": {"each": {"matches": "a"}}}},
        {"paths": {"$[?match(@, 'a')]": {"empty": False}}},
        {"schema": {"items": {"pattern": "a"}}},
    ],
    ids=str,
)
def test_many_values_share_the_limit_and_the_next_expectation_has_its_own(expect, slow_clock):
    (mismatch,) = judged(expect, ["a"] * 10)
    assert "had no result" in mismatch.message
    assert judged(expect, ["a"]) == []


def test_a_save_and_a_mutant_stop_the_test():
    with pytest.raises(StepFailure, match="had no result") as stopped:
        check_and_save(Step(call="any", save={"x": FILTER}), observed([TEXT]), {})
    assert stopped.value.findings[0].blame is Blame.TEST
    step = msgspec.convert({"call": "any", "expect": {"paths": {FILTER: {"exists": False}}}}, Step)
    with pytest.raises(StepFailure, match=r"on the mutant .* had no result"):
        try_mutants(step, observed([TEXT.replace("a", "n")]), {}, "", Mutations())


def test_a_servers_schema_says_what_it_could_not_check(monkeypatch):
    monkeypatch.setattr(matching, "_MAX_STEPS", 10)
    schema = Schema({"items": {"pattern": f"^{RUNAWAY}"}})
    assert schema.violation([TEXT]) is None
    assert "had no result" in schema.unchecked.message
    assert schema.violation([1]) is None
    assert schema.unchecked is None


@pytest.mark.parametrize(("text", "fits"), [("12", True), ("12\n", False), ("\u0661", False)])
def test_a_pattern_means_the_same_on_a_long_text(text, fits):
    schema = Schema({"pattern": r"^\d[\d]*x{0,9000}$"})
    assert [schema.violation(start + text) is None for start in ("", "1" * 10_000)] == [fits, fits]


@pytest.mark.parametrize(
    ("more", "text"),
    [
        ({"properties": {"a": {"pattern": "^(?=a)(a|aa)+$"}}}, "a" * 9000 + "!"),
        ({"patternProperties": {"^(?!_)[a-z]{1,64}$": {}}}, {"k" * 9000: 1}),
    ],
    ids=["pattern", "key"],
)
def test_a_pattern_with_no_answer_excuses_nothing_else(more, text):
    schema = Schema({"allOf": [more, {"properties": {"n": {"type": "integer"}}}]})

    assert schema.violation({"a": text, "n": 1}) is None
    assert "$.n" in schema.violation({"a": text, "n": "one"})


@pytest.mark.parametrize("pattern", [r"^(?<q>b).*\k<q>$", r"^(?=b)[^\u{1}]+$", r"^(?=b)[^\cA]+$"])
def test_javascripts_escapes_work_on_a_long_text(pattern):
    schema, text = Schema({"pattern": pattern}), "b" * 20_000

    assert schema.violation(text) is None
    assert schema.unchecked is None
    assert "does not match" in schema.violation(text + "\x01")


@pytest.mark.parametrize("piece", ["[", "(?#", "(?x)["])
def test_a_pattern_of_unclosed_brackets_is_refused(piece):
    with pytest.raises(CannotMatch, match="not valid"):
        search(piece * (99_000 // len(piece)), "a")


def test_compiling_a_schemas_patterns_counts(slow_clock):
    schema = Schema({"allOf": [{"pattern": f"compiled once {number}"} for number in range(10)]})
    assert schema.problem.defect is SchemaDefect.TOO_COMPLEX


def test_generating_from_empty_repeats_ends():
    assert varied("a((){4000000000}){4000000000}", lambda _: 0, 4) == "a"


def test_a_scripted_model_refuses():
    script = msgspec.convert({"replies": [{"when": RUNAWAY, "steps": [{"say": "hi"}]}]}, ModelScript)
    now = ConversationState(model="", system="", offered="", prompt=TEXT, replies=0, result="")
    reply = ScriptPlayer(script).reply_for(now)
    assert reply.status == 400
    assert "had no result" in reply.say


def test_a_workspaces_files_share_the_limit(slow_clock):
    with pytest.raises(CannotMatch):
        matching_files([f"{number}.ts" for number in range(10)], "x+")


@pytest.mark.parametrize("what", ["service", "server"])
def test_waiting_for_a_log_line_ends(what):
    program = json.dumps([sys.executable, "-c", f"print({TEXT!r}, flush=True); input()"])
    entry = f"command: {program}, ready: {{log: '{RUNAWAY}'}}"
    if what == "service":
        head = f"server: {{command: {json.dumps(command())}}}\nservices: [{{{entry}}}]\n"
    else:
        head = f"server: {{{entry}, url: 'http://127.0.0.1:${{port}}/mcp'}}\n"
    write_spec("- {name: adds, call: add, with: {a: 1, b: 2}}", None, head=head)
    run = mcprig("run", program=IMPATIENT)
    assert run.code in (2, 3), run
    assert "had no result" in run.out + run.err, run
