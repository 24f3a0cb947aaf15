"""Reads what a test expects under `with` against the tool's inputSchema."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from mcprig.core.errors import did_you_mean
from mcprig.core.jsonvalue import JsonObject, as_object, objects_in
from mcprig.core.steps import CallMatch
from mcprig.core.text import quote
from mcprig.matchers.agent import arguments_fit
from mcprig.schemas.walk import COMBINATORS, has_possible_type, resolve

_OTHER_ARGUMENTS = ("additionalProperties", "patternProperties", *COMBINATORS, "if", "$ref")
_MAX_WRAPPERS = 4


class ImpossibleArgument(NamedTuple):
    message: str
    fix: str


def impossible_arguments(wanted: CallMatch, tool: JsonObject) -> Iterator[ImpossibleArgument]:
    root = as_object(tool.get("inputSchema"))

    def in_object(given: JsonObject, schema: JsonObject, prefix: str) -> Iterator[ImpossibleArgument]:
        known = as_object(schema.get("properties"))
        is_closed = known and all(schema.get(key, False) is False for key in _OTHER_ARGUMENTS)
        for key, value in given.items():
            if key in known:
                yield from in_value(value, known[key], f"{prefix}{key}")
            elif is_closed:
                name = f"{prefix}{key}"
                message = f"{wanted.tool} has no argument {name!r}.{did_you_mean(str(key), known)}"
                yield ImpossibleArgument(message, "Name the argument under `with` as the inputSchema does.")

    def in_value(value: Any, declared: Any, name: str) -> Iterator[ImpossibleArgument]:
        schema = _unwrapped(declared, root)
        if not (wanted.lenient or has_possible_type(value, declared, root)):  # as with a postcode in YAML
            message = f"{quote(value)} is of a type that {wanted.tool} does not take for {name!r}"
            yield ImpossibleArgument(message, "Give it the inputSchema's type. Put text in quotes.")
        elif isinstance(value, dict):
            yield from in_object(value, schema, f"{name}.")
        elif isinstance(value, list) and "prefixItems" not in schema:
            for index, item in enumerate(value):
                yield from in_value(item, schema.get("items"), f"{name}[{index}]")
        elif not wanted.lenient and _is_unlisted(value, schema.get("enum")):
            message = f"{wanted.tool} takes only {quote(schema['enum'], 200)} for {name!r}"
            yield ImpossibleArgument(message, "Expect one of the values that the inputSchema allows.")

    return in_object(wanted.arguments, root, "")


def with_expected_defaults(sent: Any, wanted: CallMatch, tool: JsonObject) -> Any:
    """To leave out an argument is to ask for its default, so it is filled in where that is expected."""
    root = as_object(tool.get("inputSchema"))

    def filled(actual: Any, expected: Any, declared: Any) -> Any:
        if not (isinstance(actual, dict) and isinstance(expected, dict)):
            return actual
        known, actual = as_object(_unwrapped(declared, root).get("properties")), dict(actual)
        for key, value in expected.items():
            member = as_object(known.get(key))
            if key in actual:
                actual[key] = filled(actual[key], value, member)
            elif "default" in member and arguments_fit(member["default"], value):
                actual[key] = member["default"]
        return actual

    return filled(sent, wanted.arguments, root)


def _unwrapped(declared: Any, root: JsonObject) -> JsonObject:
    """Looks through a reference and an "or null", which is how SDKs write a model and an optional value."""
    schema = as_object(declared)
    for _ in range(_MAX_WRAPPERS):
        branches = [each for keyword in COMBINATORS for each in objects_in(schema.get(keyword))]
        branches = [each for each in branches if each.get("type") != "null"]
        if "$ref" in schema:
            branches.append(as_object(resolve(root, schema["$ref"])))
        if len(branches) != 1 or schema.keys() & {"properties", "enum", "items"}:
            break
        schema = branches[0]
    return schema


def _is_unlisted(value: Any, allowed: Any) -> bool:
    if not (isinstance(value, str) and isinstance(allowed, list)):
        return False
    return not any(arguments_fit(str(each), value) for each in allowed)
