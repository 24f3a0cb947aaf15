"""Replaces spans of a text, and removes or inserts the entries of a collection."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mcprig.specs.comments import own_lines_start
from mcprig.specs.spans import EntrySpan, TextLayout, ValueSpan


class Splice(NamedTuple):
    start: int
    end: int
    text: str = ""


class NewEntry(NamedTuple):
    """In a block collection its text is whole lines. In a flow one a comma goes before the comment."""

    text: str
    above: str = ""
    beside: str = ""

    def lines(self, indent: str, comma: str) -> str:
        return f"{self.above}{indent}{self.text}{comma}{self.beside}\n"

    def inline(self, comma: str, indent: str) -> str:
        return f"\n{self.lines(indent, comma)}{indent}" if self.above or self.beside else self.text + comma


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """Applies the splices. Insertions at the same offset keep their order."""
    pieces: list[str] = []
    at = 0
    for start, end, new in sorted(splices, key=lambda splice: splice.start):
        pieces += text[at:start], new
        at = max(at, end)
    return "".join(pieces) + text[at:]


def reindent(lines: str, columns: int) -> str:
    """Indents or dedents lines. textwrap would change a value that has U+2028 or a line of spaces."""
    return re.sub(rf"(?m)^ {{0,{max(-columns, 0)}}}(?=.)", " " * columns, lines) if columns else lines


def replace_in_block(
    layout: TextLayout, parent: ValueSpan, removed: range, new: list[str], spaced: bool
) -> Iterator[Splice]:
    """Replaces the `removed` entries of a block collection with `new` ones, given as indented lines."""
    text, entries = layout.text, parent.entries
    previous = entries[removed.start - 1] if removed.start else None
    is_last = removed.stop == len(entries)
    previous_keeps_blanks = previous is not None and previous.value.keeps_blank_lines
    lines = ("\n" if spaced else "").join(new)
    if previous and not removed:
        at = layout.end_of(previous)
        yield Splice(at, at, "\n" * (spaced and not previous_keeps_blanks) + lines)
        return
    start = end = (
        layout.comments_start(parent, 0)
        if parent.is_mapping and not removed
        else own_lines_start(layout, parent, removed.start)
    )
    for index in removed:
        between = text[end : own_lines_start(layout, parent, index)]
        if between.strip():
            lines += between
        end = layout.end_of(entries[index])
    if not previous and not layout.begins_line(first := entries[0].start):  # it shares its line with a dash
        if not removed:
            yield Splice(first, first, lines.lstrip() + " " * layout.column(first))
        else:
            yield Splice(first, end if lines else len(text) - len(text[end:].lstrip()), lines.lstrip())
        return
    if not removed:
        lines += "\n" * spaced
    elif previous_keeps_blanks and not new:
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


def replace_in_flow(
    layout: TextLayout, parent: ValueSpan, removed: range, new: list[NewEntry], space: str
) -> Iterator[Splice]:
    """Does the same in a flow collection. The last entry gets a comma only if it had one before."""
    entries = parent.entries
    is_last, last = removed.stop == len(entries), entries[-1]
    ending = "" if is_last and layout.comma_after(last) is None else ","
    if not ending and removed.start:
        previous = entries[removed.start - 1]
        if (comma := layout.comma_after(previous)) is None:
            yield Splice(previous.value.end, previous.value.end, ",")
        elif not new:
            yield Splice(comma, comma + 1)
    if new:
        neighbour = last if is_last else entries[removed.stop]
        indent = layout.indent(neighbour.start)
        with_commas = list(zip(new, [*[","] * (len(new) - 1), ending], strict=True))
        inline = space.join(each.inline(mark, f"{indent}  ") for each, mark in with_commas)
        if has_own_lines(layout, neighbour):
            at = layout.line_end(last.value.end) if is_last else own_lines_start(layout, parent, removed.stop)
            assert at is not None
            yield Splice(at, at, "".join(each.lines(indent, mark) for each, mark in with_commas))
        elif is_last:
            at = comma + 1 if (comma := layout.comma_after(last)) is not None else last.value.end
            yield Splice(at, at, space * bool(removed.start) + inline)
        else:
            yield Splice(neighbour.start, neighbour.start, inline + space)
    for index in removed:
        yield from _remove_from_flow(layout, parent, index, is_last and removed.start > 0)


def _remove_from_flow(
    layout: TextLayout, parent: ValueSpan, index: int, ends_the_list: bool
) -> Iterator[Splice]:
    text, entry = layout.text, parent.entries[index]
    start, end = entry.start, entry.value.end
    if (comma := layout.comma_after(entry)) is not None:
        yield Splice(comma, comma + 1)
        end = end if text[end:comma].strip() else comma + 1
    line_end = layout.line_end(end)
    if line_end is not None and layout.begins_line(start):
        start, end = own_lines_start(layout, parent, index), line_end
    elif (ends_the_list or line_end is not None) and not layout.begins_line(start):
        start = len(text[:start].rstrip(" "))
    else:
        end = len(text) - len(text[end:].lstrip(" "))
    yield Splice(start, end)
