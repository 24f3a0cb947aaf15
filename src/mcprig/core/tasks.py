"""Tasks, in their two forms: in the core of 2025-11-25, and as an extension from 2026-07-28 on."""

from enum import StrEnum, auto

from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.protocol import META_CAPABILITIES

EXTENSION = "io.modelcontextprotocol/tasks"
META_RELATED_TASK = "io.modelcontextprotocol/related-task"
TERMINAL = ("completed", "failed", "cancelled")
STATUSES = ("working", "input_required", *TERMINAL)
EXTENSION_METHODS = ("tasks/get", "tasks/update", "tasks/cancel")


class TaskMode(StrEnum):
    """What a caller wants of a tool, beyond the task that the tool may require."""

    RUN = auto()
    CANCEL = auto()  # as soon as it has started


def has_extension(capabilities: object) -> bool:
    return EXTENSION in as_object(as_object(capabilities).get("extensions"))


def with_extension(meta: JsonObject) -> JsonObject:
    """A request's `_meta`, with the extension among the client's capabilities."""
    capabilities = as_object(meta.get(META_CAPABILITIES))
    extensions: JsonObject = {EXTENSION: {}} | as_object(capabilities.get("extensions"))
    return meta | {META_CAPABILITIES: capabilities | {"extensions": extensions}}


def declares_extension(params: JsonObject) -> bool:
    return has_extension(as_object(params.get("_meta")).get(META_CAPABILITIES))


def created_task(result: JsonObject | None) -> JsonObject:
    """The task in the result that started it. The extension has no wrapper around it."""
    result = result or {}
    return result if result.get("resultType") == "task" else as_object(result.get("task"))
