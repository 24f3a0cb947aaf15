"""Compares two schemas by the values that they accept."""

import math
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject, as_list, as_object, compact, is_number, same
from mcprig.core.text import quote
from mcprig.schemas.branches import ALL_TYPES, ALSO, OVERLAPPING, BranchFinder, TooComplex, tags_of, types_of
from mcprig.schemas.values import SAFE_INTEGER

_BOUNDS = {  # the types that each keyword limits, and whether a higher value accepts less
    "minLength": ({"string"}, True),
    "maxLength": ({"string"}, False),
    "minItems": ({"array"}, True),
    "maxItems": ({"array"}, False),
    "minProperties": ({"object"}, True),
    "maxProperties": ({"object"}, False),
}
_RANGE = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")
_UNDERSTOOD = {
    *("type", "enum", "properties", "required", "additionalProperties"),
    *("items", "prefixItems", "additionalItems", *_BOUNDS, *_RANGE),
}
# These say nothing of which values are accepted. A change in the first few is shown, since models read them.
_REMARKS = ("examples", "example", "deprecated", "enumNames", "$schema")
_ANNOTATIONS = {
    *("description", "default", *_REMARKS, "title", "markdownDescription", "$comment"),
    *("$defs", "definitions", "$id", "$anchor", "discriminator"),
}
# Adding one of these narrows a schema, and removing one widens it. The effect of changing one is unknown,
# and so is that of any keyword that is named nowhere here.
_NARROWING = {
    *("pattern", "format", "multipleOf", "uniqueItems", "not", "if", "then", "else", "contains"),
    *("maxContains", "propertyNames", "unevaluatedProperties", "unevaluatedItems"),
    *("dependentRequired", "dependentSchemas", "dependencies"),
}
_FOR_NULL_TOO = ("not", "if", "then", "else", ALSO, OVERLAPPING)
_UNEVALUATED = {"object": "unevaluatedProperties", "array": "unevaluatedItems"}
_EVALUATING = ("additionalProperties", "prefixItems", "items", "contains")
_MAX_STEPS = 20_000
_MAX_BRANCHES = 64


class ChangeEffect(Enum):
    NARROWS = auto()
    WIDENS = auto()
    UNKNOWN = auto()
    DROPS = auto()  # a property is no longer described
    ADDS = auto()  # an optional property is new
    NONE = auto()


class SchemaChange(Struct, frozen=True):
    effect: ChangeEffect
    path: str
    message: str
    texts: tuple[str, str] | None = None  # the old and the new description


def schema_changes(old: JsonObject, new: JsonObject) -> list[SchemaChange]:
    if same(old, new):
        return []
    try:
        return list(dict.fromkeys(_Comparer(old, new).compare(old, new, "", frozenset())))
    except TooComplex:
        return [SchemaChange(ChangeEffect.UNKNOWN, "", "it is too complex to compare")]


class _Comparer:
    def __init__(self, old_root: JsonObject, new_root: JsonObject) -> None:
        self._old, self._new = BranchFinder(old_root), BranchFinder(new_root)
        self._steps_left = _MAX_STEPS

    def compare(
        self, old: Any, new: Any, path: str, ancestors: frozenset[tuple[str, str]]
    ) -> Iterator[SchemaChange]:
        self._steps_left -= 1
        pair = (compact(old), compact(new))
        if pair in ancestors or (pair[0] == pair[1] and self._is_same(old, new)):
            return  # the schema has recursed, or both sides are the same
        if self._steps_left < 0 or len(ancestors) > 100:
            raise TooComplex
        olds, news = self._old.branches(old), self._new.branches(new)
        yield from _annotation_changes(_annotations_of(olds), _annotations_of(news), path)
        old_types, new_types = (frozenset().union(*map(types_of, side)) for side in (olds, news))
        if old_types != new_types:
            effect = ChangeEffect.WIDENS
            if old_types - new_types:
                effect = ChangeEffect.UNKNOWN if new_types - old_types else ChangeEffect.NARROWS
            yield SchemaChange(
                effect,
                path,
                f"the type went from {_describe_types(old_types)} to {_describe_types(new_types)}",
            )
        for kind in sorted(old_types & new_types):
            old_branches, new_branches = (
                [branch for branch in side if kind in types_of(branch)] for side in (olds, news)
            )
            yield from self._alternatives(
                kind,
                _merge_enums(old_branches, kind),
                _merge_enums(new_branches, kind),
                path,
                ancestors | {pair},
            )

    def _is_same(self, old: Any, new: Any) -> bool:
        return same(self._old.with_targets(old), self._new.with_targets(new))

    def _alternatives(
        self,
        kind: str,
        olds: list[JsonObject],
        news: list[JsonObject],
        path: str,
        ancestors: frozenset[tuple[str, str]],
    ) -> Iterator[SchemaChange]:
        """Compares each old alternative with the new one that is most like it."""
        if max(len(olds), len(news)) > _MAX_BRANCHES:
            raise TooComplex
        if len(olds) != len(news):  # two on one side may overlap, as `integer` and `number` do
            alike = [
                [not list(self._keywords(kind, old, new, path, ancestors)) for new in news] for old in olds
            ]
            olds = [old for old, row in zip(olds, alike, strict=True) if not any(row)]
            news = [new for at, new in enumerate(news) if not any(row[at] for row in alike)]
        unused = list(news)
        for old in olds:
            if not unused:
                yield SchemaChange(
                    ChangeEffect.NARROWS, path, f"the alternative {_describe_branch(old)} is gone"
                )
                continue
            found = [list(self._keywords(kind, old, new, path, ancestors)) for new in unused]
            if len(olds) > len(news) and all(found) and len(unused) < len(olds) - olds.index(old):
                yield SchemaChange(
                    ChangeEffect.NARROWS, path, f"the alternative {_describe_branch(old)} is gone"
                )
                continue
            best = min(range(len(found)), key=lambda index: len(found[index]))
            del unused[best]
            yield from found[best]
        for new in unused:
            yield SchemaChange(ChangeEffect.WIDENS, path, f"the alternative {_describe_branch(new)} is new")

    def _keywords(
        self, kind: str, old: JsonObject, new: JsonObject, path: str, ancestors: frozenset[tuple[str, str]]
    ) -> Iterator[SchemaChange]:
        yield from _enum_changes(old.get("enum"), new.get("enum"), path)
        if kind in ("integer", "number"):
            yield from _range_changes(old, new, kind == "integer", path)
        for keyword, (types, higher_narrows) in _BOUNDS.items():
            default = 0 if keyword.startswith("min") else None
            before, after = (
                side[keyword] if is_number(side.get(keyword)) else default for side in (old, new)
            )
            if kind in types and before != after:
                narrows = before is None or (after is not None and (after > before) == higher_narrows)
                yield SchemaChange(
                    ChangeEffect.NARROWS if narrows else ChangeEffect.WIDENS,
                    path,
                    _describe_change(keyword, old, new),
                )
        for keyword in old | new if kind != "null" else _FOR_NULL_TOO:
            before, after = _opaque_value(old, keyword), _opaque_value(new, keyword)
            if not self._is_same(before, after):
                is_indirect = same(before, after)
                message = (
                    f"what {keyword} refers to changed"
                    if is_indirect
                    else _describe_change(keyword, old, new)
                )
                yield SchemaChange(_opaque_effect(keyword, before, after), path, message)
        if (rest := _UNEVALUATED.get(kind)) and any(
            _opaque_value(side, rest) is not None for side in (old, new)
        ):
            for keyword in _EVALUATING:
                if (keyword in old) != (keyword in new):
                    yield SchemaChange(ChangeEffect.UNKNOWN, path, f"{rest} now applies to other members")
        if kind == "object":
            yield from self._properties(old, new, path, ancestors)
        elif kind == "array":
            (old_fixed, old_rest), (new_fixed, new_rest) = _items(old), _items(new)
            for index in range(max(len(old_fixed), len(new_fixed))):
                old_item = old_fixed[index] if index < len(old_fixed) else old_rest
                new_item = new_fixed[index] if index < len(new_fixed) else new_rest
                yield from self.compare(old_item, new_item, f"{path}[{index}]", ancestors)
            yield from self.compare(old_rest, new_rest, f"{path}[]", ancestors)

    def _properties(
        self, old: JsonObject, new: JsonObject, path: str, ancestors: frozenset[tuple[str, str]]
    ) -> Iterator[SchemaChange]:
        old_properties, new_properties = as_object(old.get("properties")), as_object(new.get("properties"))
        old_required, new_required = (
            [name for name in as_list(side.get("required")) if isinstance(name, str)] for side in (old, new)
        )
        for name in dict.fromkeys([*old_properties, *new_properties, *old_required, *new_required]):
            inner = f"{path}.{name}".removeprefix(".")
            if name in old_properties and name not in new_properties:
                yield SchemaChange(ChangeEffect.DROPS, inner, "it is gone")
            elif name in new_required and name not in old_required:
                message = "it is now required" if name in old_properties else "it is new, and required"
                yield SchemaChange(ChangeEffect.NARROWS, inner, message)
            elif name in old_required and name not in new_required:
                yield SchemaChange(ChangeEffect.WIDENS, inner, "it is no longer required")
            elif (
                name in new_properties
                and name not in old_properties
                and (
                    as_object(others := old.get("additionalProperties"))
                    or (others in (True, {}) and not old_properties)
                )
            ):
                yield from self.compare(others, new_properties[name], inner, ancestors)  # it was a map
            elif name in new_properties and name not in old_properties:
                yield SchemaChange(ChangeEffect.ADDS, inner, "it is new, and optional")
            if name in old_properties and name in new_properties:
                yield from self.compare(old_properties[name], new_properties[name], inner, ancestors)
        before, after = (side.get("additionalProperties", True) for side in (old, new))
        if (before is False) != (after is False):
            yield SchemaChange(
                ChangeEffect.NARROWS if after is False else ChangeEffect.ADDS,
                path,
                f"other properties are {'now' if after is False else 'no longer'} forbidden",
            )
        elif before is not False:
            yield from self.compare(before, after, f"{path}.*".removeprefix("."), ancestors)


def _opaque_value(schema: JsonObject, keyword: str) -> Any:
    """Returns None for a keyword that is compared elsewhere, or whose value has no effect."""
    value = schema.get(keyword)
    if keyword in _RANGE and value is True:  # draft 4 wrote an exclusive bound so
        return value
    if keyword == "uniqueItems":
        return value or None
    accepts_all = value in (True, {}) or (keyword, value) == ("propertyNames", {"type": "string"})
    is_idle = accepts_all and keyword in _NARROWING - {"not", "if", "contains", "multipleOf", "maxContains"}
    return None if is_idle or keyword in _UNDERSTOOD or keyword in _ANNOTATIONS else value


def _opaque_effect(keyword: str, old: Any, new: Any) -> ChangeEffect:
    if keyword in _NARROWING and (old is None or new is None):
        return ChangeEffect.NARROWS if old is None else ChangeEffect.WIDENS
    if (
        keyword == "multipleOf"
        and is_number(old)
        and is_number(new)
        and old
        and new
        and 0 in (old % new, new % old)
    ):
        return ChangeEffect.NARROWS if new > old else ChangeEffect.WIDENS
    return ChangeEffect.UNKNOWN


def _range_changes(
    old: JsonObject, new: JsonObject, integers_only: bool, path: str
) -> Iterator[SchemaChange]:
    for keywords, sign in ((("minimum", "exclusiveMinimum"), 1), (("maximum", "exclusiveMaximum"), -1)):
        before, after = (_bound(side, keywords, sign, integers_only) for side in (old, new))
        if before != after:
            message = ", ".join(
                _describe_change(word, old, new) for word in keywords if old.get(word) != new.get(word)
            )
            yield SchemaChange(ChangeEffect.NARROWS if after > before else ChangeEffect.WIDENS, path, message)


def _bound(
    schema: JsonObject, keywords: tuple[str, str], sign: int, integers_only: bool
) -> tuple[float, bool]:
    """Returns the lower bound, or the negated upper bound, and whether it is exclusive.

    Bounds beyond the safe range are ignored, because zod 4 adds that range to every integer.
    """
    bounds = [(-math.inf, False)]
    for keyword, is_exclusive in zip(keywords, (False, True), strict=True):
        if (
            is_number(bound := schema.get(keyword))
            and bound is not None
            and (value := sign * bound) > -SAFE_INTEGER
        ):
            bounds.append(
                (math.floor(value) + 1 if is_exclusive else math.ceil(value), False)
                if integers_only
                else (value, is_exclusive)
            )
    return max(bounds)


def _describe_branch(schema: JsonObject) -> str:
    keywords = {key: value for key, value in schema.items() if key != "discriminator"}
    return quote(tags_of(schema) or schema.get("title") or keywords)


def _describe_types(types: frozenset[str]) -> str:
    if types == ALL_TYPES:
        return "anything"
    return " or ".join(sorted(types - {"integer"} if "number" in types else types)) or "nothing"


def _merge_enums(branches: list[JsonObject], kind: str) -> list[JsonObject]:
    """Turns a union of enums into one `enum` of the given type."""
    rests = [
        {key: branch[key] for key in branch.keys() - _ANNOTATIONS - {"enum", "type"}} for branch in branches
    ]
    if not all("enum" in branch and rest == rests[0] for branch, rest in zip(branches, rests, strict=True)):
        return branches
    values = [value for branch in branches for value in as_list(branch["enum"])]
    of_type = [v for v in values if kind in types_of({"const": v}) or (kind == "number" and is_number(v))]
    return [branches[0] | {"enum": of_type}]


def _enum_changes(old: Any, new: Any, path: str) -> Iterator[SchemaChange]:
    if old is None or new is None:
        if new is not None:
            yield SchemaChange(ChangeEffect.NARROWS, path, f"it is now limited to {quote(new)}")
        elif old is not None:
            yield SchemaChange(ChangeEffect.WIDENS, path, f"it is no longer limited to {quote(old)}")
        return
    olds, news = ({compact(value): value for value in as_list(side)} for side in (old, new))
    if lost := [value for key, value in olds.items() if key not in news]:
        yield SchemaChange(ChangeEffect.NARROWS, path, f"the enum has lost {quote(lost)}")
    if gained := [value for key, value in news.items() if key not in olds]:
        yield SchemaChange(ChangeEffect.WIDENS, path, f"the enum has gained {quote(gained)}")


def _annotations_of(branches: list[JsonObject]) -> JsonObject:
    return {
        key: value for branch in reversed(branches) for key, value in branch.items() if key in _ANNOTATIONS
    }


def _annotation_changes(old: JsonObject, new: JsonObject, path: str) -> Iterator[SchemaChange]:
    if not same(old.get("default"), new.get("default")):
        # Whoever leaves the value out now gets another. To state a default for the first time is safe.
        effect = ChangeEffect.UNKNOWN if "default" in old else ChangeEffect.NONE
        yield SchemaChange(effect, path, _describe_change("default", old, new))
    for keyword in _REMARKS:
        if not same(old.get(keyword), new.get(keyword)):
            yield SchemaChange(ChangeEffect.NONE, path, _describe_change(keyword, old, new))
    if old.get("description") != new.get("description"):
        texts = (str(old.get("description", "")), str(new.get("description", "")))
        yield SchemaChange(ChangeEffect.NONE, path, "the description changed", texts)


def _items(schema: JsonObject) -> tuple[list[Any], Any]:
    if isinstance(schema.get("items"), list):
        return schema["items"], schema.get("additionalItems", True)
    return as_list(schema.get("prefixItems")), schema.get("items", True)


def _describe_change(keyword: str, old: JsonObject, new: JsonObject) -> str:
    before, after = (quote(side[keyword]) if keyword in side else "none" for side in (old, new))
    return f"{keyword} went from {before} to {after}"
