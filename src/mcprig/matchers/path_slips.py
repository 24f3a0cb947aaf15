"""Tells a path that matches nothing by a common slip from one whose value the server did not send."""

import re
from collections.abc import Iterator
from typing import Any

from mcprig.core.jsonvalue import as_object
from mcprig.core.regexes import CannotMatch
from mcprig.matchers.jsonpath import find

_STRUCTURED = "$.structuredContent"
_KEY_OF_A_RESULT = r"\$\.(?:isError|_meta|content)\b"  # which the data may have too
_LENGTH_IN_A_FILTER = re.compile(r"\[\?[^\[\]]*?@(?P<keys>(?:\.\w+)*)\.length\b")


def meant_path(path: str, data: Any, *, expects_nothing: bool) -> str | None:
    """A path that differs from `path` by one slip, and does match."""
    others = list(_other_roots(path))
    if expects_nothing:  # otherwise it may be the server whose data has changed its shape
        others += _other_shapes(path, data)
    return next((other for other in others if _values(other, data)), None)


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


def _values(path: str, data: Any) -> list[Any]:
    """For a path of our own making, which may not be valid."""
    try:
        return list(find(path, data).values())
    except CannotMatch:
        return []
