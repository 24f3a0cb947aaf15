"""Varied values that fit a schema. Whoever makes the choices decides which: Hypothesis, or the fuzzer."""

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
SAFE_INTEGER = 2**53 - 1  # beyond it, JavaScript reads another number than was sent
_ANY_TYPE = ("string", "integer", "boolean", "null", "number", "array", "object")
_ATTEMPTS = 24
_SHALLOW = 4  # below this depth a value has only what it must
_DEEPEST = 24
_MOST_NODES = 2000


class Choices(Protocol):
    def below(self, count: int) -> int:
        """From 0 to `count - 1`. A lower one gives a simpler value."""

    def integer(self, low: int, high: int) -> int: ...

    def number(self, low: float, high: float) -> float: ...

    def text(self, least: int, most: int | None) -> str: ...


class _DeadEnd(Exception):
    pass


def unservable(schema: Schema) -> str | None:
    """Why no arguments can be made for it, as far as can be told without trying."""
    if schema.problem:
        return f"its inputSchema cannot be used: {schema.problem.message}"
    return (
        None if "object" in (declared_types(schema.source) or ["object"]) else "its inputSchema is no object"
    )


class ValueMaker:
    """It follows the keywords that say what to make, and leaves the rest (`not`, say) to the validator."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.root = {"type": "object"} | schema.source
        self._merged: dict[tuple[int, object], tuple[JsonObject, JsonObject]] = {}

    def fits(self, arguments: Any) -> bool:
        return isinstance(arguments, dict) and self.schema.violation(arguments, formats=True) is None

    def arguments(self, choices: Choices) -> JsonObject | None:
        """Valid arguments, or None if none were found."""
        for attempt in range(_ATTEMPTS):
            try:
                value = _Walk(self, choices, is_sparing=attempt >= _ATTEMPTS // 3).value(self.root, 0)
            except _DeadEnd:
                continue
            if self.fits(value):
                return as_object(value)
        return plain if self.fits(plain := example_for(self.schema)) else None

    def alternatives(self, node: Any) -> list[JsonObject]:
        """One step nearer to schemas with no reference, union or condition at their top.

        Empty if it is one.
        """
        if not isinstance(node, dict):
            return []
        if "$ref" in node or "allOf" in node:
            parts = [resolve(self.schema.source, node.get("$ref")), *as_list(node.get("allOf"))]
            return [self._joined(node, "all", ("$ref", "allOf"), parts)]
        if union := next((key for key in ("anyOf", "oneOf") if key in node), None):
            branches = enumerate(as_list(node[union]))
            return [
                self._joined(node, at, (union,), [branch]) for at, branch in branches if branch is not False
            ]
        if "if" in node:
            sides = {"then": [node["if"], node.get("then")], "else": [node.get("else")]}
            return [self._joined(node, side, ("if", "then", "else"), parts) for side, parts in sides.items()]
        return []

    def shapes(self, node: Any, most: int = 16) -> list[JsonObject]:
        """The plain schemas that `node` is a choice of."""
        plain, pending = [], [as_object(node)]
        for _, each in zip(range(most * 8), pending, strict=False):
            if further := self.alternatives(each):
                pending += further
            else:
                plain.append(each)
        return plain[:most]

    def _joined(self, node: JsonObject, key: object, spent: Sequence[str], parts: list[Any]) -> JsonObject:
        if (id(node), key) not in self._merged:  # the node is kept too, so that its id stays its own
            self._merged[id(node), key] = (node, merged(without(node, *spent), *parts))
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
    """Both ends, exclusive or not, within what JSON carries safely unless the schema asks for more."""
    lows, highs = (
        [shape[key] for key in keys if is_number(shape.get(key))]
        for keys in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum"))
    )
    limit = 2**31 - 1 if shape.get("format") == "int32" else SAFE_INTEGER
    low, high = max(lows, default=-math.inf), min(highs, default=math.inf)
    floor = 0 if as_text(shape.get("format")).startswith("uint") else -limit
    if low >= limit or high <= floor:
        most = sys.float_info.max
        return (low, min(high, low * 2, most)) if low >= limit else (max(low, high * 2, -most), high)
    return max(low, floor), min(high, limit)


def _matches(pattern: str, text: str) -> bool:
    return _matcher(pattern).problem is not None or _matcher(pattern).violation(text) is None


@lru_cache(maxsize=1024)
def _matcher(pattern: str) -> Schema:
    return Schema({"pattern": pattern})


class _Walk:
    def __init__(self, maker: ValueMaker, choices: Choices, is_sparing: bool) -> None:
        self._maker = maker
        self._choices = choices
        self._is_sparing = is_sparing  # earlier attempts failed, so it leaves more out
        self._nodes = 0

    def value(self, node: Any, depth: int) -> Any:
        self._nodes += 1
        if node is False or depth > _DEEPEST or self._nodes > _MOST_NODES:
            raise _DeadEnd
        while options := self._maker.alternatives(node):
            ends = (
                [each for each in options if not each.keys() & {"$ref", "properties"}]
                if depth > _SHALLOW
                else []
            )
            node = self._pick(ends or options)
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
        odds = 2 + depth // 2 + 4 * self._is_sparing
        return self._has_room(depth) and self._choices.below(odds) == odds - 1

    def _has_room(self, depth: int) -> bool:
        return depth <= _SHALLOW and self._nodes < _MOST_NODES // 10

    def _object(self, shape: JsonObject, depth: int) -> JsonObject:
        described = [
            name for name, member in as_object(shape.get("properties")).items() if member is not False
        ]
        names = dict.fromkeys(name for name in as_list(shape.get("required")) if isinstance(name, str))
        most = size_of(shape, "maxProperties", len(described) + len(names) + 20)
        for name in described:
            if name not in names and len(names) < most and self._wants_more(depth):
                names[name] = None
        # Only a map gets made-up keys. Nobody gives a tool arguments that it does not describe.
        is_map = "patternProperties" in shape or isinstance(shape.get("additionalProperties"), dict)
        is_map |= depth > 0 and not described and shape.get("additionalProperties") is not False
        spare = (name for name in described if name not in names)
        for _ in range(most):
            if len(names) < size_of(shape, "minProperties", 0):
                names[next(spare, None) or self._key(shape, depth)] = None
            elif is_map and len(names) < most and self._wants_more(depth):
                names[self._key(shape, depth)] = None
            else:
                break
        needs = {
            key: value
            for word in ("dependencies", "dependentRequired", "dependentSchemas")
            for key, value in as_object(shape.get(word)).items()
        }
        for name in (pending := list(names)):
            if isinstance(need := needs.pop(name, None), dict):
                shape, need = merged(shape, need), need.get("required")
            pending += [other for other in as_list(need) if other not in pending]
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
        most = size_of(shape, "maxItems", length + 12)
        if item_schema(shape, length) is not False and self._has_room(depth):
            length += self._choices.below(2 + self._choices.below(max(1, 10 - 2 * depth)))
        items: dict[object, Any] = {}
        for _ in range(length * 4):
            if (index := len(items)) >= min(length, most):
                break
            node = item_schema(shape, index)
            if fixed <= index < fixed + wanted:
                node = {"allOf": [shape["contains"], node]}
            item = self.value(node, depth + 1)
            items[compact(item) if shape.get("uniqueItems") else index] = item
        return list(items.values())

    def _string(self, shape: JsonObject) -> str:
        least, pattern = size_of(shape, "minLength", 0), shape.get("pattern")
        formatted = formats.sample(
            as_text(shape.get("format")) or as_text(shape.get("contentEncoding")), self._choices.below
        )
        if formatted is not None and not (isinstance(pattern, str) and not _matches(pattern, formatted)):
            return formatted
        if not isinstance(pattern, str):
            return self._choices.text(least, size_of(shape, "maxLength", 0) if "maxLength" in shape else None)
        for attempt in range(8):
            text = patterns.varied(pattern, self._choices.below, max(least, 4) if attempt % 2 else 4)
            if least <= len(text) <= size_of(shape, "maxLength", len(text)) and _matches(pattern, text):
                return text
        return self._pick(["Example-1!", "a1"]).ljust(least, "x")  # lookaheads, as for a password

    def _number(self, shape: JsonObject, is_whole: bool) -> float:
        low, high = range_of(shape)
        if is_whole or is_number(shape.get("multipleOf")):
            step = Fraction(str(shape.get("multipleOf", 1)))
            step = Fraction(step.numerator) if is_whole else step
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
