"""Ways to get valid arguments wrong, such that any validator should notice.

Left out is what the SDKs forgive on purpose: "1" for 1, null for what is optional, a key too many, a format.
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

_WORD = "not-valid"
_DEEPEST = 4
_LONGEST = 1000


class ArgumentMistake(Struct, frozen=True):
    path: Path
    value: Any  # UNSET if it is left out

    def made_in(self, arguments: JsonObject) -> JsonObject:
        return as_object(replaced(arguments, self.path, self.value))

    def __str__(self) -> str:
        place = json_path(self.path).removeprefix("$.")
        return f"without {place}" if self.value is UNSET else f"with {quote(self.value, 40)} for {place}"


def mistakes(maker: ValueMaker, valid: JsonObject) -> Iterator[ArgumentMistake]:
    """Each one really breaks the schema."""
    for mistake in _within(maker, maker.shapes(maker.root), valid, ()):
        if maker.schema.violation(mistake.made_in(valid)):
            yield mistake


def _within(
    maker: ValueMaker, shapes: list[JsonObject], valid: JsonObject, path: Path
) -> Iterator[ArgumentMistake]:
    value = value_at(valid, path)
    for shape in shapes[:4] if len(path) < _DEEPEST else ():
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
            yield from _within(maker, inner, valid, (*path, key))


def _wrong_values(shapes: list[JsonObject]) -> Iterator[Any]:
    types = {kind for shape in shapes for kind in declared_types(shape) or [implied_type(shape)]}
    yield [] if "array" not in types else {"a": 1}
    if not types & {"string", "array"}:  # some servers take one item for a list of it
        yield _WORD
    for shape in shapes:
        if "enum" in shape or "const" in shape:
            allowed = as_list(shape.get("enum", [shape.get("const")]))
            yield max(allowed) + 1 if allowed and all(map(is_number, allowed)) else _WORD
        for keyword, past in (
            ("minimum", -1),
            ("maximum", 1),
            ("exclusiveMinimum", 0),
            ("exclusiveMaximum", 0),
        ):
            if is_number(shape.get(keyword)) and abs(shape[keyword]) < 2**52:
                yield shape[keyword] + past
        if "pattern" in shape:
            yield "?! ?!"
        if least := size_of(shape, "minLength", 0):
            yield "x" * (least - 1)
        if (most := size_of(shape, "maxLength", _LONGEST)) < _LONGEST:
            yield "x" * (most + 1)
        if size_of(shape, "minItems", 0):
            yield []
