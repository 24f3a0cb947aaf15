"""A client's target and options, as the Python API takes them. On the bridge, times are in milliseconds."""

import re
from functools import partial
from pathlib import Path
from typing import Any, cast

import msgspec

from mcprig.bridge.relay import RelayedTransport
from mcprig.bridge.scopes import FileScope
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.target import PORT, Readiness, ServerFlags, ServerObject, is_url
from mcprig.testing.targets import (
    ConnectOptions,
    ListeningServer,
    command_from,
    require_known,
    require_positive,
)

_DEBUGGING_SECONDS = 86_400  # a breakpoint is no hang
_HANDLERS = ("roots", "sampling", "elicitation")
# The Python API checks the others itself.
_TYPES: dict[str, Any] = {
    **dict.fromkeys(("env", "headers"), dict[str, str]),
    **dict.fromkeys(("inheritEnv", "sandbox", "apps", "strict"), bool),
    **dict.fromkeys(("cwd", "transport", "proxy", "caCert", "protocol"), str),
    "auth": str | dict[str, str | list[str]],
    "ignore": str | list[str],
}


def camel_case(name: str) -> str:
    return re.sub(r"_([a-z])", lambda found: found[1].upper(), name)


def snake_case(name: str) -> str:
    return re.sub(r"[A-Z]", lambda found: f"_{found[0].lower()}", name)


def in_seconds(name: str, milliseconds: Any) -> float | None:
    require_positive(name, milliseconds)
    return None if milliseconds is None else float(milliseconds) / 1000


def target_from(scope: FileScope, given: JsonObject) -> Any:
    if "running" in given:
        return scope.find(given["running"], ListeningServer)  # type: ignore[type-abstract]
    if "serve" in given:
        transport = partial(RelayedTransport, scope, given["serve"])
        return ServerObject(label=given["label"], new_transport=transport)
    command, url = given.get("command"), given.get("url")
    if isinstance(command, str) and is_url(command):
        command, url = None, command
    if not (words := command_from(command or ())):
        if url is None:
            raise UsageError("the command is empty")
        return ServerFlags(url=url)
    return ServerFlags(command=words, url=url and url.replace(PORT, "0"), ready=url and Readiness())


def options_from(scope: FileScope, target: Any, given: JsonObject) -> ConnectOptions:
    require_known(given, list(map(camel_case, ConnectOptions.__annotations__)), "option")
    for name in given.keys() & _TYPES.keys():
        try:
            msgspec.convert(given[name], _TYPES[name])
        except msgspec.ValidationError as error:
            raise UsageError(f"the option {name} is not valid: {error}") from None
    options = {snake_case(name): value for name, value in given.items()}
    for name in ("timeout", "startup_timeout"):
        if name in options:
            options[name] = in_seconds(camel_case(name), options[name])
    if scope.is_debugged:
        options["timeout"] = _DEBUGGING_SECONDS
    if isinstance(auth := options.get("auth"), dict):
        options["auth"] = {snake_case(name): value for name, value in auth.items()}
    for name in _HANDLERS:
        if isinstance(handler := options.get(name), dict) and "$callback" in handler:
            options[name] = partial(scope.channel.call, handler["$callback"])
    if isinstance(target, ServerFlags) and target.command:  # it may be started again, from another folder
        options["cwd"] = Path(options.get("cwd", "")).absolute()
    return cast(ConnectOptions, options)
