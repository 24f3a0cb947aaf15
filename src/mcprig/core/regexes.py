"""Running a user's regular expressions, within bounds of time and memory.

Not with `re`: the `regex` library reads JavaScript's syntax too, and a search can be given up on.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from mcprig.core.errors import UsageError
from mcprig.core.text import quote, seconds

PATIENCE = 5.0
MOST_UNROLLED = 100_000
_PIECE = r"(?s)\\.|\[\^?\]?(?:\\.|[^]\\])*\]|\{(\d{1,12})(?:,\d*)?\}|."


class RunawayPattern(UsageError):
    pass


@lru_cache
def compile_regex(pattern: str) -> Any:
    import regex

    pattern = re.sub(r"(\\.)|\[\^\]", lambda found: found[1] or r"[\s\S]", pattern)
    if "{" in pattern and _unrolled(pattern) > MOST_UNROLLED:
        raise regex.error(f"its counts in {{…}} come to over {MOST_UNROLLED:,} characters")
    try:
        return regex.compile(pattern)
    except regex.error:
        raise
    except Exception as error:  # its parser lets out ValueError, KeyError, RecursionError and more
        raise regex.error(str(error) or "it is too large") from error


def search(pattern: str, text: str) -> bool:
    import regex

    try:
        with _giving_up_on(pattern):
            return compile_regex(pattern).search(text, timeout=PATIENCE) is not None
    except regex.error:  # only a pattern made from a saved value can be broken here
        return False


def replace(pattern: str, replacement: str, text: str) -> str:
    with _giving_up_on(pattern):
        return str(compile_regex(pattern).sub(replacement, text, timeout=PATIENCE))


@contextmanager
def _giving_up_on(pattern: str) -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        message = f"the regular expression {quote(pattern)} had no result after {seconds(PATIENCE)}"
        raise RunawayPattern(message) from None


def _unrolled(pattern: str) -> int:
    """The library writes a repeat out as often as its least count, at about 250 bytes a character."""
    groups, last = [0], 0  # the size of each open group, and of what a count here would repeat
    for piece in re.finditer(_PIECE, pattern):
        if piece[1]:
            groups[-1] += last * max(int(piece[1]) - 1, 0)
            last *= max(int(piece[1]), 1)
        elif piece[0] == "(":
            groups.append(last := 0)
        else:
            last = groups.pop() if piece[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
        if groups[-1] > MOST_UNROLLED:
            break
    return sum(groups)
