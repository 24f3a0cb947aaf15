"""Hands each request of the client to its method, and answers it. All of it runs on the portal's loop."""

import asyncio
import os
from collections.abc import Coroutine
from inspect import iscoroutine
from typing import Any

import msgspec
from msgspec import Raw, Struct

from mcprig.bridge.channel import Channel
from mcprig.bridge.failures import error_object
from mcprig.bridge.methods import method_named
from mcprig.bridge.scopes import FileScope
from mcprig.core.jsonvalue import JsonObject, compact, load_json
from mcprig.core.protocol import ErrorCode
from mcprig.core.version import VERSION

BRIDGE_VERSION = 3  # it changes with any method's params or result


class Surroundings(Struct):
    """The engine outlives a test, which may change its variables or its folder before it starts something."""

    cwd: str
    env: dict[str, str]
    is_debugged: bool

    def apply(self, scope: FileScope) -> None:
        scope.is_debugged = self.is_debugged
        os.chdir(self.cwd)
        for name in os.environ.keys() - self.env.keys():
            del os.environ[name]
        os.environ.update({name: value for name, value in self.env.items() if name and "=" not in name})


class BridgeParams(Struct):
    scope: str = ""  # names the test file
    surroundings: Surroundings | None = None
    arguments: Raw = Raw(b"{}")  # the method's own


class BridgeMessage(Struct):
    id: int | str | None = None
    method: str | None = None  # a response has none
    params: BridgeParams = msgspec.field(default_factory=BridgeParams)
    result: Any = None
    error: JsonObject | None = None


_decode = msgspec.json.Decoder(BridgeMessage).decode


class Dispatcher:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._scopes: dict[str, FileScope] = {}
        self._closing: set[asyncio.Task[None]] = set()

    def receive(self, line: bytes) -> None:
        try:  # JSON.stringify writes half a surrogate pair as an escape, which msgspec refuses
            message = _decode(compact(load_json(line)) if b"\\ud" in line else line)
        except (ValueError, RecursionError) as error:
            refusal = {"code": ErrorCode.PARSE_ERROR, "message": f"that is no message of the bridge: {error}"}
            self._channel.send({"id": None, "error": refusal})
            return
        try:
            if message.method is None:
                self._channel.receive_response(message.id, message.result, message.error)
            else:
                self._start(message, message.method)
        except Exception as error:
            self._answer(message, error=error_object(error))

    async def close(self) -> None:
        await asyncio.gather(*self._closing, *(scope.close() for scope in self._scopes.values()))

    def _start(self, request: BridgeMessage, method: str) -> None:
        params = request.params
        if (scope := self._scopes.get(params.scope)) is None:
            scope = self._scopes[params.scope] = FileScope(self._channel)
        if params.surroundings:
            params.surroundings.apply(scope)
        if method == "initialize":
            self._answer(request, result={"bridge": BRIDGE_VERSION, "version": VERSION})
        elif method == "close":
            del self._scopes[params.scope]
            self._closing.add(task := asyncio.create_task(self._finish(request, scope, scope.close())))
            task.add_done_callback(self._closing.discard)
        elif iscoroutine(result := method_named(method)(scope, params.arguments)):
            scope.tasks[request.id] = asyncio.create_task(self._finish(request, scope, result))
        else:
            self._answer(request, result=result)

    async def _finish(self, request: BridgeMessage, scope: FileScope, work: Coroutine[Any, Any, Any]) -> None:
        try:
            self._answer(request, result=await work)
        except (Exception, asyncio.CancelledError) as error:
            self._answer(request, error=error_object(error))
        finally:
            scope.tasks.pop(request.id, None)

    def _answer(self, request: BridgeMessage, **outcome: Any) -> None:
        if request.id is not None:
            self._channel.send({"id": request.id, **outcome})
