"""Walks a schema that may be malformed."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from mcprig.core.jsonvalue import JsonObject, as_list, as_object

Location = tuple[str | int, ...]

COMBINATORS = ("allOf", "anyOf", "oneOf")
# Keywords whose subschemas apply to the same value as the schema that holds them.
IN_PLACE = frozenset({*COMBINATORS, "not", "if", "then", "else", "dependentSchemas", "dependencies"})
_BY_NAME = frozenset(
    {"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
)
_NESTING = (
    IN_PLACE
    | _BY_NAME
    | {"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "contentSchema"}
    | {"additionalProperties", "unevaluatedProperties", "propertyNames"}
)
# Keywords that no value can break.
ANNOTATIONS = frozenset(
    {"title", "description", "default", "example", "examples", "deprecated", "readOnly", "writeOnly", "id"}
    | {"$schema", "$id", "$anchor", "$comment", "$dynamicAnchor", "$defs", "definitions"}
    | {"contentEncoding", "contentMediaType", "contentSchema"}
)
KEYWORDS = (
    _NESTING
    | {"type", "enum", "const", "required", "dependentRequired"}
    | {"pattern", "format", "multipleOf", "uniqueItems"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
    | {f"{end}{what}" for end in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")}
    | {"$ref", "$dynamicRef"}
    | ANNOTATIONS
)


def children(schema: JsonObject) -> Iterator[tuple[Location, JsonObject]]:
    for keyword, value in schema.items():
        if keyword not in _NESTING:
            continue
        if keyword in _BY_NAME or isinstance(value, list):
            members = enumerate(value) if isinstance(value, list) else as_object(value).items()
            yield from (((keyword, key), member) for key, member in members if isinstance(member, dict))
        elif isinstance(value, dict):
            yield (keyword,), value


def subschemas(root: Any) -> list[tuple[Location, JsonObject]]:
    """Returns `root` and every schema inside it, the outermost first. References are not followed."""
    found: list[tuple[Location, JsonObject]] = [((), root)] if isinstance(root, dict) else []
    for location, schema in found:
        found.extend((location + step, child) for step, child in children(schema))
    return found


def resolve(root: JsonObject, reference: Any) -> Any:
    """Returns what a `#/…` reference points at, or None."""
    if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
        return None
    node: Any = root
    for token in unquote(reference).split("/")[1:]:
        if isinstance(node, list):
            node = dict(zip(map(str, range(len(node))), node, strict=True))
        node = as_object(node).get(token.replace("~1", "/").replace("~0", "~"))
    return node


def declared_types(schema: JsonObject) -> list[str]:
    declared = schema.get("type")
    return [name for name in as_list(declared) or [declared] if isinstance(name, str)]


def possible_types(schema: Any, root: JsonObject, depth: int = 4) -> set[str]:
    """Returns the types that a schema names, also through references and unions. Empty means any."""
    schema = as_object(schema)
    if types := declared_types(schema):
        return set(types)
    if "const" in schema or "enum" in schema:
        return {_TYPE_NAMES[type(value)] for value in as_list(schema.get("enum", [schema.get("const")]))}
    if not depth:
        return set()
    branches = [branch for keyword in COMBINATORS for branch in as_list(schema.get(keyword))[:16]]
    if "$ref" in schema:
        branches.append(resolve(root, schema["$ref"]))
    branch_types = [possible_types(branch, root, depth - 1) for branch in branches]
    return set().union(*branch_types) if all(branch_types) else set()


def has_possible_type(value: Any, schema: Any, root: JsonObject) -> bool:
    """Integers and other numbers count as one type. A value that is not plain JSON may be of any."""
    types, name = possible_types(schema, root), _TYPE_NAMES.get(type(value))
    numbers = {"integer", "number"}
    return not (types and name) or bool(types & (numbers if name in numbers else {name}))


_TYPE_NAMES: dict[type, str] = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
