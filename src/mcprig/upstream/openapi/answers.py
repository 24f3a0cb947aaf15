"""Makes an operation's successful answer."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from mcprig.core.http_messages import ApiAnswer, ApiRequest
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_words, compact, load_json
from mcprig.schemas.examples import PLACEHOLDER
from mcprig.schemas.formats import SAMPLES
from mcprig.schemas.walk import has_possible_type, possible_types
from mcprig.upstream.openapi.dialect import ApiSchemas
from mcprig.upstream.openapi.media import JSON, content_of, is_json, preferred
from mcprig.upstream.openapi.operations import ApiOperation, followed
from mcprig.upstream.openapi.paging import as_last_page, emptied, is_later_page
from mcprig.upstream.openapi.samples import sample_of

_SUCCESSES = (r"2\d\d", "2XX", "DEFAULT", r"30[^4]", "3XX", "304")
_NO_BODY = (204, 205, 304)
_NEVER_SENT = {
    "link",
    "content-type",
    "content-length",
    "content-encoding",
    "transfer-encoding",
    "connection",
}


class AnswerMaker:
    def __init__(self, root: JsonObject) -> None:
        self._root = root
        self._schemas = ApiSchemas(root, for_requests=False)
        self._made: dict[tuple[str, str | None, bool], ApiAnswer] = {}

    def answer(self, operation: ApiOperation, request: ApiRequest) -> ApiAnswer:
        status, response = success_of(operation)
        content = {} if status in _NO_BODY else content_of(response)
        name = preferred(request.headers.get("accept", ""), content) if content else None
        is_past_the_end = request.method == "GET" and is_later_page(request.query)
        if (key := (operation.name, name, is_past_the_end)) not in self._made:
            headers, body = self._headers(status, response), b""
            if name is not None:
                headers["content-type"], body = self._body(name, content[name], is_past_the_end)
            self._made[key] = ApiAnswer(status=status, headers=headers, body=body)
        made = self._made[key]
        return replace(made, headers=dict(made.headers), body=b"" if request.method == "HEAD" else made.body)

    def _headers(self, status: int, response: JsonObject) -> dict[str, str]:
        is_redirect = 300 <= status < 400 and status != 304
        headers = {"location": SAMPLES["uri"][0]} if is_redirect else {}
        for name, written in as_object(response.get("headers")).items():
            name, header = name.lower(), followed(self._root, written)
            is_sendable = name not in _NEVER_SENT and re.fullmatch(r"[\w.-]+", name, re.ASCII)
            if header.get("required") is True and is_sendable and name not in headers:
                value = self._value(next(iter(content_of(header).values()), header), name)
                text = ",".join(map(as_words, as_list(value) or [PLACEHOLDER if value is UNSET else value]))
                is_cursor = re.search(r"next|continuation", name)
                headers[name] = "" if is_cursor else re.sub(r"[^ -~]+", " ", text).strip()
        return headers

    def _body(self, name: str, media: JsonObject, is_past_the_end: bool) -> tuple[str, bytes]:
        schema, value = media.get("schema"), self._value(media)
        if "*" in name:
            is_text = isinstance(value, str) or name.startswith("text/")
            name = "text/plain" if is_text else JSON if name[0] in "*a" else "application/octet-stream"
        if not is_json(name) and (value is UNSET or isinstance(value, str)):
            return name, (PLACEHOLDER if value is UNSET else value).encode()
        if name.endswith("xml"):
            return name, f"<{PLACEHOLDER}/>".encode()
        if value is UNSET:
            value = [] if possible_types(schema, self._root) == {"array"} else {}
        if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
            with suppress(ValueError):  # an example that is written as JSON text
                value = value if possible_types(schema, self._root) == {"string"} else load_json(value)
        with suppress(RecursionError):
            value = as_last_page(self._schemas, [schema], value)
        return name, compact(emptied(self._schemas, schema, value) if is_past_the_end else value).encode()

    def _value(self, media: JsonObject, name: str = "") -> Any:
        example = next(self._examples(media), UNSET)
        has_schema = bool(as_object(media.get("schema")))
        return sample_of(self._schemas, media["schema"], name) if example is UNSET and has_schema else example

    def _examples(self, media: JsonObject) -> Iterator[Any]:
        """Examples often stray from their schema in details, and are still nearer to what the API sends."""
        schema = media.get("schema")
        named = (
            followed(self._root, each).get("value") for each in as_object(media.get("examples")).values()
        )
        for value in (media.get("example"), *named):
            is_json_text = isinstance(value, str) and value.lstrip().startswith(("{", "[", "<"))
            if value is not None and (is_json_text or has_possible_type(value, schema, self._root)):
                yield value
        shape = self._schemas.flat(schema)  # its example may be that of only one part
        for value in (shape.get("example"), *as_list(shape.get("examples"))):
            if value is not None and self._schemas.violation(schema, value) is None:
                yield value


def success_of(operation: ApiOperation) -> tuple[int, JsonObject]:
    responses = as_object(operation.source.get("responses"))
    for pattern in _SUCCESSES:
        if code := min((code for code in responses if re.fullmatch(pattern, code.upper())), default=None):
            status = int(code) if code.isdecimal() else 302 if code[0] == "3" else 200
            return status, followed(operation.root, responses[code])
    return 200, {}
