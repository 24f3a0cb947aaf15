"""Says in MCP Workbench's assertions what stayed the same in a few results."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mcprig.core.catalog import ListKind
from mcprig.core.jsonvalue import JsonObject, as_object, objects_in
from mcprig.core.secrets import MASK
from mcprig.drafting.stability import StableExpectations, ValuePath
from mcprig.matchers import Observed
from mcprig.matchers.observed import parse_json_or_unset

_MAX_BLOCKS = 5


def value_assertions(results: Sequence[Observed], stability: StableExpectations) -> list[JsonObject]:
    assertions = []
    for path, value in stability.values_in(list(map(_data, results))):
        if written := _path(path):
            assertions.append({"kind": "equals", "path": written, "value": value})
    texts = [dict(_texts(each)) for each in results]
    for place in [place for place in texts[0] if all(place in each for each in texts)][:_MAX_BLOCKS]:
        assertions += _text_assertions(place, [each[place] for each in texts], stability)
    return assertions


def name_assertions(kind: ListKind, names: Iterable[str]) -> list[JsonObject]:
    """Workbench's `contains` would also take a longer name."""
    path = f"$.{kind.field}[*].{kind.key}"
    return [
        {"kind": "jsonpath", "path": path, "matches": f"^{re.escape(name)}$"}
        for name in names
        if MASK not in name
    ]


def _data(observed: Observed) -> JsonObject:
    """The parts of a result that are not text."""
    result = observed.result or {}
    if observed.method == "prompts/get":
        return {"messages": [{"role": each.get("role")} for each in objects_in(result.get("messages"))]}
    return {"structuredContent": result.get("structuredContent", {})}


def _texts(observed: Observed) -> Iterator[tuple[str, str]]:
    """Each text of a result, with its path."""
    form = {"prompts/get": "$.messages[{}].content", "resources/read": "$.contents[{}]"}
    for index, block in enumerate(observed.blocks):
        place = form.get(observed.method, "$.content[{}]").format(index)
        if resource := as_object(block.get("resource")):
            place, block = f"{place}.resource", resource
        if isinstance(block.get("text"), str):
            yield f"{place}.text", block["text"]


def _text_assertions(path: str, texts: list[str], stability: StableExpectations) -> Iterator[JsonObject]:
    data = list(map(parse_json_or_unset, texts))
    is_json = isinstance(data[0], dict | list)
    if stability.is_stable_text(texts) and (not is_json or stability.is_stable_data(data)):
        yield {"kind": "equals", "path": path, "value": texts[0]}
    elif is_json:  # Workbench has no path into a text
        patterns = (_pattern(where[-1], value, texts[0]) for where, value in stability.values_in(data))
        for pattern in dict.fromkeys(patterns):
            if all(re.search(pattern, text) for text in texts):
                yield {"kind": "jsonpath", "path": path, "matches": pattern}
    elif line := stability.stable_line(texts):
        yield {"kind": "contains", "path": path, "value": line}


def _pattern(key: str | int, value: Any, text: str) -> str:
    def spelt(value: Any) -> str:
        return re.escape(json.dumps(value, ensure_ascii=text.isascii()))

    before = rf"{spelt(key)}\s*:" if isinstance(key, str) else r"[\[,]"
    return rf"{before}\s*{spelt(value)}\s*[,}}\]]"


def _path(path: ValuePath) -> str | None:
    """None if Workbench's syntax cannot spell one of its keys."""
    if any(isinstance(part, str) and not re.fullmatch(r"[^.\[\]*]+", part) for part in path):
        return None
    return "$." + ".".join(map(str, path))
