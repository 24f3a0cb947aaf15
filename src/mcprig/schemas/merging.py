"""Merges several schemas that must all hold into one."""

from typing import Any

from mcprig.core.jsonvalue import JsonObject, as_list, as_object, is_number, same
from mcprig.schemas.walk import declared_types

_MAX_LIST_LENGTH = 1000


def merged(base: JsonObject, *others: Any) -> JsonObject:
    """The result is approximate, so a value made from it must be validated against the originals."""
    result = dict(base)
    for other in map(as_object, others):
        for keyword, value in other.items():
            ours = result.setdefault(keyword, value)
            if ours is value:
                continue
            if keyword in ("required", "allOf"):
                result[keyword] = [*as_list(ours), *as_list(value)][:_MAX_LIST_LENGTH]
            elif keyword == "properties":
                ours, theirs = as_object(ours), as_object(value)
                both = {name: {"allOf": [ours[name], theirs[name]]} for name in ours if name in theirs}
                result[keyword] = ours | theirs | both
            elif keyword == "items" and isinstance(ours, dict) and isinstance(value, dict):
                result[keyword] = {"allOf": [ours, value]}
            elif keyword == "enum":
                result[keyword] = [
                    one for one in as_list(ours) if any(same(one, two) for two in as_list(value))
                ]
            elif keyword == "type":
                result[keyword] = _common_types(declared_types(result), declared_types(other)) or ours
            elif (
                is_number(ours)
                and is_number(value)
                and keyword.lower().removeprefix("exclusive")[:3] in ("min", "max")
            ):
                result[keyword] = (min if "max" in keyword.lower() else max)(ours, value)
    return result


def _common_types(ours: list[str], theirs: list[str]) -> list[str]:
    def allows(types: list[str], name: str) -> bool:
        return name in types or (name == "integer" and "number" in types)

    return [name for name in dict.fromkeys([*ours, *theirs]) if allows(ours, name) and allows(theirs, name)]
