"""Makes an answer the last page, since the same one is given every time."""

import re
from typing import Any

from msgspec import UNSET

from mcprig.core.jsonvalue import JsonObject, as_list, as_object
from mcprig.upstream.openapi.dialect import ApiSchemas

# These match a name in lower case, without its punctuation.
_MORE = re.compile(
    r"(?:has|is)?(?:more(?:[a-z]+s|data|available)?|next(?:page)?|truncated)|incompleteresults"
)
_LAST = re.compile(r"(?:is)?last(?:page)?|endofstream")
_NEXT = re.compile(
    r"(?:odata)?next(?:page|pages|results?|records?|batch|continuation)?"
    r"(?:token|cursor|link|url|uri|href|offset|marker|key|id|number|start|index)?"
    r"|(?:continuation|pagination|page)(?:token|cursor)|(?:after|end)(?:cursor|url)|lastevaluatedkey|scrollid"
)
_NEXT_AT_THE_TOP = re.compile(
    r"cursor|marker|after|continue|continuation"
)  # in an item, they mean other things
_PAGES = re.compile(r"totalpages|pagecount|lastpage|num(?:berof)?pages|pages")
_TOTAL = re.compile(r"total(?:count|results|items|size|entries|records|elements)")
_POSITION = re.compile(r"page(?:number|num|no)?|offset|skip|start(?:at|index)")


def is_later_page(query: list[tuple[str, str]]) -> bool:
    """Some clients read on until a page is empty."""
    return any(
        _POSITION.fullmatch(_plain(key)) and text.isdigit() and text.lstrip("0") not in ("", "1")
        for key, text in query
    )


def emptied(schemas: ApiSchemas, schema: Any, value: Any) -> Any:
    """Returns the page without its items, if its schema allows that."""
    key = _only_list(as_object(value))
    empty = [] if isinstance(value, list) else value if key is None else value | {key: []}
    return value if schemas.violation(schema, empty) and not schemas.violation(schema, value) else empty


def as_last_page(schemas: ApiSchemas, nodes: list[Any], value: Any, is_item: bool = False) -> Any:
    """`nodes` are the schemas that the value may have."""
    if not isinstance(value, dict | list):
        return value
    shapes = [shape for node in nodes for shape in schemas.shapes(node)]
    if isinstance(value, list):
        items = _distinct([shape.get("items") for shape in shapes])
        kept = (item for item in value if as_object(item).get("rel") != "next")
        return [as_last_page(schemas, items, item, True) for item in kept]
    result = {}
    for key, member in value.items():
        own = _distinct(
            [
                as_object(shape.get("properties")).get(key, shape.get("additionalProperties"))
                for shape in shapes
            ]
        )
        for ending in _endings(_plain(key), member, value, is_item):
            if ending is UNSET and not any(key in as_list(shape.get("required")) for shape in shapes):
                break
            if ending is not UNSET and not any(schemas.violation(node, ending) for node in own):
                result[key] = ending
                break
        else:
            result[key] = as_last_page(schemas, own, member, is_item)
    return result


def _endings(name: str, member: Any, holder: JsonObject, is_item: bool) -> list[Any]:
    """Returns what may replace a property, the best first. UNSET leaves it out."""
    if isinstance(member, bool):
        is_last = _LAST.fullmatch(name) or (name == "done" and "records" in holder)
        return [False] if _MORE.fullmatch(name) else [True] if is_last and not is_item else []
    if member is None:
        return []
    if _NEXT.fullmatch(name) or (
        not is_item and isinstance(member, str) and _NEXT_AT_THE_TOP.fullmatch(name)
    ):
        is_a_step = isinstance(member, dict | list) and is_item  # such as a workflow's next node
        return [] if is_a_step else [None, UNSET, "", 0, {}]
    if name == "offset" and isinstance(member, str) and not is_item and _only_list(holder):
        return [UNSET, None, ""]
    if type(member) is not int or is_item:
        return []
    is_total = _TOTAL.fullmatch(name) or (
        name == "total" and any(_POSITION.fullmatch(_plain(key)) for key in holder)
    )
    if is_total and (key := _only_list(holder)):
        return [len(holder[key])]
    return [1] if _PAGES.fullmatch(name) and (name != "pages" or "page" in holder) else []


def _only_list(holder: JsonObject) -> str | None:
    keys = [key for key, member in holder.items() if isinstance(member, list)]
    return keys[0] if len(keys) == 1 else None


def _distinct(nodes: list[Any]) -> list[Any]:
    return list({id(node): node for node in nodes if as_object(node)}.values())


def _plain(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())
