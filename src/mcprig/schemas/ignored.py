"""Finds what a validator would silently ignore in a schema that a user wrote to check something."""

import re
from collections.abc import Iterator
from typing import Any, get_args

from mcprig.core.errors import did_you_mean
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text
from mcprig.core.steps import JsonType
from mcprig.schemas.walk import ANNOTATIONS, KEYWORDS, Location, declared_types, subschemas

_KEYWORDS_OF_TYPE = {
    "string": "minLength maxLength pattern",
    "number": "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
    "array": "items prefixItems contains minItems maxItems uniqueItems",
    "object": "properties patternProperties additionalProperties required minProperties maxProperties",
}
_APPLIES_TO = {keyword: name for name, keywords in _KEYWORDS_OF_TYPE.items() for keyword in keywords.split()}
_NEEDS = {"then": "if", "else": "if", "minContains": "contains", "maxContains": "contains"}
_SINCE_2019 = {
    *("prefixItems", "dependentRequired", "dependentSchemas", "minContains", "maxContains"),
    *("unevaluatedItems", "unevaluatedProperties"),
}
_FORMATS = ("date-time", "date", "time", "duration", "email", "hostname", "ipv4", "ipv6", "uri", "uuid")
_FORMAT_MEANT = {name.replace("-", ""): name for name in _FORMATS} | {"url": "uri", "guid": "uuid"}


def ignored_parts(root: JsonObject) -> Iterator[tuple[Location, str]]:
    """Yields the place of each part, and a message."""
    is_old_draft = "draft-0" in as_text(root.get("$schema"))
    for location, node in subschemas(root):
        for key, value in node.items():
            if reason := _why_ignored(key, value, node) or (is_old_draft and _why_too_new(key, node)):
                yield (*location, key), reason
    if not _constrains(root):
        yield (
            (),
            "any data fits this schema, so it checks nothing. Give it `type`, `required` or `properties`.",
        )


def _why_ignored(key: str, value: Any, node: JsonObject) -> str | None:
    if key not in KEYWORDS or (key == "id" and not isinstance(value, str)):
        hint = did_you_mean(key, KEYWORDS - {key}, closeness=0.8)
        if _looks_like_a_property(key, value):
            hint += " A property's schema goes under `properties`."
        return f"{key!r} is no JSON Schema keyword, so it checks nothing.{hint}" if hint else None
    types = {"number" if name == "integer" else name for name in declared_types(node)}
    if key in _APPLIES_TO and types and _APPLIES_TO[key] not in types:
        return f"`{key}` applies only to the type {_APPLIES_TO[key]}, so here it checks nothing"
    if key in _NEEDS and _NEEDS[key] not in node:
        return f"`{key}` checks nothing without `{_NEEDS[key]}`"
    if key == "if" and not node.keys() & {"then", "else"}:
        return "`if` checks nothing without `then` or `else`"
    meant = _FORMAT_MEANT.get(re.sub(r"[-_ ]", "", as_text(value)).lower()) if key == "format" else None
    if meant not in (None, value):
        return f"{value!r} is no format, so it checks nothing. Did you mean {meant!r}?"
    return None


def _why_too_new(key: str, node: JsonObject) -> str | None:
    if key in _SINCE_2019 or ("$ref" in node and key in KEYWORDS - ANNOTATIONS - {"$ref"}):
        return f"the draft under `$schema` ignores `{key}` here. Take `$schema` out."
    return None


def _looks_like_a_property(key: str, value: Any) -> bool:
    """Any other unknown key may be a tool's annotation, in a schema that was copied."""
    is_schema = value in get_args(JsonType) or as_object(value).keys() & KEYWORDS - ANNOTATIONS
    return bool(is_schema) and not key.startswith("x-")


def _constrains(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return schema is False
    return any(_keyword_constrains(key, value) for key, value in schema.items())


def _keyword_constrains(key: str, value: Any) -> bool:
    if key in ("properties", "patternProperties"):
        return any(map(_constrains, as_object(value).values()))
    if key in ("allOf", "anyOf"):
        return (any if key == "allOf" else all)(map(_constrains, as_list(value)))
    if key in ("items", "additionalProperties") and not isinstance(value, list):
        return _constrains(value)
    is_neutral = (key == "required" and not value) or (re.fullmatch(r"min[A-Z]\w+", key) and value == 0)
    return key in KEYWORDS - ANNOTATIONS and not is_neutral
