"""Reads a call's arguments from its form, and writes arguments into one.

A field has up to three controls, each named by a word and the field's path: `arg` for the value, `as` for
the mode, and `json` for the text of the mode JSON.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import UNSET

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_words, compact, pretty
from mcprig.core.text import printable
from mcprig.schemas.arguments import parse_arguments
from mcprig.web.server.form_fields import FormField, as_choice

FURTHER = "more"  # the control for the arguments that have no field
_EMPTY: dict[str, Any] = {"text": "", "lines": [], "group": {}}


def control_names(fields: list[FormField]) -> Iterator[str]:
    for field in fields:
        yield from (f"{control}{field.path}" for control in ("arg", "as", "json"))
        yield from control_names(field.members)


def arguments_from(fields: list[FormField], typed: Mapping[str, str]) -> JsonObject:
    """A field that is left empty is not given."""
    further = json_in(typed.get(FURTHER, "").strip() or "{}", "Further arguments")
    if not isinstance(further, dict):
        raise UsageError("Further arguments takes a JSON object")
    return _members_from(fields, typed, "") | further


def typed_for(fields: list[FormField], arguments: JsonObject) -> dict[str, str]:
    """What to type for these arguments."""
    named = {field.name for field in fields}
    further = {name: value for name, value in arguments.items() if name not in named}
    return _typed_members(fields, arguments) | ({FURTHER: _as_json(further)} if further else {})


def json_in(text: str, what: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        reason = str(error).removeprefix("JSON is malformed: ")
        raise UsageError(f"{what} is not valid JSON: {reason}") from None


def _members_from(fields: list[FormField], typed: Mapping[str, str], prefix: str) -> JsonObject:
    values = {field.name: _value_from(field, typed, prefix + field.name) for field in fields}
    return {name: value for name, value in values.items() if value is not UNSET}


def _value_from(field: FormField, typed: Mapping[str, str], label: str) -> Any:
    mode, text = typed.get(f"as{field.path}"), typed.get(f"arg{field.path}", "")
    if mode == "null":
        return None
    if mode == "empty":
        return _EMPTY.get(field.kind, "")
    if mode == "json" or field.kind in ("json", "choice"):
        text = typed.get(f"json{field.path}", "") if mode == "json" else text
        return json_in(text, label) if text.strip() else UNSET
    if field.kind == "group":
        return _members_from(field.members, typed, f"{label}.") or UNSET
    if field.kind == "lines":
        return [_scalar(line, field.item_types, label) for line in text.split("\n") if line.strip()] or UNSET
    is_given = text if field.kind == "text" else text.strip()
    return _scalar(text, field.types - {"null"}, label) if is_given else UNSET


def _scalar(text: str, types: set[str], label: str) -> Any:
    if "string" in types or not types:
        return parse_arguments({"": text}, {"properties": {"": {"type": sorted(types)}}})[""]
    # People also write +5, 007 and .5, which JSON does not allow.
    if not (found := re.fullmatch(r"(?:\+|(-))?(?=\.?\d)0*(\d*(?:\.\d+)?(?:[eE][-+]?\d+)?)", text.strip())):
        raise UsageError(f"{label} takes a number. To send something else, choose JSON beside it.")
    return json_in((found[1] or "") + ("" if found[2][:1].isdigit() else "0") + found[2], label)


def _typed_members(fields: list[FormField], values: JsonObject) -> dict[str, str]:
    given = (field for field in fields if field.name in values)
    return {key: text for field in given for key, text in _typed(field, values[field.name]).items()}


def _typed(field: FormField, value: Any) -> dict[str, str]:
    """The plainest way that gives the same value back."""
    own, mode = f"arg{field.path}", f"as{field.path}"
    if field.kind == "json":
        return {own: _as_json(value)}
    if field.kind == "group":
        plain = _typed_members(field.members, value) if isinstance(value, dict) else {}
    elif field.kind == "choice":
        plain = {own: as_choice(value)} if as_choice(value) in field.choices else {}
    else:
        text = "\n".join(
            map(as_words, value if field.kind == "lines" and isinstance(value, list) else [value])
        )
        plain = {own: text} if _survives_a_page(text) else {}
    by_mode: list[dict[str, str]] = [{mode: each} for each in ("null", "empty") if each in field.modes]
    for typed in [plain, *by_mode]:
        try:
            if (back := _value_from(field, typed, "")) is not UNSET and as_choice(back) == as_choice(value):
                return typed
        except UsageError:
            continue
    return {mode: "json", f"json{field.path}": _as_json(value)}


def _survives_a_page(text: str) -> bool:
    return "\r" not in text and printable(text) == text


def _as_json(value: Any) -> str:
    text = compact(value) if len(compact(value)) < 60 else pretty(value)
    return text if _survives_a_page(text) else json.dumps(value, indent=2).replace("\x7f", "\\u007f")
