"""Which line of a spec a value is on. The fast parser does not say, so this finds out when it is needed."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

Place = Sequence[str | int]

_TESTS = re.compile(r"""^["']?tests["']?[ \t]*:[^\n\[]*\n(?:[ \t]*(?:#.*)?\n)*( *)-""", re.MULTILINE)
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]')


def _tests_block(text: str) -> tuple[int, int, str] | None:
    """Where the items of a block-style `tests:` begin and end, and their indent."""
    if (head := _TESTS.search(text)) is None:
        return None
    after = re.compile(r"\n(?:[^\s#-]|---)").search(text, head.end())
    return head.start(1), after.start() + 1 if after else len(text), head[1]


def test_offsets(text: str) -> list[int]:
    """Where each test begins, in a file of the usual shapes."""
    if block := _tests_block(text):
        start, end, indent = block
        return [found.start() + 1 for found in re.compile(rf"\n{indent}-\s").finditer(text, start - 1, end)]
    offsets, depth, key = [], 0, ""
    for token in _JSON_TOKEN.finditer(text) if text.lstrip().startswith("{") else ():
        if token[0] in "[{":
            depth += 1
            offsets += [token.start()] if depth == 3 and key == '"tests"' else []
        elif token[0] in "]}":
            depth -= 1
        elif depth == 1:
            key = token[0]
    return offsets


class LineFinder:
    def __init__(self, text: str, test_count: int) -> None:
        self._text = text
        self._offsets = offsets if len(offsets := test_offsets(text)) == test_count else []
        self.of_tests: list[int] = []
        line, previous = 1, 0
        for offset in self._offsets:
            line += text.count("\n", previous, offset)
            previous = offset
            self.of_tests.append(line)
        if test_count and not self._offsets:
            found = {
                place[1]: line for place, line in places_in(text) if len(place) == 2 and place[0] == "tests"
            }
            self.of_tests = [found.get(index, 1) for index in range(test_count)]

    def of(self, place: Place) -> int:
        """The line of `place`, or of the nearest thing around it."""
        text, above, place = self._text, 0, tuple(place)
        if self._offsets and len(place) > 1 and place[0] == "tests":  # read only that test
            index = int(place[1])
            start, *end = self._offsets[index : index + 2]
            text, above = text[start : end[0] if end else None], self.of_tests[index] - 1
            place = place[2:] if text.startswith("{") else (0, *place[2:])
        best, best_line = 0, 1
        for found, line in places_in(text):
            if len(found) > best and found == place[: len(found)]:
                best, best_line = len(found), line
            if best == len(place):
                break
        return above + best_line


def duplicate_key_line(text: str) -> int | None:
    seen = set()
    for place, line in places_in(text):
        if place in seen:
            return line
        seen.add(place)
    return None


def places_in(text: str) -> Iterator[tuple[tuple[str | int, ...], int]]:
    """Each key and list item with its line, up to the first thing that cannot be parsed."""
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
