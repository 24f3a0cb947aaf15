"""Writes the scripted model's replies in each API, as one body or as a stream of events."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject, as_object, as_words


class ReplyToolCall(Struct):
    id: str
    name: str
    arguments: str
    namespace: str | None = None


def _chat(text: str, tool_calls: list[ReplyToolCall], input_tokens: int, output_tokens: int) -> JsonObject:
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in tool_calls
    ]
    message = {"role": "assistant", "content": text or None} | ({"tool_calls": calls} if calls else {})
    return {
        "id": "scripted",
        "object": "chat.completion",
        "created": 0,
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {
            "prompt_tokens": input_tokens,
            "completion_tokens": output_tokens,
            "total_tokens": input_tokens + output_tokens,
        },
    }


def _responses(
    text: str, tool_calls: list[ReplyToolCall], input_tokens: int, output_tokens: int
) -> JsonObject:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    message = [
        {"type": "message", "id": "scripted", "role": "assistant", "status": "completed", "content": content}
    ]
    calls = [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
        | {"id": f"fc_{call.id}", "status": "completed"}
        | ({"namespace": call.namespace} if call.namespace else {})
        for call in tool_calls
    ]
    return {
        "id": "scripted",
        "object": "response",
        "created_at": 0,
        "status": "completed",
        "output": [*(message if text else []), *calls],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
            "input_tokens": input_tokens,
            "output_tokens": output_tokens,
            "total_tokens": input_tokens + output_tokens,
        },
    }


def _messages(
    text: str, tool_calls: list[ReplyToolCall], input_tokens: int, output_tokens: int
) -> JsonObject:
    def parsed(arguments: str) -> Any:
        try:
            return as_object(msgspec.json.decode(arguments))
        except msgspec.DecodeError:
            return arguments

    calls = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": parsed(call.arguments)}
        for call in tool_calls
    ]
    return {
        "id": "scripted",
        "type": "message",
        "role": "assistant",
        "content": [*([{"type": "text", "text": text}] if text else []), *calls],
        "stop_reason": "tool_use" if calls else "end_turn",
        "usage": {"input_tokens": input_tokens, "output_tokens": output_tokens},
    }


WRITERS = {"chat": _chat, "responses": _responses, "messages": _messages}


def _response_events(reply: JsonObject) -> Iterator[JsonObject]:
    yield {"type": "response.created", "response": reply | {"status": "in_progress", "output": []}}
    for index, item in enumerate(reply["output"]):
        for stage in ("added", "done"):
            yield {"type": f"response.output_item.{stage}", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": reply}


def events_of(api: str, reply: JsonObject) -> Iterator[JsonObject]:
    if api == "chat":
        (choice,) = reply["choices"]
        head, message = reply | {"object": "chat.completion.chunk", "usage": None}, choice["message"]
        calls = [call | {"index": index} for index, call in enumerate(message.get("tool_calls", ()))]
        yield head | {"choices": [{"index": 0, "delta": message | ({"tool_calls": calls} if calls else {})}]}
        yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
        yield head | {"choices": [], "usage": reply["usage"]}
    elif api == "responses":
        for number, event in enumerate(_response_events(reply)):
            yield event | {"sequence_number": number}
    else:
        yield {"type": "message_start", "message": reply | {"content": [], "stop_reason": None}}
        for index, block in enumerate(reply["content"]):
            is_text = block["type"] == "text"
            empty: JsonObject = {"text": ""} if is_text else {"input": {}}
            delta = (
                {"type": "text_delta", "text": block["text"]}
                if is_text
                else {"type": "input_json_delta", "partial_json": as_words(block["input"])}
            )
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        yield {
            "type": "message_delta",
            "delta": {"stop_reason": reply["stop_reason"]},
            "usage": reply["usage"],
        }
        yield {"type": "message_stop"}
