"""How the values that one schema accepts differ from another's."""

import math
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject, as_list, as_object, compact, is_number, same
from mcprig.core.text import quote
from mcprig.schemas.merging import merged
from mcprig.schemas.walk import possible_types, resolve

_ALL_TYPES = frozenset({"null", "boolean", "integer", "number", "string", "array", "object"})
_BOUNDS = {  # the types that each limits, and whether a higher value accepts less
    "minLength": ({"string"}, True),
    "maxLength": ({"string"}, False),
    "minItems": ({"array"}, True),
    "maxItems": ({"array"}, False),
    "minProperties": ({"object"}, True),
    "maxProperties": ({"object"}, False),
}
# Adding one accepts less, and removing one more. What a change to one does cannot be told.
_OPAQUE = (
    "pattern",
    "format",
    "multipleOf",
    "uniqueItems",
    "not",
    "if",
    "then",
    "else",
    "contains",
    "patternProperties",
    "dependentRequired",
    "dependentSchemas",
    "dependencies",
)
_SAFE_INTEGER = 2**53 - 1
_MOST_STEPS = 20_000
_MOST_BRANCHES = 64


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
    texts: tuple[str, str] | None = None  # of a description


def shifts(old: JsonObject, new: JsonObject) -> list[SchemaChange]:
    return (
        [] if same(old, new) else list(dict.fromkeys(_Comparer(old, new).compare(old, new, "", frozenset())))
    )


class _Comparer:
    def __init__(self, old_root: JsonObject, new_root: JsonObject) -> None:
        self._roots = (old_root, new_root)
        self._steps_left = _MOST_STEPS

    def compare(
        self, old: Any, new: Any, path: str, above: frozenset[tuple[str, str]]
    ) -> Iterator[SchemaChange]:
        self._steps_left -= 1
        pair = (compact(old), compact(new))
        if pair in above or (pair[0] == pair[1] and "$ref" not in pair[0]):
            return  # a recursive schema has come round, or there is nothing to find
        if self._steps_left < 0 or len(above) > 100:
            yield SchemaChange(ChangeEffect.UNKNOWN, "", "it is too complex to compare")
            return
        olds, news = self._branches(old, self._roots[0]), self._branches(new, self._roots[1])
        yield from _notes(olds[0] if olds else {}, news[0] if news else {}, path)
        old_types, new_types = (frozenset().union(*map(_types, side)) for side in (olds, news))
        if old_types - new_types:
            yield SchemaChange(
                ChangeEffect.UNKNOWN if new_types - old_types else ChangeEffect.NARROWS,
                path,
                f"the type went from {_named(old_types)} to {_named(new_types)}",
            )
        elif new_types - old_types:
            yield SchemaChange(
                ChangeEffect.WIDENS, path, f"the type went from {_named(old_types)} to {_named(new_types)}"
            )
        for name in sorted(old_types & new_types):
            mine, theirs = ([branch for branch in side if name in _types(branch)] for side in (olds, news))
            yield from self._alternatives(
                name, _joined(mine, name), _joined(theirs, name), path, above | {pair}
            )

    def _branches(self, schema: Any, root: JsonObject, depth: int = 0) -> list[JsonObject]:
        """The schema as alternatives that have no reference or combinator at their top."""
        if schema is False or depth > 20:
            return []
        schema = as_object(schema)
        target = resolve(root, schema.get("$ref"))
        if target is not None or "allOf" in schema:
            rest = {
                key: value
                for key, value in schema.items()
                if key != "allOf" and (key != "$ref" or target is None)
            }
            return self._branches(merged(rest, target, *as_list(schema.get("allOf"))), root, depth + 1)
        if (union := next((key for key in ("anyOf", "oneOf") if key in schema), None)) is None:
            return [schema]
        rest = {key: value for key, value in schema.items() if key != union}
        self._steps_left -= 1
        members = as_list(schema[union])[:_MOST_BRANCHES] if self._steps_left > 0 else []
        return [
            branch for member in members for branch in self._branches(merged(rest, member), root, depth + 1)
        ]

    def _alternatives(
        self,
        name: str,
        olds: list[JsonObject],
        news: list[JsonObject],
        path: str,
        above: frozenset[tuple[str, str]],
    ) -> Iterator[SchemaChange]:
        """Each old alternative is held against the new one that is most like it."""
        if len(olds) != len(news):  # two on one side may say the same, as `integer` does beside `number`
            alike = [[not list(self._keywords(name, old, new, path, above)) for new in news] for old in olds]
            olds = [old for old, row in zip(olds, alike, strict=True) if not any(row)]
            news = [new for at, new in enumerate(news) if not any(row[at] for row in alike)]
        unused = list(news)
        for old in olds:
            if not unused:
                yield SchemaChange(ChangeEffect.NARROWS, path, f"the alternative {_variant(old)} is gone")
                continue
            found = [list(self._keywords(name, old, new, path, above)) for new in unused]
            if len(olds) > len(news) and all(found) and len(unused) < len(olds) - olds.index(old):
                yield SchemaChange(ChangeEffect.NARROWS, path, f"the alternative {_variant(old)} is gone")
                continue
            best = min(range(len(found)), key=lambda index: len(found[index]))
            del unused[best]
            yield from found[best]
        yield from (
            SchemaChange(ChangeEffect.WIDENS, path, f"the alternative {_variant(new)} is new")
            for new in unused
        )

    def _keywords(
        self, name: str, old: JsonObject, new: JsonObject, path: str, above: frozenset[tuple[str, str]]
    ) -> Iterator[SchemaChange]:
        yield from _values(old.get("enum"), new.get("enum"), path)
        if name in ("integer", "number"):
            yield from _ranges(old, new, name == "integer", path)
        for keyword, (types, higher_narrows) in _BOUNDS.items():
            nothing = 0 if keyword.startswith("min") else None
            before, after = (
                side[keyword] if is_number(side.get(keyword)) else nothing for side in (old, new)
            )
            if name in types and before != after:
                narrows = before is None or (after is not None and (after > before) == higher_narrows)
                yield SchemaChange(
                    ChangeEffect.NARROWS if narrows else ChangeEffect.WIDENS, path, _went(keyword, old, new)
                )
        for keyword in (*_OPAQUE, "$ref"):
            if name != "null" and not same(old.get(keyword) or None, new.get(keyword) or None):
                effect = _of_opaque(keyword, old.get(keyword), new.get(keyword))
                yield SchemaChange(effect, path, _went(keyword, old, new))
        if name == "object":
            yield from self._properties(old, new, path, above)
        elif name == "array":
            (old_fixed, old_rest), (new_fixed, new_rest) = _items(old), _items(new)
            for index in range(max(len(old_fixed), len(new_fixed))):
                pair = (
                    fixed[index] if index < len(fixed) else rest
                    for fixed, rest in ((old_fixed, old_rest), (new_fixed, new_rest))
                )
                yield from self.compare(next(pair), next(pair), f"{path}[{index}]", above)
            yield from self.compare(old_rest, new_rest, f"{path}[]", above)

    def _properties(
        self, old: JsonObject, new: JsonObject, path: str, above: frozenset[tuple[str, str]]
    ) -> Iterator[SchemaChange]:
        olds, news = as_object(old.get("properties")), as_object(new.get("properties"))
        was, now = (
            [name for name in as_list(side.get("required")) if isinstance(name, str)] for side in (old, new)
        )
        for name in dict.fromkeys([*olds, *news, *was, *now]):
            inner = f"{path}.{name}".removeprefix(".")
            if name in olds and name not in news:
                yield SchemaChange(ChangeEffect.DROPS, inner, "it is gone")
            elif name in now and name not in was:
                yield SchemaChange(
                    ChangeEffect.NARROWS,
                    inner,
                    "it is now required" if name in olds else "it is new, and required",
                )
            elif name in was and name not in now:
                yield SchemaChange(ChangeEffect.WIDENS, inner, "it is no longer required")
            elif name in news and not olds and old.get("additionalProperties", False) is not False:
                yield from self.compare(old["additionalProperties"], news[name], inner, above)  # it was a map
            elif name in news and name not in olds:
                yield SchemaChange(ChangeEffect.ADDS, inner, "it is new, and optional")
            if name in olds and name in news:
                yield from self.compare(olds[name], news[name], inner, above)
        before, after = (side.get("additionalProperties", True) for side in (old, new))
        if (before is False) != (after is False):
            yield SchemaChange(
                ChangeEffect.NARROWS if after is False else ChangeEffect.ADDS,
                path,
                f"other properties are {'now' if after is False else 'no longer'} forbidden",
            )
        elif before is not False:
            yield from self.compare(before, after, f"{path}.*".removeprefix("."), above)


def _of_opaque(keyword: str, old: Any, new: Any) -> ChangeEffect:
    if not (old and new):
        return ChangeEffect.NARROWS if new else ChangeEffect.WIDENS
    if keyword == "multipleOf" and is_number(old) and is_number(new) and 0 in (old % new, new % old):
        return ChangeEffect.NARROWS if new > old else ChangeEffect.WIDENS
    return ChangeEffect.UNKNOWN


def _ranges(old: JsonObject, new: JsonObject, whole: bool, path: str) -> Iterator[SchemaChange]:
    for keywords, sign in ((("minimum", "exclusiveMinimum"), 1), (("maximum", "exclusiveMaximum"), -1)):
        before, after = (_edge(side, keywords, sign, whole) for side in (old, new))
        if before != after:
            told = ", ".join(_went(word, old, new) for word in keywords if old.get(word) != new.get(word))
            yield SchemaChange(ChangeEffect.NARROWS if after > before else ChangeEffect.WIDENS, path, told)


def _edge(schema: JsonObject, keywords: tuple[str, str], sign: int, whole: bool) -> tuple[float, bool]:
    """A lower bound, or an upper one negated, and whether it is exclusive.

    zod 4 adds the safe range to any integer.
    """
    edges = [(-math.inf, False)]
    for keyword, is_exclusive in zip(keywords, (False, True), strict=True):
        if (
            is_number(bound := schema.get(keyword))
            and bound is not None
            and (edge := sign * bound) > -_SAFE_INTEGER
        ):
            edges.append(
                (math.floor(edge) + 1 if is_exclusive else math.ceil(edge), False)
                if whole
                else (edge, is_exclusive)
            )
    return max(edges)


def _variant(schema: JsonObject) -> str:
    tags = {
        name: member["const"]
        for name, member in as_object(schema.get("properties")).items()
        if "const" in as_object(member)
    }
    return quote(
        tags or schema.get("title") or {key: value for key, value in schema.items() if key != "discriminator"}
    )


def _types(branch: JsonObject) -> frozenset[str]:
    types = possible_types(branch, {}, 0) or _ALL_TYPES
    return frozenset(types | ({"integer"} if "number" in types else set()))


def _named(types: frozenset[str]) -> str:
    return (
        "anything"
        if types == _ALL_TYPES
        else " or ".join(sorted(types - ({"integer"} if "number" in types else set()))) or "nothing"
    )


def _joined(branches: list[JsonObject], name: str) -> list[JsonObject]:
    """`const`, `enum` and a union of them all say the same thing."""
    if not all("const" in branch or "enum" in branch for branch in branches):
        return branches
    values = [value for branch in branches for value in as_list(branch.get("enum", [branch.get("const")]))]
    return [
        branches[0]
        | {
            "enum": [
                value
                for value in values
                if name in _types({"const": value}) or (name == "number" and is_number(value))
            ]
        }
    ]


def _values(old: Any, new: Any, path: str) -> Iterator[SchemaChange]:
    if old is None or new is None:
        if old is not new:
            yield (
                SchemaChange(ChangeEffect.NARROWS, path, f"it is now limited to {quote(new)}")
                if old is None
                else SchemaChange(ChangeEffect.WIDENS, path, f"it is no longer limited to {quote(old)}")
            )
        return
    olds, news = ({compact(value): value for value in as_list(side)} for side in (old, new))
    if lost := [value for key, value in olds.items() if key not in news]:
        yield SchemaChange(ChangeEffect.NARROWS, path, f"the enum has lost {quote(lost)}")
    if gained := [value for key, value in news.items() if key not in olds]:
        yield SchemaChange(ChangeEffect.WIDENS, path, f"the enum has gained {quote(gained)}")


def _notes(old: JsonObject, new: JsonObject, path: str) -> Iterator[SchemaChange]:
    if not same(old.get("default"), new.get("default")):
        yield SchemaChange(ChangeEffect.NONE, path, _went("default", old, new))
    if path and old.get("description") != new.get("description"):
        yield SchemaChange(
            ChangeEffect.NONE,
            path,
            "the description changed",
            (str(old.get("description", "")), str(new.get("description", ""))),
        )


def _items(schema: JsonObject) -> tuple[list[Any], Any]:
    if isinstance(schema.get("items"), list):
        return schema["items"], schema.get("additionalItems", True)
    return as_list(schema.get("prefixItems")), schema.get("items", True)


def _went(keyword: str, old: JsonObject, new: JsonObject) -> str:
    before, after = (quote(side[keyword]) if keyword in side else "none" for side in (old, new))
    return f"{keyword} went from {before} to {after}"
