"""Makes a full value for a response's schema, such as an API would send when all goes well."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from msgspec import UNSET

from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, compact
from mcprig.schemas.examples import implied_type, plain_values, size_of, without
from mcprig.schemas.merging import merged
from mcprig.schemas.validate import Schema
from mcprig.schemas.walk import declared_types
from mcprig.upstream.openapi.dialect import UNIONS, ApiSchemas

_FULL_DEPTHS = (8, 5, 3, 2, 1, 0)  # how far down optional properties go, until the value is small enough
_MAX_STEPS = 4000
_MAX_DEPTH = 24
_MAX_BRANCHES = 8
_NO_ROOT = Schema({})
_HARD_TO_MERGE = {"oneOf", "not", "if", "dependentRequired", "dependentSchemas", "propertyNames", "contains"}
_FAILURE = re.compile(r"(?i)err(?:ors?)?(?:_?(?:code|message|msg|description))?")
_NO_FAILURE: tuple[Any, ...] = (None, [])
_SUCCESS = re.compile(r"(?i)ok|(?:is_?)?success(?:ful)?")
_MOMENT = re.compile(r"(?:_at|[a-z]At)\Z")


class _SampleTooLarge(Exception):
    pass


def sample_of(schemas: ApiSchemas, schema: Any, name: str = "") -> Any:
    """Returns UNSET if no value is found."""
    for full_depth in _FULL_DEPTHS:
        try:
            return _SampleMaker(schemas, full_depth).value(schema, name, 0, ())
        except (_SampleTooLarge, RecursionError):
            continue
    return UNSET


class _SampleMaker:
    """`trail` holds the references that are being filled in, so a recursion ends the first time round."""

    def __init__(self, schemas: ApiSchemas, full_depth: int) -> None:
        self._schemas = schemas
        self._full_depth = full_depth
        self._steps_left = _MAX_STEPS

    def value(self, node: Any, name: str, depth: int, trail: tuple[str, ...]) -> Any:
        return next(self._values(node, name, depth, trail), UNSET)

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise _SampleTooLarge

    def _values(self, node: Any, name: str, depth: int, trail: tuple[str, ...]) -> Iterator[Any]:
        self._spend(1)
        if node is False or depth > _MAX_DEPTH:
            return
        shape = self._schemas.flat(node)
        reference = as_text(as_object(node).get("$ref"))
        may_be_null = shape.get("nullable") is True or "null" in declared_types(shape)
        if reference and reference in trail:
            if may_be_null or trail.count(reference) > 1:
                yield from [None] * may_be_null
                return
            depth = max(depth, self._full_depth)  # once more, with only what is required
        trail = (*trail, reference) if reference else trail
        candidates = self._candidates(shape, name, depth, trail)
        if shape.keys() & _HARD_TO_MERGE:
            plain = self._candidates(shape, name, max(depth, self._full_depth), trail)
            candidates = self._valid_first(node, chain(islice(candidates, _MAX_BRANCHES), plain))
        yield from candidates
        yield from [None] * may_be_null

    def _valid_first(self, node: Any, candidates: Iterator[Any]) -> Iterator[Any]:
        """Where branches overlap, no value may be valid, and the API sends one all the same."""
        invalid = []
        for value in islice(candidates, 2 * _MAX_BRANCHES):
            if self._schemas.violation(node, value) is None:
                yield value
            else:
                invalid.append(value)
        yield from invalid[:1]

    def _candidates(self, shape: JsonObject, name: str, depth: int, trail: tuple[str, ...]) -> Iterator[Any]:
        if union := next((key for key in UNIONS if key in shape), None):
            yield from self._of_union(shape, union, name, depth, trail)
            return
        kinds = [kind for kind in declared_types(shape) or [implied_type(shape)] if kind != "null"]
        is_listed = "enum" in shape or "const" in shape
        if kinds[:1] == ["object"] and not is_listed:
            yield from self._objects(shape, depth, trail)
        elif kinds[:1] == ["array"] and not is_listed:
            yield from self._arrays(shape, name, depth, trail)
        elif kinds:
            yield from self._scalars(shape, name)

    def _of_union(
        self, shape: JsonObject, union: str, name: str, depth: int, trail: tuple[str, ...]
    ) -> Iterator[Any]:
        rest, has_null = without(shape, union, "nullable"), False
        for branch in sorted(shape[union], key=lambda each: as_object(each).get("$ref") in trail):
            reference = as_text(as_object(branch).get("$ref"))
            if reference and trail.count(reference) > 1:
                continue
            inner = self._schemas.flat(branch)
            if inner.get(union) is shape[union]:  # a child that extends the parent which lists it
                inner = without(inner, union)
            both = merged(inner, rest, _tag(shape, reference, inner))
            below = max(depth, self._full_depth) if reference and reference in trail else depth
            for value in islice(self._values(both, name, below, (*trail, reference)), 2):
                has_null |= value is None
                yield from [value] * (value is not None)
        yield from [None] * has_null

    def _objects(self, shape: JsonObject, depth: int, trail: tuple[str, ...]) -> Iterator[JsonObject]:
        properties, required = as_object(shape.get("properties")), as_list(shape.get("required"))
        other, minimum = shape.get("additionalProperties"), size_of(shape, "minProperties", 0)
        is_map = not properties and bool(as_object(other)) and depth < self._full_depth
        spare = [f"key{number + 1}" for number in range(max(minimum, is_map))]
        result: JsonObject = {}
        for name in dict.fromkeys([*properties, *required, *spare]):
            member = properties.get(name, other)
            is_failure = depth == 0 and _FAILURE.fullmatch(name)
            room = size_of(shape, "maxProperties", _MAX_STEPS) - len(result.keys() | set(required))
            is_welcome = depth < self._full_depth and not is_failure and room > 0
            is_wanted = len(result) < minimum or (is_welcome and (name in properties or is_map))
            if self._schemas.is_hidden(member) or not (name in required or is_wanted):
                continue
            calm = [each for each in _NO_FAILURE if is_failure and not self._schemas.violation(member, each)]
            value = calm[0] if calm else self.value(member, name, depth + 1, trail)
            if value is UNSET and name in required:
                return
            if value is not UNSET:
                result[name] = value
        yield result

    def _arrays(self, shape: JsonObject, name: str, depth: int, trail: tuple[str, ...]) -> Iterator[Any]:
        minimum = size_of(shape, "minItems", 0)
        items = [self.value(each, name, depth, trail) for each in as_list(shape.get("prefixItems"))]
        missing = max(minimum, depth <= self._full_depth) - len(items)
        member = shape.get("items")
        if "contains" in shape:
            member, missing = {"allOf": [member, shape["contains"]]}, max(missing, 1)
        values = self._values(member, name, depth + 1, trail)
        if missing > 1 and shape.get("uniqueItems") is True:
            items += list({compact(item): item for item in islice(values, 2 * missing)}.values())[:missing]
        elif missing > 0:
            first = [item for item in islice(values, 1) if item is not None or minimum]
            self._spend((missing - 1) * len(compact(first)) // 20)
            items += first * missing
        if len(items) >= minimum and UNSET not in items:
            yield items[: size_of(shape, "maxItems", len(items))]

    def _scalars(self, shape: JsonObject, name: str) -> Iterator[Any]:
        """A schema's own examples and defaults can be wrong, so each is checked."""
        hinted = {"format": "date-time"} | shape if _MOMENT.search(name) else shape
        first = [True] if _SUCCESS.fullmatch(name) and "boolean" in declared_types(shape) else []
        candidates = islice(chain(first, plain_values(_NO_ROOT, hinted, name)), 120)
        has_one = False
        for value in candidates:
            if value is not None and self._schemas.violation(shape, value, formats=True) is None:
                has_one = True
                yield value
        if not has_one:  # a pattern that cannot be sampled, or a format that nothing here fits
            loose = (
                plain_values(_NO_ROOT, shape, name),
                plain_values(_NO_ROOT, without(shape, "pattern"), name),
            )
            yield from islice(chain(*loose), 1)


def _tag(union: JsonObject, reference: str, branch: JsonObject) -> JsonObject:
    """Returns a schema that makes a discriminator's property name the branch."""
    discriminator = as_object(union.get("discriminator"))
    key, name = as_text(discriminator.get("propertyName")), reference.rpartition("/")[2]
    if not name or key not in as_object(branch.get("properties")) | as_object(union.get("properties")):
        return {}
    mapping = as_object(discriminator.get("mapping"))
    tag = next((tag for tag, target in mapping.items() if target in (reference, name)), name)
    return {"properties": {key: {"examples": [tag]}}, "required": [key]}
