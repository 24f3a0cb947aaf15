"""OpenAI's Responses API."""

from itertools import islice

from mcprig.core.jsonvalue import JsonObject, as_object, as_text, as_words, objects_in
from mcprig.models.chat import (
    AssistantMessage,
    ChatMessage,
    ChatRequest,
    Completion,
    Cutoff,
    ToolCallRequest,
    ToolMessage,
    UserMessage,
)
from mcprig.models.dialects.counts import usage_of

_REPLY_ITEMS = ("reasoning", "message", "function_call")


def body(request: ChatRequest) -> JsonObject:
    payload: JsonObject = {
        "input": [item for message in request.messages for item in _items(message)],
        "store": False,
    }
    if request.system:
        payload["instructions"] = request.system
    if request.tools:  # not strict, which would tighten the schema
        payload["tools"] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.schema_with_properties,
                "strict": False,
            }
            for tool in request.tools
        ]
    if request.schema:
        payload["text"] = {
            "format": {"type": "json_schema", "name": "reply", "schema": request.schema, "strict": True}
        }
    return payload


def _items(message: ChatMessage) -> list[JsonObject]:
    if isinstance(message, UserMessage):
        pictures = [
            {"type": "input_image", "image_url": each.url, "detail": "auto"} for each in message.pictures
        ]
        text = message.whole_text
        content = [{"type": "input_text", "text": text}, *pictures] if pictures else text
        return [{"role": "user", "content": content}]
    if isinstance(message, ToolMessage):
        return [{"type": "function_call_output", "call_id": message.id, "output": message.text}]
    return _assistant_items(message)


def _assistant_items(message: AssistantMessage) -> list[JsonObject]:
    """In their first order. Nothing is stored with the provider, so no item may be known only by its id."""
    calls = (
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
        for call in message.tool_calls
    )
    native = [item for item in objects_in(message.native) if item.get("type") in _REPLY_ITEMS]
    items: list[JsonObject] = []
    for item in native or [{"type": "message", "content": [{"text": message.text}]}]:
        if item["type"] == "function_call":
            items += islice(calls, 1)
        elif item.get("encrypted_content"):
            items.append(item)
        elif item["type"] == "message" and (text := _text([item])):
            phase = {"phase": item["phase"]} if item.get("phase") else {}
            items.append({"type": "message", "role": "assistant", "content": text} | phase)
    return [*items, *calls]


def _text(messages: list[JsonObject]) -> str:
    parts = (part for message in messages for part in objects_in(message.get("content")))
    return "".join(as_text(part.get("text") or part.get("refusal")) for part in parts)


def _tool_call(item: JsonObject) -> ToolCallRequest:
    """An agent CLI also has tools that are not functions, and puts some tools in a namespace."""
    name = as_text(item.get("name")) or item["type"].removesuffix("_call")
    name = "__".join(filter(None, [as_text(item.get("namespace")), name]))
    arguments = item.get("arguments") or item.get("input") or item.get("action") or "{}"
    return ToolCallRequest(as_text(item["call_id"]), name, as_words(arguments))


def completion(reply: JsonObject) -> Completion:
    if not isinstance(reply.get("output"), list) or reply.get("status") == "failed":
        raise ValueError("it has no output")
    items = objects_in(reply["output"])
    tool_calls = [
        _tool_call(item)
        for item in items
        if as_text(item.get("type")).endswith("_call") and "call_id" in item
    ]
    counts = as_object(reply.get("usage"))
    cache = as_object(counts.get("input_tokens_details"))
    messages = [item for item in items if item.get("type") == "message"]
    answer = [item for item in messages if item.get("phase") != "commentary"]
    return Completion(
        message=AssistantMessage(_text(messages if tool_calls else answer), tool_calls, items),
        usage=usage_of(
            counts.get("input_tokens"),
            counts.get("output_tokens"),
            cache.get("cached_tokens"),
            cache.get("cache_write_tokens"),
        ),
        cutoff=_cutoff(reply, items),
    )


def _cutoff(reply: JsonObject, items: list[JsonObject]) -> Cutoff | None:
    status = as_text(reply.get("status"))
    if status not in ("", "completed"):
        return Cutoff(as_text(as_object(reply.get("incomplete_details")).get("reason")) or status)
    return Cutoff("incomplete") if any(item.get("status") == "incomplete" for item in items) else None
