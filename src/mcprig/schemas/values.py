"""Makes varied values that fit a schema. Hypothesis or the fuzzer makes the choices."""

import math
import sys
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any, Protocol, TypeVar

from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, compact, is_number
from mcprig.schemas import formats, patterns
from mcprig.schemas.examples import example_for, implied_type, size_of, without
from mcprig.schemas.merging import merged
from mcprig.schemas.validate import Schema
from mcprig.schemas.walk import declared_types, resolve

T = TypeVar("T")
SAFE_INTEGER = 2**53 - 1  # JavaScript rounds integers beyond this
_ANY_TYPE = ("string", "integer", "boolean", "null", "number", "array", "object")
_ATTEMPTS = 24
_SHALLOW = 4  # deeper than this, a value gets only its required parts
_MAX_DEPTH = 24
_MAX_NODES = 2000


class Choices(Protocol):
    def below(self, count: int) -> int:
        """Returns a number from 0 to `count - 1`. A lower one gives a simpler value."""

    def integer(self, low: int, high: int) -> int: ...

    def number(self, low: float, high: float) -> float: ...

    def text(self, minimum: int, maximum: int | None) -> str: ...


class _DeadEnd(Exception):
    pass


def why_no_arguments(schema: Schema) -> str | None:
    """Says why no arguments can be made for the schema, as far as that is known without trying."""
    if schema.problem:
        return f"its inputSchema cannot be used: {schema.problem.message}"
    types = declared_types(schema.source)
    return "its inputSchema is no object" if types and "object" not in types else None


class ValueMaker:
    """Builds values from the keywords that describe them, and leaves others, like `not`, to the validator."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.root = {"type": "object"} | schema.source
        self._merged: dict[tuple[int, object], tuple[JsonObject, JsonObject]] = {}

    def fits(self, arguments: Any) -> bool:
        return isinstance(arguments, dict) and self.schema.violation(arguments, formats=True) is None

    def arguments(self, choices: Choices) -> JsonObject | None:
        """Returns valid arguments, or None if none were found."""
        for attempt in range(_ATTEMPTS):
            try:
                value = _ValueBuilder(self, choices, is_minimal=attempt >= _ATTEMPTS // 3).value(self.root, 0)
            except _DeadEnd:
                continue
            if self.fits(value):
                return as_object(value)
        return plain if self.fits(plain := example_for(self.schema)) else None

    def alternatives(self, node: Any) -> list[JsonObject]:
        """Expands a top-level reference, union or condition by one step. Returns [] if there is none."""
        if not isinstance(node, dict):
            return []
        if "$ref" in node or "allOf" in node:
            parts = [resolve(self.schema.source, node.get("$ref")), *as_list(node.get("allOf"))]
            return [self._merge(node, "all", ("$ref", "allOf"), parts)]
        if union := next((key for key in ("anyOf", "oneOf") if key in node), None):
            branches = enumerate(as_list(node[union]))
            return [
                self._merge(node, at, (union,), [branch]) for at, branch in branches if branch is not False
            ]
        if "if" in node:
            sides = {"then": [node["if"], node.get("then")], "else": [node.get("else")]}
            return [self._merge(node, side, ("if", "then", "else"), parts) for side, parts in sides.items()]
        return []

    def shapes(self, node: Any, limit: int = 16) -> list[JsonObject]:
        """Expands `node` fully, into the plain schemas that are its alternatives."""
        plain, pending = [], [as_object(node)]
        for _, candidate in zip(range(limit * 8), pending, strict=False):
            if further := self.alternatives(candidate):
                pending += further
            else:
                plain.append(candidate)
        return plain[:limit]

    def _merge(self, node: JsonObject, key: object, removed: Sequence[str], parts: list[Any]) -> JsonObject:
        if (id(node), key) not in self._merged:  # keeping the node stops its id from being reused
            self._merged[id(node), key] = (node, merged(without(node, *removed), *parts))
        return self._merged[id(node), key][1]


def member_schema(shape: JsonObject, name: str) -> Any:
    if name in as_object(shape.get("properties")):
        return shape["properties"][name]
    by_pattern = as_object(shape.get("patternProperties"))
    matching = (member for pattern, member in by_pattern.items() if _matches(pattern, name))
    return next(matching, shape.get("additionalProperties", shape.get("unevaluatedProperties", True)))


def item_schema(shape: JsonObject, index: int) -> Any:
    is_old_tuple = isinstance(shape.get("items"), list)
    fixed = as_list(shape.get("items" if is_old_tuple else "prefixItems"))
    rest = shape.get("additionalItems" if is_old_tuple else "items", shape.get("unevaluatedItems", True))
    return fixed[index] if index < len(fixed) else rest


def range_of(shape: JsonObject) -> tuple[float, float]:
    """Returns both bounds, exclusive or not, within JSON's safe range unless the schema requires more."""
    lows, highs = (
        [shape[key] for key in keys if is_number(shape.get(key))]
        for keys in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum"))
    )
    limit = 2**31 - 1 if shape.get("format") == "int32" else SAFE_INTEGER
    low, high = max(lows, default=-math.inf), min(highs, default=math.inf)
    floor = 0 if as_text(shape.get("format")).startswith("uint") else -limit
    if low >= limit or high <= floor:
        maximum = sys.float_info.max
        return (low, min(high, low * 2, maximum)) if low >= limit else (max(low, high * 2, -maximum), high)
    return max(low, floor), min(high, limit)


def _matches(pattern: str, text: str) -> bool:
    return _matcher(pattern).problem is not None or _matcher(pattern).violation(text) is None


@lru_cache(maxsize=1024)
def _matcher(pattern: str) -> Schema:
    return Schema({"pattern": pattern})


class _ValueBuilder:
    def __init__(self, maker: ValueMaker, choices: Choices, is_minimal: bool) -> None:
        self._maker = maker
        self._choices = choices
        self._is_minimal = is_minimal  # earlier attempts failed, so this one leaves more out
        self._nodes = 0

    def value(self, node: Any, depth: int) -> Any:
        self._nodes += 1
        if node is False or depth > _MAX_DEPTH or self._nodes > _MAX_NODES:
            raise _DeadEnd
        while options := self._maker.alternatives(node):
            leaves = [each for each in options if not each.keys() & {"$ref", "properties"}]
            node = self._pick(leaves if leaves and depth > _SHALLOW else options)
        shape = as_object(node)
        if "const" in shape:
            return shape["const"]
        if "enum" in shape:
            return self._pick(as_list(shape["enum"]))
        is_open = not shape.keys() - {"description", "title", "default"}
        kind = self._pick(declared_types(shape) or (_ANY_TYPE if is_open else [implied_type(shape)]))
        if kind == "object":
            return self._object(shape, depth)
        if kind == "array":
            return self._array(shape, depth)
        if kind == "string":
            return self._string(shape)
        if kind in ("integer", "number"):
            return self._number(shape, kind == "integer")
        return self._pick((False, True)) if kind == "boolean" else None

    def _pick(self, options: Sequence[T]) -> T:
        if not options:
            raise _DeadEnd
        return options[self._choices.below(len(options))] if len(options) > 1 else options[0]

    def _wants_more(self, depth: int) -> bool:
        odds = 2 + depth // 2 + 4 * self._is_minimal
        return self._has_room(depth) and self._choices.below(odds) == odds - 1

    def _has_room(self, depth: int) -> bool:
        return depth <= _SHALLOW and self._nodes < _MAX_NODES // 10

    def _object(self, shape: JsonObject, depth: int) -> JsonObject:
        described = [
            name for name, member in as_object(shape.get("properties")).items() if member is not False
        ]
        names = dict.fromkeys(name for name in as_list(shape.get("required")) if isinstance(name, str))
        maximum = size_of(shape, "maxProperties", len(described) + len(names) + 20)
        for name in described:
            if name not in names and len(names) < maximum and self._wants_more(depth):
                names[name] = None
        # Only a map gets made-up keys. Nobody gives a tool arguments that it does not describe.
        is_map = "patternProperties" in shape or isinstance(shape.get("additionalProperties"), dict)
        is_map |= depth > 0 and not described and shape.get("additionalProperties") is not False
        spare = (name for name in described if name not in names)
        for _ in range(maximum):
            if len(names) < size_of(shape, "minProperties", 0):
                names[next(spare, None) or self._key(shape, depth)] = None
            elif is_map and len(names) < maximum and self._wants_more(depth):
                names[self._key(shape, depth)] = None
            else:
                break
        dependencies = {
            key: value
            for keyword in ("dependencies", "dependentRequired", "dependentSchemas")
            for key, value in as_object(shape.get(keyword)).items()
        }
        for name in (pending := list(names)):
            if isinstance(dependency := dependencies.pop(name, None), dict):
                shape, dependency = merged(shape, dependency), dependency.get("required")
            pending += [other for other in as_list(dependency) if other not in pending]
        return {name: self.value(member_schema(shape, name), depth + 1) for name in pending}

    def _key(self, shape: JsonObject, depth: int) -> str:
        rules = {"type": "string", "minLength": 1} | as_object(shape.get("propertyNames"))
        if by_pattern := list(as_object(shape.get("patternProperties"))):
            rules["pattern"] = self._pick(by_pattern)
        return as_text(self.value(rules, depth + 1))

    def _array(self, shape: JsonObject, depth: int) -> list[Any]:
        fixed = len(as_list(shape.get("prefixItems")) or as_list(shape.get("items")))
        wanted = size_of(shape, "minContains", 1) if "contains" in shape else 0
        length = max(size_of(shape, "minItems", 0), fixed + wanted)
        maximum = size_of(shape, "maxItems", length + 12)
        if item_schema(shape, length) is not False and self._has_room(depth):
            length += self._choices.below(2 + self._choices.below(max(1, 10 - 2 * depth)))
        items: dict[object, Any] = {}
        for _ in range(length * 4):
            if (index := len(items)) >= min(length, maximum):
                break
            node = item_schema(shape, index)
            if fixed <= index < fixed + wanted:
                node = {"allOf": [shape["contains"], node]}
            item = self.value(node, depth + 1)
            items[compact(item) if shape.get("uniqueItems") else index] = item
        return list(items.values())

    def _string(self, shape: JsonObject) -> str:
        minimum, pattern = size_of(shape, "minLength", 0), shape.get("pattern")
        formatted = formats.sample(
            as_text(shape.get("format")) or as_text(shape.get("contentEncoding")), self._choices.below
        )
        if formatted is not None and (not isinstance(pattern, str) or _matches(pattern, formatted)):
            return formatted
        if not isinstance(pattern, str):
            return self._choices.text(
                minimum, size_of(shape, "maxLength", 0) if "maxLength" in shape else None
            )
        for attempt in range(8):
            text = patterns.varied(pattern, self._choices.below, max(minimum, 4) if attempt % 2 else 4)
            if minimum <= len(text) <= size_of(shape, "maxLength", len(text)) and _matches(pattern, text):
                return text
        return self._pick(["Example-1!", "a1"]).ljust(minimum, "x")  # lookaheads, as for a password

    def _number(self, shape: JsonObject, is_integer: bool) -> float:
        low, high = range_of(shape)
        if is_integer or is_number(shape.get("multipleOf")):
            step = Fraction(str(shape.get("multipleOf", 1)))
            step = Fraction(step.numerator) if is_integer else step
            if step.denominator > 1:  # a large multiple of a fraction is no longer exact
                low, high = max(low, min(high, 0) - 10**6), min(high, max(low, 0) + 10**6)
            first, last = math.ceil(Fraction(low) / step), math.floor(Fraction(high) / step)
            first += first * step == shape.get("exclusiveMinimum")
            last -= last * step == shape.get("exclusiveMaximum")
            if first > last:
                raise _DeadEnd
            value = self._choices.integer(first, last) * step
            return int(value) if value.denominator == 1 else float(value)
        if low > high:
            raise _DeadEnd
        return self._choices.number(float(low), float(high))
