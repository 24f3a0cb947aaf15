"""MCP Workbench's assertions. They mean the same here, but fail where Workbench passes unchecked."""

from collections.abc import Callable
from typing import Any

from msgspec import UNSET, Struct

from mcprig.core.errors import BaselineUnusable
from mcprig.core.jsonvalue import JsonObject, differences, json_path, same
from mcprig.core.regexes import CannotMatch, SharedTimeLimit, search
from mcprig.core.text import quote
from mcprig.matchers import workbench_paths
from mcprig.matchers.data import expected_schema_violation, schema_violation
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


_Check = Callable[[JsonObject, AssertedCall], AssertionFailure | None]


def expects_protocol_error(assertions: list[JsonObject]) -> bool:
    return any(
        (each["kind"], each.get("equals")) in (("status", "error"), ("protocolError", True))
        for each in assertions
    )


def check_assertions(assertions: list[JsonObject], call: AssertedCall) -> list[AssertionFailure | None]:
    error = call.observed.error

    def evaluate(assertion: JsonObject) -> AssertionFailure | None:
        kind = assertion["kind"]
        is_expected_error = kind == "executionError" and expects_protocol_error(assertions)
        is_about_outcome = kind in ("status", "protocolError") or is_expected_error
        if error is not None and not is_about_outcome:
            return AssertionFailure(f"there is no result to check: the call got {_describe_error(error)}")
        try:
            return _CHECKS[kind](assertion, call)
        except CannotMatch as failure:
            return AssertionUndecided(failure.message)

    with SharedTimeLimit():
        return list(map(evaluate, assertions))


def _describe_error(error: JsonObject) -> str:
    return f"error {quote(error.get('code'))} {quote(error.get('message'), 300)}"


def _status(assertion: JsonObject, call: AssertedCall) -> AssertionFailure | None:
    error = call.observed.error
    if (error is not None) == expects_protocol_error([assertion]):
        return None
    is_boolean = assertion["kind"] == "protocolError"
    if error is None:
        message = "expected a protocol error, but a result came"
        return AssertionFailure(message, False if is_boolean else "success")
    return AssertionFailure(f"the call got {_describe_error(error)}", True if is_boolean else "error")


def _execution_error(assertion: JsonObject, call: AssertedCall) -> AssertionFailure | None:
    actual = (call.observed.result or {}).get("isError") is True
    if actual == assertion["equals"]:
        return None
    text = quote(call.observed.text, 300)
    return AssertionFailure(f"isError is {quote(actual)}, expected {quote(not actual)}: {text}", actual)


def _on_matches(check: Callable[[JsonObject, list[Any]], str | None]) -> _Check:
    """Runs `check` on the values at the assertion's path. If they fail, it returns what it expected."""

    def evaluate(assertion: JsonObject, call: AssertedCall) -> AssertionFailure | None:
        path = assertion.get("path", "$")
        found = workbench_paths.matches(workbench_paths.parse(path), call.observed.result)
        if not found:
            passes_upstream = assertion.get("equals") in ([], 0) or "max" in assertion
            return AssertionFailure(f"{path} matches nothing.{STRICTER if passes_upstream else ''}")
        if (expectation := check(assertion, found)) is None:
            return None
        actual = found[0] if len(found) == 1 else found
        expected = assertion.get({"equals": "value", "jsonpath": "equals"}.get(assertion["kind"], ""), UNSET)
        diff = None if expected is UNSET else value_diff(expected, actual)
        return AssertionFailure(f"{path} is {quote(actual, 200)}, expected {expectation}", actual, diff)

    return evaluate


def _has(value: Any, part: Any) -> bool:
    return part in value if isinstance(value, str) and isinstance(part, str) else same(value, part)


def _jsonpath(assertion: JsonObject, found: list[Any]) -> str | None:
    """Workbench stops at `notEmpty`, and silently ignores an operator beside it."""
    if "equals" in assertion:
        actual = found[0] if len(found) == 1 else found
        return None if same(actual, assertion["equals"]) else quote(assertion["equals"])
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
    in_range = assertion.get("min", size) <= size <= assertion.get("max", size)
    holds = in_range and assertion.get("equals", size) == size
    bounds = ", ".join(f"{key} {assertion[key]}" for key in ("equals", "min", "max") if key in assertion)
    return None if holds else f"a count with {bounds}, and it has {size}"


def _schema(assertion: JsonObject, found: list[Any]) -> str | None:
    if violation := expected_schema_violation(assertion["schema"], found[0]):
        return f"it to fit the schema: {violation}.{'' if 'required property' in violation else STRICTER}"
    return None


def _content_type(assertion: JsonObject, call: AssertedCall) -> AssertionFailure | None:
    types = workbench_paths.matches(["content", None, "type"], call.observed.result)
    if not types:
        message = f"the result has no content.{STRICTER if 'equals' in assertion else ''}"
    elif "equals" in assertion and any(each != assertion["equals"] for each in types):
        message = f"the content types are {quote(types)}, expected only {assertion['equals']}"
    elif "equals" not in assertion and assertion.get("contains", types[0]) not in types:
        message = f"the content types are {quote(types)}, expected {assertion['contains']} among them"
    else:
        return None
    return AssertionFailure(message, types)


def _output_schema_valid(assertion: JsonObject, call: AssertedCall) -> AssertionFailure | None:
    result, violation = call.observed.result or {}, None
    if call.output_schema is not None and "structuredContent" not in result:
        violation = "there is none"
    elif call.output_schema is not None:
        try:
            violation = schema_violation(call.output_schema, result["structuredContent"])
        except CannotMatch as error:  # this pattern is the server's
            return AssertionFailure(f"the tool's outputSchema cannot be checked: {error.message}")
    if (violation is None) == assertion.get("equals", True):
        return None
    if violation is None:
        return AssertionFailure(f"nothing breaks an outputSchema.{STRICTER}", True)
    message = f"structuredContent does not fit the tool's outputSchema: {violation}.{STRICTER}"
    return AssertionFailure(message, False)


def _snapshot(assertion: JsonObject, call: AssertedCall) -> AssertionFailure | None:
    ignored, baselines = assertion.get("ignorePaths", []), call.observed.baselines
    assert baselines is not None
    try:
        kept = workbench_paths.without(call.observed.result, ignored)
        baseline, actual = baselines.baseline_for(assertion.get("name"), kept, bare=True)
    except BaselineUnusable as error:
        return AssertionUndecided(f"{error}.{STRICTER}")
    lines = []
    for path, old, new in differences(workbench_paths.without(baseline, ignored), actual):
        place = json_path(path)
        if UNSET in (old, new):
            lines.append(f"+ {place}: {quote(new, 300)}" if old is UNSET else f"- {place}: {quote(old, 300)}")
        else:
            lines += [f"~ {place}", f"-   {quote(old, 300)}", f"+   {quote(new, 300)}"]
    return AssertionFailure("the snapshot differs", diff="\n".join(lines[:60])) if lines else None


_CHECKS: dict[str, _Check] = {
    "status": _status,
    "protocolError": _status,
    "executionError": _execution_error,
    "jsonpath": _on_matches(_jsonpath),
    "contains": _on_matches(_contains),
    "equals": _on_matches(
        lambda given, found: None if same(found[0], given["value"]) else quote(given["value"])
    ),
    "notEmpty": _on_matches(
        lambda _, found: "it not to be empty" if found[0] in (None, "", [], {}) else None
    ),
    "count": _on_matches(_count),
    "schema": _on_matches(_schema),
    "contentType": _content_type,
    "outputSchemaValid": _output_schema_valid,
    "snapshot": _snapshot,
}
