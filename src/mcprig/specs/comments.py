"""Decides which comments are an entry's own, and so are removed or moved with it."""

import re

from mcprig.specs.spans import EntrySpan, TextLayout, ValueSpan

_COMMENTED_OUT = re.compile(r"""^[ \t]*(?:#+|//|/\*)\s*(?:- |[{"])""", re.MULTILINE)
_UP_TO_A_BANNER = re.compile(
    r"(?s:.*)(?:[-=*~_#/\u2500\u2501\u2550]{3}|[-=\u2500]{2}[ \t]*$|^[ \t]*##).*\n", re.M
)


def own_lines_start(layout: TextLayout, parent: ValueSpan, index: int) -> int:
    """Returns where an entry's lines begin, with the comment right above it if that is its own.

    The comment above a key is not, and nor is a commented-out item or a section's heading.
    """
    first, start = layout.comments_start(parent, index), layout.line_start(parent.entries[index].start)
    above = layout.text[first:start]
    if index and not above and not parent.is_mapping:
        return _outdented_heading(layout, parent.entries[index], start)
    if parent.is_mapping or not above or _COMMENTED_OUT.search(above):
        return start
    if banner := _UP_TO_A_BANNER.match(above):
        return first + banner.end()
    is_a_sections = _begins_a_group(layout, parent, index) and not _names(
        above, layout, parent.entries[index]
    )
    return start if is_a_sections else first


def _outdented_heading(layout: TextLayout, entry: EntrySpan, start: int) -> int:
    """A comment to the left of the items heads a section, unless it names the item below it."""
    line = layout.text[layout.line_start(start - 1) : start]
    is_outdented = 0 <= line.find("#") < layout.column(entry.start) and line.lstrip().startswith("#")
    is_plain = is_outdented and not (_COMMENTED_OUT.search(line) or _UP_TO_A_BANNER.match(line))
    return start - len(line) if is_plain and _names(line, layout, entry) else start


def _begins_a_group(layout: TextLayout, parent: ValueSpan, index: int) -> bool:
    """Whether it comes first or after a blank line, and the next item follows with nothing between."""
    entry, *following = parent.entries[index : index + 2]
    end = layout.end_of(entry) if parent.style == "block" else layout.line_end(entry.value.end)
    is_set_off = index == 0 or layout.text.endswith("\n\n", 0, layout.comments_start(parent, index))
    return is_set_off and any(layout.line_start(each.start) == end for each in following)


def _names(comment: str, layout: TextLayout, entry: EntrySpan) -> bool:
    """Whether the comment has the item's text, or that of its first value, which is a test's name."""
    value = entry.value.entries[0].value if entry.value.entries else entry.value
    name = layout.text[value.start : value.end].strip("'\"")
    return bool(name and re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", comment))
