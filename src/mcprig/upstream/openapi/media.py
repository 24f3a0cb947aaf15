"""Chooses among the media types that a document offers."""

import re
from collections.abc import Collection

from mcprig.core.jsonvalue import JsonObject, as_object

JSON = "application/json"


def content_of(holder: JsonObject) -> dict[str, JsonObject]:
    """Returns the `content` of a body, response or parameter, by media types without their parameters."""
    content: dict[str, JsonObject] = {}
    for name, media in as_object(holder.get("content")).items():
        content.setdefault(_bare(name), as_object(media))
    return content


def is_json(media_type: str) -> bool:
    return media_type.endswith(("/json", "+json"))


def accepted_as(sent: str, offered: Collection[str]) -> str | None:
    """Returns the offered type that covers a request's."""
    alike = [name for name in offered if is_json(name) and is_json(sent)]
    # Documents say octet-stream for an upload of any kind.
    wide = (f"{sent.partition('/')[0]}/*", "*/*", "application/octet-stream")
    return next((name for name in (sent, *alike, *wide) if name in offered), None)


def preferred(accept: str, offered: Collection[str]) -> str:
    """Returns the offered type that suits an Accept header best, and JSON where that leaves a choice."""
    choices = sorted(offered, key=lambda name: (name != JSON, not is_json(name), name != "*/*"))
    weights = {_bare(part): _weight(part) for part in accept.split(",")}

    def rank(name: str) -> tuple[float, int]:
        ranges = (name, f"{name.partition('/')[0]}/*", "*/*")
        return next(((weights[each], -at) for at, each in enumerate(ranges) if each in weights), (1e-9, 0))

    return max(choices, key=rank)


def _weight(part: str) -> float:
    found = re.search(r";\s*q=(\d(?:\.\d*)?)", part)
    return float(found[1]) if found else 1.0


def _bare(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()
