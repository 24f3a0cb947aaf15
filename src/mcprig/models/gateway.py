"""The only way from an agent's sandbox to a model: one key, for one model, for one trial."""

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
from mcprig.models.dialects.reading import ModelInput, shown_in
from mcprig.models.model import Model
from mcprig.models.provider_client import ProviderClient

PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
_PASSED_ON = ("anthropic-version", "anthropic-beta", "openai-beta")


class ModelExchange(Struct):
    """One request to the model."""

    shown: ModelInput
    raw: bytes
    completion: Completion | None = None
    seconds: float = 0.0


class ModelGateway:
    def __init__(
        self, model: Model, api: str, name: str, on_request: Callable[[ModelExchange], bool]
    ) -> None:
        """`name` is the model's, as the agent is to say it. `on_request` may refuse one."""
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
        given = request.headers.get("x-api-key") or request.headers.get("Authorization", "").removeprefix(
            "Bearer "
        )
        if self._is_revoked or not hmac.compare_digest(given.encode(errors="replace"), self.key.encode()):
            return _refusal(401, "This key is not valid, or its trial has ended.")
        if request.method != "POST" or request.path != PATHS[self._api]:
            return _refusal(404, f"Only POST {PATHS[self._api]} is served.")
        try:
            body = msgspec.json.decode(raw := await request.read(), type=dict)
        except msgspec.DecodeError as error:
            return _refusal(400, str(error))
        if body.get("model") != self.name:
            return _refusal(403, f"This key is only for the model {self.name}.")
        if not self._on_request(passage := ModelExchange(shown_in(body), raw)):
            return _refusal(400, "The trial has used up its turns.")
        return await self._pass_on(request, body, passage)

    async def _pass_on(
        self, request: web.BaseRequest, body: JsonObject, passage: ModelExchange
    ) -> web.StreamResponse:
        response, began = web.StreamResponse(), monotonic()
        headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
        # Only to size the budget's reservation, and to tell which tool a provider refuses.
        outline = ChatRequest(
            messages=[UserMessage(passage.raw.decode(errors="replace"))],
            tools=[ToolDefinition(name, "", {}) for name in passage.shown.tools],
        )

        async def write(media_type: str, data: bytes) -> None:
            with suppress(ConnectionError):  # the rest is still counted
                if not response.prepared:
                    response.content_type = media_type
                    await response.prepare(request)
                await response.write(data)

        async def send(line: ProviderClient, max_tokens: int) -> Completion:
            return await line.stream(self._api, body, headers, max_tokens, outline, write)

        # An agent may leave at the last event, and what that reply cost must still be counted.
        self._in_flight.add(task := asyncio.create_task(self._model.through(outline, send)))
        task.add_done_callback(lambda _: self._finish(task, passage, began))
        await asyncio.wait([task])
        return response if response.prepared else _refusal(400, "The model could not be asked.")

    def _finish(self, task: asyncio.Task[Completion], passage: ModelExchange, began: float) -> None:
        self._in_flight.discard(task)
        passage.seconds = monotonic() - began
        if task.cancelled():
            return
        if isinstance(failure := task.exception(), ModelError):
            self.failure = self.failure or failure
            self.has_failed.set()
        else:
            passage.completion = task.result()

    async def settle(self, patience: float) -> None:
        if self._in_flight and patience:
            await asyncio.wait(self._in_flight, timeout=patience)
        for task in self._in_flight:
            task.cancel()
        await asyncio.gather(*self._in_flight, return_exceptions=True)


def _refusal(status: int, message: str) -> web.Response:
    error = {"type": "invalid_request_error", "message": message}
    return web.json_response(
        {"type": "error", "error": error}, status=status, headers={"x-should-retry": "false"}
    )
