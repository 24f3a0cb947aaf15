"""Runs a JSONPath (RFC 9535). match() and search() are replaced, since the library's have no time limit."""

import re
from functools import lru_cache
from typing import Any

from iregexp_check import check
from jsonpath_rfc9535 import JSONPathEnvironment, JSONPathError, JSONPathNodeList, JSONPathQuery
from jsonpath_rfc9535.function_extensions import ExpressionType, FilterFunction
from jsonpath_rfc9535.selectors import SliceSelector, WildcardSelector

from mcprig.core.limits import MAX_DEPTH
from mcprig.core.regexes import CHARACTER_CLASS, CannotMatch, search
from mcprig.core.text import quote

_MAX_GROUPS = 1000  # the checker overflows its stack on far more


@lru_cache
def _translated(pattern: str) -> str:
    """By the standard, what is no I-Regexp (RFC 9485) matches nothing, so a test for absence would pass."""
    if pattern.count("(") > _MAX_GROUPS:
        raise CannotMatch(f"the regular expression {quote(pattern)} has over {_MAX_GROUPS:,} groups")
    if not check(re.sub(r"[0-9]+", "1", pattern)):  # the checker rejects counts of two or more digits
        raise CannotMatch(
            f"{quote(pattern)} is not a regular expression that JSONPath has (RFC 9485)",
            "Write [0-9] for \\d and [Aa] for (?i)a, or use the comparison `matches`, which has them all.",
        )
    return re.sub(rf"(?s)(\\.|{CHARACTER_CLASS})|\.", lambda found: found[1] or r"[^\r\n]", pattern)


class _Matches(FilterFunction):
    arg_types = [ExpressionType.VALUE, ExpressionType.VALUE]  # as the library has it
    return_type = ExpressionType.LOGICAL

    def __init__(self, *, is_whole: bool) -> None:
        self._is_whole = is_whole

    def __call__(self, text: object, pattern: object) -> bool:
        if not (isinstance(text, str) and isinstance(pattern, str)):
            return False
        return search(_translated(pattern), text, whole=self._is_whole)


_ENVIRONMENT = JSONPathEnvironment()
_ENVIRONMENT.max_recursion_depth = MAX_DEPTH  # so that `..` reaches all of any result that is accepted
_ENVIRONMENT.function_extensions |= {"match": _Matches(is_whole=True), "search": _Matches(is_whole=False)}


@lru_cache(maxsize=4096)
def compile_path(path: str) -> JSONPathQuery:
    """Raises ValueError for a path that is not valid."""
    try:
        return _ENVIRONMENT.compile(path)
    except (JSONPathError, RecursionError) as error:
        raise ValueError(str(error)) from error


def is_lookup(path: str) -> bool:
    """Whether it searches, by a filter or `..`, and does not ask for several with `*`, a slice or a comma."""
    query = compile_path(path)
    return not query.singular_query() and all(
        len(segment.selectors) == 1 and not isinstance(segment.selectors[0], WildcardSelector | SliceSelector)
        for segment in query.segments
    )


def find(path: str, data: Any) -> JSONPathNodeList:
    try:
        return compile_path(path).find(data)
    except (ValueError, JSONPathError, RecursionError) as error:  # made from a saved value, or too deep
        message = f"the path {quote(path)} cannot be followed: {error}"
        raise CannotMatch(message, "Correct the path.") from None
