"""Changing one part of a spec's text, and leaving the rest as its author wrote it."""

import json
import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ruamel.yaml.error import YAMLError

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, same
from mcprig.specs.files import refuse_to_drop_comments
from mcprig.specs.lines import test_offsets, tests_block
from mcprig.specs.source import Source
from mcprig.specs.writer import dump, round_trip, styled, with_tests_added
from mcprig.specs.yaml_text import load_yaml

Span = tuple[int, int]
_ANCHOR, _ALIAS = (re.compile(rf"(?<=[\s\[{{,]){sign}([\w-]+)(?=[\s,\]}}])") for sign in ("&", r"\*"))


def edited(source: Source, wanted: JsonObject, written: str | None = None) -> str:
    """The text of `wanted`, which differs from the source in one test or in its other keys.

    `written` is the changed test as its author typed it. The gentlest way that gives `wanted` is taken.
    """
    if same(source.document, wanted):  # but for its comments, perhaps
        return _with_remarks(source, written) if written else source.text
    refuse_to_drop_comments(source.text)
    with suppress(YAMLError, UsageError):
        for text in _candidates(source, wanted, written):
            with suppress(UsageError):
                if same(load_yaml(text, source.path), wanted):
                    return text
    raise UsageError(
        "this change cannot be made without changing more. Make it in an editor.", str(source.path)
    )


def _with_remarks(source: Source, written: str) -> str:
    typed = load_yaml(written, source.path)[0]
    index = next(at for at, test in enumerate(source.document["tests"]) if same(test, typed))
    span = _span_of_test(source, index)
    text = _in_place_of(source.text, span, written) if span else source.text
    with suppress(UsageError):
        return text if same(load_yaml(text, source.path), source.document) else source.text
    return source.text


def _in_place_of(text: str, span: Span, written: str) -> str:
    own = text[slice(*span)]
    indent = own[: len(own) - len(own.lstrip(" "))]
    return (
        text[: span[0]]
        + textwrap.indent(textwrap.dedent(written).strip("\n"), indent)
        + "\n"
        + text[span[1] :]
    )


def text_of_test(source: Source, test: JsonObject, index: int) -> str:
    """As an item of a list."""
    if span := _span_of_test(source, index):
        return textwrap.dedent(source.text[slice(*span)])
    return textwrap.dedent(dump([styled(test)]))


def _candidates(source: Source, wanted: JsonObject, written: str | None) -> Iterator[str]:
    text, old = source.text, source.document
    if text.lstrip().startswith("{") and "#" not in re.sub(r'"(?:[^"\\]++|\\.)*+"', "", text):
        indent = re.search(r"\n([ \t]+)", text)
        yield json.dumps(wanted, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    with suppress(YAMLError):
        if same(old.get("tests"), wanted.get("tests")):
            yield _with_keys(text, old, wanted)
        else:
            yield _with_test(source, wanted["tests"], written)
    yield _rewritten(text, old, wanted)


def _with_test(source: Source, tests: list[JsonObject], written: str | None) -> str:
    text, old = source.text, source.document["tests"]
    index = next(
        (at for at, pair in enumerate(zip(old, tests, strict=False)) if not same(*pair)),
        min(len(old), len(tests)),
    )
    if len(tests) > len(old):
        return with_tests_added(text, source.document, tests[len(old) :])
    if (span := _span_of_test(source, index)) is None:
        return text
    before, own, after = text[: span[0]], text[slice(*span)], text[span[1] :]
    if len(tests) < len(old):
        return before + (after.lstrip("\n") if before.endswith(("\n\n", ":\n")) else after)
    if written is None:
        mapping = textwrap.dedent(own.replace("-", " ", 1))  # so that its comments keep their columns
        written = "-" + textwrap.indent(_rewritten(mapping, old[index], tests[index]), "  ")[1:]
    return _in_place_of(text, span, written)


def _with_keys(text: str, old: JsonObject, wanted: JsonObject) -> str:
    for key in (key for key in old | wanted if not same(old.get(key), wanted.get(key))):
        if found := re.search(rf"^{re.escape(key)}:.*\n(?:(?:[ #].*)?\n)*", text, re.MULTILINE):
            start, end = _without_trailing_remarks(text, found.span())
            new = _rewritten(text[start:end], {key: old[key]}, {key: wanted[key]}) if key in wanted else ""
        else:
            tests = re.search(r"^(?:(?:#.*)?\n)*tests:", text, re.MULTILINE)
            start = end = tests.start() if tests else len(text)
            new = dump(styled({key: wanted.get(key)}))
        text = text[:start] + new + text[end:]
    return text


def _span_of_test(source: Source, index: int) -> Span | None:
    block, offsets = tests_block(source.text), test_offsets(source.text)
    if not block or len(offsets) != len(source.document.get("tests", ())):
        return None
    return _without_trailing_remarks(source.text, (offsets[index], [*offsets, block[1]][index + 1]))


def _without_trailing_remarks(text: str, span: Span) -> Span:
    """A comment that is indented no further than the part is about what follows."""
    lines = text[slice(*span)].splitlines(keepends=True)
    indent = len(lines[0]) - len(lines[0].lstrip(" "))
    while not lines[-1].strip() or lines[-1][: indent + 1].lstrip().startswith("#"):
        lines.pop()
    return span[0], span[0] + sum(map(len, lines))


def _rewritten(text: str, old: Any, new: Any) -> str:
    """An anchor goes through as a tag and an alias as a word, so that a part needs no other part."""
    masked = _ALIAS.sub(r"mcprig-alias-\1", _ANCHOR.sub(r"!mcprig-anchor-\1", text))
    dumped = dump(_merged(round_trip().load(masked), old, new))
    return dumped.replace("!mcprig-anchor-", "&").replace("mcprig-alias-", "*")


def _merged(node: Any, old: Any, new: Any) -> Any:
    """`node` is `old` with its comments and its style. They stay wherever `new` is no different."""
    if same(old, new):
        return node
    if (
        isinstance(old, dict)
        and isinstance(new, dict)
        and isinstance(node, dict)
        and old.keys() == node.keys()
    ):
        for key in old.keys() - new.keys():
            del node[key]
        for key, value in new.items():
            node[key] = _merged(node[key], old[key], value) if key in old else styled(value, 1)
        return node
    if isinstance(old, list) and isinstance(new, list) and isinstance(node, list):
        while len(node) > len(new):
            gone = next(
                (at for at, pair in enumerate(zip(old, new, strict=False)) if not same(*pair)), len(new)
            )
            old = [*old[:gone], *old[gone + 1 :]]
            del node[gone]
        for at, value in enumerate(new):
            if at < len(old):
                node[at] = _merged(node[at], old[at], value)
            else:
                node.append(styled(value, 1))
        return node
    return styled(new, 1)
