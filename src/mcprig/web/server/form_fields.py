"""Chooses the fields of a call's form from its schema. What no field can hold is typed as JSON."""

import json
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from mcprig.core.credentials import is_secret_name
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, as_words
from mcprig.schemas.validate import Schema
from mcprig.schemas.values import ValueMaker
from mcprig.schemas.walk import possible_types

_MAX_DEPTH = 4
_MAX_NESTED_FIELDS = 150
_MAX_CHOICES = 500
_NUMBERS = {"integer", "number"}
_EMPTY = {"text": "Empty string", "lines": "Empty list", "group": "Empty object"}
_LIMITS = ("format", "pattern", "minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "maxLength")


class FormField(Struct, kw_only=True):
    name: str
    path: str  # as in /address/city, with each name percent-encoded
    kind: str  # text, number, choice, lines, group or json
    types: set[str] = set()  # empty for any
    item_types: set[str] = set()
    description: str = ""
    limits: str = ""
    hint: str = ""
    is_required: bool = False
    is_secret: bool = False
    choices: dict[str, str] = {}  # from each choice's JSON to its label
    members: list["FormField"] = []

    @property
    def modes(self) -> dict[str, str]:
        """The ways to give a value that its own control cannot hold."""
        if self.kind == "json":
            return {}
        modes = {"": "Fields" if self.kind == "group" else "Value"}
        if self.kind in _EMPTY:
            modes["empty"] = _EMPTY[self.kind]
        if "null" in self.types and self.kind != "choice":
            modes["null"] = "null"
        return modes | {"json": "JSON"}

    @property
    def type_words(self) -> str:
        of_items = " or ".join(sorted(self.item_types))
        names = sorted(self.types, key=lambda name: (name == "null", name))
        return " or ".join(f"list of {of_items}" if name == "array" and of_items else name for name in names)


def fields_of(schema: JsonObject) -> list[FormField]:
    chooser = _FieldChooser(schema)
    return chooser.members(chooser.shapes(schema), "", ())


def as_choice(value: Any) -> str:
    """In ASCII, which a page shows and sends back unchanged."""
    return json.dumps(value, sort_keys=True)


class _FieldChooser:
    def __init__(self, root: JsonObject) -> None:
        self._root, self._maker = root, ValueMaker(Schema(root))
        self._room = _MAX_NESTED_FIELDS

    def shapes(self, node: Any) -> list[JsonObject]:
        return self._maker.shapes(node, _MAX_CHOICES) or [{}]

    def members(self, shapes: list[JsonObject], path: str, outer: tuple[Any, ...]) -> list[FormField]:
        """Alternatives share one set of fields, and a field is required if each of them requires it."""
        nodes: dict[str, list[Any]] = {}
        for shape in shapes:
            for name, node in as_object(shape.get("properties")).items():
                nodes.setdefault(name, []).append(node)
        outer = (*outer, *(shape.get("properties") for shape in shapes))
        fields = []
        for name, alternatives in nodes.items():
            node = alternatives[0] if len(alternatives) == 1 else {"anyOf": alternatives}
            field = self._field(name, f"{path}/{quote(name, safe='', errors='surrogatepass')}", node, outer)
            field.is_required = all(name in as_list(shape.get("required")) for shape in shapes)
            fields.append(field)
        return fields

    def _types_of(self, shapes: list[JsonObject]) -> set[str]:
        types = [
            possible_types(shape, self._root) or ({"object"} if "properties" in shape else set())
            for shape in shapes
        ]
        return set().union(*types) if all(types) else set()

    def _field(self, name: str, path: str, node: Any, outer: tuple[Any, ...]) -> FormField:
        shapes = self.shapes(node)
        types, first = self._types_of(shapes), shapes[0]
        solid = [shape for shape in shapes if self._types_of([shape]) != {"null"}]
        field = FormField(
            name=name,
            path=path,
            kind="json",
            types=types,
            description=next(filter(None, (as_text(each.get("description")) for each in shapes)), ""),
            limits=", ".join(f"{key} {as_words(first[key])}" for key in _LIMITS if _is_telling(first, key)),
            hint=f"Default: {as_words(first['default'])}" if first.get("default") not in (None, "") else "",
            is_secret=is_secret_name(name) or first.get("format") == "password",
        )
        if choices := self._choices(shapes):
            field.kind, field.choices = "choice", choices
        elif "string" in types or not types:
            field.kind = "text"
        elif types - {"null"} <= _NUMBERS:
            field.kind = "number"
        elif types - {"null"} == {"array"} and len(solid) == 1 and "prefixItems" not in solid[0]:
            items = self.shapes(solid[0].get("items"))
            field.item_types = self._types_of(items)
            if field.item_types and field.item_types <= {"string", *_NUMBERS}:
                field.kind, allowed = "lines", ", ".join(self._choices(items).values())
                field.limits = allowed and f"of {allowed}"
        elif types - {"null"} == {"object"} and self._has_room_for(solid, path, outer):
            field.kind, field.members = "group", self.members(solid, path, outer)
        return field

    def _has_room_for(self, shapes: list[JsonObject], path: str, outer: tuple[Any, ...]) -> bool:
        listed = [each for shape in shapes if (each := as_object(shape.get("properties")))]
        is_recursive = any(each is around for each in listed for around in outer)
        size = sum(map(len, listed))
        if is_recursive or not 0 < size <= self._room or path.count("/") >= _MAX_DEPTH:
            return False
        self._room -= size
        return True

    def _choices(self, shapes: list[JsonObject]) -> dict[str, str]:
        """Empty unless each alternative names all its values."""
        titled: list[tuple[Any, str]] = []
        for shape in shapes:
            types = possible_types(shape, self._root)
            if "const" in shape:
                titled.append((shape["const"], as_text(shape.get("title")) if len(shapes) > 1 else ""))
            elif values := as_list(shape.get("enum")):
                titled += ((value, "") for value in values)
            elif types and types <= {"boolean", "null"}:
                plain = [*([True, False] * ("boolean" in types)), *([None] * ("null" in types))]
                titled += ((value, "") for value in plain)
            else:
                return {}
        are_words = all(
            value is None or (isinstance(value, str) and value not in ("", "null")) for value, _ in titled
        )
        label = as_words if are_words else as_choice
        return {as_choice(value): label(value) + (f" ({title})" if title else "") for value, title in titled}


def _is_telling(shape: JsonObject, keyword: str) -> bool:
    """Some generators give each integer the bounds of JavaScript's."""
    return keyword in shape and len(as_words(shape[keyword])) < (16 if "imum" in keyword else 80)
