"""Sends one request to a provider, through its official SDK and with no retry."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import msgspec
from msgspec import structs

from mcprig.core.errors import missing_extra
from mcprig.core.jsonvalue import JsonObject, as_object, is_integer, objects_in
from mcprig.core.text import one_line, seconds
from mcprig.core.transcript import Usage
from mcprig.models.chat import ChatRequest, Completion, ModelError, ModelErrorKind
from mcprig.models.dialects import DIALECTS
from mcprig.models.prices import cost_of
from mcprig.models.providers import LIMIT_KEYS, ModelAccess
from mcprig.models.refusals import error_for_response, error_text, status_in

_RETRY_ADVICE = "Check that the provider can be reached, and try again. `mcprig run` has --resume."


def load_sdk(access: ModelAccess) -> None:
    if find_spec(_sdk_name(access)) is None or find_spec("genai_prices") is None:
        raise missing_extra("using a model", "evals")
    # The import takes a second, which in mid-run would count against a server's timeout.
    import_module(_sdk_name(access))
    cost_of(Usage(), access)


def _sdk_name(access: ModelAccess) -> str:
    return "anthropic" if access.api == "messages" else "openai"


class ProviderClient:
    def __init__(self, access: ModelAccess, base_url: str) -> None:
        self._access = access
        self._base_url = base_url.rstrip("/").removesuffix("/v1") if access.api == "messages" else base_url
        self._dialect = DIALECTS[access.api]
        self._sdk = import_module(_sdk_name(access))
        self._idle_clients: list[Any] = []
        self._tls: Any = None
        self._streaming_client: Any = None
        # Many compatible servers know only the older `max_tokens`, and some accept no schema for the reply.
        is_compatible = (
            access.api == "chat" and access.provider != "azure" and "api.openai.com" not in base_url
        )
        self._limit_key = "max_tokens" if is_compatible else self._dialect.limit_key
        self._accepts_schema = True

    async def close(self) -> None:
        if self._streaming_client:
            await self._streaming_client.aclose()
        while self._idle_clients:
            await self._idle_clients.pop().close()

    async def send(self, request: ChatRequest, max_tokens: int) -> Completion:
        limit_key = self._limit_key
        request = request if self._accepts_schema else structs.replace(request, schema=None)
        try:
            return await self._send(request, {limit_key: max_tokens})
        except ModelError as failure:
            if failure.kind is not ModelErrorKind.REQUEST:
                raise
            if limit_key == "max_tokens" and "max_completion_tokens" in str(failure):
                self._limit_key = "max_completion_tokens"
            elif request.schema and re.search("format|schema|output_config", str(failure)):
                self._accepts_schema = False
            else:
                raise
        return await self.send(request, max_tokens)

    async def _send(self, request: ChatRequest, limit: JsonObject) -> Completion:
        access, sdk = self._access, self._sdk
        body = {"model": access.model} | self._dialect.body(request) | limit
        if access.temperature is not None:
            body["temperature"] = access.temperature
        body |= access.extra
        # Each request in flight gets its own client, since a shared pool's overhead is quadratic in them.
        client = self._idle_clients.pop() if self._idle_clients else self._new_client()
        try:
            async with asyncio.timeout(access.timeout):
                raw = await client.post(self._dialect.path, body=body, cast_to=bytes)
        except sdk.APIStatusError as error:
            response = error.response
            raise error_for_response(error.status_code, response.content, response.headers, request) from None
        except (TimeoutError, sdk.APITimeoutError):
            message = f"it did not answer within {seconds(access.timeout)}"
            failure = ModelError(ModelErrorKind.BUSY, message, "Raise --model-timeout.")
            failure.may_be_billed = True
            raise failure from None
        except (sdk.APIError, ValueError) as error:
            cause = error.__cause__ or error
            message = f"the connection to {self._base_url} failed: {one_line(str(cause)) or repr(cause)}"
            failure = ModelError(ModelErrorKind.BUSY, message, _RETRY_ADVICE)
            failure.may_be_billed = "Connect" not in type(cause).__name__
            raise failure from None
        finally:
            self._idle_clients.append(client)
        try:
            return self._dialect.completion(as_object(msgspec.json.decode(raw)))
        except (ValueError, RecursionError):
            if status := status_in(raw):
                raise error_for_response(status, raw, {}, request) from None
            message = f"its reply is no completion: {one_line(error_text(raw))}"
            raise ModelError(ModelErrorKind.BUSY, message, _RETRY_ADVICE) from None

    async def stream(
        self,
        api: str,
        body: JsonObject,
        headers: dict[str, str],
        max_tokens: int,
        summary: ChatRequest,
        write: Callable[[str, bytes], Awaitable[None]],
    ) -> Completion:
        """Forwards an agent's request with our key, model and cap, and streams the reply to `write`."""
        access, dialect, httpx = self._access, DIALECTS[api], import_module("httpx2")
        limit_key = next((key for key in LIMIT_KEYS if key in body), dialect.limit_key)
        if is_integer(body.get(limit_key)):
            max_tokens = min(max_tokens, body[limit_key])
        body = body | {"model": access.model, limit_key: max_tokens} | access.extra
        key = access.api_key or "none"
        headers = headers | ({"x-api-key": key} if api == "messages" else {}) | access.headers
        if access.provider != "anthropic":
            headers["Authorization"] = f"Bearer {key}"
        root = self._base_url.rstrip("/")
        url = root.removesuffix("/v1") + dialect.path if api == "messages" else root + dialect.path
        self._streaming_client = self._streaming_client or httpx.AsyncClient(
            timeout=access.timeout, limits=httpx.Limits(max_connections=None)
        )
        raw = bytearray()
        try:
            async with self._streaming_client.stream("POST", url, json=body, headers=headers) as response:
                if response.status_code >= 300:
                    raise error_for_response(
                        response.status_code, await response.aread(), response.headers, summary
                    )
                media_type = response.headers.get("content-type", "").partition(";")[0]
                async for chunk in response.aiter_bytes():
                    raw += chunk
                    await write(media_type, chunk)
            if data := re.findall(rb"^data: ?(\{.*)", raw, re.MULTILINE):
                events = objects_in([msgspec.json.decode(each) for each in data])
                return dialect.completion(dialect.from_events(events))
            return dialect.completion(as_object(msgspec.json.decode(raw)))
        except (httpx.HTTPError, ValueError) as error:
            # Bytes that the agent has already received cannot be taken back, so such a reply is not retried.
            kind, message = ModelErrorKind.BUSY, f"the connection to {root} failed: {error!r}"
            if raw:
                ending = one_line(raw[-300:].decode(errors="replace"))
                kind, message = ModelErrorKind.REQUEST, f"its reply was cut, or is no completion: {ending}"
            failure = ModelError(kind, message, _RETRY_ADVICE)
            failure.may_be_billed = not isinstance(error, httpx.ConnectError)
            raise failure from None

    def _new_client(self) -> Any:
        access, sdk = self._access, self._sdk
        self._tls = self._tls or import_module("httpx2").create_ssl_context()  # it takes 20 ms to make one
        return (sdk.AsyncAnthropic if access.api == "messages" else sdk.AsyncOpenAI)(
            api_key=access.api_key or "none",
            base_url=self._base_url,
            default_headers=access.headers,
            max_retries=0,
            timeout=None,
            http_client=sdk.DefaultAsyncHttpxClient(verify=self._tls),
        )
