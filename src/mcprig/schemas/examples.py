"""Makes a simple, valid value for a schema, such as a careful caller would send first."""

import math
import re
from collections.abc import Iterator
from itertools import chain, count, islice
from typing import Any

from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, compact, is_integer, is_number
from mcprig.schemas import patterns
from mcprig.schemas.formats import SAMPLES
from mcprig.schemas.merging import merged
from mcprig.schemas.validate import Schema
from mcprig.schemas.walk import declared_types, resolve

PLACEHOLDER = "example"
_BY_FORMAT = {name: samples[0] for name, samples in SAMPLES.items()}
# Values by the last word of a property's name. None is an existing path, which a tool might delete.
_BY_NAME = _BY_FORMAT | {"timezone": "UTC", "tz": "UTC", "time": "12:00", "language": "en", "locale": "en-US"}
_MAX_DEPTH = 12
_MAX_SIZE = 1000
_ATTEMPTS = 40
_MAX_STEPS = 20_000


def example_for(schema: Schema) -> JsonObject | None:
    """Returns arguments that fit `schema` with as few properties as possible, or None if none are found."""
    if schema.problem:
        return None
    for use_examples in (True, False):  # a schema's own examples and defaults can be wrong
        candidates = _ExampleMaker(schema, use_examples).values({"type": "object"} | schema.source, "", 0)
        for value in islice(candidates, _ATTEMPTS):
            if isinstance(value, dict) and schema.violation(value) is None:
                return value
    return None


def plain_values(schema: Schema, node: JsonObject, name: str) -> Iterator[Any]:
    """Yields candidates for one part of `schema`, the likeliest first. They are not validated."""
    return _ExampleMaker(schema, True).values(node, name, 0)


def text_for(name: str) -> str:
    """Returns a plausible string for an argument that has a name but no schema."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)
    return _BY_NAME.get(words[-1].lower() if words else "", PLACEHOLDER)


class _ExampleMaker:
    def __init__(self, schema: Schema, use_examples: bool) -> None:
        self._schema = schema
        self._use_examples = use_examples
        self._steps_left = _MAX_STEPS

    def values(self, schema: Any, name: str, depth: int) -> Iterator[Any]:
        """Yields candidates, the likeliest first."""
        self._steps_left -= 1
        if schema is False or depth > _MAX_DEPTH or self._steps_left < 0:
            return
        schema = as_object(schema)
        if "$ref" in schema or "allOf" in schema:
            parts = [resolve(self._schema.source, schema.get("$ref")), *as_list(schema.get("allOf"))]
            yield from self.values(merged(without(schema, "$ref", "allOf"), *parts), name, depth + 1)
            return
        if "const" in schema:
            yield schema["const"]
            return
        if self._use_examples:
            yield from as_list(schema.get("examples"))[:1]
            yield from (schema[key] for key in ("default", "example") if schema.get(key) is not None)
        if "enum" in schema:
            yield from sorted(as_list(schema["enum"]), key=lambda value: value is None)
        elif union := next((key for key in ("anyOf", "oneOf") if key in schema), None):
            for branch in sorted(as_list(schema[union]), key=lambda b: as_object(b).get("type") == "null"):
                yield from islice(self.values(merged(without(schema, union), branch), name, depth + 1), 3)
        elif "if" in schema:
            rest = without(schema, "if", "then", "else")
            yield from islice(self.values(merged(rest, schema["if"], schema.get("then")), name, depth + 1), 3)
            yield from self.values(merged(rest, schema.get("else")), name, depth + 1)
        else:
            for kind in sorted(declared_types(schema) or [implied_type(schema)], key="null".__eq__):
                yield from self._of_type(kind, schema, name, depth)

    def _of_type(self, kind: str, schema: JsonObject, name: str, depth: int) -> Iterator[Any]:
        if kind == "object":
            return self._objects(schema, depth)
        if kind == "array":
            return self._arrays(schema, name, depth)
        if kind == "string":
            return _strings(schema, name)
        if kind in ("integer", "number"):
            return _numbers(schema, integers_only=kind == "integer")
        return iter((False, True) if kind == "boolean" else (None,))

    def _objects(self, schema: JsonObject, depth: int) -> Iterator[JsonObject]:
        properties = as_object(schema.get("properties"))
        names = [name for name in as_list(schema.get("required")) if isinstance(name, str)]
        spare = chain(properties, (f"key{number}" for number in count(1)))
        while len(names) < size_of(schema, "minProperties", 0):
            if (name := next(spare)) not in names:
                names.append(name)
        dependencies = as_object(schema.get("dependencies")) | as_object(schema.get("dependentRequired"))
        for name in names:
            names.extend(other for other in as_list(dependencies.get(name)) if other not in names)
        other = schema.get("additionalProperties")
        choices = {
            name: list(islice(self.values(properties.get(name, other), name, depth + 1), 3)) for name in names
        }
        if all(choices.values()):
            first = {name: values[0] for name, values in choices.items()}
            yield first
            yield from (first | {name: value} for name, values in choices.items() for value in values[1:])

    def _arrays(self, schema: JsonObject, name: str, depth: int) -> Iterator[list[Any]]:
        fixed = as_list(schema.get("prefixItems")) or as_list(schema.get("items"))
        minimum = size_of(schema, "minItems", 0)
        length = min(max(minimum, len(fixed), 1), size_of(schema, "maxItems", _MAX_SIZE))
        items = [
            item for member in fixed[:length] for item in islice(self.values(member, name, depth + 1), 1)
        ]
        others = self.values(merged({}, schema.get("items"), schema.get("contains")), name, depth + 1)
        if schema.get("uniqueItems") is True:
            items += list({compact(item): item for item in islice(others, length * 2)}.values())
        elif len(items) < length:
            first = list(islice(others, 1))
            self._steps_left -= length * len(compact(first)) // 100  # nested minItems multiply
            if self._steps_left > 0:
                items += first * length
        if len(items) >= minimum:
            yield items[:length]


def _strings(schema: JsonObject, name: str) -> Iterator[str]:
    minimum, maximum = size_of(schema, "minLength", 0), size_of(schema, "maxLength", _MAX_SIZE)
    plain = _BY_FORMAT.get(as_text(schema.get("format"))) or text_for(name)
    candidates = chain([plain], (f"{number}{plain}" for number in range(2, 100)))
    fitted = (text.ljust(minimum, "x")[:maximum] for text in candidates)
    if not isinstance(pattern := schema.get("pattern"), str):
        return fitted
    matcher = Schema({"pattern": pattern, "minLength": minimum, "maxLength": maximum})
    samples = (patterns.sample(pattern, stretch) or "" for stretch in (1, 0, 2, 3, 8, minimum, maximum))
    guesses = chain(islice(fitted, 1), samples, ["Example-1!".ljust(minimum, "x")])
    return (text for text in guesses if not matcher.problem and matcher.violation(text) is None)


def _numbers(schema: JsonObject, integers_only: bool) -> Iterator[float]:
    def bound(keyword: str, default: float) -> float:
        value = schema.get(keyword)
        return value if value is not None and is_number(value) and abs(value) < 1e300 else default

    low = max(bound("minimum", -math.inf), bound("exclusiveMinimum", -math.inf))
    high = min(bound("maximum", math.inf), bound("exclusiveMaximum", math.inf))
    excluded = (schema.get("exclusiveMinimum"), schema.get("exclusiveMaximum"))
    step = max(bound("multipleOf", 1), 1e-9)
    nearest = math.ceil(min(max(1, low), high) / step)
    offsets = chain((0, 1, -1), range(2, 100))
    for value in chain((round((nearest + offset) * step, 9) for offset in offsets), [(low + high) / 2]):
        if low <= value <= high and value not in excluded and math.isfinite(value):
            if is_integer(value):
                yield int(value)
            elif not integers_only:
                yield value


def size_of(schema: JsonObject, keyword: str, default: int) -> int:
    return min(int(schema[keyword]), _MAX_SIZE) if is_integer(schema.get(keyword)) else default


def implied_type(schema: JsonObject) -> str:
    if schema.keys() & {"properties", "required", "additionalProperties"}:
        return "object"
    if schema.keys() & {"items", "prefixItems"}:
        return "array"
    return "number" if schema.keys() & {"minimum", "maximum", "multipleOf"} else "string"


def without(schema: JsonObject, *keywords: str) -> JsonObject:
    return {keyword: value for keyword, value in schema.items() if keyword not in keywords}
