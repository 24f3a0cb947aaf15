"""Checks values that travel as text: parameters, and the fields of a form."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import UNSET, Struct

from mcprig.core.jsonvalue import JsonObject, as_list, as_object, load_json
from mcprig.schemas.examples import implied_type
from mcprig.schemas.walk import declared_types
from mcprig.upstream.openapi.dialect import ApiSchemas

Pairs = list[tuple[str, str]]
_NUMBER = re.compile(r"[-+]?(?:\d{1,300}\.?\d{0,300}|\.\d{1,300})(?:[eE][-+]?\d{1,2})?", re.ASCII)
_WORDS = {"true": True, "false": False, "1": True, "0": False}
_MAX_DEPTH = 8


class FieldProblem(Struct, frozen=True):
    name: str
    reason: str
    value: Any = UNSET


def pairs_of(name: str, pairs: Pairs) -> Pairs:
    """Returns those that belong to `name`, also as `name[key]` or `name.key`."""
    stem = name.removesuffix("[]")
    return [pair for pair in pairs if pair[0] == stem or pair[0].startswith((f"{stem}[", f"{stem}."))]


class FieldChecker:
    def __init__(self, schemas: ApiSchemas) -> None:
        self._schemas = schemas

    def may_be_spread(self, schema: Any, encoding: JsonObject) -> bool:
        """Whether this may be an object that is sent as its properties, without its own name."""
        is_spread = encoding.get("style", "form") == "form" and encoding.get("explode") is not False
        return is_spread and any("object" in _types(shape) for shape in self._schemas.shapes(schema))

    def form_problems(self, media: JsonObject, pairs: Pairs) -> list[FieldProblem]:
        """Returns those of the branch that fits best."""
        encodings = as_object(media.get("encoding"))
        shapes = self._schemas.shapes(media.get("schema"))
        return min((list(self._members("", shape, pairs, 0, encodings)) for shape in shapes), key=len)

    def problems(self, name: str, schema: Any, pairs: Pairs, depth: int = 0) -> list[FieldProblem]:
        """`pairs` are those of `name`."""
        stem = name.removesuffix("[]")
        if texts := [text for key, text in pairs if key in (stem, f"{stem}[]")]:
            return self._text_problems(name, schema, texts)
        if depth > _MAX_DEPTH or not all(key.startswith(f"{stem}[") for key, _ in pairs):
            return []
        shapes = self._schemas.shapes(schema)
        nested = (shape for shape in shapes if _types(shape) & {"object", "array"})
        return min((list(self._nested(stem, shape, pairs, depth)) for shape in nested), key=len, default=[])

    def _nested(self, name: str, shape: JsonObject, pairs: Pairs, depth: int) -> Iterator[FieldProblem]:
        if "array" not in _types(shape):
            yield from self._members(name, shape, pairs, depth, None)
            return
        items: dict[str, Pairs] = {}
        for key, text in pairs:
            items.setdefault(key[: key.find("]", len(name)) + 1], []).append((key, text))
        for item, own in items.items():
            if item[len(name) + 1 : -1].isdigit():
                yield from self.problems(item, shape.get("items"), own, depth + 1)

    def _members(
        self, name: str, shape: JsonObject, pairs: Pairs, depth: int, encodings: JsonObject | None
    ) -> Iterator[FieldProblem]:
        properties, required = as_object(shape.get("properties")), as_list(shape.get("required"))
        for key in dict.fromkeys([*required, *properties]):
            member, schema = f"{name}[{key}]" if name else key, properties.get(key)
            if own := pairs_of(member, pairs):
                yield from self.problems(member, schema, own, depth + 1)
            elif key in required and not self._schemas.is_hidden(schema):
                encoding = {"style": "deepObject"} if encodings is None else as_object(encodings.get(key))
                if not (schema and self.may_be_spread(schema, encoding)):
                    yield FieldProblem(member, "is required, but missing")

    def _text_problems(self, name: str, schema: Any, texts: list[str]) -> list[FieldProblem]:
        """A value is wrong only if no way of reading it fits. An empty one often stands for none."""
        shapes = self._schemas.shapes(schema)
        types = set().union(*map(_types, shapes))
        items = [
            each for shape in shapes if "items" in shape for each in self._schemas.shapes(shape["items"])
        ]
        if not all(texts) or any("object" in _types(shape) for shape in shapes + items):
            return []
        if "array" not in types:
            found = (self._problem(name, schema, _readings(text, types), text) for text in texts)
            return [problem for problem in found if problem][:1]
        item_types = set().union(*map(_types, items))
        rows = [[part for text in texts for part in re.split(gap, text)] for gap in (r", ?", r"\|", " ")]
        readings: list[Any] = [
            [_readings(text, kinds)[0] for text in row]
            for kinds in (item_types, {"string"}, {"number"})
            for row in (*rows, texts)
        ]
        if len(texts) == 1:
            readings += _readings(texts[0], types)
        with suppress(ValueError, RecursionError):
            readings += [load_json(texts[0])] * texts[0].startswith("[")
        problem = self._problem(name, schema, readings, texts[0] if len(texts) == 1 else texts)
        return [problem] if problem else []

    def _problem(self, name: str, schema: Any, readings: list[Any], sent: Any) -> FieldProblem | None:
        if any(self._schemas.violation(schema, reading) is None for reading in readings):
            return None
        violation = self._schemas.violation(schema, readings[0]) or ""
        return FieldProblem(name, f"is not valid: {violation.partition(': ')[2]}", sent)


def _types(shape: JsonObject) -> set[str]:
    return set(declared_types(shape) or [implied_type(shape)])


def _readings(text: str, types: set[str]) -> list[Any]:
    """Returns what the text may stand for, the likeliest first."""
    typed: list[Any] = [None] if text == "null" else []
    if _NUMBER.fullmatch(text):
        typed.append(int(text) if text.lstrip("+-").isdigit() else float(text))
    if text.lower() in _WORDS:
        typed.insert(0 if "boolean" in types else len(typed), _WORDS[text.lower()])
    return [*typed, text] if types & {"integer", "number", "boolean"} else [text, *typed]
