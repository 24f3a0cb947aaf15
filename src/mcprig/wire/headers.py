"""The HTTP headers that mirror a request's body, from 2026-07-28 on."""

import re
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from mcprig.core.jsonvalue import JsonObject, as_text, compact, is_integer, json_path
from mcprig.core.text import quote
from mcprig.schemas.walk import Location, declared_types, subschemas

VERSION = "MCP-Protocol-Version"
SESSION = "Mcp-Session-Id"
METHOD = "Mcp-Method"
NAME = "Mcp-Name"
TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
ANNOTATION = "x-mcp-header"


def wrapped(text: str) -> str:
    return f"=?base64?{b64encode(text.encode()).decode()}?="


def header_value(value: Any) -> str:
    text = as_written(value)
    looks_wrapped = text.lower().startswith("=?base64?") and text.endswith("?=")
    is_plain = text.isascii() and text.isprintable() and text == text.strip()
    return text if is_plain and not looks_wrapped else wrapped(text)


def as_written(value: Any) -> str:
    return value if isinstance(value, str) else compact(int(value) if is_integer(value) else value)


def annotation_faults(tool: JsonObject) -> Iterator[str]:
    """What is wrong with a tool's `x-mcp-header` annotations. An HTTP client must drop such a tool."""
    seen = set()
    for location, schema in annotated(tool):
        name = schema[ANNOTATION]
        where = f"{ANNOTATION} {quote(name)} at {json_path(location)}"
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


def annotated(tool: JsonObject) -> list[tuple[Location, JsonObject]]:
    return [(place, schema) for place, schema in subschemas(tool.get("inputSchema")) if ANNOTATION in schema]
