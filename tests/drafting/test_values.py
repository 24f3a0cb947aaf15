"""In either format, a deep test passes the result that it was drafted from, and fails a changed one."""

import json
import time

import pytest
from msgspec import convert

from mcprig.core.steps import Expect
from mcprig.drafting.stability import StableExpectations
from mcprig.drafting.workbench_values import value_assertions
from mcprig.matchers import Observed, match
from mcprig.matchers.workbench import AssertedCall, check_assertions

TODAY = time.strftime("%Y-%m-%d")
DATA = {
    "flat": {"title": "VALUE"},
    "beside a clock": {"now": "CLOCK", "on": TODAY, "title": "VALUE", "none": None},
    "other script": {"now": "CLOCK", "題": "茶 VALUE (a+b)"},
    "nested lists": {"rows": [["VALUE", 1], ["b", 2]], "now": "CLOCK"},
    "long list": {"count": 30, "items": [{"title": "VALUE"}, *[{"title": "other"}] * 29]},
    "bare long list": ["VALUE", *["other"] * 29],
    "large": {"title": "VALUE"} | {f"key{n}": "word " * 40 for n in range(20)},
}
TEXTS = {
    "short": "It is VALUE.",
    "long": "The title is VALUE.\n" + "word " * 200,
    "clock": "The title is VALUE at CLOCK",
}


def text(words):
    return {"type": "text", "text": words}


RESULTS = {
    **{f"structured, {name}": ("tools/call", {"structuredContent": data}) for name, data in DATA.items()},
    **{f"JSON, {name}": ("tools/call", {"content": [text(json.dumps(data))]}) for name, data in DATA.items()},
    **{f"text, {name}": ("tools/call", {"content": [text(words)]}) for name, words in TEXTS.items()},
    "embedded": ("tools/call", {"content": [{"type": "resource", "resource": {"text": "VALUE"}}]}),
    "resource": ("resources/read", {"contents": [{"uri": "a://b", "text": "VALUE"}]}),
    "prompt": ("prompts/get", {"messages": [{"role": "user", "content": text("VALUE")}]}),
}


@pytest.mark.parametrize("form", ["native", "workbench"])
@pytest.mark.parametrize("name", RESULTS)
def test_a_changed_value_fails_and_a_changed_clock_does_not(name, form):
    method, template = RESULTS[name]

    def observed(value, clock):
        return Observed(
            method, json.loads(json.dumps(template).replace("VALUE", value).replace("CLOCK", clock))
        )

    tries, stability = [observed("tea", "10:01"), observed("tea", "10:02")], StableExpectations([])

    def passes(result):
        if form == "native":
            return not list(match(convert(stability.expectation(tries), Expect), result))
        return not any(check_assertions(value_assertions(tries, stability), AssertedCall(result, None)))

    assert passes(observed("tea", "23:59"))
    assert not passes(observed("coffee", "10:01"))


def test_an_empty_list_is_a_value_too():
    def found(*items):
        return Observed("tools/call", {"structuredContent": {"items": list(items)}})

    assertions = value_assertions([found(), found()], StableExpectations([]))
    assert not any(check_assertions(assertions, AssertedCall(found(), None)))
    assert any(check_assertions(assertions, AssertedCall(found("tea"), None)))
