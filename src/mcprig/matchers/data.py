"""Matchers for structured data: partial, exact and by schema."""

from collections.abc import Iterator
from typing import Any

from msgspec import UNSET, ValidationError, convert

from mcprig.core.finding import Blame
from mcprig.core.jsonvalue import JsonObject, Path, differences, json_path, projected, same
from mcprig.core.regexes import CannotMatch
from mcprig.core.registry import REGISTRY
from mcprig.core.steps import Comparison
from mcprig.core.text import quote
from mcprig.matchers.matcher import JSON_TEXT_FIX, Mismatch, matcher, value_diff
from mcprig.matchers.observed import Observed, parse_json_or_unset, text_of
from mcprig.schemas.validate import Schema

_IMPLIED_TYPES = {
    "object": {"required", "properties", "minProperties"},
    "array": {"items", "prefixItems", "minItems", "contains"},
}
_DECIDE_THE_TYPE = {"type", "enum", "const", "$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "if"}


def no_data(observed: Observed) -> Mismatch:
    texts = [text_of([block]) for block in observed.blocks]
    if len(texts) > 1 and UNSET not in map(parse_json_or_unset, texts):
        message = f"there is no structuredContent, and each of {len(texts)} blocks is JSON by itself"
        fix = "The Python SDKs send an untyped list so. Give the tool a return type, or expect `text`."
        return Mismatch(message, fix=fix, blame=Blame.TEST)
    return Mismatch(f"there is no structuredContent, and the text is not JSON: {quote(observed.text, 200)}")


def mismatches_between(wanted: Any, actual: Any) -> Iterator[Mismatch]:
    if same(wanted, actual):
        return
    path, expected, got = next(differences(wanted, actual))
    actual_text = "is missing" if got is UNSET else f"is {quote(got)}"
    expected_text = "nothing there" if expected is UNSET else quote(expected)
    message = f"{json_path(path)} {actual_text}, expected {expected_text}"
    yield Mismatch(message, value_diff(wanted, actual), path, compared=(wanted, actual))


@matcher("data", "The data holds all that `data` gives.")
def data(wanted: Any, observed: Observed) -> Iterator[Mismatch]:
    return _compare(wanted, projected(observed.data, wanted), observed)


@matcher("exact", "The data equals `exact`.")
def exact(wanted: Any, observed: Observed) -> Iterator[Mismatch]:
    return _compare(wanted, observed.data, observed)


def _compare(wanted: Any, actual: Any, observed: Observed) -> Iterator[Mismatch]:
    if actual is UNSET:
        yield no_data(observed)
        return
    for mismatch in mismatches_between(wanted, actual):
        if all(_belongs_under_paths(*each, observed) for each in differences(wanted, actual)):
            mismatch.blame = Blame.TEST
            mismatch.fix = "This takes plain keys and values. Put a path or a comparison under `paths`."
        yield mismatch


def _belongs_under_paths(path: Path, expected: Any, got: Any, observed: Observed) -> bool:
    """Whether a difference is only that of a JSONPath as a key, or of a comparison which holds."""
    if got is UNSET:
        return str(path[-1]).startswith(("$.", "$["))
    try:
        check = convert(expected, Comparison)
        return bool(expected) and not any(
            REGISTRY.matchers["paths"].check({json_path(path): check}, observed)
        )
    except (ValueError, ValidationError, CannotMatch):
        return False


def expected_schema_violation(source: JsonObject, value: Any) -> str | None:
    """JSON Schema lets null pass `required`. Who expects keys, and names no type, means an object."""
    implied = [name for name, keywords in _IMPLIED_TYPES.items() if source.keys() & keywords]
    if len(implied) == 1 and not source.keys() & _DECIDE_THE_TYPE:
        source = {"type": implied[0], **source}
    return schema_violation(source, value)


def schema_violation(source: JsonObject, value: Any) -> str | None:
    schema = Schema(source, is_strict=True)
    if schema.problem:
        return f"the schema cannot be used: {schema.problem.message}"
    return schema.violation(value, formats=True)


@matcher("schema", "The data fits the JSON Schema under `schema`.")
def schema(wanted: JsonObject, observed: Observed) -> Iterator[Mismatch]:
    if (actual := observed.data) is UNSET:
        yield no_data(observed)
    elif violation := expected_schema_violation(wanted, actual):
        yield Mismatch(f"the data does not fit the schema: {violation}")
    elif (
        isinstance(inner := observed.wrapped_json, dict)
        and "result" not in repr(wanted)
        and (violation := expected_schema_violation(wanted, inner))
    ):
        message = f"only the wrapper fits the schema, not the JSON in its string: {violation}"
        yield Mismatch(message, fix=JSON_TEXT_FIX, blame=Blame.TEST)
