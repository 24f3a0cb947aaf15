"""What a package's program is started with: by the user's flags, or by an entry of its server.json."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, digest
from mcprig.core.server_json import TEMPLATE_VARIABLE, ListedPackage, unfilled_in
from mcprig.core.target import PORT, Endpoint

_ALL_INTERFACES = re.compile(r"(?<![\d.])0\.0\.0\.0(?![\d.])")
_HARMLESS_RUNTIME_ARGUMENTS = {"-y", "--yes", "-q", "--quiet"}
_MADE_UP = {
    r"url|uri|endpoint": "https://made-up.invalid",
    r"host(?:name)?|domain": "made-up.invalid",
    r"e?mail": "someone@made-up.invalid",
    r"port": "1",
}


class Invocation(Struct, kw_only=True):
    """The user's --env is laid over it."""

    program: str | None = None
    arguments: list[str] = []
    env: dict[str, str] = {}
    url: str | None = None  # where it serves, if it does so over HTTP
    transport: str | None = None
    headers: list[str] = []
    made_up: list[str] = []  # what a user would have supplied
    obstacle: str | None = None  # why it cannot be started here


class EntryReader:
    """Fills in an entry as a host does whose user gives only what is required."""

    def __init__(self, listed: ListedPackage, given: dict[str, str], folder: Path) -> None:
        """`given` are the user's variables, and `folder` stands in for any path."""
        self._listed, self._given, self._folder = listed, given, folder
        self._url = as_text(listed.transport.get("url"))
        port = re.match(r"\w+://[^/]*:\{([^{}]+)\}", self._url)
        self._values = dict(given) | ({port[1]: PORT} if port and port[1] not in given else {})
        self._made_up: list[str] = []

    def invocation(self, programs: Collection[str], arguments: Collection[str]) -> Invocation:
        """The user's `arguments`, if there are any, take the place of the entry's."""
        listed, result = self._listed, Invocation()
        for _, variable in listed.inputs("environmentVariables"):
            name = as_text(variable.get("name"))
            if re.fullmatch(r"[^=\0]+", name) and (value := self._value_of(variable, name)) is not None:
                result.env[name] = value
        own = (word for _, each in listed.inputs("packageArguments") for word in self._words_of(each))
        result.arguments = list(arguments or own)
        runtime = [word for _, each in listed.inputs("runtimeArguments") for word in self._words_of(each)]
        result.program = next((word for word in reversed(runtime) if word in programs), None)
        if any(word.partition("=")[0] not in _HARMLESS_RUNTIME_ARGUMENTS for word in runtime):
            self._made_up.append("what its runtimeArguments do")
        if (kind := listed.transport.get("type")) != "stdio":
            self._serve_over_http(result, "sse" if kind == "sse" else "http")
        result.made_up = self._made_up
        return result

    def _serve_over_http(self, result: Invocation, transport: str) -> None:
        url = TEMPLATE_VARIABLE.sub(lambda found: self._values.get(found[1], found[0]), self._url)
        result.url, result.transport = _ALL_INTERFACES.sub("127.0.0.1", url).replace(PORT, "0"), transport
        try:
            is_local = Endpoint(url=result.url).is_loopback and urlsplit(result.url).port is not None
        except ValueError:
            is_local = False
        if not (is_local and result.url.startswith("http://")):
            result.obstacle = "its transport is neither stdio nor plain HTTP on a port of this machine"
        for header in map(as_object, as_list(self._listed.transport.get("headers"))):
            if (value := self._value_of(header, name := as_text(header.get("name")))) is not None:
                result.headers.append(f"{name}: {value}")

    def _words_of(self, argument: JsonObject) -> Iterator[str]:
        flag = as_text(argument.get("name")) if argument.get("type") == "named" else ""
        is_switch = flag and "value" not in argument and argument.get("format") == "boolean"
        if flag in _HARMLESS_RUNTIME_ARGUMENTS or is_switch:
            yield from [flag] * (argument.get("default") == "true" or argument.get("isRequired") is True)
        elif (value := self._value_of(argument, flag, as_text(argument.get("valueHint")))) is not None:
            yield from filter(None, [flag, value])

    def _value_of(self, field: JsonObject, *names: str) -> str | None:
        """None if it is left out."""
        names = tuple(filter(None, names))
        value = next((self._values[name] for name in names if name in self._values), None)
        if value is None and isinstance(field.get("value"), str) and not unfilled_in(field):
            value = self._filled(field)
        elif value is None and field.get("default") not in (None, ""):
            value = as_text(field["default"]) or None
        is_in_url = any(f"{{{name}}}" in self._url for name in names)
        if value is None and (field.get("isRequired") is True or is_in_url):
            value = self._make_up(field, names[0] if names else "an argument", is_in_url)
        if value is not None:
            value = _ALL_INTERFACES.sub("127.0.0.1", value.replace("\0", ""))
            self._values |= dict.fromkeys(names, value)
        return value

    def _filled(self, field: JsonObject) -> str | None:
        variables, values = as_object(field.get("variables")), {}
        for name in TEMPLATE_VARIABLE.findall(field["value"]):
            if name in variables:
                needed = {"isRequired": True} if field.get("isRequired") is True else {}
                inner = {**as_object(variables[name]), **needed, "variables": {}}
                if (value := self._value_of(inner, name)) is None:
                    return None
                values[name] = value
        return TEMPLATE_VARIABLE.sub(lambda found: values.get(found[1], found[0]), field["value"])

    def _make_up(self, field: JsonObject, name: str, is_in_url: bool) -> str:
        """No placeholder is used, since one may name a real service."""
        if choices := [each for each in as_list(field.get("choices")) if isinstance(each, str)]:
            return choices[0]
        if is_in_url and "host" in name.lower():
            return "127.0.0.1"
        self._made_up.append(name)
        by_name = (
            value for word, value in _MADE_UP.items() if re.search(rf"(?i)(?<![a-z])(?:{word})$", name)
        )
        by_format = {"number": "1", "boolean": "false", "filepath": str(self._folder)}
        return by_format.get(as_text(field.get("format"))) or next(by_name, digest(name) * 2)
