"""Assembles the events of a streamed reply into the body that it would have had without streaming."""

from contextlib import suppress

import msgspec

from mcprig.core.jsonvalue import JsonObject, as_object, as_text, objects_in


def chat(events: list[JsonObject]) -> JsonObject:
    text, reason, usage = "", None, None
    calls: list[JsonObject] = []
    latest: dict[str, JsonObject] = {}  # by index
    for event in events:
        usage = event.get("usage") or usage
        for choice in objects_in(event.get("choices"))[:1]:
            delta, reason = as_object(choice.get("delta")), choice.get("finish_reason") or reason
            text += as_text(delta.get("content"))
            for part in objects_in(delta.get("tool_calls")):
                call = latest.get(index := str(part.get("index")))
                # A compatible server may tell its calls apart only by their ids.
                if call is None or (part.get("id") and part["id"] != call["id"]):
                    call = latest[index] = {"id": part.get("id"), "function": {"name": "", "arguments": ""}}
                    calls.append(call)
                for key in call["function"]:
                    call["function"][key] += as_text(as_object(part.get("function")).get(key))
    message = {"role": "assistant", "content": text, "tool_calls": calls}
    return {"choices": [{"message": message, "finish_reason": reason}] if reason else [], "usage": usage}


def responses(events: list[JsonObject]) -> JsonObject:
    ends = (
        as_object(event.get("response"))
        for event in events
        if event.get("type") in ("response.completed", "response.incomplete")
    )
    items = [event.get("item") for event in events if event.get("type") == "response.output_item.done"]
    return next((end | {"output": items or end.get("output", [])} for end in ends), {})


def messages(events: list[JsonObject]) -> JsonObject:
    reply: JsonObject = {}
    blocks: dict[str, JsonObject] = {}
    for event in events:
        delta, block = as_object(event.get("delta")), blocks.get(str(event.get("index")), {})
        if event.get("type") == "message_start":
            reply = dict(as_object(event.get("message")))
        elif event.get("type") == "content_block_start":
            blocks[str(event.get("index"))] = dict(as_object(event.get("content_block")))
        elif event.get("type") == "content_block_delta":
            block |= {
                key: as_text(block.get(key)) + as_text(delta[key])
                for key in ("text", "partial_json")
                if key in delta
            }
        elif event.get("type") == "message_delta":
            counts = {key: value for key, value in as_object(event.get("usage")).items() if value is not None}
            reply |= {
                "stop_reason": delta.get("stop_reason"),
                "usage": as_object(reply.get("usage")) | counts,
            }
    for block in blocks.values():
        with suppress(KeyError, msgspec.DecodeError):
            block["input"] = block["partial_json"] or block["input"]
            block["input"] = msgspec.json.decode(block["partial_json"])
    return reply | {"content": list(blocks.values())} if reply.get("stop_reason") else {}
