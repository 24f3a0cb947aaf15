"""Classifies a provider's HTTP error, and says how to fix it."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec

from mcprig.core.jsonvalue import as_object, as_text, as_words, objects_in
from mcprig.core.text import one_line
from mcprig.models.chat import ChatRequest, ModelError, ModelErrorKind, UserMessage

_CONTEXT = re.compile(
    r"context(?!=)|too long|too large|too many tokens|token limit|maximum.{0,30}tokens", re.IGNORECASE
)
_SCHEMA = re.compile(
    r"\btools(?:\[|\.)\d|function_declarations|input_schema|schema for function|function.{0,20}parameters"
    r"|json schema conversion|invalid.{0,20}schema|['\"`]tools['\"`].{0,40}(?:too long|maximum)",
    re.IGNORECASE,
)
_NO_SUCH_MODEL = re.compile(
    r"model.{0,80}(?:not found|not exist|invalid|unknown)|(?:invalid|unknown).{0,10}model|model_not_found",
    re.IGNORECASE,
)
_FLAGGED = re.compile(r"moderation|guardrail|flagged|content.(?:filter|policy|management)", re.IGNORECASE)
_BAD_CALL = re.compile(r"tool_use_failed|error parsing tool call")
_NO_IMAGES = re.compile(r"image.(?:input|url)", re.IGNORECASE)


def error_for_response(
    status: int, body: bytes, headers: Mapping[str, str], request: ChatRequest
) -> ModelError:
    text, retry_after = error_text(body), _retry_after(headers, body)
    message = f"HTTP {status}: {one_line(text, 400)}"
    if request.tools and _BAD_CALL.search(text):  # first, since it quotes whatever the model wrote
        message = f"the provider threw away the model's malformed call, {message}"
        fix = "Run it again. If it recurs, give the tool a simpler inputSchema, or use another model."
        return ModelError(ModelErrorKind.BAD_CALL, message, fix)
    # These two are about this request's input alone, whatever their status suggests.
    if status in (400, 403) and _is_flagged(text):
        fix = "Reword the prompt, or use a model that is not moderated."
        return ModelError(ModelErrorKind.REQUEST, f"the provider's filter blocked it, {message}", fix)
    if status in (400, 404) and _has_pictures(request) and _NO_IMAGES.search(text):
        return ModelError(ModelErrorKind.REQUEST, message, "Use a model that takes images.")
    if status in (401, 403) or re.search(r"API.key.not.valid", text, re.IGNORECASE):
        return ModelError(
            ModelErrorKind.SETUP, f"the key was refused, {message}", "Set a valid key for this provider."
        )
    if (status == 402 and retry_after is None) or re.search(r"insufficient_quota|credit balance", text):
        return ModelError(
            ModelErrorKind.SETUP, f"the account has no credit, {message}", "Add credit, or use another model."
        )
    if status == 400 and "use /v1/responses" in text:
        fix = "Give the model `api: responses`."
        return ModelError(ModelErrorKind.REQUEST, f"this API does not serve it, {message}", fix)
    if request.tools and status in (400, 422, 500) and _SCHEMA.search(text):
        fix = "Simplify the tool's inputSchema. Every host that uses this provider is refused the same way."
        tool = _refused_tool(text, request)
        return ModelError(ModelErrorKind.SCHEMA, f"the provider refuses a tool, {message}", fix, tool=tool)
    if status in (402, 408, 409, 429) or status >= 500:
        fix = "Try again; for HTTP 429, lower --concurrency or set --rpm. `mcprig run` has --resume."
        return ModelError(ModelErrorKind.BUSY, message, fix, retry_after=retry_after)
    if status == 413 or _CONTEXT.search(text):
        fix = "Use a model with a larger context, lower --max-output-tokens, or have the server send less."
        return ModelError(ModelErrorKind.REQUEST, f"the context is full, {message}", fix)
    if status == 404 or _NO_SUCH_MODEL.search(text):
        fix = "Check the model's name, and the base_url and api of its provider."
        return ModelError(ModelErrorKind.SETUP, f"the model or its endpoint is unknown, {message}", fix)
    return ModelError(
        ModelErrorKind.REQUEST, f"the request was refused, {message}", "Check the model's settings."
    )


def error_text(body: bytes) -> str:
    error = _error_in(body)
    details = (as_object(error).get(key) for key in ("message", "code", "param", "metadata"))
    text = " ".join(as_words(each) for each in details if each and not isinstance(each, int))
    return text or as_words(error)


def status_in(body: bytes) -> int | None:
    """OpenRouter sends 200 before it asks the model, and then the real status in the body."""
    code = as_object(_error_in(body)).get("code")
    return code if isinstance(code, int) and 400 <= code < 600 else None


def _error_in(body: bytes) -> Any:
    try:
        document = msgspec.json.decode(body)
    except (ValueError, RecursionError):
        return body[:2000].decode(errors="replace")
    first = document[0] if isinstance(document, list) and document else document
    return as_object(first).get("error", document)


def _is_flagged(text: str) -> bool:
    """A refusal of a schema may quote a tool's name, such as `list_flagged`."""
    return "flagged_input" in text or bool(_FLAGGED.search(text) and not _SCHEMA.search(text))


def _has_pictures(request: ChatRequest) -> bool:
    return any(isinstance(message, UserMessage) and message.pictures for message in request.messages)


def _refused_tool(text: str, request: ChatRequest) -> str | None:
    names = [tool.name for tool in request.tools]
    if named := [name for name in names if re.search(rf"""['"`]{re.escape(name)}\\?['"`]""", text)]:
        return named[0]
    if not (indexes := re.findall(r"(?:tools|function_declarations)(?:\[|\.)(\d+)", text)):
        return names[0] if len(names) == 1 else None
    index = int(indexes[-1] if "function_declarations" in text else indexes[0])
    return names[index] if index < len(names) else None


def _retry_after(headers: Mapping[str, str], body: bytes) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    for detail in objects_in(as_object(_error_in(body)).get("details")):  # Google's RetryInfo
        with suppress(ValueError):
            return float(as_text(detail.get("retryDelay")).removesuffix("s"))
    return None
