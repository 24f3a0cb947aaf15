"""Finds what makes a document unusable. Only what its operations reach is looked at."""

import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.text import quote
from mcprig.schemas.walk import Location, children, resolve
from mcprig.upstream.openapi.operations import METHODS, operations_in

Flaw = tuple[Location, str]
_Part = tuple[str, Any, Location]  # its kind, its value and its place
_EACH, _ONE, _LISTED = "a mapping", "one", "a list"
_CONTENT = {"content": (_EACH, "a media type")}
_VALUE = {"schema": (_ONE, "a schema"), "examples": (_EACH, "an example")}
_PARAMETERS = {"parameters": (_LISTED, "a parameter")}
_MEMBERS: dict[str, dict[str, tuple[str, str]]] = {
    "the document": {"paths": (_EACH, "a path item")},
    "a path item": _PARAMETERS | dict.fromkeys(METHODS, (_ONE, "an operation")),
    "an operation": _PARAMETERS
    | {"requestBody": (_ONE, "a request body"), "responses": (_EACH, "a response")},
    "a parameter": _VALUE | _CONTENT,
    "a request body": _CONTENT,
    "a response": _CONTENT | {"headers": (_EACH, "a header")},
    "a header": _VALUE | _CONTENT,
    "a media type": _VALUE,
}
# A wrong shape elsewhere only means that less is checked.
_ESSENTIAL = {"a path item", "an operation", "a parameter", "a request body", "a response"}


def first_flaw(root: Any) -> Flaw | None:
    if flaw := _version_flaw(as_object(root)) or next(_flaws(root), None):
        return flaw
    if next(operations_in(root), None) is None:
        return ("paths",), "it has no paths with an operation, so it describes no request"
    return None


def _version_flaw(root: JsonObject) -> Flaw | None:
    if "openapi" not in root and "swagger" in root:
        return ("swagger",), "it is Swagger 2.0. Convert it to OpenAPI 3, for example with swagger2openapi."
    if "openapi" not in root:
        return (), "it is not an OpenAPI document: a mapping with `openapi` and `paths`"
    if not re.fullmatch(r"3(?:\.[01](?:[.-].*)?)?", str(root["openapi"]).strip()):
        return ("openapi",), f"it is OpenAPI {quote(root['openapi'])}, and only 3.0 and 3.1 can be read"
    return None


def _flaws(root: JsonObject) -> Iterator[Flaw]:
    pending: list[_Part] = [("the document", root, ())]
    seen: set[tuple[str, str]] = set()
    while pending:
        kind, node, place = pending.pop()
        if not isinstance(node, dict):
            if kind in _ESSENTIAL and (node is not None or kind == "a parameter"):
                yield place, f"{kind} must be a mapping, not {quote(node, 40)}"
            continue
        inner: list[_Part] = []
        if "$ref" not in node:
            if kind == "a parameter" and not (
                node.get("name") is not None and isinstance(node.get("in"), str)
            ):
                yield place, "a parameter needs `name` and `in`"
        elif not isinstance(reference := node["$ref"], str):
            yield (*place, "$ref"), "a $ref must be text. In YAML, put one that starts with # in quotes."
        elif (kind, reference) not in seen:
            seen.add((kind, reference))
            if reason := _reference_flaw(root, reference):
                yield (*place, "$ref"), f"the $ref {quote(reference, 200)} {reason}"
            inner.append((kind, resolve(root, reference), _place_of(reference)))
        if kind == "a schema":
            inner += [(kind, child, place + step) for step, child in children(node)]
        else:
            yield from _members(kind, node, place, inner.append)
        pending += reversed(inner)


def _members(kind: str, node: JsonObject, place: Location, add: Callable[[_Part], None]) -> Iterator[Flaw]:
    for key, (form, inner) in _MEMBERS.get(kind, {}).items():
        if (value := node.get(key)) is None:
            continue
        if form == _ONE:
            add((inner, value, (*place, key)))
        elif isinstance(value, list if form == _LISTED else dict):
            for name, member in enumerate(value) if isinstance(value, list) else value.items():
                if not (inner in _ESSENTIAL and str(name).startswith("x-")):
                    add((inner, member, (*place, key, name)))
        elif inner in _ESSENTIAL and value not in ([], {}):
            yield (*place, key), f"`{key}` must be {form}, not {quote(value, 40)}"


def _reference_flaw(root: JsonObject, reference: str) -> str | None:
    if not reference.startswith("#"):
        return "points at another file or a URL. Bundle the document into one file, as `redocly bundle` does."
    if re.fullmatch(r"#[\w.-]+", reference):  # an $anchor, whose schema then goes unchecked
        return None
    if (target := resolve(root, reference)) is None:
        return "points at nothing"
    passed = {reference}
    while isinstance(further := as_object(target).get("$ref"), str):
        if further in passed:
            return "leads only to itself" if further == reference else None
        passed.add(further)
        target = resolve(root, further)
    return None


def _place_of(reference: str) -> Location:
    return tuple(token.replace("~1", "/").replace("~0", "~") for token in unquote(reference).split("/")[1:])
