"""MCP Workbench's own path syntax, which is not JSONPath."""

import re
from copy import deepcopy
from typing import Any

Segment = str | int | None  # a key, an index, or None for every member

_INDEXED = re.compile(r"(\w+)\[(\*|\d+)\]", re.ASCII)


def parse(path: str) -> list[Segment]:
    """Raises ValueError for syntax that Workbench would take as a key, and so never match."""
    segments: list[Segment] = []
    for part in filter(None, path.removeprefix("$").split(".")):
        if indexed := _INDEXED.fullmatch(part):
            segments += [indexed[1], None if indexed[2] == "*" else int(indexed[2])]
        elif part in ("*", "[*]"):
            segments.append(None)
        elif "[" in part or "]" in part:
            raise ValueError("it has only key, key[N], key[*] and *")
        else:
            segments.append(part)
    return segments


def matches(segments: list[Segment], root: Any) -> list[Any]:
    found = [root]
    for segment in segments:
        found = [member for parent in found for member in _members(parent, segment)]
    return found


def _members(parent: Any, segment: Segment) -> list[Any]:
    if isinstance(parent, dict):
        return list(parent.values()) if segment is None else [parent[segment]] if segment in parent else []
    if not isinstance(parent, list):
        return []
    if segment is None or segment == "length":
        return parent if segment is None else [len(parent)]
    return parent[int(segment) : int(segment) + 1] if str(segment).isdecimal() else []


def without(value: Any, paths: list[str]) -> Any:
    copy = deepcopy(value)
    for *parents, last in filter(None, map(parse, paths)):
        for parent in matches(parents, copy):
            if isinstance(parent, dict | list) and last is None:
                parent.clear()
            elif isinstance(parent, dict):
                parent.pop(last, None)
            elif isinstance(parent, list) and isinstance(last, int) and last < len(parent):
                parent[last] = None
    return copy
