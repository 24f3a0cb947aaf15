"""The HTTP headers that mirror a request's body, from 2026-07-28 on."""

import re
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from mcprig.core.jsonvalue import JsonObject, as_object, as_text, compact, is_integer, json_path
from mcprig.core.protocol import META_VERSION, SUBJECT_PARAM
from mcprig.core.text import quote
from mcprig.schemas.walk import Location, declared_types, subschemas

VERSION = "MCP-Protocol-Version"
SESSION = "Mcp-Session-Id"
METHOD = "Mcp-Method"
NAME = "Mcp-Name"
TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_ANNOTATION = "x-mcp-header"


def wrapped(text: str) -> str:
    return f"=?base64?{b64encode(text.encode()).decode()}?="


def header_value(value: Any) -> str:
    text = value if isinstance(value, str) else compact(int(value) if is_integer(value) else value)
    looks_wrapped = text.lower().startswith("=?base64?") and text.endswith("?=")
    is_plain = text.isascii() and text.isprintable() and text == text.strip()
    return text if is_plain and not looks_wrapped else wrapped(text)


def mirror(method: str, params: JsonObject, tool: JsonObject | None) -> dict[str, str | None]:
    headers: dict[str, str | None] = {METHOD: header_value(method)}
    if version := as_text(as_object(params.get("_meta")).get(META_VERSION)):
        headers[VERSION] = version
    if (subject := params.get(SUBJECT_PARAM.get(method, ""))) is not None:
        headers[NAME] = header_value(subject)
    if tool and not any(annotation_faults(tool)):
        for location, schema in _annotated(tool):
            value: Any = params.get("arguments")
            for name in location[1::2]:
                value = as_object(value).get(str(name))
            if value is not None:
                headers[f"Mcp-Param-{schema[_ANNOTATION]}"] = header_value(value)
    return headers


def annotation_faults(tool: JsonObject) -> Iterator[str]:
    """What is wrong with a tool's `x-mcp-header` annotations. An HTTP client must drop such a tool."""
    seen = set()
    for location, schema in _annotated(tool):
        name = schema[_ANNOTATION]
        where = f"{_ANNOTATION} {quote(name)} at {json_path(location)}"
        types = set(declared_types(schema)) - {"null"}
        if not TOKEN.fullmatch(as_text(name)):
            yield f"{where} is not a header name"
        elif name.lower() in seen:
            yield f"{where} is used twice"
        elif not location or any(keyword != "properties" for keyword in location[::2]):
            yield f"{where} is not reached through properties alone"
        elif not types or not types <= {"string", "integer", "boolean"}:
            yield f"{where} is not on a string, an integer or a boolean"
        seen.add(as_text(name).lower())


def _annotated(tool: JsonObject) -> list[tuple[Location, JsonObject]]:
    return [(place, schema) for place, schema in subschemas(tool.get("inputSchema")) if _ANNOTATION in schema]
