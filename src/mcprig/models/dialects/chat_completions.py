"""OpenAI's Chat Completions, which most other servers speak too."""

import re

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

_THINKING = re.compile(r"\s*<think>.*?</think>\s*", re.DOTALL)
# Compatible servers have words of their own for a whole reply. Any other word means that it is not whole.
_CALLED = ("tool_calls", "function_call", "tool_use")
_ANSWERED = ("", "stop", "stop_sequence", "end_turn", "eos", "eos_token")


def body(request: ChatRequest) -> JsonObject:
    system = [{"role": "system", "content": request.system}] if request.system else []
    payload: JsonObject = {"messages": [*system, *map(_message, request.messages)]}
    if request.tools:
        payload["tools"] = [
            {
                "type": "function",
                "function": {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.schema_with_properties,
                },
            }
            for tool in request.tools
        ]
    if request.schema:
        shape = {"name": "reply", "schema": request.schema, "strict": True}
        payload["response_format"] = {"type": "json_schema", "json_schema": shape}
    return payload


def _message(message: ChatMessage) -> JsonObject:
    if isinstance(message, UserMessage):
        pictures = [{"type": "image_url", "image_url": {"url": each.url}} for each in message.pictures]
        text = message.whole_text
        content = [{"type": "text", "text": text}, *pictures] if pictures else text
        return {"role": "user", "content": content}
    if isinstance(message, ToolMessage):
        return {"role": "tool", "tool_call_id": message.id, "content": message.text}
    native = as_object(message.native)
    originals = objects_in(native.get("tool_calls")) or [{}] * len(message.tool_calls)
    calls = [
        original
        | {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for original, call in zip(originals, message.tool_calls, strict=True)
    ]
    reasoning = {key: value for key, value in native.items() if key.startswith("reasoning") and value}
    payload = {"role": "assistant", "content": message.text or (None if calls else "")} | reasoning
    return payload | {"tool_calls": calls} if calls else payload


def completion(reply: JsonObject) -> Completion:
    choice = next(iter(objects_in(reply.get("choices"))), {})
    message, reason = as_object(choice.get("message")), as_text(choice.get("finish_reason"))
    if reason == "error" or (not message and reason.lower() in _ANSWERED):
        raise ValueError("it has no message")
    tool_calls = [
        ToolCallRequest(
            as_text(call.get("id")),
            as_text(function.get("name")),
            as_words(function.get("arguments") or "{}"),
        )
        for call in objects_in(message.get("tool_calls"))
        for function in [as_object(call.get("function"))]
    ]
    content = message.get("content") or message.get("refusal")
    text = as_text(content) or "".join(as_text(part.get("text")) for part in objects_in(content))
    counts = as_object(reply.get("usage"))
    cache = as_object(counts.get("prompt_tokens_details"))
    return Completion(
        message=AssistantMessage(_THINKING.sub("", text), tool_calls, message),
        usage=usage_of(
            counts.get("prompt_tokens"),
            _output_tokens(counts),
            cache.get("cached_tokens"),
            cache.get("cache_write_tokens"),
        ),
        cutoff=_cutoff(reason, tool_calls),
    )


def _cutoff(reason: str, tool_calls: list[ToolCallRequest]) -> Cutoff | None:
    if reason.lower() in _CALLED:
        return None if tool_calls else Cutoff(f"{reason}, with no call")
    return None if reason.lower() in _ANSWERED else Cutoff(reason)


def _output_tokens(counts: JsonObject) -> int | None:
    """Gemini bills its thinking as output, and counts it only in the total."""
    prompt, output, total = (
        token_count(counts.get(f"{key}_tokens")) for key in ("prompt", "completion", "total")
    )
    return max(output or 0, total - prompt) if prompt and total else output
