"""Keeps a spec's text as it was typed, where YAML would read it as something else."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import inspect

from mcprig.core.jsonvalue import Path, compact, is_number
from mcprig.core.steps import AS_DIGITS, Comparison, Step, Text
from mcprig.specs.eval_keys import SpecProblem
from mcprig.specs.source import SpecSource, narrowed
from mcprig.specs.yaml_text import IN_CURLY_QUOTES, OPENING_QUOTES

_PROSE = ("name", "id", "description", "label", "skip", "xfail", "ask", "rubric", "ui", "system")
_DATA = {"with", "cases", "args", "data", "exact"}  # under these, any key is the user's own
_WORD_END = r"[\s,\]}]"
_UNQUOTED_CURLY = re.compile(rf"(?:[:-] +|[\[,] *)([{OPENING_QUOTES}].*?)(?={_WORD_END}|\Z)")
_BEFORE_A_HASH = re.compile(r"(?m)^ *+(?:- ++)?(?:\w++: ++)?([^#\n]*[^#\s]) +(#\d\S*)")
_PARTIAL = ("contains", "matches", "visible", "mentions")  # a shorter text makes these easier to meet


def with_digits(source: SpecSource, value: Any, typed: Any, shape: Any, place: Path = ()) -> Any:
    """Gives `value` the spelling that it has in `typed`, wherever `shape` takes a number for its digits."""
    if value is typed or value == typed:
        return value
    return _with_digits(source, value, typed, inspect.type_info(shape), place)


def _with_digits(source: SpecSource, value: Any, typed: Any, shape: inspect.Type | None, place: Path) -> Any:
    if value == typed or isinstance(value, str):  # a text differs if a row's number was put into it
        return typed
    if is_number(value):
        return typed if _takes_digits(shape) else value
    shape = narrowed(shape, value)
    if isinstance(value, list):
        item = getattr(shape, "item_type", None)
        pairs = enumerate(zip(value, typed, strict=True))
        return [_with_digits(source, *pair, item, (*place, index)) for index, pair in pairs]
    kept = {}
    for member, (key, spelt) in zip(value.values(), typed.items(), strict=True):
        if member != spelt and key in ("contains", "includes") and _is(shape, Comparison):
            raise source.error(
                f"{compact(spelt)} would be looked for as {compact(member)}. For a text, put it in quotes. "
                "For a number, write it in that way.",
                (*place, key),
            )
        kept[key] = _with_digits(source, member, spelt, _type_of(key, shape, value), (*place, key))
    return kept


def _type_of(key: str, shape: inspect.Type | None, holder: dict[str, Any]) -> inspect.Type | None:
    if key == "with" and "prompt" in holder and _is(shape, Step):  # a prompt's arguments are all text
        return inspect.type_info(dict[str, Text])
    if isinstance(shape, inspect.StructType):
        return next((field.type for field in shape.fields if field.encode_name == key), None)
    return getattr(shape, "value_type", None)


def _is(shape: inspect.Type | None, kind: type) -> bool:
    return isinstance(shape, inspect.StructType) and issubclass(shape.cls, kind)


def _takes_digits(shape: inspect.Type | None) -> bool:
    members = shape.types if isinstance(shape, inspect.UnionType) else ()
    return any(isinstance(each, inspect.Metadata) and AS_DIGITS in (each.extra or {}) for each in members)


def typing_slips(source: SpecSource) -> Iterator[SpecProblem]:
    """Finds texts without quotes that were probably not meant as YAML reads them."""
    text = source.uncommented
    curly = set() if text.isascii() else set(_UNQUOTED_CURLY.findall(text))
    cut = dict(_BEFORE_A_HASH.findall(text)) if re.search(r" #\d", text) else {}
    for place, value in _texts_in(source.document, ()) if curly or cut else ():
        key = next(part for part in reversed(place) if isinstance(part, str))
        is_prose = key in _PROSE and not _DATA & {*place}
        if IN_CURLY_QUOTES.fullmatch(value) and re.split(_WORD_END, value)[0] in curly and not is_prose:
            fix = "Type straight ones. If the curly ones are meant, put straight ones around them."
            yield place, f"{value} has curly quotes, which count as part of the text. {fix}"
        if key in _PARTIAL and value in cut:
            fix = "Put all of it in quotes, or a space after the #."
            yield place, f"{cut[value]} begins a comment, so the text is only {value!r}. {fix}"


def _texts_in(value: Any, place: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, list | dict):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts_in(member, (*place, key))
