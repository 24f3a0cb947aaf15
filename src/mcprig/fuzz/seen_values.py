"""Values from earlier results, kept by name, so that later calls use ids and paths that exist."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from msgspec import UNSET

from mcprig.core.jsonvalue import Path
from mcprig.fuzz.calls import FuzzCall, SeenValue, with_sources

_KEPT_VALUES = 6  # each name keeps this many of its first values, and as many of its latest
_MAX_PER_RESULT = 100
_MAX_TEXT_LENGTH = 200
_MAX_CHAIN_LENGTH = 3
_SYNONYMS = {
    **dict.fromkeys(("file", "filename", "filepath", "dir", "directory", "folder", "source", "root"), "path"),
    **dict.fromkeys(("uid", "uuid", "guid", "identifier", "handle", "key", "slug"), "id"),
    **dict.fromkeys(("uri", "href", "link"), "url"),
}
_TEXT_PATTERNS = {
    "path": re.compile(r"(?<![\w:/.])(/[\w.@+-]+(?:/[\w.@+-]+)+)"),
    "id": re.compile(
        r"(?i)(?:\bid\b\W{1,3}|#)([\w-]+)|\b([0-9a-f]{8}-[0-9a-f-]{27}|[a-z]+[-_]\w*\d\w*|\d+)\b"
    ),
}


@lru_cache(maxsize=4096)
def _names_for(name: str) -> tuple[str, ...]:
    """`noteIds` is known as "note id", and as any "id"."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)] or [name]
    last = re.sub(r"ies$", "y", words[-1]).removesuffix("s")
    return tuple(dict.fromkeys([" ".join([*words[:-1], last]), last, _SYNONYMS.get(last, last)]))


class SeenValues:
    def __init__(self) -> None:
        self._by_name: dict[str, dict[str | int, SeenValue]] = {}

    def record(self, call: FuzzCall, text: str, has_written: bool) -> None:
        """Records a successful call's values. If it wrote something, its arguments now name real things."""
        if call.borrowed and len(with_sources([call])) > _MAX_CHAIN_LENGTH:
            return
        for place, value in islice(_scalars(call.data), _MAX_PER_RESULT):
            self._add(place, SeenValue(value, call, place))
        for place, value in islice(_scalars(call.arguments if has_written else None), _MAX_PER_RESULT):
            self._add(place, SeenValue(value, call, None))
        is_prose = call.data is UNSET or (isinstance(call.data, dict) and list(call.data.values()) == [text])
        if not is_prose:
            return
        for name, pattern in _TEXT_PATTERNS.items():
            for found in islice(pattern.finditer(text, 0, 4000), _KEPT_VALUES):
                word = found[found.lastindex or 0]
                self._add((name,), SeenValue(word, call, None))
                if word.isascii() and word.isdigit() and len(word) < 16:
                    self._add((name,), SeenValue(int(word), call, None))

    def candidates_for(self, path: Path) -> list[SeenValue]:
        """Returns the values that may suit the argument at `path`, likeliest first."""
        name = next((key for key in reversed(path) if isinstance(key, str)), "")
        names = (*_names_for(name), f"{_names_for(name)[0]} id")
        found: dict[str | int, SeenValue] = {}
        for alias in names:
            for value, seen in self._by_name.get(alias, {}).items():
                found.setdefault(value, seen)
        return list(found.values())

    def _add(self, place: Path, seen: SeenValue) -> None:
        keys = [key for key in place if isinstance(key, str)] or ["id"]
        own = _names_for(keys[-1] if keys != ["result"] else "id")  # the Python SDKs wrap a bare value so
        for name in (*own, *(f"{_names_for(parent)[0]} {own[0]}" for parent in keys[-2:-1])):
            known = self._by_name.setdefault(name, {})
            known.setdefault(seen.value, seen)
            if len(known) > 2 * _KEPT_VALUES:
                del known[next(islice(known, _KEPT_VALUES, None))]


def _scalars(value: Any, place: Path = ()) -> Iterator[tuple[Path, str | int]]:
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value[:_KEPT_VALUES]):
            yield from _scalars(member, (*place, key))
    elif type(value) is int or (type(value) is str and 0 < len(value) <= _MAX_TEXT_LENGTH):
        yield place, value
