"""A parsed spec file, which makes errors that point at its lines."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.jsonvalue import JsonObject, as_list, value_at
from mcprig.specs.files import parse_json, read_text, without_json_comments
from mcprig.specs.lines import LineFinder, Place
from mcprig.specs.yaml_text import load_yaml, load_yaml_as_typed

T = TypeVar("T")
# msgspec gives the location only at the end of its message, after a key or value that may hold anything.
_PLACE = re.compile(r" - at (?:`key` in )?`(\$[^`]*)`\Z")
_UNKNOWN = re.compile(r"unknown field `(.*)`", re.DOTALL)
_JSON_OUTPUT = re.compile(r'\s*\{\s*"format":\s*\d+,\s*"kind":')
_TYPE_NAMES = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a mapping",
    "null": "nothing",
}


class SpecSource:
    def __init__(
        self,
        path: Path,
        description: str = "a spec: a mapping with `server` and `tests`",
        text: str | None = None,
    ) -> None:
        """If `text` is given, the file is not read, and `path` only names and locates it."""
        self.path = path
        self.text = read_text(path) if text is None else text.removeprefix("\ufeff").replace("\r\n", "\n")
        self.uncommented = without_json_comments(self.text)
        # Our `--json` output holds a server's text, and YAML refuses some JSON, such as a long key.
        is_json_output = _JSON_OUTPUT.match(self.uncommented)
        document = parse_json(self.text, path) if is_json_output else load_yaml(self.uncommented, path)
        if not isinstance(document, dict):
            raise UsageError(f"it is not {description}", str(path), 1)
        self.document: JsonObject = document

    @cached_property
    def as_typed(self) -> JsonObject:
        """The document, with each number whose spelling it has lost as text."""
        return load_yaml_as_typed(self.uncommented, self.path) or self.document

    @cached_property
    def lines(self) -> LineFinder:
        return LineFinder(self.uncommented, len(as_list(self.document.get("tests"))))

    def error(self, message: str, place: Place) -> UsageError:
        return UsageError(message, str(self.path), self.lines.of(place))

    def raise_first(self, problems: Iterable[tuple[Place, str]], place: Place) -> None:
        """Raises an error for the first problem, if any. Its location is relative to `place`."""
        if first := next(iter(problems), None):
            raise self.error(first[1], (*place, *first[0]))

    def convert(self, value: Any, shape: type[T], place: Place = ()) -> T:
        try:
            return msgspec.convert(value, shape)
        except msgspec.ValidationError as error:
            message, *location = _PLACE.split(str(error))
        inner, inner_type = _locate("".join(location), value, inspect.type_info(shape), message)
        name = next((f"`{key}`" for key in reversed((*place, *inner)) if isinstance(key, str)), "the spec")
        if unknown := _UNKNOWN.search(message):
            fields = inner_type.fields if isinstance(inner_type, inspect.StructType) else ()
            known = [field.encode_name for field in fields]
            hint = did_you_mean(unknown[1], known) or f" The keys here are: {', '.join(known)}."
            if unknown[1] == "<<":
                hint = " YAML 1.2 has no merge keys. Use an alias for a whole value, or `cases`."
            raise self.error(f"unknown key {unknown[1]!r}.{hint}", (*place, *inner, unknown[1]))
        raise self.error(_reworded(message, name, inner_type), (*place, *inner))


def _reworded(message: str, name: str, shape: inspect.Type | None) -> str:
    if missing := re.search(r"missing required field (`.*`)", message):
        return f"{name} needs the key {missing[1]}"
    if "of length >= 1" in message:
        return f"{name} is empty, so it would do or check nothing"
    if isinstance(shape, inspect.LiteralType) and (given := re.search(r"enum value (.*)", message)):
        choices = list(map(str, shape.values))
        hint = did_you_mean(given[1].strip("'"), choices) or f" Use one of: {', '.join(choices)}."
        return f"{name} cannot be {given[1]}.{hint}"
    if types := re.fullmatch(r"Expected `(.*)`, got `(.*)`", message):
        wanted = " or ".join(_TYPE_NAMES.get(word, word) for word in types[1].split(" | ") if word != "null")
        if types[2] == "float" and "int" in types[1].split(" | ") and "str" not in types[1]:
            return f"{name} takes {wanted}, with no decimal point."
        hint = " Put it in quotes." if "str" in types[1] and types[2] in ("int", "float", "bool") else ""
        if types[2] == "null":
            hint = " Give it a value, or take the key out."
        return f"{name} takes {wanted}, not {_TYPE_NAMES.get(types[2], types[2])}.{hint}"
    return f"{name}: {message[0].lower()}{message[1:].replace('`', '')}"


def _locate(
    location: str, value: Any, shape: inspect.Type | None, message: str
) -> tuple[list[str | int], inspect.Type | None]:
    """Returns the keys that lead to msgspec's location, and the type there.

    msgspec writes every key of a mapping as `[...]`, so such a key has to be guessed.
    """
    keys: list[str | int] = []
    steps = re.findall(r"\.(\w+)|\[(\d+)\]|\[\.\.\.\]", location)
    for field, index in steps:
        shape = narrowed(shape, value)
        key: str | int
        if isinstance(shape, inspect.StructType):
            key, shape = field, next((each.type for each in shape.fields if each.encode_name == field), None)
        elif isinstance(shape, inspect.DictType) and isinstance(value, dict) and value:
            unknown = _UNKNOWN.search(message)
            candidates = (
                name for name, member in value.items() if unknown and repr(unknown[1]) in repr(member)
            )
            key, shape = next(candidates, next(iter(value))), shape.value_type
            if not unknown and len(value) > 1:
                return keys, None
        else:
            key, shape = int(index) if index else field, getattr(shape, "item_type", None)
        if value_at(value, (key,)) is msgspec.UNSET:  # a mapping's key is only a guess
            return keys, None
        keys.append(key)
        value = value[key]
    return keys, narrowed(shape, value)


def narrowed(shape: inspect.Type | None, value: Any) -> inspect.Type | None:
    """Returns the member of a union that `value` was read as."""
    while isinstance(shape, inspect.Metadata):
        shape = shape.type
    if not isinstance(shape, inspect.UnionType):
        return shape
    kinds: tuple[type, ...] = (inspect.ListType,) if isinstance(value, list) else (inspect.LiteralType,)
    if isinstance(value, dict):
        kinds = (inspect.StructType, inspect.DictType)
    return next((member for each in shape.types if isinstance(member := narrowed(each, value), kinds)), None)
