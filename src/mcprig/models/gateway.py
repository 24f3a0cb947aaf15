"""The only route from an agent's sandbox to a model. Its key is valid for one model and one trial."""

import asyncio
import hmac
import secrets
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

import msgspec
from aiohttp import web
from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject
from mcprig.models.chat import ChatRequest, Completion, ModelError, ToolDefinition, UserMessage
from mcprig.models.dialects.reading import ModelInput, read_model_input
from mcprig.models.model import Model
from mcprig.models.provider_client import ProviderClient
from mcprig.models.providers import PATHS

_FORWARDED_HEADERS = ("anthropic-version", "anthropic-beta", "openai-beta")


class ModelExchange(Struct):
    """One request to the model."""

    model_input: ModelInput
    raw: bytes
    completion: Completion | None = None
    seconds: float = 0.0


class ModelGateway:
    def __init__(
        self, model: Model, api: str, name: str, on_request: Callable[[ModelExchange], bool]
    ) -> None:
        """`name` is the model name that the agent must send. `on_request` returns False to refuse."""
        self.key = f"mcprig-{secrets.token_hex(16)}"
        self.name = name
        self.failure: ModelError | None = None
        self.has_failed = asyncio.Event()
        self._model, self._api, self._on_request = model, api, on_request
        self._is_revoked = False
        self._in_flight: set[asyncio.Task[Completion]] = set()

    def revoke(self) -> None:
        self._is_revoked = True

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        key = request.headers.get("x-api-key") or bearer
        if self._is_revoked or not hmac.compare_digest(key.encode(errors="replace"), self.key.encode()):
            return _error_response(401, "This key is not valid, or its trial has ended.")
        if request.method != "POST" or request.path != PATHS[self._api]:
            return _error_response(404, f"Only POST {PATHS[self._api]} is served.")
        try:
            body = msgspec.json.decode(raw := await request.read(), type=dict)
        except msgspec.DecodeError as error:
            return _error_response(400, str(error))
        if body.get("model") != self.name:
            return _error_response(403, f"This key is only for the model {self.name}.")
        if not self._on_request(exchange := ModelExchange(read_model_input(body), raw)):
            return _error_response(400, "The trial has used up its turns.")
        return await self._forward(request, body, exchange)

    async def _forward(
        self, request: web.BaseRequest, body: JsonObject, exchange: ModelExchange
    ) -> web.StreamResponse:
        response, started = web.StreamResponse(), monotonic()
        headers = {name: request.headers[name] for name in _FORWARDED_HEADERS if name in request.headers}
        # This summary only sizes the budget's reservation, and identifies a tool that the provider refuses.
        summary = ChatRequest(
            messages=[UserMessage(exchange.raw.decode(errors="replace"))],
            tools=[ToolDefinition(name, "", {}) for name in exchange.model_input.tools],
        )

        async def write(media_type: str, data: bytes) -> None:
            with suppress(ConnectionError):  # if the agent has gone, the rest of the reply is still counted
                if not response.prepared:
                    response.content_type = media_type
                    await response.prepare(request)
                await response.write(data)

        async def send(client: ProviderClient, max_tokens: int) -> Completion:
            return await client.stream(self._api, body, headers, max_tokens, summary, write)

        # An agent may disconnect at the last event, and that reply's cost must still be counted.
        self._in_flight.add(task := asyncio.create_task(self._model.send_with_retries(summary, send)))
        task.add_done_callback(lambda _: self._finish(task, exchange, started))
        await asyncio.wait([task])
        return response if response.prepared else _error_response(400, "The model could not be asked.")

    def _finish(self, task: asyncio.Task[Completion], exchange: ModelExchange, started: float) -> None:
        self._in_flight.discard(task)
        exchange.seconds = monotonic() - started
        if task.cancelled():
            return
        if isinstance(failure := task.exception(), ModelError):
            self.failure = self.failure or failure
            self.has_failed.set()
        else:
            exchange.completion = completion = task.result()
            exchange.seconds = completion.seconds

    async def drain(self, timeout: float) -> None:
        if self._in_flight and timeout:
            await asyncio.wait(self._in_flight, timeout=timeout)
        for task in self._in_flight:
            task.cancel()
        await asyncio.gather(*self._in_flight, return_exceptions=True)


def _error_response(status: int, message: str) -> web.Response:
    error = {"type": "invalid_request_error", "message": message}
    return web.json_response(
        {"type": "error", "error": error}, status=status, headers={"x-should-retry": "false"}
    )
