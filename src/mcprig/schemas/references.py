"""Finds references in a schema that form a loop, or that expand too far to validate."""

from graphlib import CycleError, TopologicalSorter

from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject
from mcprig.schemas.walk import IN_PLACE, Location, children, resolve

_MAX_EXPANDED_SIZE = 100_000
_MAX_CHAIN_LENGTH = 200


class ReferenceAnalysis(Struct, frozen=True):
    loop: Location | None = None  # a reference that leads back to itself without entering the value
    too_complex: bool = False


def analyze(root: JsonObject, nodes: list[tuple[Location, JsonObject]]) -> ReferenceAnalysis:
    """Follows the references and keywords that apply to the same value as their parent."""
    if not any("$ref" in schema for _, schema in nodes):
        return ReferenceAnalysis()
    applies: dict[int, list[int]] = {}
    pending = [schema for _, schema in nodes]
    for schema in pending:
        if id(schema) in applies:
            continue
        inner = [child for step, child in children(schema) if step[0] in IN_PLACE]
        if isinstance(target := resolve(root, schema.get("$ref")), dict):
            inner.append(target)
        applies[id(schema)] = [id(child) for child in inner]
        pending.extend(inner)  # a reference can point outside the places where schemas usually are
    size: dict[int, int] = {}
    chain: dict[int, int] = {}
    try:
        for node in TopologicalSorter(applies).static_order():
            size[node] = 1 + sum(size[child] for child in applies[node])
            chain[node] = max((1 + chain[child] for child in applies[node]), default=0)
            if size[node] > _MAX_EXPANDED_SIZE or chain[node] > _MAX_CHAIN_LENGTH:
                return ReferenceAnalysis(too_complex=True)
    except CycleError as error:
        members = set(error.args[1])
        locations = (location for location, schema in nodes if id(schema) in members and "$ref" in schema)
        return ReferenceAnalysis(loop=next(locations, ()))
    return ReferenceAnalysis()
