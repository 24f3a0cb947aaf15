"""A server.json, which describes a server to the MCP registry."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text
from mcprig.core.packages import Ecosystem

JsonPlace = tuple[str | int, ...]
TEMPLATE_VARIABLE = re.compile(r"\{([^{}]+)\}")


class ListedPackage(NamedTuple):
    place: JsonPlace
    entry: JsonObject

    @property
    def kind(self) -> str:
        return as_text(self.entry.get("registryType"))

    @property
    def ecosystem(self) -> Ecosystem | None:
        """None if mcprig cannot build a package of its kind."""
        return next((each for each in Ecosystem if each == self.kind), None)

    @property
    def identifier(self) -> str:
        return as_text(self.entry.get("identifier"))

    @property
    def transport(self) -> JsonObject:
        return as_object(self.entry.get("transport"))

    def inputs(self, field: str) -> Iterator[tuple[JsonPlace, JsonObject]]:
        return placed(self.entry, self.place, field)


class ServerJson(Struct, kw_only=True):
    file: str
    document: JsonObject
    lines: dict[JsonPlace, int]
    versions_set_by: str | None = None  # a workflow or script that writes its versions at a release

    @property
    def packages(self) -> list[ListedPackage]:
        return [ListedPackage(*each) for each in placed(self.document, (), "packages")]

    def line_of(self, place: JsonPlace) -> int:
        """That of the nearest thing which is there."""
        return next((self.lines[place[:n]] for n in range(len(place), 0, -1) if place[:n] in self.lines), 1)


def unfilled_in(field: JsonObject) -> list[str]:
    """What looks like a variable in an input's value, and is not among its `variables`."""
    names = re.findall(r"\{([A-Za-z_][\w-]*)\}", as_text(field.get("value")))
    return [name for name in names if name not in as_object(field.get("variables"))]


def placed(parent: JsonObject, place: JsonPlace, field: str) -> Iterator[tuple[JsonPlace, JsonObject]]:
    """The objects in a list, each with its place."""
    for index, each in enumerate(as_list(parent.get(field))):
        if isinstance(each, dict):
            yield (*place, field, index), each
