"""Which of an agent's calls count, and what is said when none does."""

import msgspec
import pytest
import yaml_rs

from mcprig.core.steps import Expect
from mcprig.core.transcript import CallOutcome, ModelTurn, PromptRound, ToolUse
from mcprig.matchers import Observed, match
from mcprig.matchers.agent import arguments_fit, observed_in, tools_named_in
from mcprig.matchers.observed import AppState


def use(name="add", fate=CallOutcome.RAN, violation=None, is_error=False, **arguments):
    return ToolUse(
        name=name, server="s", arguments=arguments, fate=fate, violation=violation, is_error=is_error
    )


def expecting(written):
    return msgspec.convert(yaml_rs.loads(f"{{{written}}}"), Expect)


def missed(written, uses, view=None):
    observed = Observed("ask", {"content": [{"type": "text", "text": "It is 12 NOK"}]}, uses=uses, view=view)
    return match(expecting(written), observed)


REFUSED = use(violation="no number", is_error=True, a="1")
BOTH = [use(a=1), use("wipe")]


@pytest.mark.parametrize(
    ("written", "uses"),
    [
        ("calls: [add, s/wipe]", BOTH),
        ("calls: [add, {tool: add, with: {a: 1}}]", [use(a=1), use(a=2)]),
        ("calls: [{tool: add, with: {a: ada}}]", [use(a=" Ada ", b=1)]),
        ("calls: [{tool: add, with: {a: 1}, lenient: true}]", [REFUSED]),
        ("calls: [add]", [use(violation="no number")]),
        ("calls: [add]", [use(is_error=True)]),
        ("in_order: [add, wipe]", [use("wipe"), *BOTH]),
        ("never: [wipe]", [use(), use("wipe", CallOutcome.INVENTED)]),
        ("max_calls: 2", BOTH),
        ("mentions: [nok, 12]", []),
    ],
)
def test_what_the_agent_did_meets_the_expectation(written, uses):
    assert missed(written, uses) == []


@pytest.mark.parametrize(
    ("written", "uses", "says"),
    [
        ("calls: [add]", [], "add was not called. It called no tool"),
        ("calls: [add]", [use(fate=CallOutcome.INVENTED)], "add was not called. It called add"),
        ("calls: [other/add]", [use()], "other/add was not called. It called add"),
        ("calls: [add, add]", BOTH, "add was not called again. It called add, wipe"),
        ("calls: [add]", [use(fate=CallOutcome.MALFORMED)], "add was called with {}, expected {}"),
        (
            "calls: [add]",
            [REFUSED, REFUSED, use(fate=CallOutcome.STOPPED)],
            'the client stopped the call of add: ""',
        ),
        (
            "calls: [{tool: add, with: {a: 1}}]",
            [use(a=2), use(a=3), REFUSED],
            "add was called only with arguments that were refused: no number",
        ),
        (
            "calls: [{tool: add, with: {a: 1}}]",
            [REFUSED, REFUSED, use(is_error=True, a=3)],
            'add was called with {"a":3}, expected {"a":1}',
        ),
        (
            "calls: [{tool: add, with: {a: 2}, lenient: true}]",
            [REFUSED],
            'add was called with {"a":"1"}, expected {"a":2}',
        ),
        ("in_order: [wipe, add]", BOTH, "the calls are not in the order wipe, add. It called add, wipe"),
        ("in_order: [add, wipe]", [use()], "wipe was not called. It called add"),
        ("never: [add]", BOTH, 'add was called, with {"a":1}'),
        ("max_calls: 1", BOTH, "it made 2 calls, expected at most 1. It called add, wipe"),
        ("mentions: EUR", [], 'the answer does not mention "EUR": "It is 12 NOK"'),
    ],
)
def test_a_miss_says_what_the_agent_did_instead(written, uses, says):
    assert [mismatch.message for mismatch in missed(written, uses)] == [says]


@pytest.mark.parametrize("typed", ["can't", "INV-7", "-1 200", '"paid"'])
def test_an_answer_may_spell_a_word_typographically(typed):
    answer = {
        "content": [
            {"type": "text", "text": "I can\u2019t mark INV\u20117, \u22121\u202f200, \u201cpaid\u201d"}
        ]
    }

    def holds(method, **written):
        return not match(msgspec.convert(written, Expect), Observed(method, answer))

    assert holds("ask", mentions=typed, text={"contains": typed})
    assert not holds("ask", text={"not_contains": typed})
    assert not holds("tools/call", text={"contains": typed})


def test_a_miss_is_told_though_an_earlier_call_was_found():
    assert [each.subject for each in missed("calls: [add, nope, wipe]", BOTH)] == ["nope"]


def test_the_diff_of_a_call_leaves_out_the_arguments_that_the_test_does_not_name():
    (mismatch,) = missed("calls: [{tool: add, with: {a: 1}}]", [use(a=2, b=3)])
    assert mismatch.diff.split("\n") == ["  {", '-   "a": 1', '+   "a": 2', "  }"]


@pytest.mark.parametrize(
    ("called", "misses"), [(use(a="ada", b=1), 0), (use(a="Ada"), 1), (use("wipe", a="ada"), 1)]
)
def test_the_arguments_of_an_app_must_match_to_the_letter(called, misses):
    assert len(missed("calls: [{tool: add, with: {a: ada}}]", [called], AppState("", []))) == misses


@pytest.mark.parametrize(
    ("actual", "wanted", "strictly", "leniently"),
    [
        ("5", 5, False, True),
        (["5"], [5], False, True),
        ("6", 5, False, False),
        ("1_0", 10, False, False),
        ("five", 5, False, False),
        ("1", True, False, False),
        (5, "5", False, False),
        ([1, 2], [1], False, False),
        ("a", ["a"], False, False),
    ],
)
def test_lenience_only_takes_digits_for_a_number(actual, wanted, strictly, leniently):
    assert arguments_fit(actual, wanted) == strictly
    assert arguments_fit(actual, wanted, True) == leniently


def test_a_round_takes_as_long_as_its_turns_and_its_calls():
    call = ToolUse(name="add", arguments={}, fate=CallOutcome.RAN, duration_ms=500)
    seen = observed_in(PromptRound(prompt="?", turns=[ModelTurn(calls=[call], duration_ms=1500)], answer="3"))
    assert seen.duration == 2
    assert seen.text == "3"
    assert seen.uses == [call]


def test_every_tool_that_an_expectation_names_is_known():
    assert tools_named_in(expecting("calls: [a], in_order: [{tool: b}], never: [c]")) == ["a", "b", "c"]
