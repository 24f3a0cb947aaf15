"""Classifies a provider's HTTP error, and says how to fix it."""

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


def error_for_response(
    status: int, text: str, headers: Mapping[str, str], request: ChatRequest
) -> ModelError:
    message = f"HTTP {status}: {one_line(text, 400)}"
    if status in (401, 403) or re.search(r"API.key.not.valid", text, re.IGNORECASE):
        return ModelError(
            ModelErrorKind.SETUP, f"the key was refused, {message}", "Set a valid key for this provider."
        )
    if status == 402 or re.search(r"insufficient_quota|credit balance", text):
        return ModelError(
            ModelErrorKind.SETUP, f"the account has no credit, {message}", "Add credit, or use another model."
        )
    if request.tools and status in (400, 422, 500) and _SCHEMA.search(text):
        fix = "Simplify the tool's inputSchema. Every host that uses this provider is refused the same way."
        tool = _refused_tool(text, request)
        return ModelError(ModelErrorKind.SCHEMA, f"the provider refuses a tool, {message}", fix, tool=tool)
    if status in (408, 409, 429) or status >= 500:
        fix = "Run it again with --resume. For HTTP 429, lower --concurrency or set --rpm."
        return ModelError(ModelErrorKind.BUSY, message, fix, retry_after=_retry_after(headers))
    if status == 413 or _CONTEXT.search(text):
        fix = "Use a model with a larger context, lower --max-output-tokens, or have the server send less."
        return ModelError(ModelErrorKind.REQUEST, f"the context is full, {message}", fix)
    if status == 404 or _NO_SUCH_MODEL.search(text):
        fix = "Check the model's name, and the base_url and api of its provider."
        return ModelError(ModelErrorKind.SETUP, f"the model or its endpoint is unknown, {message}", fix)
    return ModelError(
        ModelErrorKind.REQUEST, f"the request was refused, {message}", "Check the model's settings."
    )


def _refused_tool(text: str, request: ChatRequest) -> str | None:
    names = [tool.name for tool in request.tools]
    if named := [name for name in names if re.search(rf"""['"`]{re.escape(name)}\\?['"`]""", text)]:
        return named[0]
    if not (indexes := re.findall(r"(?:tools|function_declarations)(?:\[|\.)(\d+)", text)):
        return names[0] if len(names) == 1 else None
    index = int(indexes[-1] if "function_declarations" in text else indexes[0])
    return names[index] if index < len(names) else None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
