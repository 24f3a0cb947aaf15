"""MCP Workbench's assertions, with its meanings and without its silent passes."""

from collections.abc import Callable
from typing import Any

from msgspec import UNSET, Struct

from mcprig.core.errors import BaselineUnusable
from mcprig.core.jsonvalue import JsonObject, json_path, same
from mcprig.core.regexes import CannotMatch, search, sharing_one_limit
from mcprig.core.text import quote
from mcprig.matchers import workbench_paths
from mcprig.matchers.data import differences, schema_violation
from mcprig.matchers.matcher import value_diff
from mcprig.matchers.observed import Observed

STRICTER = " (MCP Workbench lets this pass without checking it.)"


class AssertionFailure(Struct):
    message: str
    actual: Any = UNSET
    diff: str | None = None


class AssertionUndecided(AssertionFailure):
    """The assertion is at fault, and not the server."""


class AssertedCall(Struct):
    observed: Observed
    output_schema: JsonObject | None


def expects_to_raise(assertions: list[JsonObject]) -> bool:
    return any(
        (each["kind"], each.get("equals")) in (("status", "error"), ("protocolError", True))
        for each in assertions
    )


def judge_assertions(assertions: list[JsonObject], call: AssertedCall) -> list[AssertionFailure | None]:
    error = call.observed.error

    def judged(assertion: JsonObject) -> AssertionFailure | None:
        kind = assertion["kind"]
        is_about_outcome = kind in ("status", "protocolError") or (
            kind == "executionError" and expects_to_raise(assertions)
        )
        if error is not None and not is_about_outcome:
            return AssertionFailure(f"there is no result to check: the call got {_described(error)}")
        try:
            return _KINDS[kind](assertion, call)
        except CannotMatch as runaway:
            return AssertionUndecided(runaway.message)

    with sharing_one_limit():
        return list(map(judged, assertions))


def _described(error: JsonObject) -> str:
    return f"error {quote(error.get('code'))} {quote(error.get('message'), 300)}"


def _raised(assertion: JsonObject, call: AssertedCall) -> AssertionFailure | None:
    error = call.observed.error
    if (error is not None) == expects_to_raise([assertion]):
        return None
    actual = (
        error is not None if assertion["kind"] == "protocolError" else "success" if error is None else "error"
    )
    return AssertionFailure(
        "expected a protocol error, but a result came"
        if error is None
        else f"the call got {_described(error)}",
        actual,
    )


def _execution_error(assertion: JsonObject, call: AssertedCall) -> AssertionFailure | None:
    actual = (call.observed.result or {}).get("isError") is True
    if actual == assertion["equals"]:
        return None
    return AssertionFailure(
        f"isError is {quote(actual)}, expected {quote(not actual)}: {quote(call.observed.text, 300)}", actual
    )


def _on_matches(
    check: Callable[[JsonObject, list[Any]], str | None],
) -> Callable[[JsonObject, AssertedCall], AssertionFailure | None]:
    """`check` says what it expected, if the matches are not that."""

    def judged(assertion: JsonObject, call: AssertedCall) -> AssertionFailure | None:
        path = assertion.get("path", "$")
        found = workbench_paths.matches(workbench_paths.parse(path), call.observed.result)
        if not found:
            passes_upstream = assertion.get("equals") in ([], 0) or "max" in assertion
            return AssertionFailure(f"{path} matches nothing.{STRICTER if passes_upstream else ''}")
        if (hope := check(assertion, found)) is None:
            return None
        actual = found[0] if len(found) == 1 else found
        expected = assertion.get({"equals": "value", "jsonpath": "equals"}.get(assertion["kind"], ""), UNSET)
        diff = None if expected is UNSET else value_diff(expected, actual)
        return AssertionFailure(f"{path} is {quote(actual, 200)}, expected {hope}", actual, diff)

    return judged


def _has(value: Any, part: Any) -> bool:
    return part in value if isinstance(value, str) and isinstance(part, str) else same(value, part)


def _jsonpath(assertion: JsonObject, found: list[Any]) -> str | None:
    """Workbench stops at `notEmpty`, and silently ignores an operator beside it."""
    if "equals" in assertion:
        return (
            None
            if same(found[0] if len(found) == 1 else found, assertion["equals"])
            else quote(assertion["equals"])
        )
    if "contains" in assertion:
        part = assertion["contains"]
        return None if any(_has(value, part) for value in found) else f"it to contain {quote(part)}"
    pattern = assertion.get("matches")
    holds = pattern is None or any(isinstance(value, str) and search(pattern, value) for value in found)
    return None if holds else f"a string that matches /{pattern}/"


def _contains(assertion: JsonObject, found: list[Any]) -> str | None:
    part = assertion["value"]
    holds = any(
        any(same(item, part) for item in value) if isinstance(value, list) else _has(value, part)
        for value in found
    )
    return None if holds else f"it to contain {quote(part)}"


def _count(assertion: JsonObject, found: list[Any]) -> str | None:
    if not isinstance(found[0], list):
        return f"a list.{STRICTER}"
    size = len(found[0])
    holds = (
        assertion.get("min", size) <= size <= assertion.get("max", size)
        and assertion.get("equals", size) == size
    )
    bounds = ", ".join(f"{key} {assertion[key]}" for key in ("equals", "min", "max") if key in assertion)
    return None if holds else f"a count with {bounds}, and it has {size}"


def _schema(assertion: JsonObject, found: list[Any]) -> str | None:
    violation = schema_violation(assertion["schema"], found[0])
    return (
        violation
        and f"it to fit the schema: {violation}.{'' if 'required property' in violation else STRICTER}"
    )


def _content_type(assertion: JsonObject, call: AssertedCall) -> AssertionFailure | None:
    types = workbench_paths.matches(["content", None, "type"], call.observed.result)
    if not types:
        return AssertionFailure(
            f"the result has no content.{STRICTER if 'equals' in assertion else ''}", types
        )
    if "equals" in assertion and any(each != assertion["equals"] for each in types):
        return AssertionFailure(
            f"the content types are {quote(types)}, expected only {assertion['equals']}", types
        )
    if "equals" not in assertion and assertion.get("contains", types[0]) not in types:
        return AssertionFailure(
            f"the content types are {quote(types)}, expected {assertion['contains']} among them", types
        )
    return None


def _output_schema_valid(assertion: JsonObject, call: AssertedCall) -> AssertionFailure | None:
    result, violation = call.observed.result or {}, None
    if call.output_schema is not None:
        has_data = "structuredContent" in result
        try:
            violation = (
                schema_violation(call.output_schema, result["structuredContent"])
                if has_data
                else "there is none"
            )
        except CannotMatch as error:  # this pattern is the server's
            return AssertionFailure(f"the tool's outputSchema cannot be checked: {error.message}")
    if (violation is None) == assertion.get("equals", True):
        return None
    told = (
        f"structuredContent does not fit the tool's outputSchema: {violation}"
        if violation
        else "nothing breaks an outputSchema"
    )
    return AssertionFailure(f"{told}.{STRICTER}", violation is None)


def _snapshot(assertion: JsonObject, call: AssertedCall) -> AssertionFailure | None:
    ignored, baselines = assertion.get("ignorePaths", []), call.observed.baselines
    assert baselines is not None
    try:
        kept = workbench_paths.without(call.observed.result, ignored)
        baseline, actual = baselines.baseline_for(assertion.get("name"), kept, bare=True)
    except BaselineUnusable as error:
        return AssertionFailure(f"{error}.{STRICTER}")
    lines = []
    for path, old, new in differences(workbench_paths.without(baseline, ignored), actual):
        place = json_path(path)
        if UNSET in (old, new):
            lines.append(f"+ {place}: {quote(new, 300)}" if old is UNSET else f"- {place}: {quote(old, 300)}")
        else:
            lines += [f"~ {place}", f"-   {quote(old, 300)}", f"+   {quote(new, 300)}"]
    return AssertionFailure("the snapshot differs", diff="\n".join(lines[:60])) if lines else None


_KINDS: dict[str, Callable[[JsonObject, AssertedCall], AssertionFailure | None]] = {
    "status": _raised,
    "protocolError": _raised,
    "executionError": _execution_error,
    "jsonpath": _on_matches(_jsonpath),
    "contains": _on_matches(_contains),
    "equals": _on_matches(
        lambda each, found: None if same(found[0], each["value"]) else quote(each["value"])
    ),
    "notEmpty": _on_matches(
        lambda each, found: "it not to be empty" if found[0] in (None, "", [], {}) else None
    ),
    "count": _on_matches(_count),
    "schema": _on_matches(_schema),
    "contentType": _content_type,
    "outputSchemaValid": _output_schema_valid,
    "snapshot": _snapshot,
}
