"""Anthropic's Messages API."""

import json
from itertools import groupby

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
from mcprig.models.dialects.counts import token_count, usage_of

_REPLY_BLOCKS = ("thinking", "redacted_thinking", "text", "tool_use")


def body(request: ChatRequest) -> JsonObject:
    by_role = groupby(request.messages, _role)
    payload: JsonObject = {
        "messages": [
            {"role": role, "content": [block for message in group for block in _blocks(message)]}
            for role, group in by_role
        ]
    }
    if request.system:
        payload["system"] = request.system
    if request.tools:
        payload["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
            for tool in request.tools
        ]
    if request.schema:
        payload["output_config"] = {"format": {"type": "json_schema", "schema": request.schema}}
    return payload


def _role(message: ChatMessage) -> str:
    return "assistant" if isinstance(message, AssistantMessage) else "user"


def _blocks(message: ChatMessage) -> list[JsonObject]:
    if isinstance(message, UserMessage):
        sources = (
            {"type": "base64", "media_type": each.media_type, "data": each.base64}
            for each in message.pictures
        )
        return [
            *({"type": "image", "source": source} for source in sources),
            {"type": "text", "text": message.whole_text},
        ]
    if isinstance(message, ToolMessage):
        result = {"type": "tool_result", "tool_use_id": message.id, "content": message.text}
        return [result | {"is_error": message.is_error}]
    return _assistant_blocks(message)


def _assistant_blocks(message: AssistantMessage) -> list[JsonObject]:
    """The API refuses a reply whose thinking was moved, an empty text, and an empty message."""
    calls = (
        {"type": "tool_use", "id": call.id, "name": call.name, "input": _parse_arguments(call.arguments)}
        for call in message.tool_calls
    )
    native = [block for block in objects_in(message.native) if block.get("type") in _REPLY_BLOCKS]
    blocks = []
    for block in native or [{"type": "text", "text": message.text}]:
        if block["type"] == "tool_use":
            blocks.append(block | next(calls))
        elif block["type"] != "text" or as_text(block.get("text")).strip():
            blocks.append(block)
    blocks += calls
    has_content = any(block["type"] in ("text", "tool_use") for block in blocks)
    return blocks if has_content else [*blocks, {"type": "text", "text": "(nothing)"}]


def _parse_arguments(arguments: str) -> JsonObject:
    try:
        return as_object(json.loads(arguments))
    except ValueError:
        return {}


def completion(reply: JsonObject) -> Completion:
    if not isinstance(reply.get("content"), list):
        raise ValueError("it has no content")
    blocks = objects_in(reply["content"])
    tool_calls = [
        ToolCallRequest(
            as_text(block.get("id")), as_text(block.get("name")), as_words(block.get("input", {}))
        )
        for block in blocks
        if block.get("type") == "tool_use"
    ]
    counts = as_object(reply.get("usage"))
    cache_read, cache_write = counts.get("cache_read_input_tokens"), counts.get("cache_creation_input_tokens")
    # This API leaves cached tokens out of `input_tokens`.
    input_tokens = sum(
        token_count(tokens) or 0 for tokens in (counts.get("input_tokens"), cache_read, cache_write)
    )
    return Completion(
        message=AssistantMessage("".join(as_text(block.get("text")) for block in blocks), tool_calls, blocks),
        usage=usage_of(input_tokens, counts.get("output_tokens"), cache_read, cache_write),
        cutoff=_cutoff(as_text(reply.get("stop_reason")), tool_calls),
    )


def _cutoff(reason: str, tool_calls: list[ToolCallRequest]) -> Cutoff | None:
    if reason == "tool_use":
        return None if tool_calls else Cutoff("tool_use, with no call")
    return None if reason in ("", "end_turn", "stop_sequence") else Cutoff(reason)
