"""Hands each request of the client to its function, and answers it. All of it runs on the portal's loop.

The method `clients/call` is the function `call` in the module `clients`. It takes the file's scope, and the
request's params by name.
"""

import asyncio
import os
from collections.abc import Callable, Coroutine, Mapping
from functools import cache
from importlib import import_module
from inspect import Parameter, iscoroutine, signature
from typing import Any

import msgspec

from mcprig.bridge.channel import Channel
from mcprig.bridge.failures import error_object
from mcprig.bridge.scopes import FileScope
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, load_json
from mcprig.core.protocol import ErrorCode
from mcprig.core.version import VERSION
from mcprig.testing.targets import require_known

BRIDGE_VERSION = 1  # it changes with any method's params or result
_MODULES = ("arguments", "clients", "evals", "expectations", "files", "hosts", "relay", "runs", "servers")


class Dispatcher:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._scopes: dict[str, FileScope] = {}

    def receive(self, line: bytes) -> None:
        try:
            message = load_json(line)
            is_request = "method" in message.keys()  # noqa: SIM118  # only an object has keys
        except (ValueError, AttributeError, RecursionError):
            error = {"code": ErrorCode.PARSE_ERROR, "message": "that is no JSON-RPC message"}
            return self._channel.send({"id": None, "error": error})
        if not is_request:
            return self._channel.receive_response(message)
        try:
            return self._start(message)
        except Exception as error:
            return self._answer(message, error=error_object(error))

    async def close(self) -> None:
        await asyncio.gather(*(scope.close() for scope in self._scopes.values()))

    def _start(self, request: JsonObject) -> None:
        method, params = request["method"], request.get("params", {})
        if method == "initialize":
            return self._answer(request, result={"bridge": BRIDGE_VERSION, "version": VERSION})
        name = params.pop("scope", "")
        if (scope := self._scopes.get(name)) is None:
            scope = self._scopes[name] = FileScope(self._channel)
        if surroundings := params.pop("surroundings", None):
            _adopt(scope, **surroundings)
        if method == "close":
            del self._scopes[name]
            asyncio.create_task(self._finish(request, scope.close()))  # noqa: RUF006  # its servers hold it
        elif iscoroutine(result := _call(method, scope, params)):
            task = scope.tasks[request["id"]] = asyncio.create_task(self._finish(request, result))
            task.add_done_callback(lambda _: scope.tasks.pop(request["id"]))
        else:
            self._answer(request, result=result)
        return None

    async def _finish(self, request: JsonObject, work: Coroutine[Any, Any, Any]) -> None:
        try:
            self._answer(request, result=await work)
        except (Exception, asyncio.CancelledError) as error:
            self._answer(request, error=error_object(error))

    def _answer(self, request: JsonObject, **outcome: Any) -> None:
        if "id" in request:
            self._channel.send({"id": request["id"], **outcome})


@cache
def _function(method: str) -> tuple[Callable[..., Any], Mapping[str, Parameter]]:
    module, _, name = method.partition("/")
    if module not in _MODULES or name not in (found := import_module(f"mcprig.bridge.{module}")).METHODS:
        raise UsageError(f"the bridge has no method {method!r}")
    function = getattr(found, name)
    return function, dict(list(signature(function).parameters.items())[1:])


def _call(method: str, scope: FileScope, params: JsonObject) -> Any:
    """Most params come from a test as they are, and JavaScript has checked no type."""
    function, parameters = _function(method)
    require_known(params, list(parameters), "argument")
    for name, parameter in parameters.items():
        if name in params:
            try:
                params[name] = msgspec.convert(params[name], parameter.annotation)
            except msgspec.ValidationError as error:
                raise UsageError(f"`{name}` is not valid: {error}") from None
        elif parameter.default is Parameter.empty:
            raise UsageError(f"`{name}` is missing, or undefined")
    return function(scope, **params)


def _adopt(scope: FileScope, cwd: str, env: dict[str, str], is_debugged: bool) -> None:
    """The engine outlives a test, which may change its variables or its folder before it starts something."""
    scope.is_debugged = is_debugged
    os.chdir(cwd)
    for name in os.environ.keys() - env.keys():
        del os.environ[name]
    os.environ.update({name: value for name, value in env.items() if os.environ.get(name) != value})
