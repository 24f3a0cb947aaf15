"""Reads one test that was typed as YAML, apart from the file that it is for."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_list, compact
from mcprig.specs.source import SpecSource
from mcprig.specs.spelling import with_digits
from mcprig.specs.splices import reindent
from mcprig.specs.syntax import TestEntry
from mcprig.specs.yaml_text import load_yaml

_HEAD = re.compile(r"(?:[ \t]*(?:#.*)?\n)*( *)")
_ALIAS = re.compile(r"(?<![^\s\[{,])\*([^\s,\[\]{}]+)")


class TypedTest:
    """`text` is the test as an item of a list, though it may have been typed with no dash."""

    def __init__(self, text: str, file: SpecSource) -> None:
        self.text = _as_item(text.removesuffix("\n") + "\n")
        self.preamble = f"x-anchors: [{', '.join(_anchors_used(text, file))}]\ntests:\n"
        try:
            self.source = SpecSource(Path("the test"), text=self.preamble + self.text)
        except UsageError as error:
            line = error.line and error.line - self.preamble.count("\n")
            raise UsageError(f"line {line}: {error.message}" if line else error.message) from None
        tests = as_list(self.source.document["tests"])
        if len(tests) != 1 or not isinstance(tests[0], dict) or len(self.source.document) > 2:
            raise UsageError("that is not one test: a mapping with `name` and a step")
        self.test: JsonObject = tests[0]


def as_spelt(source: SpecSource, index: int) -> JsonObject:
    """Returns a test as a run reads it: where text is meant, 1.10 is not 1.1."""
    test, typed = (document["tests"][index] for document in (source.document, source.as_typed))
    spelt: JsonObject = with_digits(source, test, typed, TestEntry, ("tests", index))
    return spelt


def _as_item(text: str) -> str:
    head = _HEAD.match(text)
    assert head
    if re.match(r"-\s", rest := text[head.end() :]):
        return text
    return f"{head[0]}- {reindent(rest, 2)[2:]}"


def _anchors_used(text: str, file: SpecSource) -> Iterator[str]:
    """Defines each of the file's anchors that the text has an alias of."""
    for name in dict.fromkeys(_ALIAS.findall(text)):
        if f"&{name}" in file.text:
            with suppress(UsageError):  # the alias is then reported as unknown
                value = load_yaml(f"{file.text}\nx-aliased: *{name}\n", file.path)["x-aliased"]
                yield f"&{name} {compact(value)}"
