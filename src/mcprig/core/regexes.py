"""Running a user's or a server's regular expressions, within bounds of time and memory.

This uses the `regex` library, which also reads JavaScript's syntax and can time out, unlike `re`.
"""

import re
from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache
from time import thread_time
from typing import Any, TypeVar

from mcprig.core.errors import UsageError
from mcprig.core.text import quote, seconds

T = TypeVar("T")

TIME_LIMIT = 5.0
_MAX_UNROLLED = 100_000
# An unclosed class or comment matches to the end. Otherwise each later bracket would scan the rest again.
CHARACTER_CLASS = r"\[(?:\\.|[^]\\])*+\]?"
_CLASS = r"\[\^?\]?(?:\\.|[^]\\])*+\]?"  # here a first ] is a member
_PIECE = rf"(?s)\(\?#(?:\\.|[^)\\])*+\)?|\\.|{_CLASS}|\{{(\d{{1,12}})(,\d*+)?\}}|."
_VERBOSE_FILLER = rf"(?s)(\\.|{_CLASS}|\(\?#)|\s|#[^\n]*"  # what the parser skips under the flag x


class CannotMatch(UsageError):
    """A pattern or a path gave no answer, which is neither a match nor the lack of one."""

    fix = "Rewrite it more simply: a loop that can match one text in many ways, such as (a|aa)+, runs away."

    def __init__(self, message: str, fix: str | None = None) -> None:
        super().__init__(message)
        self.fix = fix or self.fix


class SharedTimeLimit:
    """All patterns in the `with` block share one `TIME_LIMIT`. A nested block shares the outer block's."""

    def __init__(self) -> None:
        self.left = TIME_LIMIT

    def __enter__(self) -> None:
        self._token = _shared_limit.set(_shared_limit.get() or self)

    def __exit__(self, *error: object) -> None:
        _shared_limit.reset(self._token)


_shared_limit: ContextVar[SharedTimeLimit | None] = ContextVar("shared_limit", default=None)


def within_limit(pattern: str, work: Callable[[float], T]) -> T:
    """Calls `work` with the seconds that are left, unless none are."""
    limit, began = _shared_limit.get() or SharedTimeLimit(), thread_time()
    try:
        if limit.left <= 0:
            raise TimeoutError
        return work(limit.left)
    except TimeoutError:
        limit.left = 0
        message = f"the regular expression {quote(pattern)} had no result after {seconds(TIME_LIMIT)}"
        raise CannotMatch(message) from None
    except MemoryError:
        raise CannotMatch(f"the regular expression {quote(pattern)} ran out of memory") from None
    finally:
        limit.left -= thread_time() - began


@lru_cache
def compile_regex(pattern: str) -> Any:
    import regex

    if _is_too_large(pattern):
        raise regex.error(f"with its repeats written out it has over {_MAX_UNROLLED:,} characters")
    try:
        return regex.compile(re.sub(r"(\\.)|\[\^\]", lambda found: found[1] or r"[\s\S]", pattern))
    except regex.error:
        raise
    except Exception as error:  # its parser also raises ValueError, KeyError, RecursionError and more
        raise regex.error(str(error) or "it is too large") from error


def search(pattern: str, text: str, *, whole: bool = False) -> bool:
    method = "fullmatch" if whole else "search"
    return _run(pattern, lambda compiled, left: bool(getattr(compiled, method)(text, timeout=left)))


def replace(pattern: str, replacement: str, text: str) -> str:
    return _run(pattern, lambda compiled, left: str(compiled.sub(replacement, text, timeout=left)))


def _run(pattern: str, work: Callable[[Any, float], T]) -> T:
    import regex

    try:
        return within_limit(pattern, lambda left: work(compile_regex(pattern), left))
    except regex.error as error:  # it was made from a saved value, or came from a server
        message = f"the regular expression {quote(pattern)} is not valid: {error}"
        raise CannotMatch(message, "Correct it, or the value that it was made from.") from None


def _is_too_large(pattern: str) -> bool:
    if len(pattern) > _MAX_UNROLLED or unrolled(pattern) > _MAX_UNROLLED:
        return True
    if not re.search(r"\(\?\w*x", pattern):
        return False
    return unrolled(re.sub(_VERBOSE_FILLER, lambda found: found[1] or "", pattern)) > _MAX_UNROLLED


def unrolled(pattern: str, *, at_most: bool = False) -> int:
    """The pattern's size with each repeat written out. Counting stops at the limit.

    `regex` writes a body as often as its minimum count plus one, at about 250 bytes a character.
    An automaton repeats it up to the maximum count, which `at_most` selects.
    """
    groups, last = [0], 0  # the size of each open group, and of what a count here would repeat
    for piece in re.finditer(_PIECE, pattern):
        if piece[1] or piece[0] == "+":
            times = int(piece[1] or 1) + bool(last > 1 or piece[2] or not piece[1])
            times = max(times, 1, int((piece[2] or "")[1:13] or 0) if at_most else 0)
            groups[-1] += last * (times - 1)
            last *= times
        elif piece[0] == "(":
            groups.append(last := 0)
        elif not piece[0].startswith("(?#"):
            last = max(groups.pop(), 1) if piece[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
        if groups[-1] > _MAX_UNROLLED:
            break
    return sum(groups)
