"""Results as the client gets them. Each is kept here too, for the matchers."""

from copy import copy
from typing import Any, NamedTuple

from msgspec import UNSET

from mcprig.bridge.scopes import FileScope
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.secrets import Redactor
from mcprig.core.settings import RunSettings
from mcprig.matchers import Observed
from mcprig.testing.results import PromptResult, ResourceResult, Result, ToolResult
from mcprig.testing.upstream import Request

_KINDS_BY_KEY: dict[str, tuple[type[Result], str]] = {
    "content": (ToolResult, "tools/call"),
    "contents": (ResourceResult, "resources/read"),
    "messages": (PromptResult, "prompts/get"),
}


class KeptResult(NamedTuple):
    result: Result
    stderr: str = ""  # what the server wrote meanwhile


def result_document(scope: FileScope, result: Result, stderr: str = "") -> JsonObject:
    observed = result._observed
    document: JsonObject = {
        "handle": scope.keep(KeptResult(result, stderr)),
        "raw": result.raw,
        "error": result.error,
        "isError": result.is_error,
        "text": result.text,
        "duration": result.duration * 1000,
        "notifications": result.notifications,
    }
    if result.error is None and (data := observed.data) is not UNSET:
        document["data"] = data
    if observed.task_status:
        document["taskStatus"] = observed.task_status
    if observed.requests is not None:
        document["requests"] = list(map(request_document, result.requests))
    if isinstance(result, ResourceResult):
        document["mimeType"] = result.mime_type
    if isinstance(result, PromptResult):
        document["messages"] = result.messages
    return document


def request_document(request: Request) -> JsonObject:
    fields = ("method", "url", "path", "query", "headers", "text", "status", "tool")
    json = request._record.request.json
    return {name: getattr(request, name) for name in fields} | ({} if json is UNSET else {"json": json})


def taking_any_error(result: Result) -> Result:
    """For a matcher that says which error it means. Only a bare one refuses an error that shows a bug."""
    result = copy(result)
    result._unmeant = None
    return result


def result_from(raw: Any) -> Result:
    """For one that another client got, or that a test has written. No rule has seen it."""
    for key, (kind, method) in _KINDS_BY_KEY.items():
        if isinstance(raw, dict) and isinstance(raw.get(key), list):
            return kind(Observed(method, raw), method, Redactor({}), RunSettings())
    raise UsageError(
        "a matcher takes the result of a call, a read or a prompt, or an object with its `content`, "
        "`contents` or `messages`. Give it the whole result, and not a part such as its text or its data."
    )
