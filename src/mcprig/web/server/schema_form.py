"""Builds a form from a tool's inputSchema, and parses the arguments that were typed into it."""

from typing import Any

import msgspec
from msgspec import UNSET, Struct

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import (
    JsonObject,
    as_list,
    as_object,
    as_text,
    as_words,
    compact,
    objects_in,
    pretty,
)
from mcprig.schemas.arguments import parse_arguments
from mcprig.schemas.walk import possible_types


class FormField(Struct, kw_only=True):
    name: str
    kind: str = "text"  # or number, choice or json
    types: str = ""
    description: str = ""
    is_required: bool = False
    hint: str = ""
    choices: dict[str, str] = {}  # from each choice's JSON to its label

    def text_of(self, arguments: JsonObject) -> str:
        if (value := arguments.get(self.name, UNSET)) is UNSET:
            return ""
        return {"choice": compact, "json": pretty}.get(self.kind, as_words)(value)


def fields_of(schema: JsonObject) -> list[FormField]:
    required = as_list(schema.get("required"))
    properties = as_object(schema.get("properties"))
    return [_field(name, as_object(node), schema, name in required) for name, node in properties.items()]


def arguments_from(schema: JsonObject, texts: list[str]) -> JsonObject:
    """An empty field is left out, unless it is a required text."""
    arguments: JsonObject = {}
    for field, text in zip(fields_of(schema), texts, strict=True):
        if field.kind == "text" and (text or field.is_required):
            arguments |= parse_arguments({field.name: text}, schema)
        elif text.strip():
            arguments[field.name] = json_in(text, field.name)
    return arguments


def json_in(text: str, what: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        reason = str(error).removeprefix("JSON is malformed: ")
        raise UsageError(f"{what} is not valid JSON: {reason}") from None


def _field(name: str, node: JsonObject, root: JsonObject, is_required: bool) -> FormField:
    types, variants = possible_types(node, root) - {"null"}, [node, *objects_in(node.get("anyOf"))]
    definitions = as_object(root.get("$defs")) | as_object(root.get("definitions"))
    references = [as_text(variant.get("$ref")).rpartition("/")[2] for variant in variants]
    variants += [as_object(definitions.get(reference)) for reference in references]
    values = [value for variant in variants for value in as_list(variant.get("enum"))]
    if not values and types == {"boolean"}:
        values = [True, False]
    is_number = types and types <= {"integer", "number"}
    label = as_words if all(isinstance(each, str) for each in values) else compact
    return FormField(
        name=name,
        kind="choice" if values else "number" if is_number else "text" if "string" in types else "json",
        types=" or ".join(sorted(types)),
        description=as_text(node.get("description")),
        is_required=is_required,
        hint="" if node.get("default") is None else as_words(node["default"]),
        choices={compact(value): label(value) for value in values},
    )
