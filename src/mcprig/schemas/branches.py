"""Expands a schema into plain alternatives, and loses none of its keywords on the way."""

from itertools import combinations
from typing import Any

from mcprig.core.jsonvalue import JsonObject, as_list, as_object, compact, same
from mcprig.schemas.merging import merged
from mcprig.schemas.walk import possible_types, resolve

ALL_TYPES = frozenset({"null", "boolean", "integer", "number", "string", "array", "object"})
# What no keyword of a single branch can say is kept under these.
ALSO, OVERLAPPING = "allOf", "oneOf with overlapping alternatives"
_UNIONS = ("anyOf", "oneOf")
_BOUNDS = ("imum", "Length", "Items", "Properties")
_MERGED_WHOLE = {
    *("required", "properties", "items", "enum", "type", "exclusiveMinimum", "exclusiveMaximum"),
    *(end + bound for end in ("min", "max") for bound in _BOUNDS),
    *("title", "description", "default", "examples", "$defs", "definitions"),  # the outermost counts
}
_MAX_DEPTH = 40
_MAX_STEPS = 100_000


class TooComplex(Exception):
    pass


class BranchFinder:
    def __init__(self, root: JsonObject) -> None:
        self._root, self._steps_left = root, _MAX_STEPS

    def branches(self, schema: Any, depth: int = 0) -> list[JsonObject]:
        """No branch has a top-level reference or union. Raises `TooComplex`."""
        parts = self._parts(schema, depth)
        if any(part is False for part in parts) or not ALL_TYPES.intersection(*map(types_of, parts)):
            return []
        for index, part in enumerate(parts):
            if union := next((key for key in _UNIONS if key in part), None):
                rest = [*parts[:index], _without(part, union), *parts[index + 1 :]]
                members = [self.branches({"allOf": [*rest, one]}, depth + 1) for one in as_list(part[union])]
                is_exclusive = union == "oneOf" and _may_overlap(members)
                mark = {OVERLAPPING: _without_prose(self.with_targets(part[union]))} if is_exclusive else {}
                return [branch | mark for member in members for branch in member]
        branch = merged({}, *parts)
        clashing = [
            {key: value}
            for part in parts
            for key, value in part.items()
            if key not in _MERGED_WHOLE and not same(value, branch[key])
        ]
        return [branch | {ALSO: clashing} if clashing else branch]

    def _parts(self, schema: Any, depth: int) -> list[Any]:
        """Returns the schemas that must all hold: this one, what it refers to, and its `allOf`."""
        self._steps_left -= 1
        if depth > _MAX_DEPTH or self._steps_left < 0:
            raise TooComplex
        if schema is False:
            return [False]
        schema = as_object(schema)
        own, inner = _without(schema, "allOf", "const"), as_list(schema.get("allOf"))
        if (target := resolve(self._root, schema.get("$ref"))) is not None:
            own, inner = _without(own, "$ref"), [target, *inner]
        if "const" in schema:
            inner = [{"enum": [schema["const"]]}, *inner]
        return [own, *(part for each in inner for part in self._parts(each, depth + 1))]

    def with_targets(self, value: Any) -> list[Any]:
        """Returns the value, and every schema that it refers to, however indirectly."""
        found, seen, unread = [value], set(), [value]
        while unread:
            node = unread.pop()
            if isinstance(reference := as_object(node).get("$ref"), str) and reference not in seen:
                seen.add(reference)
                found.append(resolve(self._root, reference))
                unread.append(found[-1])
            unread += [node[key] for key in sorted(node)] if isinstance(node, dict) else as_list(node)
        return found


def types_of(branch: JsonObject) -> frozenset[str]:
    types = possible_types(branch, {}, 0) or ALL_TYPES
    return frozenset(types | ({"integer"} if "number" in types else set()))


def tags_of(branch: JsonObject) -> JsonObject:
    """Returns the properties that have one fixed value, by which a union's members are told apart."""
    members = {name: as_object(member) for name, member in as_object(branch.get("properties")).items()}
    values = {
        name: [member["const"]] if "const" in member else as_list(member.get("enum"))
        for name, member in members.items()
    }
    return {name: allowed[0] for name, allowed in values.items() if len(allowed) == 1}


def _without(schema: JsonObject, *keys: str) -> JsonObject:
    return {key: value for key, value in schema.items() if key not in keys}


def _without_prose(value: Any) -> Any:
    if isinstance(value, dict):
        prose = [key for key in ("title", "description") if isinstance(value.get(key), str)]
        return {key: _without_prose(each) for key, each in _without(value, *prose).items()}
    return list(map(_without_prose, value)) if isinstance(value, list) else value


def _may_overlap(members: list[list[JsonObject]]) -> bool:
    """`oneOf` refuses a value that two members accept, so to widen one of them can narrow it."""
    branches = [branch for member in members for branch in member]
    if all("enum" in branch for branch in branches):
        values = [compact(value) for branch in branches for value in as_list(branch["enum"])]
        return len(set(values)) < len(values)
    marks = [(types_of(branch), tags_of(branch)) for branch in branches]
    return any(
        types & other_types and all(same(tags[name], other_tags[name]) for name in tags.keys() & other_tags)
        for (types, tags), (other_types, other_tags) in combinations(marks, 2)
    )
