"""Turns a failing case into the steps of a spec test, which fails until the fault is fixed."""

import re

from mcprig.core.jsonvalue import JsonObject, json_path, replaced
from mcprig.core.templates import escaped
from mcprig.fuzz.calls import FuzzCall, with_sources
from mcprig.fuzz.minimizer import FailingCase
from mcprig.rules.tool_results import error_text_of

_MAY_FAIL = {"error": {"optional": True}}
_TRACEBACK_MARKS = ("Traceback (most recent call last)", "\n    at ", "goroutine ")


def steps_of(case: FailingCase) -> list[JsonObject]:
    calls = with_sources(case.calls)
    saves: dict[FuzzCall, dict[str, str]] = {call: {} for call in calls}
    steps = []
    for call in calls:
        arguments = escaped(call.arguments)
        for path, seen in call.borrowed.items():
            if seen.place is not None:
                name = f"value{sum(map(len, saves.values())) + 1}"
                saves[seen.source][name] = json_path(seen.place)
                arguments = replaced(arguments, path, f"${{{name}}}")
        arguments = call.mistake.apply_to(arguments) if call.mistake else arguments
        expect = escaped(_expectation(case)) if call is calls[-1] else _MAY_FAIL
        steps.append({"call": escaped(call.tool), "with": arguments, "save": saves[call], "expect": expect})
    if case.seconds_waited:
        steps += [{"exec": f"sleep {2 * case.seconds_waited}"}, {"list": "tools"}]
    return [
        {key: value for key, value in step.items() if value and not (value is _MAY_FAIL and step["save"])}
        for step in steps
    ]


def _expectation(case: FailingCase) -> JsonObject:
    """The rules catch a crash, a hang or a broken schema in any test. Other faults need an expectation."""
    exchange, rule = case.attempt.exchange, case.finding.rule
    if case.calls[-1].mistake:
        return {"error": {"kind": "tool"} if rule == "argument-error-kind" else True}
    if rule not in ("no-internal-error", "documented-values-work", "tool-failure-kind"):
        return dict(_MAY_FAIL)
    if exchange.error:
        return {"error": {"kind": "tool", "optional": True}}
    message = error_text_of(exchange) or case.attempt.text
    if mark := next((mark for mark in _TRACEBACK_MARKS if mark in message), None):
        return _MAY_FAIL | {"text": {"not_contains": mark}}
    # A proper refusal starts with the SDK's text for any exception, so only that exact text may fail.
    if re.fullmatch(r"Error (?:executing|calling) tool [^\s:]+", message):
        return _MAY_FAIL | {"text": {"matches": r"\A(?!Error (executing|calling) tool [^\s:]+\Z)"}}
    return _MAY_FAIL | ({"text": {"not_contains": message[:200]}} if message else {})
