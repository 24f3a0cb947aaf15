"""What a server lists, each with the schema of its arguments."""

from contextlib import suppress

from msgspec import Struct
from uritemplate import URITemplate

from mcprig.core.apps import view_uri
from mcprig.core.catalog import ListKind, is_read_only
from mcprig.core.documents import Inspection
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, objects_in
from mcprig.schemas.tokens import tool_tokens
from mcprig.web.routing import NotFound

VERBS = {"tools": "call", "resources": "read", "prompts": "prompt"}


class CatalogItem(Struct):
    name: str
    definition: JsonObject
    schema: JsonObject  # of its arguments

    @property
    def description(self) -> str:
        return as_text(self.definition.get("description"))

    @property
    def tokens(self) -> int:
        return tool_tokens(self.definition)

    @property
    def has_app(self) -> bool:
        return view_uri(self.definition) is not None

    @property
    def is_read_only(self) -> bool:
        return is_read_only(self.definition)

    def uri_with(self, variables: JsonObject) -> str:
        try:
            return URITemplate(self.name).expand(variables) if "uriTemplate" in self.definition else self.name
        except (ValueError, TypeError) as error:
            raise UsageError(f"the template cannot be filled in: {error}") from None


def items_of(catalog: Inspection, kind: str) -> dict[str, CatalogItem]:
    items = []
    if kind == "tools":
        for tool in catalog.tools:
            items.append(CatalogItem(ListKind.TOOLS.name_of(tool), tool, as_object(tool.get("inputSchema"))))
    elif kind == "prompts":
        for prompt in catalog.prompts:
            items.append(CatalogItem(as_text(prompt.get("name")), prompt, _prompt_schema(prompt)))
    elif kind == "resources":
        items = [CatalogItem(as_text(resource.get("uri")), resource, {}) for resource in catalog.resources]
        for template in catalog.resource_templates:
            uri = as_text(template.get("uriTemplate"))
            items.append(CatalogItem(uri, template, _template_schema(uri)))
    else:
        raise NotFound("There is no such page.")
    return {item.name: item for item in items}


def _prompt_schema(prompt: JsonObject) -> JsonObject:
    arguments = objects_in(prompt.get("arguments"))
    return {
        "properties": {
            as_text(each.get("name")): {"type": "string", "description": each.get("description")}
            for each in arguments
        },
        "required": [each.get("name") for each in arguments if each.get("required")],
    }


def _template_schema(uri: str) -> JsonObject:
    """A variable in a query may be left out, and one with `*` is a list."""
    properties, required = {}, []
    with suppress(ValueError):  # reading it says what is wrong
        for expression in URITemplate(uri).variables:
            for name, options in expression.variables:
                text = {"type": "string"}
                properties[name] = {"type": "array", "items": text} if options["explode"] else text
                required += [name] if expression.operator.value in ("", "+") else []
    return {"properties": properties, "required": required}
