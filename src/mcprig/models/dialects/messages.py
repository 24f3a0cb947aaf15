"""Anthropic's Messages API."""

import json
from itertools import groupby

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
from mcprig.models.dialects.counts import count_in, usage_of


def body(request: ChatRequest) -> JsonObject:
    by_role = groupby(
        request.messages, lambda message: "assistant" if isinstance(message, AssistantMessage) else "user"
    )
    sent: JsonObject = {
        "messages": [
            {"role": role, "content": [block for message in group for block in _blocks(message)]}
            for role, group in by_role
        ]
    }
    if request.system:
        sent["system"] = request.system
    if request.tools:
        sent["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
            for tool in request.tools
        ]
    if request.schema:
        sent["output_config"] = {"format": {"type": "json_schema", "schema": request.schema}}
    return sent


def _blocks(message: ChatMessage) -> list[JsonObject]:
    if isinstance(message, UserMessage):
        sources = (
            {"type": "base64", "media_type": each.media_type, "data": each.base64}
            for each in message.pictures
        )
        return [
            *({"type": "image", "source": source} for source in sources),
            {"type": "text", "text": message.text},
        ]
    if isinstance(message, ToolMessage):
        return [
            {
                "type": "tool_result",
                "tool_use_id": message.id,
                "content": message.text,
                "is_error": message.is_error,
            }
        ]
    thinking = [
        block for block in objects_in(message.native) if as_text(block.get("type")).endswith("thinking")
    ]
    calls = [
        {"type": "tool_use", "id": wish.id, "name": wish.name, "input": _object(wish.arguments)}
        for wish in message.wishes
    ]
    text = message.text if message.text.strip() or calls else "(nothing)"  # it refuses an empty message
    return [*thinking, *([{"type": "text", "text": text}] if text.strip() else []), *calls]


def _object(arguments: str) -> JsonObject:
    try:
        return as_object(json.loads(arguments))
    except ValueError:
        return {}


def completion(reply: JsonObject) -> Completion:
    if not isinstance(reply.get("content"), list):
        raise ValueError("it has no content")
    blocks = objects_in(reply["content"])
    wishes = [
        ToolCallRequest(
            as_text(block.get("id")), as_text(block.get("name")), as_words(block.get("input", {}))
        )
        for block in blocks
        if block.get("type") == "tool_use"
    ]
    counts = as_object(reply.get("usage"))
    read, written = counts.get("cache_read_input_tokens"), counts.get("cache_creation_input_tokens")
    given = sum(
        filter(None, map(count_in, (counts.get("input_tokens"), read, written)))
    )  # it counts them apart
    return Completion(
        said=AssistantMessage("".join(as_text(block.get("text")) for block in blocks), wishes, blocks),
        usage=usage_of(given, counts.get("output_tokens"), read, written),
        is_cut=reply.get("stop_reason") in ("max_tokens", "refusal", "model_context_window_exceeded"),
    )
