"""Changes part of a spec's text, and leaves the rest as its author wrote it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

from ruamel.yaml.error import YAMLError

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_list
from mcprig.specs.differences import SpliceFinder
from mcprig.specs.files import blank_json_comments
from mcprig.specs.lines import test_offsets
from mcprig.specs.matching import changed_range, is_unchanged
from mcprig.specs.source import SpecSource
from mcprig.specs.spans import TextLayout
from mcprig.specs.splices import Splice, reindent, spliced
from mcprig.specs.typed_test import TypedTest
from mcprig.specs.writer import item_text


def edited(source: SpecSource, wanted: JsonObject, typed_text: str | None = None) -> str:
    """Returns the source's text, changed only where its values differ from `wanted`.

    `typed_text` is the changed test as its author typed it, as an item of a list.
    """
    typed = _parse_typed_test(source, typed_text) if typed_text else None
    if typed:
        with suppress(UsageError):  # the typed test may lack an anchor that other tests need
            return _edited(source, wanted, typed)
    try:
        return source.text if is_unchanged(source.document, wanted) else _edited(source, wanted, None)
    except UsageError as error:
        raise UsageError(
            f"this change cannot be made without changing more: {error.message.removesuffix('.')}. "
            "Make it in an editor.",
            str(source.path),
        ) from None


def keeps_typed_text(source: SpecSource) -> bool:
    """Whether a test's lines go into the file as they are typed. In brackets they are written anew."""
    return not re.search(r"""(?m)\A\s*[{/]|^["']?tests["']?:\s*\[(?!\s*\])""", source.text)


def retyped(typed: TypedTest, test: JsonObject) -> str:
    """Returns the typed text, changed only where it differs from `test`."""
    return edited(typed.source, typed.source.document | {"tests": [test]}).removeprefix(typed.preamble)


def text_of_test(source: SpecSource, test: JsonObject, index: int) -> str:
    """Returns a test's text, as an item of a list."""
    with suppress(UsageError):
        excerpt = _Excerpt(source, {index})
        layout = excerpt.layout
        tests = dict(zip(source.document, layout.root.entries, strict=False)).get("tests")
        if tests and tests.value.style == "block":
            omitted = sum(len(run) for run in excerpt.left_out if run.start < index)
            entry = tests.value.entries[index - omitted]
            lines = layout.text[layout.line_start(entry.start) : layout.end_of(entry)]
            return reindent(lines, -layout.column(entry.start))
    return item_text(test)


class _Excerpt:
    """A spec's text with only the tests near those `needed`, because finding spans is slow."""

    def __init__(self, source: SpecSource, needed: set[int]) -> None:
        self.whole = source.text.removesuffix("\n") + "\n"
        count = len(as_list(source.document.get("tests")))
        offsets = test_offsets(blank_json_comments(self.whole))
        near = {index + step for index in (0, count - 1, *needed) for step in (-1, 0, 1)}
        kept = sorted(index for index in near if 0 <= index < count == len(offsets))
        self.left_out = [range(one + 1, other) for one, other in pairwise(kept) if other > one + 1]
        self._cuts = [Splice(offsets[run.start], offsets[run.stop]) for run in self.left_out]
        try:
            self.layout = TextLayout(spliced(self.whole, self._cuts))
        except (YAMLError, RecursionError) as error:
            mark = getattr(error, "problem_mark", None)
            line = self.whole.count("\n", 0, self._offset_in_whole(mark.index if mark else 0)) + 1
            raise UsageError(f"line {line} is written in a way that mcprig can read but not edit") from None

    def apply(self, splices: list[Splice]) -> str:
        moved = (
            Splice(self._offset_in_whole(start), self._offset_in_whole(end), text)
            for start, end, text in splices
        )
        return spliced(self.whole, moved)

    def _offset_in_whole(self, at: int) -> int:
        for cut in self._cuts:
            if at > cut.start:
                at += cut.end - cut.start
        return at


def _edited(source: SpecSource, wanted: JsonObject, typed: tuple[Any, str] | None) -> str:
    document = source.document
    old, new = as_list(document.get("tests")), as_list(wanted.get("tests"))
    changed = changed_range(old, new)
    needed = {*changed, changed.stop, *(at for at, test in enumerate(old) if typed and test == typed[0])}
    excerpt = _Excerpt(source, needed)
    old, new = list(old), list(new)
    for run in reversed(excerpt.left_out):
        shift = len(new) - len(old) if run.start > changed.start else 0
        del old[run.start : run.stop], new[run.start + shift : run.stop + shift]
    finder = SpliceFinder(excerpt.layout, typed)
    if excerpt.left_out:
        splices = finder.diff_document(document | {"tests": old}, wanted | {"tests": new})
    else:
        splices = finder.diff_document(document, wanted)
    problem = "what is around it would no longer mean the same"
    for text in _with_line_endings(source, excerpt.apply(splices)):
        try:
            if is_unchanged(SpecSource(source.path, text=text).document, wanted):
                return text
        except UsageError as error:
            problem = f"the file could not be read afterwards, since {error.message}"
    raise UsageError(_alias_conflict(excerpt, splices, finder.changed_anchors) or problem)


def _with_line_endings(source: SpecSource, text: str) -> Iterator[str]:
    """A file with no final line break gets one only if its last value needs it."""
    if not source.text.endswith("\n"):
        yield text.removesuffix("\n")
    yield text


def _alias_conflict(excerpt: _Excerpt, splices: list[Splice], changed: set[str]) -> str | None:
    removed = " ".join(excerpt.layout.text[start:end] for start, end, _ in splices)
    for name in sorted({*changed, *re.findall(r"&([^\s,\[\]{}]+)", removed)} - {""}):
        if alias := re.search(rf"\*{re.escape(name)}[\s,\]}}]", excerpt.whole):
            line = excerpt.whole.count("\n", 0, alias.start()) + 1
            return f"line {line} repeats this part, as *{name}"
    return None


def _parse_typed_test(source: SpecSource, typed_text: str) -> tuple[Any, str] | None:
    """Returns the test and its unindented lines, or None if they cannot go into a block list."""
    text = typed_text.replace("\r\n", "\n").removesuffix("\n") + "\n"
    with suppress(UsageError, YAMLError):
        layout = TextLayout(text)
        if layout.root.style == "block" and not layout.root.is_mapping:
            if not layout.root.keeps_blank_lines:
                text = text.rstrip("\n") + "\n"
            lines = reindent(text.lstrip("\n"), -layout.column(layout.root.start))
            return TypedTest(lines, source).test, lines
    return None
