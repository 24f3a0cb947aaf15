"""Tells a path that matches nothing by a common slip from one whose value the server did not send."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from msgspec import UNSET

from mcprig.core.jsonvalue import as_object
from mcprig.core.regexes import CannotMatch
from mcprig.matchers.jsonpath import find
from mcprig.matchers.observed import Observed

_STRUCTURED = "$.structuredContent"
_KEY_OF_A_RESULT = r"\$\.(?:isError|_meta|content)\b"  # which the data may have too
_ENVELOPE = re.compile(r"\$\.(data|result)(?=[.\[])")  # as in a snapshot, or a JSON-RPC response
_LENGTH_IN_A_FILTER = re.compile(r"\[\?[^\[\]]*?@(?P<keys>(?:\.\w+)*)\.length\b")
_LEADING_KEY = re.compile(r"(?<=\w|\$|\])\.(?P<key>\w+)(?=[.\[])|\[\?[ (]*@\.(?P<of_items>\w+) *[=<>]")


def meant_path(path: str, data: Any, *, expects_nothing: bool) -> str | None:
    """A path that differs from `path` by one slip, and does match."""
    others = list(_other_roots(path))
    if expects_nothing:  # otherwise it may be the server whose data has changed its shape
        others += (*_other_shapes(path, data), *_other_spellings(path, data))
    return next((other for other in others if _values(other, data)), None)


def meant_key(path: str, key: str, observed: Observed) -> str | None:
    """Whether a path that matches nothing under `key` would under the other of `paths` and `result`."""
    if key == "result":
        is_of_data = observed.data is not UNSET and not re.match(_KEY_OF_A_RESULT, path)
        return "paths" if is_of_data and _values(path, observed.data) else None
    is_of_blocks = re.match(r"\$\.contents?\[", path) and not _values(path.partition("[")[0], observed.data)
    return "result" if is_of_blocks and _values(path, observed.result) else None


def asks_for_length(path: str, data: Any) -> bool:
    parent = path.removesuffix(".length")
    return parent != path and any(isinstance(value, list | str) for value in _values(parent, data))


def _other_roots(path: str) -> Iterator[str]:
    """The whole result, taken for its data, or the reverse."""
    in_data = "$" + path.removeprefix(_STRUCTURED) if path.startswith(f"{_STRUCTURED}.") else path
    if not re.match(_KEY_OF_A_RESULT, in_data):
        yield _STRUCTURED + path[1:] if in_data == path else in_data


def _other_shapes(path: str, data: Any) -> Iterator[str]:
    if list(as_object(data)) == ["result"]:  # the Python SDKs' wrapper, overlooked
        yield f"$.result{path[1:]}"
    if (envelope := _ENVELOPE.match(path)) and envelope[1] not in as_object(data):
        yield "$" + path[envelope.end() :]
    yield re.sub(r"""([=<>]\s*)(['"])(-?\d+)\2""", r"\1\3", path)  # a number, taken for a text
    yield re.sub(r"(==\s*)(\d+)(?![.\d])", r"\1'\2'", path)
    for step in re.finditer(r"\.(?=\w)|\[(?=['\"])", path):  # a list, taken for its item
        start, rest = path[: step.start()], path[step.start() :]
        if (values := _values(start, data)) and all(isinstance(value, list) for value in values):
            yield f"{start}[*]{rest}"
    if used := _LENGTH_IN_A_FILTER.search(path):  # as in JavaScript, unless it may be an object's own key
        measured = _values(f"{path[: used.start()]}[*]{used['keys']}", data)
        if not any(isinstance(value, dict) for value in measured):
            yield path.replace(f"@{used['keys']}.length", f"length(@{used['keys']})")
    if path.startswith("$[?"):  # an object, taken for the list in it
        yield from (f"$.{key}{path[1:]}" for key, value in as_object(data).items() if isinstance(value, list))


def _other_spellings(path: str, data: Any) -> Iterator[str]:
    """A key on the way, misspelt. Not the last one, whose absence beside a like name is a fair test."""
    for step in _LEADING_KEY.finditer(path):
        group = "key" if step["key"] else "of_items"
        parents = _values(path[: step.start()] + ("" if step["key"] else "[*]"), data)
        keys = {key for parent in parents for key in as_object(parent)}
        if step[group] not in keys:
            for key in get_close_matches(step[group], keys, cutoff=0.75):
                yield path[: step.start(group)] + key + path[step.end(group) :]


def _values(path: str, data: Any) -> list[Any]:
    """For a path of our own making, which may not be valid."""
    try:
        return list(find(path, data).values())
    except CannotMatch:
        return []
