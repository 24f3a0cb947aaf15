"""A result, made wrong in small ways. A test that passes on one of them would miss that fault."""

import codecs
import json
from collections.abc import Iterator
from typing import Any

from msgspec import UNSET, structs

from mcprig.core.jsonvalue import JsonObject, Path, json_path, same
from mcprig.matchers.observed import Observed, parsed
from mcprig.matchers.snapshot import ENVELOPE

_ITEMS_OF_A_LIST = 2
_NEXT_DIGIT = str.maketrans("0123456789", "1234567890")


def mutants(observed: Observed) -> Iterator[tuple[str, Observed]]:
    """Each with what was done to it."""
    result, data = observed.result, observed.data
    if result is None or observed.is_tool_error:
        yield "a success", structs.replace(observed, result={"content": []}, error=None)
        return
    if observed.method == "tools/call":
        yield "an error", structs.replace(observed, result=result | {"isError": True})
    else:
        yield "an error", structs.replace(observed, result=None, error={"code": -32603, "message": "Failed"})
    is_only_the_data = data is result or (data is not UNSET and same(parsed(observed.text), data))
    if observed.text and not is_only_the_data:
        yield "another text", structs.replace(observed, result=_with_text(result, _other_text(observed.text)))
    if observed.method.endswith("/list"):  # what each item says of itself is for `mcprig diff` to watch
        lists = (key for key, value in result.items() if value and isinstance(value, list))
        yield from (
            (f"$.{key} emptied", structs.replace(observed, result=result | {key: []})) for key in lists
        )
        return
    for what, other in () if data is UNSET else _variants(data, (), data is result):
        changed = dict(other) if data is result else _with_data(result, other, is_only_the_data)
        yield what, structs.replace(observed, result=changed)


def _variants(value: Any, path: Path, is_whole: bool = False) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        keys = [key for key in value if not (is_whole and key in ENVELOPE)]
        for key in keys:
            yield (
                f"{json_path((*path, key))} dropped",
                {name: each for name, each in value.items() if name != key},
            )
            yield from ((what, value | {key: other}) for what, other in _variants(value[key], (*path, key)))
    elif isinstance(value, list):
        yield from [(f"{json_path(path)} emptied", [])] if value else ()
        for at, member in enumerate(value[:_ITEMS_OF_A_LIST]):
            yield from (
                (what, [*value[:at], other, *value[at + 1 :]])
                for what, other in _variants(member, (*path, at))
            )
    elif value is not None:
        other = (
            not value
            if isinstance(value, bool)
            else _other_text(value)
            if isinstance(value, str)
            else value + 1
        )
        yield from [(f"{json_path(path)} changed", other)] if other != value else ()


def _other_text(text: str) -> str:
    """Of the same shape, so that only a check of the value notices."""
    other = codecs.encode(text, "rot13").translate(_NEXT_DIGIT)
    return other if other != text else "x" * max(1, len(text))


def _with_data(result: JsonObject, data: Any, in_the_text_too: bool) -> JsonObject:
    if in_the_text_too:
        result = _with_text(result, json.dumps(data, ensure_ascii=False))
    return result | ({"structuredContent": data} if "structuredContent" in result else {})


def _with_text(result: JsonObject, text: str) -> JsonObject:
    """In the first block that has one. The others lose theirs."""
    texts = iter([text])

    def changed(block: Any) -> Any:
        if isinstance(block, dict) and "text" in block:
            return block | {"text": next(texts, "")}
        return (
            block | {"resource": changed(block["resource"])}
            if isinstance(block, dict) and "resource" in block
            else block
        )

    lists = (key for key in ("content", "contents") if isinstance(result.get(key), list))
    return result | {key: list(map(changed, result[key])) for key in lists}
