"""Finds steps that are valid, but would send something else than their author meant."""

import re
from collections.abc import Iterator
from functools import cached_property

from msgspec import UNSET

from mcprig.core.jsonvalue import JsonObject, as_object, leaves_of
from mcprig.core.steps import STEP_KEYS, Expect, Step
from mcprig.core.templates import TRIAL_ID, references
from mcprig.specs.eval_keys import SpecProblem
from mcprig.specs.source import SpecSource

_OTHER_REFERENCE = re.compile(r"\{\{ *(\w+) *\}\}|(?<!\$)\{(\w+)\}|\$(\w+)")


class StepSlips:
    def __init__(self, source: SpecSource) -> None:
        self._source = source
        self._is_bare: dict[str, bool] = {}

    def problems(self, step: Step, raw: JsonObject, saved: set[str]) -> Iterator[SpecProblem]:
        arguments = as_object(step.arguments)
        inner = as_object(arguments.get("expect"))
        if inner and step.expect is UNSET and inner.keys() <= {*Expect.__struct_encode_fields__}:
            fix = "Move it beside `with`. If it is an argument, give the step an `expect` of its own."
            yield ("with", "expect"), f"`expect` is inside `with`, so it would be sent and not checked. {fix}"
        for key, value in arguments.items():
            if value is None and self._has_no_colon(key):
                fix = "Inside { }, put a space after a colon, and quotes around a text with a comma."
                yield ("with", key), f"{key!r} is read as the name of an argument with no value. {fix}"
        if len(saved) > 1 and (unused := saved - self._referenced - {TRIAL_ID}):
            yield from _other_references({key: raw[key] for key in STEP_KEYS if key in raw}, unused)

    @cached_property
    def _referenced(self) -> set[str]:
        return {name for _, name in references(self._source.document)}

    def _has_no_colon(self, key: str) -> bool:
        """As `id:1` and `eggs` in `{id:1, title: Milk, eggs}`."""
        if key not in self._is_bare:
            text, word = self._source.uncommented, re.escape(key)
            has_value = re.search(rf"""(?<!\w){word}["']? *:""", text)
            self._is_bare[key] = not has_value and bool(re.search(rf"[{{,]\s*{word}\s*[,}}]", text))
        return self._is_bare[key]


def _other_references(step: JsonObject, unused: set[str]) -> Iterator[SpecProblem]:
    """`$id` may be GraphQL's and `{{id}}` a template's, so only a name that no `${…}` uses counts."""
    for place, value in leaves_of(step):
        for found in _OTHER_REFERENCE.finditer(value) if isinstance(value, str) else ():
            if (name := found[found.lastindex or 0]) in unused:
                fix = f"Write ${{{name}}}. If the text is meant, save the value under another name."
                yield place, f"{found[0]} is plain text, not the saved value. {fix}"
