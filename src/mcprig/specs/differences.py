"""Finds the splices that turn the text of one document into the text of another."""

import json
import re
from collections.abc import Iterator
from typing import Any

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, same
from mcprig.specs.comments import own_lines_start
from mcprig.specs.matching import matched_items
from mcprig.specs.spans import EntrySpan, TextLayout, ValueSpan
from mcprig.specs.splices import (
    NewEntry,
    Splice,
    has_own_lines,
    reindent,
    replace_in_block,
    replace_in_flow,
    spliced,
)
from mcprig.specs.writer import block_scalar, dump, flow_text, item_text, quoted, styled


class SpliceFinder:
    def __init__(self, layout: TextLayout, typed: tuple[Any, str] | None = None) -> None:
        """`typed` holds a test and the unindented lines that its author typed for it."""
        self._layout, self._typed = layout, typed
        text, root = layout.text, layout.root
        first = root.entries[0] if root.entries else None
        self._is_json = root.style == "flow" and (first is None or text[first.start] == '"')
        self._space = "" if first and self._is_json and text[first.after_indicator] not in " \t\n" else " "
        self._json_indent = None
        if first and self._is_json and layout.begins_line(first.start):
            self._json_indent = layout.indent(first.start).removeprefix(layout.indent(root.start))
        self.changed_anchors: set[str] = set()

    def diff_document(self, old: JsonObject, new: JsonObject) -> list[Splice]:
        return list(self._diff_mapping(self._layout.root, old, new))

    def _diff_value(
        self, parent: ValueSpan, entry: EntrySpan, old: Any, new: Any, key: str = ""
    ) -> Iterator[Splice]:
        node = entry.value
        is_typed = key == "tests" and self._typed is not None
        if same(old, new) and not (is_typed and node.style == "block"):
            return
        if node.style != "alias":
            self.changed_anchors.add(node.anchor)
        elif key == "tests":
            raise UsageError(f"`tests` is only the alias *{node.anchor}, so its tests belong to another key")
        is_pair = node.style == "flow" and node.entries and node.start == node.entries[0].start  # [a: 1]
        if (
            not node.entries
            or type(old) is not type(new)
            or (is_pair and old.keys() != new.keys())
            or (node.style == "block" and not new)
        ):
            yield from self._replace_value(parent, entry, new, key)
        elif node.is_mapping:
            yield from self._diff_mapping(node, old, new)
        else:
            yield from self._diff_list(node, old, new, key == "tests")

    def _diff_mapping(self, node: ValueSpan, old: JsonObject, new: JsonObject) -> Iterator[Splice]:
        """Keys keep their order in the file. A new key goes before the key that follows it in `new`."""
        _require_matching_span(node, old)
        before: dict[str | None, JsonObject] = {}
        added: JsonObject = {}
        for key, value in new.items():
            if key not in old:
                added[key] = value
            elif added and key != next(iter(old)):  # what comes first, such as a name, stays first
                before[key], added = added, {}
        before[None] = added
        start = 0
        for index, name in enumerate([*old, None]):
            if name is not None and name not in new:
                continue
            texts = [NewEntry(self._pair_text(node, index, *pair)) for pair in before.get(name, {}).items()]
            yield from self._replace_entries(node, range(start, index), texts)
            if name is not None:
                yield from self._diff_value(node, node.entries[index], old[name], new[name], name)
            start = index + 1

    def _diff_list(
        self, node: ValueSpan, old: list[Any], new: list[Any], are_tests: bool
    ) -> Iterator[Splice]:
        _require_matching_span(node, old)
        kept, moved = matched_items(old, new)
        old_start = new_start = 0
        for index, at in (*kept.items(), (len(old), len(new))):
            texts = [
                self._moved_item(node, moved[each], old[moved[each]], new[each])
                if each in moved
                else NewEntry(self._item_text(node, index, new[each], are_tests))
                for each in range(new_start, at)
            ]
            yield from self._replace_entries(node, range(old_start, index), texts, are_tests)
            if index < len(old):
                entry = node.entries[index]
                if are_tests and (lines := self._typed_lines(node, new[at])):
                    yield self._replace_lines(entry, lines)
                else:
                    yield from self._diff_value(node, entry, old[index], new[at])
            old_start, new_start = index + 1, at + 1

    def _replace_entries(
        self, node: ValueSpan, removed: range, new: list[NewEntry], are_tests: bool = False
    ) -> Iterator[Splice]:
        if not removed and not new:
            return
        layout, entries = self._layout, node.entries
        if node.style == "flow":
            yield from replace_in_flow(layout, node, removed, new, self._space)
            return
        is_spaced = are_tests
        if len(entries) > 1 and not node.is_mapping:
            is_spaced = "\n\n" in layout.text[layout.end_of(entries[-2]) - 2 : entries[-1].start]
        lines = [each.text for each in new]
        yield from replace_in_block(
            layout, node, removed, lines, is_spaced and not any(map(_keeps_blank_lines, lines))
        )

    def _typed_lines(self, node: ValueSpan, test: Any) -> str | None:
        if self._typed and node.style == "block" and same(self._typed[0], test):
            return reindent(self._typed[1], self._layout.column(node.start))
        return None

    def _replace_lines(self, entry: EntrySpan, lines: str) -> Splice:
        layout = self._layout
        end = layout.end_of(entry)
        end = layout.after_blank_lines(end) if _keeps_blank_lines(lines) else end
        return Splice(layout.line_start(entry.start), end, lines)

    def _pair_text(self, node: ValueSpan, index: int, key: str, value: Any) -> str:
        if node.style == "block":
            return reindent(dump(styled({key: value})), self._layout.column(node.start))
        if self._is_json:
            neighbour = node.entries[min(index, len(node.entries) - 1)]
            return f"{self._flow_text(key)}:{self._space}{self._flow_text(value, neighbour)}"
        return flow_text({key: value})[1:-1]

    def _moved_item(self, node: ValueSpan, index: int, old: Any, new: Any) -> NewEntry:
        """An item takes its own text and comments along."""
        layout, entry = self._layout, node.entries[index]
        start, end = entry.start, layout.end_of(entry) if node.style == "block" else entry.value.end
        changes = self._diff_value(node, entry, old, new)
        text = spliced(layout.text[start:end], (Splice(a - start, b - start, each) for a, b, each in changes))
        above = ""
        if layout.begins_line(start):
            above = layout.text[own_lines_start(layout, node, index) : layout.line_start(start)]
        if node.style == "block":
            return NewEntry(above + " " * layout.column(start) + text)
        if not (layout.begins_line(start) and (line_end := layout.line_end(end))):
            return NewEntry(text)
        return NewEntry(text, above, re.sub(r"^[ \t]*,", "", layout.text[end:line_end]).rstrip())

    def _item_text(self, node: ValueSpan, index: int, value: Any, is_test: bool) -> str:
        """Writes an item in the style of its neighbour."""
        layout = self._layout
        neighbour = node.entries[min(index, len(node.entries) - 1)]
        if node.style == "flow":
            is_one_line = (
                neighbour.value.entries and "\n" not in layout.text[neighbour.start : neighbour.value.end]
            )
            return self._flow_text(value, None if is_one_line else neighbour)
        if is_test and (typed := self._typed_lines(node, value)):
            return typed
        dash = re.match(r"- +(?=[^ #\n])", layout.text[neighbour.start : neighbour.value.end])
        lines = item_text(value, is_test or neighbour.value.style == "block", dash[0] if dash else "- ")
        return reindent(lines, layout.column(node.start))

    def _flow_text(self, value: Any, neighbour: EntrySpan | None = None) -> str:
        """JSON is written on several lines if the `neighbour` entry has lines of its own."""
        if not self._is_json:
            return flow_text(value)
        if neighbour and self._json_indent is not None and has_own_lines(self._layout, neighbour):
            text = json.dumps(value, ensure_ascii=False, indent=self._json_indent)
            return text.replace("\n", "\n" + self._layout.indent(neighbour.start))
        return json.dumps(value, ensure_ascii=False, separators=(f",{self._space}", f":{self._space}"))

    def _replace_value(self, parent: ValueSpan, entry: EntrySpan, new: Any, key: str) -> Iterator[Splice]:
        """Replaces a whole value, and keeps its anchor, its quotes and the comment on its line."""
        layout, node = self._layout, entry.value
        if node.is_tagged and not node.entries:
            yield Splice(entry.after_indicator, node.after_properties, f" &{node.anchor}" * bool(node.anchor))
        inside = layout.text[node.start + 1 : node.end - 1]
        is_empty_flow = node.style == "flow" and node.is_mapping == isinstance(new, dict) and not node.entries
        if is_empty_flow and inside.strip() and isinstance(new, dict | list):  # it holds only comments
            yield _insert_among_comments(node, inside, self._flow_text(new, entry)[1:-1])
            return
        head, body = self._value_text(parent, entry, new, key)
        if node.style == "block" and "\n" in layout.text[node.after_properties : node.start]:
            yield Splice(node.after_properties, node.after_properties, head and f" {head}")
            yield from replace_in_block(layout, node, range(len(node.entries)), [body] if body else [], False)
            return
        start, end = node.start, node.start + len(node.style) if node.is_block_scalar else node.end
        if not head:
            start = len(layout.text[:start].rstrip(" "))
        elif start == end:
            head = self._space + head
        yield Splice(start, end, head)
        if parent.style == "block" and (body or node.is_block_scalar):
            yield Splice(layout.next_line(end), layout.next_line(node.end), body)

    def _value_text(self, parent: ValueSpan, entry: EntrySpan, new: Any, key: str) -> tuple[str, str]:
        """Returns the text for the line of the value's key or dash, and the text for the lines below."""
        layout, node = self._layout, entry.value
        column = layout.column(entry.start)
        if isinstance(new, str) and node.style in ("'", '"') and not self._is_json:
            return quoted(new, node.style), ""
        if parent.style == "flow":
            return self._flow_text(new, entry), ""
        if isinstance(new, str) and node.is_block_scalar and (found := block_scalar(new, node.style)):
            indent = re.search(r"\n( +)[^ \n]", layout.text[node.start : node.end])
            return found[0], reindent(found[1], len(indent[1]) if indent else column + 2)
        if key == "tests" and isinstance(new, list) and new:
            return "", reindent("\n".join(self._test_text(test) for test in new), column + 2)
        before = layout.text[entry.start : node.start]
        if parent.is_mapping:
            lines = dump(styled({"k": new})).removeprefix("k:")
        elif re.fullmatch("- +", before):
            lines = item_text(new, False, before).removeprefix("-")
        else:
            lines = item_text(new, False, "  ")
            if isinstance(new, dict | list) and lines[2] not in "[{":  # a block cannot follow an anchor
                lines = "\n" + lines
        head, _, body = lines.partition("\n")
        return head.lstrip(" "), reindent(body, column)

    def _test_text(self, test: Any) -> str:
        return self._typed[1] if self._typed and same(self._typed[0], test) else item_text(test)


def _require_matching_span(node: ValueSpan, value: JsonObject | list[Any]) -> None:
    if len(value) != len(node.entries) or node.is_mapping != isinstance(value, dict):
        raise UsageError("a key is there twice, or a value is written in a way that mcprig cannot edit")


def _insert_among_comments(node: ValueSpan, comments: str, entries: str) -> Splice:
    if entries.startswith("\n"):
        return Splice(node.start + 1 + len(comments.rstrip()), node.end - 1, entries)
    return Splice(node.start + 1, node.start + 1, entries)


def _keeps_blank_lines(lines: str) -> bool:
    return bool(re.search(r"[|>]\d?\+", lines)) and TextLayout(lines).root.keeps_blank_lines
