"""Extracts what the model is shown from a request in any of the three APIs."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject, as_object, as_text, objects_in

_REMINDER = re.compile(r"<system-reminder>.*?</system-reminder>\s*", re.DOTALL)
_ASSISTANT_ITEM_TYPES = ("function_call", "custom_tool_call", "tool_search_call", "reasoning")


class ModelInput(Struct, kw_only=True):
    system: str = ""
    tools: dict[str, JsonObject] = {}  # a tool in a namespace is named namespace__name
    prompt: str = ""  # the latest user message
    replies: int = 0  # how often the model has replied since that prompt
    results: dict[str, str] = {}  # by the id of the call


def read_model_input(body: JsonObject) -> ModelInput:
    model_input = ModelInput(
        system=_text(body.get("system") or body.get("instructions")),
        tools=dict(_tools(body)),
        prompt=as_text(body.get("input")),
    )
    was_assistant = False
    for item in objects_in(body.get("messages") or body.get("input")):
        role, content = item.get("role"), item.get("content")
        is_assistant = role == "assistant" or item.get("type") in _ASSISTANT_ITEM_TYPES
        model_input.replies += is_assistant and not was_assistant
        was_assistant = is_assistant
        model_input.tools |= dict(_tools(item))  # tools that a tool search found
        results = {
            as_text(block.get("tool_use_id")): _text(block.get("content"))
            for block in objects_in(content)
            if block.get("type") == "tool_result"
        }
        if role == "tool" or "output" in item:
            call_id = as_text(item.get("tool_call_id") or item.get("call_id"))
            results[call_id] = _text(item.get("output", content))
        model_input.results |= results
        if role in ("system", "developer"):
            model_input.system += _text(content)
        elif role == "user" and not results:
            model_input.prompt, model_input.replies = _text(content), 0
    return model_input


def _tools(parent: JsonObject, namespace: str | None = None) -> Iterator[tuple[str, JsonObject]]:
    for entry in objects_in(parent.get("tools")):
        tool = as_object(entry.get("function")) or entry
        name = as_text(tool.get("name") or tool.get("type"))
        if entry.get("type") == "namespace":
            yield from _tools(entry, name)
        else:
            yield (f"{namespace}__{name}", tool | {"namespace": namespace}) if namespace else (name, tool)


def _text(content: Any) -> str:
    """Returns the text without the reminders that an agent CLI adds for its model."""
    text = as_text(content) or "".join(as_text(part.get("text")) for part in objects_in(content))
    return _REMINDER.sub("", text)
