"""The HTTP headers that mirror a request's body, from 2026-07-28 on."""

import re
from base64 import b64encode
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from mcprig.core.catalog import Catalog, ListKind
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, compact, is_integer, json_path
from mcprig.core.protocol import META_VERSION, SUBJECT_PARAM
from mcprig.core.text import quote
from mcprig.schemas.walk import Location, declared_types, subschemas
from mcprig.wire.transport import HttpOptions

VERSION = "MCP-Protocol-Version"
SESSION = "Mcp-Session-Id"
METHOD = "Mcp-Method"
NAME = "Mcp-Name"
TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_ANNOTATION = "x-mcp-header"


def wrapped(text: str) -> str:
    return f"=?base64?{b64encode(text.encode()).decode()}?="


def header_value(value: Any) -> str:
    text = _as_written(value)
    looks_wrapped = text.lower().startswith("=?base64?") and text.endswith("?=")
    is_plain = text.isascii() and text.isprintable() and text == text.strip()
    return text if is_plain and not looks_wrapped else wrapped(text)


class HeaderMirror:
    """Remembers which arguments of each tool are mirrored, since finding them takes longer than a call."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._tools: dict[str, JsonObject] = {}
        self._mirrored: dict[str, list[tuple[str, Location]]] = {}

    def options(self, method: str, params: JsonObject, revision: str) -> HttpOptions:
        version = as_text(as_object(params.get("_meta")).get(META_VERSION)) or revision
        subject = params.get(SUBJECT_PARAM.get(method, ""))
        subject = None if subject is None else _as_written(subject)
        options = _options(version, method, subject)
        if method == "tools/call" and subject and (mirrored := self._arguments_of(subject)):
            values = ((name, _value_at(path, params.get("arguments"))) for name, path in mirrored)
            given = {name: header_value(value) for name, value in values if value is not None}
            return HttpOptions(headers={**options.headers, **given})
        return options

    def _arguments_of(self, name: str) -> list[tuple[str, Location]] | None:
        tools = self._catalog.named(ListKind.TOOLS)
        if tools is not self._tools:  # they were listed anew
            self._tools, self._mirrored = tools, {}
        if name not in self._mirrored and (tool := tools.get(name)):
            annotated = [] if any(annotation_faults(tool)) else _annotated(tool)
            self._mirrored[name] = [
                (f"Mcp-Param-{schema[_ANNOTATION]}", at[1::2]) for at, schema in annotated
            ]
        return self._mirrored.get(name)


@lru_cache(maxsize=128)
def _options(version: str, method: str, subject: str | None) -> HttpOptions:
    name = {} if subject is None else {NAME: header_value(subject)}
    return HttpOptions(headers={VERSION: version, METHOD: header_value(method)} | name)


def _as_written(value: Any) -> str:
    return value if isinstance(value, str) else compact(int(value) if is_integer(value) else value)


def _value_at(path: Location, value: Any) -> Any:
    for name in path:
        value = as_object(value).get(str(name))
    return value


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
