"""Finds the operations whose path template fits a path."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cache, lru_cache
from urllib.parse import unquote

from msgspec import Struct

from mcprig.upstream.openapi.operations import ApiOperation

_PARAMETER = re.compile(r"\{([^{}]*)\}")
_MAX_SPAN = 64  # segments in one parameter


class _Fork(Struct):
    literals: dict[str, "_Fork"] = {}
    # By the text around a segment's parameters, and whether it may span slashes.
    templates: dict[tuple[tuple[str, ...], bool], "_Fork"] = {}
    operations: list[ApiOperation] = []


class RouteMatch(Struct, frozen=True):
    """The operations of one shape of path. Their templates may name its parameters differently."""

    operations: list[ApiOperation]
    values: tuple[str, ...]

    def arguments(self, operation: ApiOperation) -> list[tuple[str, str]]:
        """Leaves out those that share a segment, since it can often be divided in several ways."""
        groups = map(_PARAMETER.findall, _segments(operation.path))
        names = [name.strip("+*") if len(group) == 1 else "" for group in groups for name in group]
        return [(name, value) for name, value in zip(names, self.values, strict=True) if name]


class RouteTree:
    def __init__(self, operations: list[ApiOperation]) -> None:
        self._root = _Fork()
        self._templates = {operation.path: _segments(operation.path) for operation in operations}
        for operation in operations:
            self._add(operation)

    def _add(self, operation: ApiOperation) -> None:
        spanning = [each.get("name") for each in operation.parameters if each.get("x-multi-segment") is True]
        fork = self._root
        for segment in self._templates[operation.path]:
            pieces = _PARAMETER.split(segment)
            if len(pieces) == 1:
                fork = fork.literals.setdefault(unquote(segment), _Fork())
                continue
            # Google writes {+name}, and AWS {name+}.
            spans = any(name in spanning or name != name.strip("+*") for name in pieces[1::2])
            key = (tuple(map(unquote, pieces[::2])), spans)
            if key not in fork.templates:  # the more text a segment has, the sooner it is tried
                forks = [*fork.templates.items(), (key, _Fork())]
                fork.templates = dict(sorted(forks, key=lambda each: (each[0][1], -len("".join(each[0][0])))))
            fork = fork.templates[key]
        fork.operations.append(operation)

    def matches(self, path: str) -> Iterator[RouteMatch]:
        """Yields the most literal match first."""
        return _matches(self._root, list(map(unquote, _segments(path))), ())

    def nearest(self, path: str) -> str | None:
        """Returns the template that takes the fewest changes of segments to fit `path`."""
        sent = [segment[:100] for segment in _segments(path)[:20]]

        @cache
        def distance(template: tuple[str, ...]) -> list[float]:
            """From `template` to each beginning of the path. Templates share their beginnings."""
            if not template:
                return list(range(len(sent) + 1))
            above, row = distance(template[:-1]), [float(len(template))]
            for at, segment in enumerate(sent):
                row.append(min(above[at] + _cost(template[-1], segment), above[at + 1] + 1, row[at] + 1))
            return row

        return min(self._templates, key=lambda each: distance(self._templates[each][:20])[-1], default=None)


@lru_cache(maxsize=4096)
def _cost(written: str, sent: str) -> float:
    return 0.3 if "{" in written else 1.5 * (1 - SequenceMatcher(None, written, sent).ratio())


def _segments(path: str) -> tuple[str, ...]:
    """Some documents tell the operations of one path apart by a query or a fragment."""
    path = re.split(r"[?#]", path)[0].removeprefix("/").removesuffix("/")
    return tuple(path.split("/")) if path else ()


def _matches(fork: _Fork, rest: list[str], values: tuple[str, ...]) -> Iterator[RouteMatch]:
    if not rest:
        if fork.operations:
            yield RouteMatch(fork.operations, values)
        if (child := fork.templates.get((("", ""), True))) and child.operations:  # the root of a file tree
            yield RouteMatch(child.operations, (*values, ""))
        return
    if child := fork.literals.get(rest[0]):
        yield from _matches(child, rest[1:], values)
    for (texts, spans), child in fork.templates.items():
        lengths = sorted({*range(1, min(len(rest), _MAX_SPAN)), len(rest)}) if spans else [1]
        for length in lengths:
            if found := _segment_pattern(texts).fullmatch("/".join(rest[:length])):
                yield from _matches(child, rest[length:], values + found.groups())


@lru_cache(maxsize=1024)
def _segment_pattern(texts: tuple[str, ...]) -> re.Pattern[str]:
    first, *middle, last = map(re.escape, texts)
    # Atomic groups keep the time linear.
    return re.compile(first + "".join(f"(?>(.+?){text})" for text in middle) + f"(.+){last}", re.DOTALL)
