"""Analyses regular expressions without running them, to find a match or exponential backtracking."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import count
from re import _parser  # type: ignore[attr-defined]  # the standard library's parser has no public name
from string import ascii_letters, digits, punctuation
from typing import Any

Node = tuple[Any, Any]

_ALPHABET = ascii_letters + digits + punctuation + " \t\n"
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}
_SINGLE = ("LITERAL", "NOT_LITERAL", "ANY", "IN")
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT")
_MAX_PATTERN_LENGTH = 2000
_MAX_SAMPLE_LENGTH = 10_000
_MAX_ITERATIONS = 2 * _MAX_SAMPLE_LENGTH  # an iteration may add nothing to the text
_MAX_STEPS_PER_PUMP, _MAX_STEPS = 200_000, 1_000_000
_PUMPS = 16  # a pump is a short text that is repeated to provoke backtracking
_EXPONENTIAL = 500  # ways to match 16 pumps; the slowest exponential growth, Fibonacci's, gives 1,597


def sample(pattern: str, repeats: int = 1) -> str | None:
    """Returns a likely match, with each open repeat taken `repeats` times. Lookarounds are ignored."""
    tree = _parse(pattern)
    return None if tree is None else _sample(tree, repeats)


def varied(pattern: str, below: Callable[[int], int], max_repeats: int) -> str:
    """Returns a likely match, where `below(n)` makes each choice. Lookarounds are ignored."""
    iterations = count()

    def text_of(nodes: list[Node]) -> str:
        text = ""
        for node in nodes:
            kind, value = node[0].name, node[1]
            if kind == "BRANCH":
                text += text_of(value[1][below(len(value[1]))])
            elif kind == "SUBPATTERN":
                text += text_of(value[3])
            elif kind in _REPEATS:
                for _ in range(value[0] + below(min(value[1] - value[0], max_repeats) + 1)):
                    if (
                        next(iterations) > _MAX_ITERATIONS
                        or len(text := text + text_of(value[2])) > _MAX_SAMPLE_LENGTH
                    ):
                        break
            elif (
                kind in _SINGLE
                and kind != "LITERAL"
                and (accepted := _accepted_characters(node[0], _hashable(value)))
            ):
                text += accepted[below(len(accepted))]
            else:
                text += _sample([node], 1)
        return text

    return text_of(_parse(pattern) or [])


def _hashable(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


@lru_cache(maxsize=1024)
def _accepted_characters(code: Any, value: Any) -> str:
    return "".join(character for character in _ALPHABET if _accepts((code, value), character))


@lru_cache(maxsize=1024)
def runaway_input(pattern: str) -> str | None:
    """Returns a short text whose repetition a loop in `pattern` can match in exponentially many ways."""
    steps = 0
    for loop in _loops(_parse(pattern) or []):
        body = loop[1][2]
        pumps = {_sample(body, repeats, branch) for repeats in (0, 1) for branch in range(3)}
        for pump in sorted(pump for pump in pumps if 0 < len(pump) <= 8):
            text = pump * _PUMPS
            try:
                ways = (matcher := _StepCountingMatcher(text)).ends([loop], Counter({0: 1}))
            except _TooMuchWork:
                return pump
            if ways[len(text)] > _EXPONENTIAL:
                return pump
            if (steps := steps + matcher.steps) > _MAX_STEPS:
                return None
    return None


@lru_cache(maxsize=1024)
def _parse(pattern: str) -> list[Node] | None:
    if len(pattern) > _MAX_PATTERN_LENGTH:
        return None
    pythonic = re.sub(r"\(\?<(?=\w)", "(?P<", re.sub(r"\\p\{N\w*\}", r"\\d", pattern))
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(_parser.parse(re.sub(r"\\p\{\w+\}", r"\\w", pythonic)))
    except (re.error, RecursionError, OverflowError, ValueError):
        return None


def _accepts(node: Node, character: str) -> bool:
    kind, value = node[0].name, node[1]
    if kind == "IN":
        negated: bool = value[0][0].name == "NEGATE"
        return negated != any(_accepts(member, character) for member in value[negated:])
    if kind == "RANGE":
        return bool(value[0] <= ord(character) <= value[1])
    if kind == "CATEGORY":
        matches = re.match(_CATEGORIES[value.name.rpartition("_")[2]], character)
        return ("_NOT_" in value.name) != bool(matches)
    return bool(kind == "ANY" or (kind == "LITERAL") == (ord(character) == value))


def _sample(nodes: list[Node], repeats: int, branch: int = 0) -> str:
    text = ""
    for node in nodes:
        kind, value = node[0].name, node[1]
        if kind == "LITERAL":
            text += chr(value)
        elif kind in _SINGLE:
            first = value[0][1] if kind == "IN" else None
            fallback = first[0] if isinstance(first, tuple) else first if type(first) is int else 0x4E00
            text += next((character for character in _ALPHABET if _accepts(node, character)), chr(fallback))
        elif kind == "BRANCH":
            text += _sample(value[1][branch % len(value[1])], repeats, branch)
        elif kind == "SUBPATTERN":
            text += _sample(value[3], repeats, branch)
        elif kind in _REPEATS:
            unit = _sample(value[2], repeats, branch)
            text += unit * min(max(value[0], min(repeats, value[1])), _MAX_SAMPLE_LENGTH // (len(unit) or 1))
    return text[:_MAX_SAMPLE_LENGTH]


def _loops(nodes: list[Node]) -> Iterator[Node]:
    for node in nodes:
        kind, value = node[0].name, node[1]
        if kind in _REPEATS and value[1] >= 2 * _PUMPS:
            yield node
        if kind == "BRANCH":
            for alternative in value[1]:
                yield from _loops(alternative)
        elif kind in (*_REPEATS, "SUBPATTERN", "ASSERT", "ASSERT_NOT"):
            yield from _loops(value[-1])


class _TooMuchWork(Exception):
    pass


class _StepCountingMatcher:
    """Counts the ways to match that a backtracking engine would try, without trying each."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.steps = 0

    def ends(self, nodes: list[Node], starts: Counter[int]) -> Counter[int]:
        for node in nodes:
            self.steps += 1 + len(starts)
            if self.steps > _MAX_STEPS_PER_PUMP:
                raise _TooMuchWork
            if not starts:
                break
            starts = self._after(node, starts)
        return starts

    def _after(self, node: Node, starts: Counter[int]) -> Counter[int]:
        kind, value, text = node[0].name, node[1], self._text
        if kind in _SINGLE:
            return Counter(
                {at + 1: ways for at, ways in starts.items() if at < len(text) and _accepts(node, text[at])}
            )
        if kind == "BRANCH":
            return sum((self.ends(alternative, starts) for alternative in value[1]), Counter())
        if kind == "SUBPATTERN":
            return self.ends(value[3], starts)
        if kind == "AT":  # an anchor inside a loop keeps its iterations apart
            return Counter({at: ways for at, ways in starts.items() if at in (0, len(text))})
        if kind not in _REPEATS:
            return Counter()  # lookarounds and back-references: give the pattern the benefit of the doubt
        minimum, maximum, body = value
        total = Counter(starts if minimum == 0 else {})
        empty = self.ends(body, Counter({len(text): 1}))[len(text)]
        for iterations in range(1, min(maximum, len(text)) + 1):
            moved = self.ends(body, starts)
            if iterations > minimum:  # engines end a loop at an iteration that matched nothing
                moved -= Counter({at: ways * empty for at, ways in starts.items()})
            if not (starts := moved):
                break
            if iterations >= minimum:
                total += starts
        return total
