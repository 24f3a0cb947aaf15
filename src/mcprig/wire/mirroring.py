"""Copies a request's method, subject and annotated arguments to its HTTP headers."""

from functools import lru_cache
from typing import Any

from mcprig.core.catalog import Catalog, ListKind
from mcprig.core.jsonvalue import JsonObject, as_object, as_text
from mcprig.core.protocol import META_VERSION, SUBJECT_PARAM
from mcprig.core.tasks import EXTENSION_METHODS
from mcprig.schemas.walk import Location
from mcprig.wire.headers import (
    ANNOTATION,
    METHOD,
    NAME,
    VERSION,
    annotated,
    annotation_faults,
    as_written,
    header_value,
)
from mcprig.wire.transport import HttpOptions

_NAME_PARAM = SUBJECT_PARAM | dict.fromkeys(EXTENSION_METHODS, "taskId")


class HeaderMirror:
    """Remembers which arguments of each tool are mirrored, since finding them takes longer than a call."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._tools: dict[str, JsonObject] = {}
        self._mirrored: dict[str, list[tuple[str, Location]]] = {}

    def options(self, method: str, params: JsonObject, revision: str) -> HttpOptions:
        version = as_text(as_object(params.get("_meta")).get(META_VERSION)) or revision
        subject = params.get(_NAME_PARAM.get(method, ""))
        subject = None if subject is None else as_written(subject)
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
            places = [] if any(annotation_faults(tool)) else annotated(tool)
            self._mirrored[name] = [(f"Mcp-Param-{schema[ANNOTATION]}", at[1::2]) for at, schema in places]
        return self._mirrored.get(name)


@lru_cache(maxsize=128)
def _options(version: str, method: str, subject: str | None) -> HttpOptions:
    name = {} if subject is None else {NAME: header_value(subject)}
    return HttpOptions(headers={VERSION: version, METHOD: header_value(method)} | name)


def _value_at(path: Location, value: Any) -> Any:
    for name in path:
        value = as_object(value).get(str(name))
    return value
