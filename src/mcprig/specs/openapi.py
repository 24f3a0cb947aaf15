"""Reads an OpenAPI document, which may be a hundred times the size of a spec."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import msgspec

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_list, as_object
from mcprig.schemas.walk import Location
from mcprig.specs.files import parse_json, read_text, without_json_comments
from mcprig.specs.lines import places_in
from mcprig.specs.yaml_text import load_yaml
from mcprig.upstream.openapi import ApiDocument
from mcprig.upstream.openapi.flaws import first_flaw
from mcprig.upstream.openapi.outline import json_line, yaml_entries

_PIECE = 30_000  # characters of YAML that are parsed at once
_MAX_PLACES = 30_000  # about two seconds of the parser that knows lines
_JSON_START = re.compile(r'\s*(?:\{\s*["}/]|/[/*])')
_ANCHOR = re.compile(r"&(?<![^\s\[{,]&)([^\s,\[\]{}]+)")
_OPENING = re.compile(r"[^\n#]*:[ \t]*(?:#.*)?\n")


def read_openapi(path: Path) -> ApiDocument:
    text = read_text(path)
    root, is_json = _parsed(text, path)
    if flaw := first_flaw(root):
        place, message = flaw
        line = json_line(without_json_comments(text), place) if is_json else _yaml_line(text, place)
        raise UsageError(message, str(path), line)
    return ApiDocument(root)


def _parsed(text: str, path: Path) -> tuple[Any, bool]:
    if _JSON_START.match(text):
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(text), True  # far quicker, but it takes no comments and gives no line
        return parse_json(text, path), True
    has_aliases = any(f"*{name}" in text for name in set(_ANCHOR.findall(text)))
    try:
        root = load_yaml(text, path) if has_aliases else _load_in_pieces(text, path, 0)
        return _with_merges(root) if "<<" in text else root, False
    except RecursionError:
        raise UsageError("it is nested too deeply", str(path)) from None


def _load_in_pieces(text: str, path: Path, lines_before: int) -> Any:
    """That halves the memory, and a repeated key's line is found in one piece."""
    starts = yaml_entries(text) if len(text) > _PIECE else []
    if not starts or (not lines_before and re.compile(r"\n---").search(text, starts[0])):
        return _load(text, path, lines_before)
    result: JsonObject = {}
    lines_before += text.count("\n", 0, starts[0])
    for piece in _pieces(text, starts):
        opening = _OPENING.match(piece) if len(piece) > _PIECE else None
        loaded = _load(opening[0] if opening else piece, path, lines_before)
        if not isinstance(loaded, dict):
            return loaded
        if opening:
            loaded = dict.fromkeys(loaded, _load_in_pieces(piece[opening.end() :], path, lines_before + 1))
        if repeated := next((key for key in loaded if key in result), None):
            line = lines_before + _yaml_line(piece, (repeated,))
            raise UsageError(f"the key {repeated!r} is there twice. Remove or rename one.", str(path), line)
        result |= loaded
        lines_before += piece.count("\n")
    return result


def _pieces(text: str, starts: list[int]) -> Iterator[str]:
    """Yields runs of whole entries. One that is larger than a piece comes alone."""
    first = starts[0]
    for start, end in pairwise([*starts, len(text)]):
        if end - first > _PIECE and start > first:
            yield text[first:start]
            first = start
    yield text[first:]


def _load(text: str, path: Path, lines_before: int) -> Any:
    try:
        return load_yaml(text, path)
    except UsageError as error:
        raise UsageError(error.message, error.file, error.line and error.line + lines_before) from None


def _with_merges(value: Any) -> Any:
    """Applies the merge keys of YAML 1.1, which OpenAPI's tools accept."""
    if isinstance(value, list):
        return list(map(_with_merges, value))
    if not isinstance(value, dict):
        return value
    result = {key: _with_merges(member) for key, member in value.items()}
    sources = result.pop("<<", [])
    for source in as_list(sources) or [sources]:
        result = as_object(source) | result
    return result


def _yaml_line(text: str, place: Location) -> int:
    """Returns the line of `place`, or of the nearest value that contains it."""
    wanted, lines_before, line = tuple(map(str, place)), 0, 1
    while wanted and len(text) > _PIECE and (starts := yaml_entries(text)):
        key = re.compile(rf""" *(["']?){re.escape(wanted[0])}\1 *:(?=\s)""")
        spans = pairwise([*starts, len(text)])
        if (span := next((each for each in spans if key.match(text, each[0])), None)) is None:
            break
        line = lines_before = lines_before + text.count("\n", 0, span[0]) + 1
        text, wanted = text[span[0] : span[1]].partition("\n")[2], wanted[1:]
    reached = 0
    for found, number in islice(places_in(text), _MAX_PLACES):
        if reached == len(wanted):
            break
        if len(found) > reached and tuple(map(str, found)) == wanted[: len(found)]:
            reached, line = len(found), lines_before + number
    return line
