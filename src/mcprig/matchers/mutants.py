"""Makes small wrong variants of a result. A test that passes on one of them would miss that fault."""

import codecs
import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

from msgspec import UNSET, structs

from mcprig.core.http_messages import ApiAnswer, ApiRequest
from mcprig.core.http_secrets import masked
from mcprig.core.jsonvalue import JsonObject, Path, compact, json_path, replaced, same
from mcprig.core.upstream_evidence import AnswerSource, UpstreamRequest
from mcprig.matchers.observed import Observed, parse_json_or_unset
from mcprig.matchers.snapshot import ENVELOPE

_MAX_LIST_ITEMS = 2
_NEXT_DIGIT = str.maketrans("0123456789", "1234567890")


def mutants(observed: Observed) -> Iterator[tuple[str, Observed]]:
    """Yields a description of each change, with the changed result."""
    result, data = observed.result, observed.data
    if result is None or observed.is_tool_error:
        yield "a success", structs.replace(observed, result={"content": []}, error=None)
        return
    if observed.method == "tools/call":
        yield "an error", structs.replace(observed, result=result | {"isError": True})
    else:
        yield "an error", structs.replace(observed, result=None, error={"code": -32603, "message": "Failed"})
    text_is_data = data is result or (data is not UNSET and same(parse_json_or_unset(observed.text), data))
    if observed.text and not text_is_data:
        yield "another text", structs.replace(observed, result=_with_text(result, _other_text(observed.text)))
    if observed.method.endswith("/list"):  # changes inside the listed items are for `mcprig diff` to find
        for key, value in result.items():
            if value and isinstance(value, list):
                yield f"$.{key} emptied", structs.replace(observed, result=result | {key: []})
        return
    if data is UNSET:
        return
    for change, other in _variants(data, (), data is result):
        changed = dict(other) if data is result else _with_data(result, other, text_is_data)
        yield change, structs.replace(observed, result=changed)


def request_mutants(observed: Observed) -> Iterator[tuple[str, Observed]]:
    """The same for the requests that the server made."""
    made = list(observed.requests or ())
    stray = ApiRequest("POST", "https://other.example/")
    if not made:
        extra = UpstreamRequest(0, request=stray, answer=ApiAnswer(), source=AnswerSource.STUB)
        yield "a request", structs.replace(observed, requests=[extra])
    for index, record in enumerate(made):
        name = f"{record.request.method} {masked(record.request.path)}"
        changes: list[tuple[str, list[UpstreamRequest]]] = [("not sent", [])]
        changes += [("sent twice", [record, record])] * (record.request.method in ("POST", "PATCH"))
        changes += (
            (what, [structs.replace(record, request=other)])
            for what, other in _other_requests(record.request)
        )
        for what, instead in changes:
            yield (
                f"{name} {what}",
                structs.replace(observed, requests=[*made[:index], *instead, *made[index + 1 :]]),
            )


def _other_requests(request: ApiRequest) -> Iterator[tuple[str, ApiRequest]]:
    base, mark, query = request.url.partition("?")
    yield "with another method", structs.replace(request, method="POST" if request.method == "GET" else "GET")
    if last := request.path.rstrip("/").rpartition("/")[2]:
        other = _other_text(last).join(base.rsplit(last, 1))
        yield "to another path", structs.replace(request, url=other + mark + query)
    for name in dict(request.query):
        pairs = [(key, _other_text(value) if key == name else value) for key, value in request.query]
        yield f"with ?{name} changed", structs.replace(request, url=f"{base}?{urlencode(pairs)}")
    if isinstance(body := request.json, dict | list):
        for change, other in _variants(body, ()):
            yield f"with {change}", structs.replace(request, body=compact(other).encode())
    elif request.body:
        yield "with another body", structs.replace(request, body=_other_text(request.text).encode())


def _variants(value: Any, path: Path, is_result: bool = False) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        keys = [key for key in value if not (is_result and key in ENVELOPE)]
        for key in keys:
            yield f"{json_path((*path, key))} dropped", replaced(value, (key,), UNSET)
            for change, other in _variants(value[key], (*path, key)):
                yield change, value | {key: other}
    elif isinstance(value, list):
        if value:
            yield f"{json_path(path)} emptied", []
        for index, member in enumerate(value[:_MAX_LIST_ITEMS]):
            for change, other in _variants(member, (*path, index)):
                yield change, replaced(value, (index,), other)
    elif isinstance(value, bool):
        yield f"{json_path(path)} changed", not value
    elif value is not None:
        other = _other_text(value) if isinstance(value, str) else value + 1
        if other != value:
            yield f"{json_path(path)} changed", other


def _other_text(text: str) -> str:
    """Returns a text of the same shape, so that only a check of the value notices the change."""
    other = codecs.encode(text, "rot13").translate(_NEXT_DIGIT)
    return other if other != text else "x" * max(1, len(text))


def _with_data(result: JsonObject, data: Any, in_the_text_too: bool) -> JsonObject:
    if in_the_text_too:
        result = _with_text(result, json.dumps(data, ensure_ascii=False))
    return result | ({"structuredContent": data} if "structuredContent" in result else {})


def _with_text(result: JsonObject, text: str) -> JsonObject:
    """Puts `text` into the first text block, and empties the other text blocks."""
    texts = iter([text])

    def changed(block: Any) -> Any:
        if isinstance(block, dict) and "text" in block:
            return block | {"text": next(texts, "")}
        if isinstance(block, dict) and "resource" in block:
            return block | {"resource": changed(block["resource"])}
        return block

    lists = (key for key in ("content", "contents") if isinstance(result.get(key), list))
    return result | {key: list(map(changed, result[key])) for key in lists}
