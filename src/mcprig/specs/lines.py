"""Finds the line of a value in a spec, on demand, since the fast parser does not report lines."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

Place = Sequence[str | int]

_TESTS = re.compile(r"""^["']?tests["']?[ \t]*:[^\n\[]*\n(?:[ \t]*(?:#.*)?\n)*( *)-""", re.MULTILINE)
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]')


def _tests_block(text: str) -> tuple[int, int, str] | None:
    """Returns where the items of a block-style `tests:` begin and end, and their indent."""
    if (head := _TESTS.search(text)) is None:
        return None
    after = re.compile(r"\n(?:[^\s#-]|---)").search(text, head.end())
    return head.start(1), after.start() + 1 if after else len(text), head[1]


def test_offsets(text: str) -> list[int]:
    """Returns the offset of each test, if the file has one of the usual layouts."""
    if block := _tests_block(text):
        start, end, indent = block
        return [found.start() + 1 for found in re.compile(rf"\n{indent}-\s").finditer(text, start - 1, end)]
    if not text.lstrip().startswith("{"):
        return []
    offsets, depth, key = [], 0, ""
    for token in _JSON_TOKEN.finditer(text):
        if token[0] in "[{":
            depth += 1
            if depth == 3 and key == '"tests"':
                offsets.append(token.start())
        elif token[0] in "]}":
            depth -= 1
        elif depth == 1:
            key = token[0]
    return offsets


class LineFinder:
    def __init__(self, text: str, test_count: int) -> None:
        self._text = text
        self._offsets = offsets if len(offsets := test_offsets(text)) == test_count else []
        self.test_lines: list[int] = []
        line, previous = 1, 0
        for offset in self._offsets:
            line += text.count("\n", previous, offset)
            previous = offset
            self.test_lines.append(line)
        if test_count and not self._offsets:
            found = {
                place[1]: line for place, line in places_in(text) if len(place) == 2 and place[0] == "tests"
            }
            self.test_lines = [found.get(index, 1) for index in range(test_count)]

    def of(self, place: Place) -> int:
        """Returns the line of `place`, or of the nearest value that contains it."""
        text, lines_before, place = self._text, 0, tuple(place)
        if self._offsets and len(place) > 1 and place[0] == "tests":  # read only that test
            index = int(place[1])
            start, *end = self._offsets[index : index + 2]
            text, lines_before = text[start : end[0] if end else None], self.test_lines[index] - 1
            place = place[2:] if text.startswith("{") else (0, *place[2:])
        best, best_line = 0, 1
        for found, line in places_in(text):
            if len(found) > best and found == place[: len(found)]:
                best, best_line = len(found), line
            if best == len(place):
                break
        return lines_before + best_line


def duplicate_key_line(text: str) -> int | None:
    seen = set()
    for place, line in places_in(text):
        if place in seen:
            return line
        seen.add(place)
    return None


def places_in(text: str) -> Iterator[tuple[tuple[str | int, ...], int]]:
    """Yields each key and list item with its line, up to the first syntax error."""
    from ruamel.yaml import YAML, events
    from ruamel.yaml.error import YAMLError

    path: list[Any] = []  # in a list, the last index; in a mapping, its key, or None between pairs
    is_mapping: list[bool] = []
    try:
        for event in YAML(typ="safe", pure=True).parse(text.replace("\t", " ")):
            if isinstance(event, events.NodeEvent) and path:
                is_key = is_mapping[-1] and path[-1] is None
                if is_key or not is_mapping[-1]:
                    path[-1] = getattr(event, "value", "") if is_key else path[-1] + 1
                    yield tuple(path), event.start_mark.line + 1
                if is_key:
                    continue
            if isinstance(event, events.CollectionStartEvent):
                is_mapping.append(isinstance(event, events.MappingStartEvent))
                path.append(None if is_mapping[-1] else -1)
                continue
            if isinstance(event, events.CollectionEndEvent):
                del path[-1], is_mapping[-1]
            if path and is_mapping[-1]:
                path[-1] = None
    except YAMLError:
        return
