"""OpenAI's Responses API."""

from mcprig.core.jsonvalue import JsonObject, as_object, as_text, as_words, objects_in
from mcprig.models.chat import (
    AssistantMessage,
    ChatMessage,
    ChatRequest,
    Completion,
    ToolCallRequest,
    ToolMessage,
    UserMessage,
)
from mcprig.models.dialects.counts import usage_of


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
                "parameters": tool.schema,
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
        pictures = [{"type": "input_image", "image_url": each.url} for each in message.pictures]
        content = [{"type": "input_text", "text": message.text}, *pictures] if pictures else message.text
        return [{"role": "user", "content": content}]
    if isinstance(message, ToolMessage):
        return [{"type": "function_call_output", "call_id": message.id, "output": message.text}]
    # Nothing is stored with the provider, so an item that is known only by its id cannot be sent back.
    reasoning = [item for item in objects_in(message.native) if item.get("encrypted_content")]
    text = [{"type": "output_text", "text": message.text}]
    calls = [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
        for call in message.tool_calls
    ]
    return [
        *reasoning,
        *([{"type": "message", "role": "assistant", "content": text}] if message.text else []),
        *calls,
    ]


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
    parts = (
        part for item in items if item.get("type") == "message" for part in objects_in(item.get("content"))
    )
    tool_calls = [
        _tool_call(item)
        for item in items
        if as_text(item.get("type")).endswith("_call") and "call_id" in item
    ]
    counts = as_object(reply.get("usage"))
    cache = as_object(counts.get("input_tokens_details"))
    text = "".join(as_text(part.get("text") or part.get("refusal")) for part in parts)
    return Completion(
        message=AssistantMessage(text, tool_calls, items),
        usage=usage_of(
            counts.get("input_tokens"),
            counts.get("output_tokens"),
            cache.get("cached_tokens"),
            cache.get("cache_write_tokens"),
        ),
        is_truncated=reply.get("status") == "incomplete",
    )
