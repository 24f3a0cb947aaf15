"""Finds where each value of a YAML or JSON text begins and ends."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ruamel.yaml import YAML, events

from mcprig.specs.files import JSON_COMMENT, blank_json_comments

# ruamel.yaml refuses control characters and most tabs, and ends a line at U+2028. Our loader does not.
_NOT_ASCII = re.compile(r"[^\t\n -~]")
_TAB = re.compile(r"^( +\t+)(?=[^\s#])|\t", re.MULTILINE)
_GAP = re.compile(r"(?:\s|#.*)*+")
_PROPERTY = re.compile(r"[&!][^\s,\[\]{}]*")
_BLOCK_HEADER = re.compile(r"[|>][-+\d]*")
_INDENT = re.compile(r"\n( *)[^ \n]")
_BLANK_LINES = re.compile(r"(?:[ \t]*\n)*")


@dataclass
class ValueSpan:
    style: str
    """`block`, `flow`, `alias`, a scalar's quote, a block scalar's header such as `|+`, or empty if plain."""
    start: int
    """The offset after the value's anchor and tag."""
    end: int
    after_properties: int
    """Where the value's anchor and tag end, or else the `:` or `-` before it."""
    anchor: str = ""
    is_tagged: bool = False
    is_mapping: bool = False
    entries: list["EntrySpan"] = field(default_factory=list)

    @property
    def is_block_scalar(self) -> bool:
        return self.style.startswith(("|", ">"))

    @property
    def keeps_blank_lines(self) -> bool:
        """Whether a blank line after it would become part of its value."""
        return self.entries[-1].value.keeps_blank_lines if self.style == "block" else "+" in self.style


@dataclass
class EntrySpan:
    """A key with its value, or an item with its dash."""

    start: int
    after_indicator: int
    value: ValueSpan


class TextLayout:
    """The positions of the values, comments and lines of a text, which must end in a line break."""

    def __init__(self, text: str) -> None:
        self.text = text
        blanked = blank_json_comments(text)
        self._plain = _TAB.sub(lambda found: found[1] or " ", _NOT_ASCII.sub("x", blanked))
        comment = r"#.*" if blanked == text else JSON_COMMENT
        self._rest_of_line = re.compile(rf"(?:[ \t,]|{comment})*+\n")
        self._events: Iterator[events.Event] = YAML(typ="safe", pure=True).parse(self._plain)
        first = next(event for event in self._events if isinstance(event, events.NodeEvent))
        self.root = self._node(first, first.start_mark.index)

    def line_start(self, at: int) -> int:
        return self.text.rfind("\n", 0, at) + 1

    def column(self, at: int) -> int:
        return at - self.line_start(at)

    def indent(self, at: int) -> str:
        before = self.text[self.line_start(at) : at]
        return before[: len(before) - len(before.lstrip(" \t"))]

    def begins_line(self, at: int) -> bool:
        return not self._plain[self.line_start(at) : at].strip()

    def line_end(self, at: int) -> int | None:
        """Returns where the next line begins, if only a comma and comments are left on this one."""
        found = self._rest_of_line.match(self.text, at)
        return found.end() if found else None

    def next_line(self, at: int) -> int:
        return self.text.index("\n", at) + 1

    def after_blank_lines(self, at: int) -> int:
        return _after(_BLANK_LINES, self.text, at)

    def comma_after(self, entry: EntrySpan) -> int | None:
        at = _after(_GAP, self._plain, entry.value.end)
        return at if self._plain.startswith(",", at) else None

    def end_of(self, entry: EntrySpan) -> int:
        """Returns where a block entry's lines end, including comments indented further than the entry.

        Between a one-line item and the next, they are its own only if they go on with the comment beside it.
        """
        column, end = self.column(entry.start), self.next_line(entry.value.end)
        if entry.value.style == "block":
            end = self.end_of(entry.value.entries[-1])
        after = _after(re.compile(rf"(?: {{{column + 1},}}#.*\n)*"), self.text, end)
        if end != self.next_line(entry.start) or entry.value.style == "block":
            return after
        if not re.compile(rf" {{{column}}}[^\s#]").match(self.text, after):
            return after
        beside = self.text.find("#", entry.value.end, end)
        return (
            end
            if beside < 0
            else _after(re.compile(rf"(?: {{{self.column(beside)}}}#.*\n)*"), self.text, end)
        )

    def comments_start(self, parent: ValueSpan, index: int) -> int:
        """Returns where the comments begin that are directly above an entry, at the same indent."""
        entry = parent.entries[index]
        start = first_comment = self.line_start(entry.start)
        if index:
            at = self.line_end(parent.entries[index - 1].value.end)
        else:
            at = self.line_end(parent.after_properties if parent.style == "block" else parent.start + 1)
        aligned_comment = re.compile(rf"{self.indent(entry.start)}[#/]")
        while at is not None and at < start:
            first_comment = min(first_comment, at) if aligned_comment.match(self.text, at) else start
            at = self.line_end(at)
        return first_comment

    def _node(self, event: events.NodeEvent, after: int) -> ValueSpan:
        start = _after(_GAP, self._plain, after)
        if isinstance(event, events.AliasEvent):
            end = event.end_mark.index
            return ValueSpan("alias", start, end, after, self.text[start + 1 : end])
        node = ValueSpan("", start, start, after, is_tagged=bool(getattr(event, "ctag", None)))
        for _ in range(bool(event.anchor) + node.is_tagged):
            node.after_properties = _after(_PROPERTY, self._plain, node.start)
            if self._plain[node.start] == "&":
                node.anchor = self.text[node.start + 1 : node.after_properties]
            node.start = _after(_GAP, self._plain, node.after_properties)
        if isinstance(event, events.ScalarEvent):
            self._read_scalar(node, event)
        elif isinstance(event, events.CollectionStartEvent):
            self._read_collection(node, event)
        return node

    def _read_scalar(self, node: ValueSpan, event: events.ScalarEvent) -> None:
        node.style, node.end = event.style or "", event.end_mark.index
        if not node.style and not event.value:
            node.start = node.end = node.after_properties
        elif node.is_block_scalar:
            node.style = self.text[node.start : _after(_BLOCK_HEADER, self.text, node.start)]
            indent = _INDENT.search(self.text, node.start, node.end)
            node.end = self.text.rindex("\n", node.start, node.end)
            while "+" not in node.style:
                last = self.text[self.line_start(node.end) : node.end]
                if last.strip(" ") or (indent and len(last) > len(indent[1])):  # extra spaces are text
                    break
                node.end -= len(last) + 1

    def _read_collection(self, node: ValueSpan, opening: events.CollectionStartEvent) -> None:
        node.style = "flow" if opening.flow_style else "block"
        node.is_mapping = isinstance(opening, events.MappingStartEvent)
        has_brackets = node.style == "flow" and self._plain[node.start] == "[{"[node.is_mapping]
        node.end = node.start + has_brackets
        while isinstance(event := next(self._events), events.NodeEvent):
            start = at = _after(_GAP, self._plain, self._after_indicator(",", node.end))
            if node.is_mapping:
                at = self._after_indicator(":", self._node(event, event.start_mark.index).end)
                event = next(self._events)
            elif node.style == "block":
                at += 1
            assert isinstance(event, events.NodeEvent)
            node.entries.append(EntrySpan(start, at, self._node(event, at)))
            node.end = node.entries[-1].value.end
        if has_brackets:
            node.end = event.end_mark.index

    def _after_indicator(self, indicator: str, at: int) -> int:
        found = _after(_GAP, self._plain, at)
        return found + 1 if self._plain.startswith(indicator, found) else at


def _after(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at
