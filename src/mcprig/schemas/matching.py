"""Runs a schema's patterns within the time limit on regular expressions.

The validator's own engine cannot be interrupted, so it gets only the texts on which it is sure to be quick.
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

UNPORTABLE = "x-mcprig-pattern"  # replaces a `pattern` that the validator would refuse
_MAX_BACKTRACKS = 10_000
_MAX_STEPS = 200_000_000  # about 4 s, at the worst
_MAX_PATTERN_LENGTH = 100_000
_JAVASCRIPT_ESCAPES = r"\\(?:k<(?P<group>\w+)>|u\{(?P<code>[0-9A-Fa-f]{1,6})\}|c(?P<control>[A-Za-z])|.)"


def engine_options() -> jsonschema_rs.FancyRegexOptions:
    import jsonschema_rs

    return jsonschema_rs.FancyRegexOptions(backtrack_limit=_MAX_BACKTRACKS)


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> tuple[jsonschema_rs.Validator, int] | None:
    """Returns a validator for the pattern, and the maximum length of text on which it is sure to be quick."""
    import jsonschema_rs

    if len(pattern) > _MAX_PATTERN_LENGTH:
        return None
    try:
        validator = within_limit(
            pattern,
            lambda _: jsonschema_rs.validator_for({"pattern": pattern}, pattern_options=engine_options()),
        )
    except ValueError:
        return None
    max_length = _MAX_STEPS // max(unrolled(pattern, at_most=True), 1)
    return validator, int(max_length**0.5) if _backtracks(pattern) else max_length


def _backtracks(pattern: str) -> bool:
    return re.search(r"\(\?(?:<?[=!]|[>(])|\\[1-9kKG]|[*+?}]\+", pattern) is not None


def pattern_compiles(pattern: str) -> bool:
    return _compiled(pattern) is not None


@lru_cache(maxsize=1024)
def can_run(pattern: str) -> bool:
    """Whether the pattern compiles, and is not known to backtrack exponentially."""
    return pattern_compiles(pattern) and not (
        _backtracks(pattern) and within_limit(pattern, lambda _: runaway_input(pattern))
    )


def quick_match(pattern: str, text: str) -> bool | None:
    """Returns None if the validator's engine might be slow, or has given up."""
    import jsonschema_rs

    if (compiled := _compiled(pattern)) is None or len(text) > compiled[1]:
        return None
    try:
        within_limit(pattern, lambda _: compiled[0].validate(text))
    except jsonschema_rs.ValidationError as error:
        return False if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Pattern) else None
    return True


def _from_javascript(pattern: str) -> str:
    r"""Rewrites a JavaScript pattern for Python.

    In JavaScript \d and \w are ASCII, $ does not match before a final newline, and three escapes differ.
    """
    inside_class = {r"\d": "0-9", r"\w": "A-Za-z0-9_"}
    outside_class = {"$": r"\Z"} | {name: f"[{each}]" for name, each in inside_class.items()}
    outside_class |= {name.upper(): f"[^{each}]" for name, each in inside_class.items()}

    def translate_escape(escape: re.Match[str]) -> str:
        if name := escape["group"]:
            return f"(?P={name})"
        if code := escape["code"]:
            return rf"\U{code:0>8}"
        return rf"\x{ord(letter) % 32:02x}" if (letter := escape["control"]) else escape[0]

    def translate_piece(piece: re.Match[str]) -> str:
        if piece[0].startswith("["):
            return re.sub(r"\\.", lambda escape: inside_class.get(escape[0], escape[0]), piece[0])
        return outside_class.get(piece[0], piece[0])

    return re.sub(
        rf"\\.|{CHARACTER_CLASS}|\$", translate_piece, re.sub(_JAVASCRIPT_ESCAPES, translate_escape, pattern)
    )


class PatternKeyword:
    """Implements `pattern` for one schema.

    A pattern that cannot be run is kept in `failure`, since the validator would report it as a mismatch.
    """

    def __init__(self) -> None:
        self.failure: CannotMatch | None = None
        self.assumes_a_match = True  # the result to use when a pattern cannot be run
        self._failed_patterns: dict[str, CannotMatch] = {}  # a pattern that timed out is not run again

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
            if pattern not in self._failed_patterns:
                return search(_from_javascript(pattern), text)
        except CannotMatch as error:
            self._failed_patterns.setdefault(pattern, error)
        self.failure = self.failure or self._failed_patterns[pattern]
        return self.assumes_a_match


def keys_in(value: Any) -> Iterator[str]:
    """Yields the keys of every object in `value`, at any depth."""
    pending = [value]
    while pending:
        if isinstance(node := pending.pop(), dict):
            yield from node
            pending += node.values()
        elif isinstance(node, list):
            pending += node
