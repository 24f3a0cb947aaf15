"""JSON-RPC messages to the client, one a line, and the answers to those that are requests."""

import asyncio
from contextlib import suppress
from itertools import count
from typing import Any, BinaryIO

import msgspec

from mcprig.core.jsonvalue import JsonObject


class CallbackFailed(Exception):
    """A function of the client's has thrown. The client keeps the exception, under `key`."""

    def __init__(self, key: str) -> None:
        super().__init__("the client's function has thrown")
        self.key = key


class Channel:
    def __init__(self, output: BinaryIO) -> None:
        self._output = output
        self._ids = count(1)
        self._awaited: dict[object, asyncio.Future[Any]] = {}

    def send(self, message: JsonObject) -> None:
        line = msgspec.json.encode({"jsonrpc": "2.0", **message}) + b"\n"
        with suppress(OSError):  # the client has gone, which the end of stdin shows too
            self._output.write(line)
            self._output.flush()

    def notify(self, callback: str, *arguments: Any) -> None:
        """Calls a function that the client has given, and does not wait for it."""
        self.send({"method": "callback", "params": {"callback": callback, "arguments": arguments}})

    async def call(self, callback: str, *arguments: Any) -> Any:
        number = next(self._ids)
        self._awaited[number] = asyncio.get_running_loop().create_future()
        params = {"callback": callback, "arguments": arguments}
        self.send({"id": number, "method": "callback", "params": params})
        try:
            return await self._awaited[number]
        finally:
            del self._awaited[number]

    def receive_response(self, number: object, result: Any, error: JsonObject | None) -> None:
        if (awaited := self._awaited.get(number)) is None or awaited.done():
            return
        if error:
            awaited.set_exception(CallbackFailed(error["data"]))
        else:
            awaited.set_result(result)
