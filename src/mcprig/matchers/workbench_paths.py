"""MCP Workbench's own path syntax, which is not JSONPath."""

import re
from copy import deepcopy
from typing import Any

Piece = str | int | None  # a key, an index, or None for every member

_INDEXED = re.compile(r"(\w+)\[(\*|\d+)\]", re.ASCII)


def parse(path: str) -> list[Piece]:
    """Raises ValueError for syntax that Workbench would take as a key, and so never match."""
    pieces: list[Piece] = []
    for word in filter(None, path.removeprefix("$").split(".")):
        if indexed := _INDEXED.fullmatch(word):
            pieces += [indexed[1], None if indexed[2] == "*" else int(indexed[2])]
        elif word in ("*", "[*]"):
            pieces.append(None)
        elif "[" in word or "]" in word:
            raise ValueError("it has only key, key[N], key[*] and *")
        else:
            pieces.append(word)
    return pieces


def matches(pieces: list[Piece], root: Any) -> list[Any]:
    found = [root]
    for piece in pieces:
        found = [member for holder in found for member in _members(holder, piece)]
    return found


def _members(holder: Any, piece: Piece) -> list[Any]:
    if isinstance(holder, dict):
        return list(holder.values()) if piece is None else [holder[piece]] if piece in holder else []
    if not isinstance(holder, list):
        return []
    if piece is None or piece == "length":
        return holder if piece is None else [len(holder)]
    return holder[int(piece) : int(piece) + 1] if str(piece).isdecimal() else []


def without(value: Any, paths: list[str]) -> Any:
    copy = deepcopy(value)
    for *parents, last in filter(None, map(parse, paths)):
        for holder in matches(parents, copy):
            if isinstance(holder, dict | list) and last is None:
                holder.clear()
            elif isinstance(holder, dict):
                holder.pop(last, None)
            elif isinstance(holder, list) and isinstance(last, int) and last < len(holder):
                holder[last] = None
    return copy
