"""Running a user's or a server's regular expressions, within bounds of time and memory.

Not with `re`: the `regex` library reads JavaScript's syntax too, and a search can be given up on.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from time import thread_time
from typing import Any, TypeVar

from mcprig.core.errors import UsageError
from mcprig.core.text import quote, seconds

T = TypeVar("T")

PATIENCE = 5.0
MOST_UNROLLED = 100_000
# An unclosed class or comment takes the rest, or each of its brackets would scan that again.
CHARACTER_CLASS = r"\[(?:\\.|[^]\\])*+\]?"
_CLASS = r"\[\^?\]?(?:\\.|[^]\\])*+\]?"  # here a first ] is a member
_PIECE = rf"(?s)\(\?#(?:\\.|[^)\\])*+\)?|\\.|{_CLASS}|\{{(\d{{1,12}})(,\d*+)?\}}|."
_LAYOUT = rf"(?s)(\\.|{_CLASS}|\(\?#)|\s|#[^\n]*"  # which the flag x has the parser skip


class CannotMatch(UsageError):
    """A pattern or a path gave no answer, which is neither a match nor the lack of one."""

    fix = "Rewrite it more simply: a loop that can match one text in many ways, such as (a|aa)+, runs away."

    def __init__(self, message: str, fix: str | None = None) -> None:
        super().__init__(message)
        self.fix = fix or self.fix


class _TimeBudget:
    """The time that several searches share."""

    def __init__(self) -> None:
        self.left = PATIENCE


_shared: ContextVar[_TimeBudget | None] = ContextVar("allowance", default=None)


@contextmanager
def sharing_one_limit() -> Iterator[None]:
    """All patterns in the block have PATIENCE between them. An outer block's limit goes on holding."""
    token = _shared.set(_shared.get() or _TimeBudget())
    try:
        yield
    finally:
        _shared.reset(token)


def within_limit(pattern: str, work: Callable[[float], T]) -> T:
    """`work` is told the seconds that are left, and is not begun if there are none."""
    allowance, began = _shared.get() or _TimeBudget(), thread_time()
    try:
        if allowance.left <= 0:
            raise TimeoutError
        return work(allowance.left)
    except TimeoutError:
        allowance.left = 0
        raise CannotMatch(
            f"the regular expression {quote(pattern)} had no result after {seconds(PATIENCE)}"
        ) from None
    except MemoryError:
        raise CannotMatch(f"the regular expression {quote(pattern)} ran out of memory") from None
    finally:
        allowance.left -= thread_time() - began


@lru_cache
def compile_regex(pattern: str) -> Any:
    import regex

    if _is_too_large(pattern):
        raise regex.error(f"with its repeats written out it has over {MOST_UNROLLED:,} characters")
    try:
        return regex.compile(re.sub(r"(\\.)|\[\^\]", lambda found: found[1] or r"[\s\S]", pattern))
    except regex.error:
        raise
    except Exception as error:  # its parser lets out ValueError, KeyError, RecursionError and more
        raise regex.error(str(error) or "it is too large") from error


def search(pattern: str, text: str, *, whole: bool = False) -> bool:
    return _run(
        pattern,
        lambda compiled, left: bool((compiled.fullmatch if whole else compiled.search)(text, timeout=left)),
    )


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
    if len(pattern) > MOST_UNROLLED or unrolled(pattern) > MOST_UNROLLED:
        return True
    has_layout = re.search(r"\(\?\w*x", pattern)
    return (
        bool(has_layout) and unrolled(re.sub(_LAYOUT, lambda found: found[1] or "", pattern)) > MOST_UNROLLED
    )


def unrolled(pattern: str, *, at_most: bool = False) -> int:
    """Its size with each repeat written out, as far as the limit.

    `regex` writes a body as often as its least count and once more, at about 250 bytes a character.
    An automaton does so as often as the greatest count.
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
        if groups[-1] > MOST_UNROLLED:
            break
    return sum(groups)
