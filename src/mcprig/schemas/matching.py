"""Running a schema's patterns within the limit on regular expressions.

The validator's own engine cannot be stopped, so it is given only the texts on which it is sure to be quick.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from mcprig.core.regexes import CHARACTER_CLASS, CannotMatch, search, unrolled, within_limit
from mcprig.core.text import quote
from mcprig.schemas.patterns import runaway_input

if TYPE_CHECKING:  # the import takes 7 ms, so each function does it when it needs it
    import jsonschema_rs

UNPORTABLE = "x-mcprig-pattern"  # stands for a `pattern` that the validator would refuse
_MOST_BACKTRACKS = 10_000
_MOST_STEPS = 200_000_000  # about 4 s, at the worst
_LONGEST_PATTERN = 100_000
_OWN_ESCAPES = r"\\(?:k<(?P<group>\w+)>|u\{(?P<code>[0-9A-Fa-f]{1,6})\}|c(?P<control>[A-Za-z])|.)"


def engine_options() -> jsonschema_rs.FancyRegexOptions:
    import jsonschema_rs

    return jsonschema_rs.FancyRegexOptions(backtrack_limit=_MOST_BACKTRACKS)


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> tuple[jsonschema_rs.Validator, int] | None:
    """With the longest text that it is sure to be quick on."""
    import jsonschema_rs

    if len(pattern) > _LONGEST_PATTERN:
        return None
    try:
        validator = within_limit(
            pattern,
            lambda _: jsonschema_rs.validator_for({"pattern": pattern}, pattern_options=engine_options()),
        )
    except ValueError:
        return None
    longest = _MOST_STEPS // max(unrolled(pattern, at_most=True), 1)
    return validator, int(longest**0.5) if _backtracks(pattern) else longest


def _backtracks(pattern: str) -> bool:
    return re.search(r"\(\?(?:<?[=!]|[>(])|\\[1-9kKG]|[*+?}]\+", pattern) is not None


def pattern_compiles(pattern: str) -> bool:
    return _compiled(pattern) is not None


@lru_cache(maxsize=1024)
def can_run(pattern: str) -> bool:
    """Whether it compiles, and is not known to run away on every string anew."""
    return pattern_compiles(pattern) and not (
        _backtracks(pattern) and within_limit(pattern, lambda _: runaway_input(pattern))
    )


def quick_match(pattern: str, text: str) -> bool | None:
    """None if the validator's engine might take long, or has given up."""
    import jsonschema_rs

    if (compiled := _compiled(pattern)) is None or len(text) > compiled[1]:
        return None
    try:
        within_limit(pattern, lambda _: compiled[0].validate(text))
    except jsonschema_rs.ValidationError as error:
        return False if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Pattern) else None
    return True


def _as_in_javascript(pattern: str) -> str:
    r"""There \d and \w are ASCII, $ does not match before a last newline, and three escapes are its own."""
    members = {r"\d": "0-9", r"\w": "A-Za-z0-9_"}
    alone = {"$": r"\Z"} | {name: f"[{each}]" for name, each in members.items()}
    alone |= {name.upper(): f"[^{each}]" for name, each in members.items()}

    def respelt(escape: re.Match[str]) -> str:
        if name := escape["group"]:
            return f"(?P={name})"
        if code := escape["code"]:
            return rf"\U{code:0>8}"
        return rf"\x{ord(letter) % 32:02x}" if (letter := escape["control"]) else escape[0]

    def translated(piece: re.Match[str]) -> str:
        if piece[0].startswith("["):
            return re.sub(r"\\.", lambda escape: members.get(escape[0], escape[0]), piece[0])
        return alone.get(piece[0], piece[0])

    return re.sub(rf"\\.|{CHARACTER_CLASS}|\$", translated, re.sub(_OWN_ESCAPES, respelt, pattern))


class PatternKeyword:
    """Takes over `pattern` for one schema. It keeps a failure, which the validator takes for a misfit."""

    def __init__(self) -> None:
        self.failure: CannotMatch | None = None
        self.assumes_a_match = True  # where there is no answer
        self._runaways: dict[str, CannotMatch] = {}  # each is waited for only once

    def keywords(self) -> dict[str, Any]:
        check = self._check

        class Keyword:
            def __init__(self, _schema: object, pattern: str, _path: object) -> None:
                self.validate = partial(check, pattern)

        return {"pattern": Keyword, UNPORTABLE: Keyword}

    def _check(self, pattern: str, value: object) -> None:
        if isinstance(value, str) and not self._matches(pattern, value):
            raise ValueError(f'{quote(value)} does not match "{pattern}"')

    def _matches(self, pattern: str, text: str) -> bool:
        try:
            if (found := quick_match(pattern, text)) is not None:
                return found
            if pattern not in self._runaways:
                return search(_as_in_javascript(pattern), text)
        except CannotMatch as error:
            self._runaways.setdefault(pattern, error)
        self.failure = self.failure or self._runaways[pattern]
        return self.assumes_a_match


def keys_in(value: Any) -> Iterator[str]:
    """At any depth."""
    waiting = [value]
    while waiting:
        if isinstance(each := waiting.pop(), dict):
            yield from each
            waiting += each.values()
        elif isinstance(each, list):
            waiting += each
