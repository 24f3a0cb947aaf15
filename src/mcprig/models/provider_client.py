"""One request to a provider, through its official SDK and with no retry."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import msgspec
from msgspec import structs

from mcprig.core.errors import missing_extra
from mcprig.core.jsonvalue import JsonObject, as_object, as_words, is_integer, objects_in
from mcprig.core.text import one_line, seconds
from mcprig.core.transcript import Usage
from mcprig.models.chat import ChatRequest, Completion, ModelError, ModelErrorKind
from mcprig.models.dialects import DIALECTS
from mcprig.models.prices import cost_of
from mcprig.models.providers import LIMIT_KEYS, ModelAccess
from mcprig.models.refusals import failure_of

_AGAIN = "Check that the provider is up and can be reached, and run it again with --resume."


def load_sdk(access: ModelAccess) -> None:
    if find_spec(_sdk_name(access)) is None or find_spec("genai_prices") is None:
        raise missing_extra("using a model", "evals")
    # It takes a second, which in mid-run would count against whichever server was being waited for.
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
        self._idle: list[Any] = []
        self._tls: Any = None
        self._streaming: Any = None
        # Many compatible servers know only the older name, and some know no schema for a reply.
        is_compatible = (
            access.api == "chat" and access.provider != "azure" and "api.openai.com" not in base_url
        )
        self._limit = "max_tokens" if is_compatible else self._dialect.limit
        self._takes_a_schema = True

    async def close(self) -> None:
        if self._streaming:
            await self._streaming.aclose()
        while self._idle:
            await self._idle.pop().close()

    async def send(self, request: ChatRequest, max_tokens: int) -> Completion:
        limit = self._limit
        request = request if self._takes_a_schema else structs.replace(request, schema=None)
        try:
            return await self._send(request, {limit: max_tokens})
        except ModelError as failure:
            if failure.trouble is not ModelErrorKind.REQUEST:
                raise
            if limit == "max_tokens" and "max_completion_tokens" in str(failure):
                self._limit = "max_completion_tokens"
            elif request.schema and any(
                word in str(failure) for word in ("format", "schema", "output_config")
            ):
                self._takes_a_schema = False
            else:
                raise
        return await self.send(request, max_tokens)

    async def _send(self, request: ChatRequest, limit: JsonObject) -> Completion:
        access, sdk = self._access, self._sdk
        body = {"model": access.model} | self._dialect.body(request) | limit
        body |= ({} if access.temperature is None else {"temperature": access.temperature}) | access.extra
        # A client for each request in flight: a shared pool's work grows with the square of their number.
        client = self._idle.pop() if self._idle else self._new_client()
        try:
            async with asyncio.timeout(access.timeout):
                raw = await client.post(self._dialect.path, body=body, cast_to=bytes)
        except sdk.APIStatusError as error:
            raise failure_of(
                error.status_code, _words_of(error.response.content), error.response.headers, request
            ) from None
        except (TimeoutError, sdk.APITimeoutError):
            failure = ModelError(
                ModelErrorKind.BUSY,
                f"it did not answer within {seconds(access.timeout)}",
                "Raise --model-timeout.",
            )
            failure.may_be_billed = True
            raise failure from None
        except (sdk.APIError, ValueError) as error:
            cause = error.__cause__ or error
            failure = ModelError(
                ModelErrorKind.BUSY,
                f"the connection to {self._base_url} failed: {one_line(str(cause)) or repr(cause)}",
                _AGAIN,
            )
            failure.may_be_billed = "Connect" not in type(cause).__name__
            raise failure from None
        finally:
            self._idle.append(client)
        try:
            return self._dialect.completion(as_object(msgspec.json.decode(raw)))
        except (ValueError, RecursionError):
            raise ModelError(
                ModelErrorKind.BUSY, f"its reply is no completion: {one_line(_words_of(raw))}", _AGAIN
            ) from None

    async def stream(
        self,
        api: str,
        body: JsonObject,
        headers: dict[str, str],
        max_tokens: int,
        outline: ChatRequest,
        write: Callable[[str, bytes], Awaitable[None]],
    ) -> Completion:
        """Another client's request, with our key, model and cap. The reply goes to `write` as it comes."""
        access, dialect, httpx = self._access, DIALECTS[api], import_module("httpx2")
        limit = next((key for key in LIMIT_KEYS if key in body), dialect.limit)
        body = (
            body
            | {
                "model": access.model,
                limit: min(max_tokens, body[limit] if is_integer(body.get(limit)) else max_tokens),
            }
            | access.extra
        )
        key = access.api_key or "none"
        headers = headers | ({"x-api-key": key} if api == "messages" else {}) | access.headers
        headers |= {} if access.provider == "anthropic" else {"Authorization": f"Bearer {key}"}
        root = self._base_url.rstrip("/")
        url = root.removesuffix("/v1") + dialect.path if api == "messages" else root + dialect.path
        self._streaming = self._streaming or httpx.AsyncClient(
            timeout=access.timeout, limits=httpx.Limits(max_connections=None)
        )
        raw = bytearray()
        try:
            async with self._streaming.stream("POST", url, json=body, headers=headers) as response:
                if response.status_code >= 300:
                    raise failure_of(
                        response.status_code, _words_of(await response.aread()), response.headers, outline
                    )
                media_type = response.headers.get("content-type", "").partition(";")[0]
                async for chunk in response.aiter_bytes():
                    raw += chunk
                    await write(media_type, chunk)
            data = re.findall(rb"^data: ?(\{.*)", raw, re.MULTILINE)
            return dialect.completion(
                dialect.assembled(objects_in([msgspec.json.decode(each) for each in data]))
                if data
                else as_object(msgspec.json.decode(raw))
            )
        except (httpx.HTTPError, ValueError) as error:
            # What the client has already been sent cannot be taken back, so that is not tried again.
            told = (
                f"its reply was cut, or is no completion: {one_line(raw[-300:].decode(errors='replace'))}"
                if raw
                else f"the connection to {root} failed: {error!r}"
            )
            failure = ModelError(ModelErrorKind.REQUEST if raw else ModelErrorKind.BUSY, told, _AGAIN)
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


def _words_of(body: bytes) -> str:
    try:
        document = msgspec.json.decode(body)
    except (ValueError, RecursionError):
        return body[:2000].decode(errors="replace")
    error = as_object(document[0] if isinstance(document, list) and document else document).get(
        "error", document
    )
    details = (as_object(error).get(key) for key in ("message", "code", "param", "metadata"))
    return " ".join(as_words(each) for each in details if each and not isinstance(each, int)) or as_words(
        error
    )
