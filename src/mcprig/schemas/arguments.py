"""Builds tool arguments from command-line text, and invalid variants of valid arguments."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from mcprig.core.jsonvalue import JsonObject, as_list, as_object
from mcprig.core.text import quote
from mcprig.schemas.validate import Schema
from mcprig.schemas.walk import possible_types


def parse_arguments(texts: Mapping[str, str], schema: JsonObject) -> JsonObject:
    """`zip=02134` stays a string where the schema takes one. Anything else is read as JSON if it can be."""
    properties = as_object(schema.get("properties"))
    return {
        name: _parse_value(text, possible_types(properties.get(name), schema)) for name, text in texts.items()
    }


def _parse_value(text: str, types: set[str]) -> Any:
    try:
        value = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return text
    names = {type(None): {"null"}, bool: {"boolean"}, int: {"integer", "number"}, float: {"number"}}
    names |= {list: {"array"}, dict: {"object"}}
    return text if "string" in types and not types & names.get(type(value), set()) else value


def invalid_variants(schema: Schema, valid: JsonObject) -> Iterator[tuple[str, JsonObject]]:
    """Yields up to two invalid variants with their descriptions: a missing and a mistyped argument."""
    source = schema.source
    properties = as_object(source.get("properties"))
    # A required argument with a default is one that the server may fill in.
    needed = [
        name for name in as_list(source.get("required")) if "default" not in as_object(properties.get(name))
    ]
    missing = ((f"without {quote(name)}", {k: v for k, v in valid.items() if k != name}) for name in needed)
    # The wrong value is a list, because lenient validators turn "1" and true into numbers.
    mistyped: Iterator[tuple[str, JsonObject]] = (
        (f"with a list for {quote(name)}", valid | {name: []})
        for name in (*valid, *properties)
        if (types := possible_types(properties.get(name), source)) and "array" not in types
    )
    for variants in (missing, mistyped):
        if found := next((variant for variant in variants if schema.violation(variant[1])), None):
            yield found
