"""A document's operations, with their references followed."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from mcprig.core.jsonvalue import JsonObject, as_list, as_object
from mcprig.schemas.walk import resolve

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
_MAX_HOPS = 50


def followed(root: JsonObject, node: Any) -> JsonObject:
    """Returns what a chain of references ends at. A key beside a reference wins."""
    result = as_object(node)
    for _ in range(_MAX_HOPS):
        if "$ref" not in result:
            break
        beside = dict(result)
        result = as_object(resolve(root, beside.pop("$ref"))) | beside
    return result


class ApiOperation:
    def __init__(self, root: JsonObject, path: str, method: str, item: JsonObject) -> None:
        self.root = root
        self.path = path
        self.method = method.upper()
        self.name = f"{self.method} {path}"
        self.source: JsonObject = item[method]
        self.servers = as_list(self.source.get("servers")) or as_list(item.get("servers"))
        self._item = item

    @cached_property
    def parameters(self) -> list[JsonObject]:
        """The operation's own replace those of its path."""
        listed = (*as_list(self._item.get("parameters")), *as_list(self.source.get("parameters")))
        found = (followed(self.root, each) for each in listed)
        return list({(str(each.get("in")), str(each.get("name"))): each for each in found}.values())

    @cached_property
    def body(self) -> JsonObject:
        return followed(self.root, self.source.get("requestBody"))


def operations_in(root: JsonObject) -> Iterator[ApiOperation]:
    for path, written in as_object(root.get("paths")).items():
        item = {} if path.startswith("x-") else followed(root, written)
        yield from (ApiOperation(root, path, key, item) for key in METHODS if isinstance(item.get(key), dict))
