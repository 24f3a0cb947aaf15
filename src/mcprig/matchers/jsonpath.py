"""Running a JSONPath (RFC 9535). Its match() and search() are our own, since the library's have no limit."""

import re
from functools import lru_cache
from typing import Any

from iregexp_check import check
from jsonpath_rfc9535 import JSONPathEnvironment, JSONPathError, JSONPathNodeList, JSONPathQuery
from jsonpath_rfc9535.function_extensions import ExpressionType, FilterFunction

from mcprig.core.regexes import CHARACTER_CLASS, CannotMatch, search
from mcprig.core.text import quote

_MOST_GROUPS = 1000  # the checker overflows its stack on far more


@lru_cache
def _translated(pattern: str) -> str | None:
    """None for what is no I-Regexp (RFC 9485), and so by the standard matches nothing."""
    if pattern.count("(") > _MOST_GROUPS:
        raise CannotMatch(f"the regular expression {quote(pattern)} has over {_MOST_GROUPS:,} groups")
    if not check(re.sub(r"[0-9]+", "1", pattern)):  # it takes no count of two digits
        return None
    return re.sub(rf"(?s)(\\.|{CHARACTER_CLASS})|\.", lambda found: found[1] or r"[^\r\n]", pattern)


class _Matches(FilterFunction):
    arg_types = [ExpressionType.VALUE, ExpressionType.VALUE]  # as the library has it
    return_type = ExpressionType.LOGICAL

    def __init__(self, *, is_whole: bool) -> None:
        self._is_whole = is_whole

    def __call__(self, text: object, pattern: object) -> bool:
        if not (isinstance(text, str) and isinstance(pattern, str)) or (ours := _translated(pattern)) is None:
            return False
        return search(ours, text, whole=self._is_whole)


_ENVIRONMENT = JSONPathEnvironment()
_ENVIRONMENT.function_extensions |= {"match": _Matches(is_whole=True), "search": _Matches(is_whole=False)}


@lru_cache(maxsize=4096)
def compile_path(path: str) -> JSONPathQuery:
    """Raises ValueError for a path that is not valid."""
    try:
        return _ENVIRONMENT.compile(path)
    except (JSONPathError, RecursionError) as error:
        raise ValueError(str(error)) from error


def find(path: str, data: Any) -> JSONPathNodeList:
    try:
        return compile_path(path).find(data)
    except (ValueError, JSONPathError, RecursionError) as error:  # made from a saved value, or too deep
        raise CannotMatch(
            f"the path {quote(path)} cannot be followed: {error}", "Correct the path."
        ) from None
