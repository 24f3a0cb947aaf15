"""The fields of a server.json, with the limits of its schema of 2025-12-11."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from mcprig.core.errors import did_you_mean
from mcprig.core.finding import Level
from mcprig.core.server_json import JsonPlace
from mcprig.core.text import quote
from mcprig.schemas.validate import fits_format

_NOUNS = {str: "a string", bool: "true or false", list: "a list", dict: "an object"}


class FieldLimits(NamedTuple):
    type: type = str
    is_required: bool = False
    lengths: tuple[int, int] | None = None
    choices: tuple[str, ...] = ()
    form: tuple[str, str] | None = None  # a regular expression, and the same in words
    is_uri: bool = False
    each: "FieldLimits | None" = None  # of a list's items, or an object's values
    members: "dict[str, FieldLimits] | None" = None
    needs: dict[str, tuple[str, ...]] = {}  # by the object's `type`: one of these members must be there


def _object(members: dict[str, FieldLimits], **others: Any) -> FieldLimits:
    return FieldLimits(dict, members=members, **others)


def _list(each: FieldLimits) -> FieldLimits:
    return FieldLimits(list, each=each)


_TEXT, _REQUIRED, _SWITCH, _URI = (
    FieldLimits(),
    FieldLimits(str, True),
    FieldLimits(bool),
    FieldLimits(is_uri=True),
)
_INPUT = dict.fromkeys(("description", "value", "default", "placeholder"), _TEXT) | {
    "isRequired": _SWITCH,
    "isSecret": _SWITCH,
    "choices": _list(_TEXT),
    "format": FieldLimits(choices=("string", "number", "boolean", "filepath")),
}
_VARIABLES = {"variables": FieldLimits(dict, each=_object(_INPUT))}
_NAMED_INPUTS = _list(_object(_INPUT | _VARIABLES | {"name": _REQUIRED}))
_ARGUMENT = {
    "type": FieldLimits(str, True, choices=("positional", "named")),
    "name": _TEXT,
    "valueHint": _TEXT,
    "isRepeated": _SWITCH,
}
_ARGUMENTS = _list(
    _object(_INPUT | _VARIABLES | _ARGUMENT, needs={"positional": ("value", "valueHint"), "named": ("name",)})
)
_OVER_HTTP: dict[str, tuple[str, ...]] = {"streamable-http": ("url",), "sse": ("url",)}
_ADDRESS = {"url": FieldLimits(form=(r"https?://\S+", "an http or https URL")), "headers": _NAMED_INPUTS}
_TRANSPORT = _ADDRESS | {"type": FieldLimits(str, True, choices=("stdio", *_OVER_HTTP))}
_REMOTE = _ADDRESS | _VARIABLES | {"type": FieldLimits(str, True, choices=tuple(_OVER_HTTP))}
_PACKAGE = {
    "registryType": _REQUIRED,
    "registryBaseUrl": _URI,
    "identifier": _REQUIRED,
    "version": FieldLimits(lengths=(1, 255)),
    "fileSha256": FieldLimits(form=("[a-f0-9]{64}", "64 hexadecimal digits in lower case")),
    "runtimeHint": _TEXT,
    "transport": _object(_TRANSPORT, is_required=True, needs=_OVER_HTTP),
    "runtimeArguments": _ARGUMENTS,
    "packageArguments": _ARGUMENTS,
    "environmentVariables": _NAMED_INPUTS,
}
_ICON = {
    "src": FieldLimits(str, True, (0, 255), is_uri=True),
    "mimeType": FieldLimits(
        choices=tuple(f"image/{each}" for each in ("png", "jpeg", "jpg", "svg+xml", "webp"))
    ),
    "sizes": _list(FieldLimits(form=(r"\d+x\d+|any", 'a size such as "48x48", or "any"'))),
    "theme": FieldLimits(choices=("light", "dark")),
}
_REPOSITORY = {
    "url": FieldLimits(str, True, is_uri=True),
    "source": _REQUIRED,
    "id": _TEXT,
    "subfolder": _TEXT,
}
PUBLISHERS_META = "io.modelcontextprotocol.registry/publisher-provided"
SERVER = _object(
    {
        "$schema": _URI,
        "name": FieldLimits(str, True, (3, 200)),
        "title": FieldLimits(lengths=(1, 100)),
        "description": FieldLimits(str, True, (1, 100)),
        "version": FieldLimits(str, True, (1, 255)),
        "websiteUrl": _URI,
        "repository": _object(_REPOSITORY),
        "icons": _list(_object(_ICON)),
        "packages": _list(_object(_PACKAGE)),
        "remotes": _list(_object(_REMOTE, needs=_OVER_HTTP)),
        "_meta": _object({PUBLISHERS_META: FieldLimits(dict)}),
    }
)
Misfit = tuple[JsonPlace, str, Level]


def misfits(value: Any, shape: FieldLimits = SERVER, place: JsonPlace = ()) -> Iterator[Misfit]:
    if not isinstance(value, shape.type):
        yield place, f"it must be {_NOUNS[shape.type]}", Level.ERROR
    elif isinstance(value, str):
        yield from ((place, message, Level.ERROR) for message in _text_misfits(value, shape))
    elif shape.members is not None:
        yield from _member_misfits(value, shape, place)
    elif shape.each:
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):  # type: ignore[arg-type]
            yield from misfits(each, shape.each, (*place, key))


def _text_misfits(text: str, shape: FieldLimits) -> Iterator[str]:
    if shape.lengths and not shape.lengths[0] <= len(text) <= shape.lengths[1]:
        yield f"it has {len(text):,} characters, and may have {shape.lengths[0]} to {shape.lengths[1]}"
    elif shape.choices and text not in shape.choices:
        yield f"it is {quote(text)}, and must be one of {', '.join(shape.choices)}"
    elif shape.form and not re.fullmatch(shape.form[0], text):
        yield f"it must be {shape.form[1]}"
    elif shape.is_uri and not (text.isascii() and fits_format(text, "uri")):
        yield "it must be a whole URL, with its scheme"


def _member_misfits(value: Any, shape: FieldLimits, place: JsonPlace) -> Iterator[Misfit]:
    assert shape.members is not None
    spelled = set(value)
    for key, member in value.items():
        camel = re.sub(r"(?<=.)_(.)", lambda found: found[1].upper(), key)
        if key in shape.members:
            yield from misfits(member, shape.members[key], (*place, key))
        elif camel in shape.members:
            spelled.add(camel)
            yield (*place, key), f"snake_case is of an old schema: write {camel}", Level.ERROR
        else:
            hint = did_you_mean(key, shape.members.keys() - value.keys())
            yield (
                (*place, key),
                f"the registry has no such field, and drops or refuses it.{hint}",
                Level.WARNING,
            )
    for key, member in shape.members.items():
        if member.is_required and key not in spelled:
            yield (*place, key), "it is missing", Level.ERROR
    if (needed := shape.needs.get(str(value.get("type")))) and spelled.isdisjoint(needed):
        yield place, f"with the type {value['type']}, it needs {' or '.join(needed)}", Level.ERROR
