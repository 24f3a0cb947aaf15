"""What a request in any of the three APIs shows its model."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject, as_object, as_text, objects_in

_REMINDER = re.compile(r"<system-reminder>.*?</system-reminder>\s*", re.DOTALL)
_OURS = ("function_call", "custom_tool_call", "tool_search_call", "reasoning")


class ModelInput(Struct, kw_only=True):
    system: str = ""
    tools: dict[str, JsonObject] = {}  # one in a namespace is named namespace__name
    prompt: str = ""  # the latest
    replies: int = 0  # since that prompt
    results: dict[str, str] = {}  # by the id of the call


def shown_in(body: JsonObject) -> ModelInput:
    shown = ModelInput(
        system=_text(body.get("system") or body.get("instructions")),
        tools=dict(_tools(body)),
        prompt=as_text(body.get("input")),
    )
    was_ours = False
    for item in objects_in(body.get("messages") or body.get("input")):
        role, content = item.get("role"), item.get("content")
        is_ours = role == "assistant" or item.get("type") in _OURS
        shown.replies += is_ours and not was_ours
        was_ours = is_ours
        shown.tools |= dict(_tools(item))  # those that a search found
        results = {
            as_text(each.get("tool_use_id")): _text(each.get("content"))
            for each in objects_in(content)
            if each.get("type") == "tool_result"
        }
        if role == "tool" or "output" in item:
            results[as_text(item.get("tool_call_id") or item.get("call_id"))] = _text(
                item.get("output", content)
            )
        shown.results |= results
        if role in ("system", "developer"):
            shown.system += _text(content)
        elif role == "user" and not results:
            shown.prompt, shown.replies = _text(content), 0
    return shown


def _tools(holder: JsonObject, namespace: str | None = None) -> Iterator[tuple[str, JsonObject]]:
    for entry in objects_in(holder.get("tools")):
        tool = as_object(entry.get("function")) or entry
        name = as_text(tool.get("name") or tool.get("type"))
        if entry.get("type") == "namespace":
            yield from _tools(entry, name)
        else:
            yield (f"{namespace}__{name}", tool | {"namespace": namespace}) if namespace else (name, tool)


def _text(content: Any) -> str:
    """Without the notes that a CLI adds for its model."""
    return _REMINDER.sub(
        "", as_text(content) or "".join(as_text(part.get("text")) for part in objects_in(content))
    )
