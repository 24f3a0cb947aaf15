"""Reading regular expressions without running them: a string that matches, and runaway backtracking."""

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
_LONGEST_PATTERN = 2000
_LONGEST_SAMPLE = 10_000
_MOST_ROUNDS = 2 * _LONGEST_SAMPLE  # a round may add nothing to the text
_MOST_STEPS_FOR_A_PUMP, _MOST_STEPS = 200_000, 1_000_000
_PUMPS = 16
_EXPONENTIAL = 500  # ways to match 16 pumps; the slowest exponential growth, Fibonacci's, gives 1,597


def sample(pattern: str, stretch: int = 1) -> str | None:
    """A likely match, with each open repeat taken `stretch` times. Lookarounds are ignored."""
    tree = _parse(pattern)
    return None if tree is None else _sample(tree, stretch)


def varied(pattern: str, below: Callable[[int], int], longest_repeat: int) -> str:
    """A likely match, by choices from 0 to one below a number. Lookarounds are ignored."""
    rounds = count()

    def text_of(nodes: list[Node]) -> str:
        text = ""
        for node in nodes:
            kind, value = node[0].name, node[1]
            if kind == "BRANCH":
                text += text_of(value[1][below(len(value[1]))])
            elif kind == "SUBPATTERN":
                text += text_of(value[3])
            elif kind in _REPEATS:
                for _ in range(value[0] + below(min(value[1] - value[0], longest_repeat) + 1)):
                    if next(rounds) > _MOST_ROUNDS or len(text := text + text_of(value[2])) > _LONGEST_SAMPLE:
                        break
            elif kind in _SINGLE and kind != "LITERAL" and (fitting := _fitting(node[0], _hashable(value))):
                text += fitting[below(len(fitting))]
            else:
                text += _sample([node], 1)
        return text

    return text_of(_parse(pattern) or [])


def _hashable(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


@lru_cache(maxsize=1024)
def _fitting(code: Any, value: Any) -> str:
    return "".join(character for character in _ALPHABET if _accepts((code, value), character))


@lru_cache(maxsize=1024)
def runaway_input(pattern: str) -> str | None:
    """A short text that, repeated, a loop in `pattern` can match in exponentially many ways."""
    steps = 0
    for loop in _loops(_parse(pattern) or []):
        body = loop[1][2]
        pumps = {_sample(body, stretch, branch) for stretch in (0, 1) for branch in range(3)}
        for pump in sorted(pump for pump in pumps if 0 < len(pump) <= 8):
            text = pump * _PUMPS
            try:
                ways = (matcher := _Matcher(text)).ends([loop], Counter({0: 1}))
            except _TooMuchWork:
                return pump
            if ways[len(text)] > _EXPONENTIAL:
                return pump
            if (steps := steps + matcher.steps) > _MOST_STEPS:
                return None
    return None


@lru_cache(maxsize=1024)
def _parse(pattern: str) -> list[Node] | None:
    if len(pattern) > _LONGEST_PATTERN:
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


def _sample(nodes: list[Node], stretch: int, branch: int = 0) -> str:
    text = ""
    for node in nodes:
        kind, value = node[0].name, node[1]
        if kind == "LITERAL":
            text += chr(value)
        elif kind in _SINGLE:
            first = value[0][1] if kind == "IN" else None
            rare = first[0] if isinstance(first, tuple) else first if type(first) is int else 0x4E00
            text += next((character for character in _ALPHABET if _accepts(node, character)), chr(rare))
        elif kind == "BRANCH":
            text += _sample(value[1][branch % len(value[1])], stretch, branch)
        elif kind == "SUBPATTERN":
            text += _sample(value[3], stretch, branch)
        elif kind in _REPEATS:
            unit = _sample(value[2], stretch, branch)
            text += unit * min(max(value[0], min(stretch, value[1])), _LONGEST_SAMPLE // (len(unit) or 1))
    return text[:_LONGEST_SAMPLE]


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


class _Matcher:
    """Counts the ways to match, as a backtracking engine would try them, but without trying each."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.steps = 0

    def ends(self, nodes: list[Node], starts: Counter[int]) -> Counter[int]:
        for node in nodes:
            self.steps += 1 + len(starts)
            if self.steps > _MOST_STEPS_FOR_A_PUMP:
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
        if kind == "AT":  # an anchor inside a loop is what keeps its rounds apart
            return Counter({at: ways for at, ways in starts.items() if at in (0, len(text))})
        if kind not in _REPEATS:
            return Counter()  # lookarounds and back-references: give the pattern the benefit of the doubt
        least, most, body = value
        total = Counter(starts if least == 0 else {})
        empty = self.ends(body, Counter({len(text): 1}))[len(text)]
        for rounds in range(1, min(most, len(text)) + 1):
            moved = self.ends(body, starts)
            if rounds > least:  # engines end a loop at a round that matched nothing
                moved -= Counter({at: ways * empty for at, ways in starts.items()})
            if not (starts := moved):
                break
            if rounds >= least:
                total += starts
        return total
