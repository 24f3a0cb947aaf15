"""Reads a document's schemas as JSON Schema 2020-12, for requests or for answers."""

import re
from itertools import islice
from typing import Any

from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, compact, is_number
from mcprig.schemas.examples import without
from mcprig.schemas.merging import merged
from mcprig.schemas.validate import DRAFT_2020, Schema
from mcprig.schemas.walk import (
    ANNOTATIONS,
    COMBINATORS,
    KEYWORDS,
    children,
    declared_types,
    has_possible_type,
    resolve,
)

UNIONS = ("oneOf", "anyOf")
_TYPES = {"object", "array", "string", "integer", "number", "boolean", "null"}
_CONSTRAINTS = KEYWORDS - ANNOTATIONS - {"$dynamicRef"}
_MAX_PARTS = 200


class ApiSchemas:
    """For requests the reading is lenient: a `oneOf` may overlap, and a part of an `allOf` is open."""

    def __init__(self, root: JsonObject, *, for_requests: bool) -> None:
        self._root = root
        self._for_requests = for_requests
        self._hiding = "readOnly" if for_requests else "writeOnly"
        self._has_siblings = str(root.get("openapi")).startswith("3.1")  # 3.0 ignores what is beside a $ref
        self._flat: dict[int, tuple[Any, JsonObject]] = {}  # holding the node keeps its id its own
        self._compiled: dict[str, Schema | None] = {}

    def flat(self, node: Any) -> JsonObject:
        """Returns the schema merged with what its `$ref` and `allOf` name. That is approximate."""
        if not isinstance(node, dict):
            return {}
        if id(node) not in self._flat:
            self._flat[id(node)] = node, merged({}, *self._parts(node))
        return self._flat[id(node)][1]

    def _parts(self, node: JsonObject) -> list[JsonObject]:
        nodes, parts = [node], []
        for each in nodes:
            part = self._mended(each)
            parts.append(without(part, "$ref", "allOf"))
            for inner in (resolve(self._root, part.get("$ref")), *as_list(part.get("allOf"))):
                if isinstance(inner, dict) and len(nodes) < _MAX_PARTS and all(inner is not n for n in nodes):
                    nodes.append(inner)
        return parts

    def shapes(self, node: Any, depth: int = 3) -> list[JsonObject]:
        """Returns one flat schema for each branch of the schema's unions."""
        shape = self.flat(node)
        union = next((key for key in UNIONS if as_list(shape.get(key))), None)
        if union is None or not depth:
            return [shape]
        rest = without(shape, union)
        found = (each for branch in shape[union] for each in self.shapes(branch, depth - 1))
        return [merged(rest, each) for each in islice(found, _MAX_PARTS)]

    def is_hidden(self, node: Any) -> bool:
        """Whether a property is only sent in the other direction."""
        return self.flat(node).get(self._hiding) is True

    def violation(self, node: Any, value: Any, *, formats: bool = False) -> str | None:
        schema = self.compiled(node)
        return schema.violation(value, formats=formats) if schema else None

    def compiled(self, node: Any) -> Schema | None:
        """Returns None for a schema that is too broken to check anything with."""
        try:
            key = compact({name: value for name, value in as_object(node).items() if name not in ANNOTATIONS})
            if key not in self._compiled:
                schema = Schema(self._standalone(as_object(node)), (DRAFT_2020,)).checkable
                self._compiled[key] = None if schema.problem else schema
        except RecursionError:
            return None
        return self._compiled[key]

    def _standalone(self, top: JsonObject) -> JsonObject:
        """Returns a copy that holds all that it refers to."""
        wanted: list[tuple[str, frozenset[str], bool]] = []
        numbers: dict[tuple[str, frozenset[str], bool], int] = {}

        def convert(source: Any, hidden: frozenset[str] = frozenset(), is_part: bool = False) -> Any:
            if not isinstance(source, dict):
                return source is not False
            mended = self._mended(source)
            node = {key: value for key, value in mended.items() if key in _CONSTRAINTS}
            # One part may require a property that another part hides.
            properties = as_object(self.flat(source).get("properties")) if "$ref" not in node else {}
            hidden |= {name for name, member in properties.items() if self.is_hidden(member)}
            if "required" in node:
                node["required"] = [name for name in node["required"] if name not in hidden]
            is_shared = is_part or len(as_list(node.get("allOf"))) + ("properties" in node) > 1
            is_joined = is_shared or node.keys() & {"$ref", *COMBINATORS}
            if self._for_requests and is_joined and node.get("additionalProperties") is False:
                del node["additionalProperties"]
            if isinstance(reference := node.pop("$ref", None), str):
                if (key := (reference, hidden, is_part)) not in numbers:
                    numbers[key] = len(wanted)
                    wanted.append(key)
                node["$ref"] = f"#/$defs/{numbers[key]}"
            inner = list(children(node))
            for keyword in {step[0] for step, _ in inner}:
                node[str(keyword)] = node[str(keyword)].copy()
            for (keyword, *at), child in inner:
                holder: Any = node[str(keyword)] if at else node
                holder[at[0] if at else keyword] = (
                    convert(child, hidden, is_shared) if keyword in COMBINATORS else convert(child)
                )
            if self._for_requests and "oneOf" in node:
                node["allOf"] = [*node.get("allOf", []), {"anyOf": node.pop("oneOf")}]
            if mended.get("nullable") is True and node.keys() & {"$ref", "enum", *COMBINATORS}:
                return {"if": {"type": "null"}, "else": node}
            return node

        result: JsonObject = convert(top)
        # The list grows while it is read.
        targets = [convert(resolve(self._root, ref), hidden, is_part) for ref, hidden, is_part in wanted]
        return result | {"$defs": {str(number): target for number, target in enumerate(targets)}}

    def _mended(self, source: JsonObject) -> JsonObject:
        """Rewrites one level: the keywords of 3.0, and common slips."""
        if "$ref" in source and not self._has_siblings:
            return {key: value for key, value in source.items() if key == "$ref" or key not in _CONSTRAINTS}
        node = without(source, "type", "required")
        types = [name for name in declared_types(source) if name in _TYPES]
        listed = [value for value in as_list(node.get("enum")) if value is not None]
        if types and all(has_possible_type(value, {"type": types}, {}) for value in listed):
            node["type"] = list(dict.fromkeys(types + ["null"] * (node.get("nullable") is True)))
        if required := [str(name) for name in as_list(source.get("required"))]:
            node["required"] = list(dict.fromkeys(required))
        if re.fullmatch(r"/.*/[gimsu]*", as_text(node.get("pattern"))):  # JavaScript's slashes
            del node["pattern"]
        for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
            if isinstance(node.get(flag), bool) and node.pop(flag) and is_number(node.get(bound)):
                node[flag] = node.pop(bound)
        return without(node, *(key for key in ("enum", *COMBINATORS) if not as_list(node.get(key))))
