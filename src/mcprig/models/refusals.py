"""What a provider's error means, and whose fault it is."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from mcprig.core.text import one_line
from mcprig.models.chat import ChatRequest, ModelError, ModelErrorKind

_CONTEXT = re.compile(
    r"context|too long|too large|too many tokens|token limit|maximum.{0,30}tokens", re.IGNORECASE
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


def failure_of(status: int, said: str, headers: Mapping[str, str], request: ChatRequest) -> ModelError:
    message = f"HTTP {status}: {one_line(said, 400)}"
    if status in (401, 403) or re.search(r"API.key.not.valid", said, re.IGNORECASE):
        return ModelError(
            ModelErrorKind.SETUP, f"the key was refused, {message}", "Set a valid key for this provider."
        )
    if status == 402 or re.search(r"insufficient_quota|credit balance", said):
        return ModelError(
            ModelErrorKind.SETUP, f"the account has no credit, {message}", "Add credit, or use another model."
        )
    if request.tools and status in (400, 422, 500) and _SCHEMA.search(said):
        fix = "Simplify the tool's inputSchema. Every host that uses this provider is refused the same way."
        return ModelError(
            ModelErrorKind.SCHEMA,
            f"the provider refuses a tool, {message}",
            fix,
            tool=_tool_in(said, request),
        )
    if status in (408, 409, 429) or status >= 500:
        fix = "Run it again with --resume. For HTTP 429, lower --concurrency or set --rpm."
        return ModelError(ModelErrorKind.BUSY, message, fix, wait=_retry_after(headers))
    if status == 413 or _CONTEXT.search(said):
        fix = "Use a model with a larger context, lower --max-output-tokens, or have the server send less."
        return ModelError(ModelErrorKind.REQUEST, f"the context is full, {message}", fix)
    if status == 404 or _NO_SUCH_MODEL.search(said):
        fix = "Check the model's name, and the base_url and api of its provider."
        return ModelError(ModelErrorKind.SETUP, f"the model or its endpoint is unknown, {message}", fix)
    return ModelError(
        ModelErrorKind.REQUEST, f"the request was refused, {message}", "Check the model's settings."
    )


def _tool_in(said: str, request: ChatRequest) -> str | None:
    names = [tool.name for tool in request.tools]
    if named := [name for name in names if re.search(rf"""['"`]{re.escape(name)}\\?['"`]""", said)]:
        return named[0]
    places = re.findall(r"(?:tools|function_declarations)(?:\[|\.)(\d+)", said)
    index = (
        int(places[-1] if "function_declarations" in said else places[0])
        if places
        else 0
        if len(names) == 1
        else None
    )
    return names[index] if index is not None and index < len(names) else None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
