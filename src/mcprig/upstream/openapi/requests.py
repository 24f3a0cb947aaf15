"""Holds a request against its operation."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl

from msgspec import UNSET

from mcprig.core.http_messages import FORM, ApiMismatch, ApiRequest
from mcprig.core.jsonvalue import JsonObject, json_path, load_json
from mcprig.core.text import clip, some_of
from mcprig.upstream.openapi.dialect import ApiSchemas
from mcprig.upstream.openapi.fields import FieldChecker, FieldProblem, Pairs, pairs_of
from mcprig.upstream.openapi.media import accepted_as, content_of, is_json
from mcprig.upstream.openapi.operations import ApiOperation

# OpenAPI says to ignore the first three, and the others belong to the connection.
_IGNORED_HEADERS = {"accept", "content-type", "authorization", "host", "content-length"}
_PART_NAME = re.compile(rb'(?im)^content-disposition:[^\n]*?; ?name=(?:"([^"\n]*)"|([^\s;]+))')

_Fault = tuple[str, Any]  # a message, and the value at fault


class RequestChecker:
    def __init__(self, root: JsonObject) -> None:
        self._schemas = ApiSchemas(root, for_requests=True)
        self._fields = FieldChecker(self._schemas)

    def mismatches(self, operation: ApiOperation, request: ApiRequest, arguments: Pairs) -> list[ApiMismatch]:
        sent = {"path": arguments, "query": request.query, "header": list(request.headers.items())}
        found = [
            ApiMismatch("parameter", f"the {place} parameter {p.name!r} {p.reason}", operation.name, p.value)
            for parameter in operation.parameters
            if (place := str(parameter.get("in"))) in sent
            for p in self._parameter_problems(parameter, place, sent[place])
        ]
        faults = self._body_faults(operation.body, request)
        return found + [ApiMismatch("body", message, operation.name, value) for message, value in faults]

    def _parameter_problems(self, parameter: JsonObject, place: str, sent: Pairs) -> list[FieldProblem]:
        name, schema = str(parameter.get("name")), parameter.get("schema")
        if place == "header" and (name := name.lower()) in _IGNORED_HEADERS:
            return []
        if own := pairs_of(name, sent):
            is_plain = parameter.get("style") not in ("label", "matrix")
            return self._fields.problems(name, schema, own) if is_plain else []
        if place == "path" or parameter.get("required") is not True:
            return []
        is_spread = place == "query" and self._fields.may_be_spread(schema, parameter)
        return [] if is_spread else [FieldProblem(name, "is required, but missing")]

    def _body_faults(self, body: JsonObject, request: ApiRequest) -> Iterator[_Fault]:
        content = content_of(body)
        if not request.body:
            if body.get("required") is True and FORM in content:  # a form without fields is empty
                yield from self._form_faults(content[FORM], [])
            elif body.get("required") is True and not any(map(_may_be_empty, content)):
                yield "a body is required, but missing", UNSET
            return
        sent = request.media_type or next(filter(is_json, content), "") * (request.json is not UNSET)
        if not content or not sent:
            return
        if (name := accepted_as(sent, content)) is None:
            yield f"the body is {clip(sent, 80)}, but the operation takes {some_of(list(content))}", UNSET
        elif name == FORM:
            yield from self._form_faults(content[name], parse_qsl(request.text, keep_blank_values=True))
        elif name == "multipart/form-data":
            names = [b"".join(each).decode(errors="replace") for each in _PART_NAME.findall(request.body)]
            yield from self._form_faults(content[name], [(each, "") for each in names])
        elif is_json(sent) and name != "application/octet-stream":
            yield from self._json_faults(content[name].get("schema"), request)

    def _form_faults(self, media: JsonObject, pairs: Pairs) -> Iterator[_Fault]:
        for problem in self._fields.form_problems(media, pairs):
            yield f"the form field {problem.name!r} {problem.reason}", problem.value

    def _json_faults(self, schema: Any, request: ApiRequest) -> Iterator[_Fault]:
        if self._schemas.flat(schema).get("format") == "binary":
            return
        try:
            value = load_json(request.body)  # `request.json` refuses half a surrogate pair
        except RecursionError:
            return
        except ValueError:
            yield "the body is not valid JSON", UNSET
            return
        if (violation := self._schemas.violation(schema, value)) is None:
            return
        if violation.startswith("$: ") and "anyOf" in violation:  # the branch that got furthest says more
            found = (self._schemas.violation(shape, value) for shape in self._schemas.shapes(schema))
            violation = max(filter(None, found), key=_progress, default=violation)
        is_about_a_value = not violation.startswith("$: ") and "is a required property" not in violation
        culprit = _value_named_in(violation, value) if is_about_a_value else UNSET
        yield f"the body is not valid at {violation}", culprit


def _may_be_empty(media_type: str) -> bool:
    """A file or a text can have no bytes."""
    return not is_json(media_type) and media_type.startswith(("text/", "application/octet-stream"))


def _progress(violation: str) -> tuple[int, bool]:
    return len(re.findall(r"[.\[]", violation.partition(": ")[0])), "required" in violation


def _value_named_in(violation: str, value: Any, path: tuple[str | int, ...] = ()) -> Any:
    if violation.startswith(f"{json_path(path)}: "):
        return value
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        if violation.startswith(tuple(json_path((*path, key)) + end for end in ".[:")):
            return _value_named_in(violation, value[key], (*path, key))
    return UNSET
