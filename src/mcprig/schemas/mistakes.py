"""Makes valid arguments invalid, in ways that any validator should notice.

Mistakes that the SDKs forgive on purpose are left out: "1" for 1, null for an optional value, an extra key,
and a wrong format.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import UNSET, Struct

from mcprig.core.jsonvalue import (
    JsonObject,
    Path,
    as_list,
    as_object,
    is_number,
    json_path,
    replaced,
    value_at,
)
from mcprig.core.text import quote
from mcprig.schemas.examples import implied_type, size_of
from mcprig.schemas.values import ValueMaker, item_schema, member_schema
from mcprig.schemas.walk import declared_types

_INVALID_TEXT = "not-valid"
_MAX_DEPTH = 4
_MAX_LENGTH = 1000
_PAST_THE_BOUND = {"minimum": -1, "maximum": 1, "exclusiveMinimum": 0, "exclusiveMaximum": 0}


class ArgumentMistake(Struct, frozen=True):
    path: Path
    value: Any  # UNSET if it is left out

    def apply_to(self, arguments: JsonObject) -> JsonObject:
        return as_object(replaced(arguments, self.path, self.value))

    def __str__(self) -> str:
        location = json_path(self.path).removeprefix("$.")
        return (
            f"without {location}" if self.value is UNSET else f"with {quote(self.value, 40)} for {location}"
        )


def mistakes(maker: ValueMaker, valid: JsonObject) -> Iterator[ArgumentMistake]:
    """Yields only the mistakes that really violate the schema."""
    for mistake in _mistakes_at(maker, maker.shapes(maker.root), valid, ()):
        if maker.schema.violation(mistake.apply_to(valid)):
            yield mistake


def _mistakes_at(
    maker: ValueMaker, shapes: list[JsonObject], valid: JsonObject, path: Path
) -> Iterator[ArgumentMistake]:
    if len(path) >= _MAX_DEPTH:
        return
    value = value_at(valid, path)
    for shape in shapes[:4]:
        members: dict[str | int, Any] = {}
        if isinstance(value, dict):
            names = (*as_object(shape.get("properties")), *list(value)[:2])
            members = {name: member_schema(shape, name) for name in names}
            for name in as_list(shape.get("required")):
                if "default" not in as_object(members.get(name)):  # the server may fill that in
                    yield ArgumentMistake((*path, name), UNSET)
        elif isinstance(value, list) and value:
            members = {0: item_schema(shape, 0)}
        for key, node in members.items():
            inner = maker.shapes(node)
            yield from (ArgumentMistake((*path, key), wrong) for wrong in _wrong_values(inner))
            yield from _mistakes_at(maker, inner, valid, (*path, key))


def _wrong_values(shapes: list[JsonObject]) -> Iterator[Any]:
    types = {kind for shape in shapes for kind in declared_types(shape) or [implied_type(shape)]}
    yield [] if "array" not in types else {"a": 1}
    if not types & {"string", "array"}:  # some servers accept a single item in place of a list
        yield _INVALID_TEXT
    for shape in shapes:
        if "enum" in shape or "const" in shape:
            allowed = as_list(shape.get("enum", [shape.get("const")]))
            yield max(allowed) + 1 if allowed and all(map(is_number, allowed)) else _INVALID_TEXT
        for keyword, offset in _PAST_THE_BOUND.items():
            if is_number(shape.get(keyword)) and abs(shape[keyword]) < 2**52:
                yield shape[keyword] + offset
        if "pattern" in shape:
            yield "?! ?!"
        if minimum := size_of(shape, "minLength", 0):
            yield "x" * (minimum - 1)
        if (maximum := size_of(shape, "maxLength", _MAX_LENGTH)) < _MAX_LENGTH:
            yield "x" * (maximum + 1)
        if size_of(shape, "minItems", 0):
            yield []
