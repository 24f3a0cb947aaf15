"""Finds its way in a document's text without parsing it, since a parser that knows lines takes minutes."""

import json
import re
from contextlib import suppress

from mcprig.schemas.walk import Location

_FIRST_LINE = re.compile(r"^(?!---|%)( *)([^\s#].?)", re.MULTILINE)
_JSON_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")\s*+(:)?|[\[\]{},]')


def yaml_entries(text: str) -> list[int]:
    """Returns the offset of each key of a block mapping, or nothing if the text is not one."""
    first = _FIRST_LINE.search(text)
    if first is None or first[2].strip() == "-" or first[2][0] in "[{|>&!":
        return []
    later = re.compile(rf"\n{first[1]}(?![\s#\]}}]|[-:]\s|---|\.\.\.)(?=.)").finditer(text, first.end())
    return [first.start(), *(found.start() + 1 for found in later)]


def json_line(text: str, place: Location) -> int:
    """Returns the line of `place`, or of the nearest value that contains it."""
    wanted, offset, reached = list(map(str, place)), 0, 0
    indexes: list[int | None] = []  # for each open list its current index, and None for a mapping
    for token in _JSON_TOKEN.finditer(text):
        key, start = None, token.start()
        if token[0] in ("[", "{"):
            indexes.append(0 if token[0] == "[" else None)
        elif token[0] in ("]", "}"):
            del indexes[-1:]
        elif token[0] == "," and indexes and indexes[-1] is not None:
            indexes[-1] += 1
        if reached == len(wanted) or (reached and len(indexes) <= reached and token[0] in ",]}"):
            break
        if len(indexes) != reached + 1:
            continue
        if token[2]:
            with suppress(ValueError):
                key = json.loads(token[1])
        elif token[0] in ("[", ",") and indexes[-1] is not None:
            ahead = text[token.end() : token.end() + 1000]
            key, start = str(indexes[-1]), token.end() + len(ahead) - len(ahead.lstrip())
        if key == wanted[reached]:
            offset, reached = start, reached + 1
    return text.count("\n", 0, offset) + 1
