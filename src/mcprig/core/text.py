"""Shortening and sanitizing text that comes from servers, models and users."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any

from mcprig.core.jsonvalue import compact
from mcprig.core.program_output import cause_in

ELLIPSIS = "…"
_MAX_SDK_WRAPPERS = 2
_SDK_WRAPPER = r"Error:Error(?:executingtool|callingtool|renderingprompt|creatingresource|readingresource)"
_LINES_KEPT = 300

# Controls other than tab and newline, text-direction overrides, lone surrogates and invisible tags.
UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]"
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def printable(text: str) -> str:
    """`text` with every character that could steer a terminal written as an escape."""
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text)


def clip(text: str, length: int = 160) -> str:
    return text if len(text) <= length else text[: length - 1] + ELLIPSIS


def one_line(text: str, length: int = 160) -> str:
    return clip(" ".join(clip(text, length * 8).split()), length)


def last_lines(output: str, limit: int = 12) -> str | None:
    """The end of a program's output, and the line that says why it failed, however far up that is."""
    lines = _lines_of(output)
    shown, cause = lines[-limit:], cause_in(lines)
    if cause is not None and cause < len(lines) - limit:
        shown = [*lines[cause : cause + limit // 2], ELLIPSIS, *lines[1 - limit // 2 :]]
    return textwrap.dedent("\n".join(shown)) or None


def reason_in(output: str) -> str | None:
    """The line of a program's output that says why it failed."""
    lines = _lines_of(output)
    return None if (cause := cause_in(lines)) is None else lines[cause].strip(" |")


def _lines_of(output: str) -> list[str]:
    text = without_colour(output[-1_000_000:])
    for _ in range(_MAX_SDK_WRAPPERS):
        cause, marker, wrapper = text.rpartition("The above exception was the direct")
        if marker and re.search(_SDK_WRAPPER + r"\S{0,200}$", "".join(wrapper.split())):
            text = cause  # the Python SDKs' own traceback would push the handler's out of sight
    lines = [line for line in text.splitlines() if line.strip()]
    return [clip(line.rstrip(), 300) for line in lines[-_LINES_KEPT:]]


def quote(value: Any, length: int = 80) -> str:
    """A JSON value as it appears in a message."""
    return clip(compact(value), length)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some_of(names: Sequence[str], limit: int = 5) -> str:
    shown = ", ".join(names[:limit])
    return f"{shown} and {len(names) - limit:,} more" if len(names) > limit else shown


def seconds(duration: float) -> str:
    return f"{duration:.1f}".removesuffix(".0") + " s" if duration >= 0.1 else f"{duration * 1000:.0f} ms"


def milliseconds(duration: float) -> str:
    """Takes milliseconds, and gives about three digits."""
    if duration >= 10_000:
        return f"{duration / 1000:,.1f} s"
    return f"{duration:,.{0 if duration >= 100 else 1 if duration >= 1 else 2}f} ms"


def share(part: float) -> str:
    return f"{part * 100:.3g}%" if part >= 0.0001 or not part else "under 0.01%"


def plain_name(name: str) -> str:
    """A tool's name without the punctuation, which each client changes in its own way."""
    return re.sub(r"[^A-Za-z0-9]", "_", name)
