"""Replacing spans of a text, and taking entries out of a collection or putting them in."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mcprig.specs.spans import EntrySpan, TextLayout, ValueSpan

_COMMENTED_OUT = re.compile(r"""^[ \t]*(?:#+|//|/\*)\s*(?:- |[{"])""", re.MULTILINE)


class Splice(NamedTuple):
    start: int
    end: int
    text: str = ""


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """What is put in at one place keeps its order."""
    pieces: list[str] = []
    at = 0
    for start, end, new in sorted(splices, key=lambda splice: splice.start):
        pieces += text[at:start], new
        at = max(at, end)
    return "".join(pieces) + text[at:]


def shifted(lines: str, columns: int) -> str:
    """To the right or the left. textwrap would change a value that has U+2028 or a line of spaces."""
    return re.sub(rf"(?m)^ {{0,{max(-columns, 0)}}}(?=.)", " " * columns, lines) if columns else lines


def own_lines(layout: TextLayout, parent: ValueSpan, index: int) -> int:
    """Where the lines begin that go when an entry goes.

    The comment above an item goes, unless it is another item, commented out. The comment above a key stays.
    """
    heading, start = layout.heading_of(parent, index), layout.line_start(parent.entries[index].start)
    return start if parent.is_mapping or _COMMENTED_OUT.search(layout.text[heading:start]) else heading


def in_block(
    layout: TextLayout, parent: ValueSpan, gone: range, new: list[str], spaced: bool
) -> Iterator[Splice]:
    """`new` entries, each as indented lines, in the place of those that are `gone`."""
    text, entries = layout.text, parent.entries
    previous = entries[gone.start - 1] if gone.start else None
    is_last = gone.stop == len(entries)
    follows_kept = previous is not None and previous.value.keeps_blank_lines
    lines = ("\n" if spaced else "").join(new)
    if previous and not gone:
        at = layout.end_of(previous)
        yield Splice(at, at, "\n" * (spaced and not follows_kept) + lines)
        return
    start = end = own_lines(layout, parent, gone.start) if gone else layout.heading_of(parent, 0)
    for index in gone:
        between = text[end : own_lines(layout, parent, index)]
        lines += between if between.strip() else ""
        end = layout.end_of(entries[index])
    if not previous and not layout.begins_line(first := entries[0].start):  # it shares its line with a dash
        if not gone:
            yield Splice(first, first, lines.lstrip() + " " * layout.column(first))
        else:
            yield Splice(first, end if lines else len(text) - len(text[end:].lstrip()), lines.lstrip())
        return
    if not gone:
        lines += "\n" * spaced
    elif follows_kept and not new:
        lines, end = lines.lstrip("\n"), end if lines else layout.after_blank_lines(end)
    elif not lines and is_last:
        while previous and start > layout.end_of(previous) and text.endswith("\n\n", 0, start):
            start -= 1
    elif not lines and (not previous or text.endswith("\n\n", 0, start)):
        end = layout.after_blank_lines(end)
    yield Splice(start, end, lines)


def has_own_lines(layout: TextLayout, entry: EntrySpan) -> bool:
    end = layout.line_end(entry.value.end)
    return layout.begins_line(entry.start) and end is not None and (layout.comma_after(entry) or 0) < end


def in_flow(
    layout: TextLayout, parent: ValueSpan, gone: range, new: list[str], space: str
) -> Iterator[Splice]:
    """As `in_block`, between brackets. A comma follows the last entry only if one did before."""
    entries = parent.entries
    is_last, last = gone.stop == len(entries), entries[-1]
    ending = "" if is_last and layout.comma_after(last) is None else ","
    if not ending and gone.start:
        previous = entries[gone.start - 1]
        if (comma := layout.comma_after(previous)) is None:
            yield Splice(previous.value.end, previous.value.end, ",")
        elif not new:
            yield Splice(comma, comma + 1)
    if new:
        beside = last if is_last else entries[gone.stop]
        indent = layout.indent(beside.start)
        if has_own_lines(layout, beside):
            at = layout.line_end(last.value.end) if is_last else layout.heading_of(parent, gone.stop)
            assert at is not None
            yield Splice(at, at, ",\n".join(indent + each for each in new) + ending + "\n")
        elif is_last:
            at = comma + 1 if (comma := layout.comma_after(last)) is not None else last.value.end
            yield Splice(at, at, space * bool(gone.start) + f",{space}".join(new) + ending)
        else:
            yield Splice(beside.start, beside.start, "".join(f"{each},{space}" for each in new))
    for index in gone:
        yield from _out_of_flow(layout, parent, index, is_last and gone.start > 0)


def _out_of_flow(layout: TextLayout, parent: ValueSpan, index: int, ends_the_list: bool) -> Iterator[Splice]:
    text, entry = layout.text, parent.entries[index]
    start, end = entry.start, entry.value.end
    if (comma := layout.comma_after(entry)) is not None:
        yield Splice(comma, comma + 1)
        end = end if text[end:comma].strip() else comma + 1
    line_end = layout.line_end(end)
    if line_end is not None and layout.begins_line(start):
        start, end = own_lines(layout, parent, index), line_end
    elif (ends_the_list or line_end is not None) and not layout.begins_line(start):
        start = len(text[:start].rstrip(" "))
    else:
        end = len(text) - len(text[end:].lstrip(" "))
    yield Splice(start, end)
