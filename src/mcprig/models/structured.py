"""Asks a model for JSON of a given shape.

Some providers ignore the schema, so the reply is always checked.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import msgspec

from mcprig.core.jsonvalue import JsonObject, compact
from mcprig.core.secrets import Redactor
from mcprig.core.text import one_line
from mcprig.core.transcript import Screenshot, Usage
from mcprig.models.chat import ChatMessage, ChatModel, ChatRequest, UserMessage

T = TypeVar("T")
_ATTEMPTS = 2


class UnusableReply(Exception):
    """A model's reply cannot be used. The message says why."""

    def __init__(self, message: str, fix: str | None = None) -> None:
        super().__init__(message)
        self.fix = fix


def strict_object(**properties: JsonObject) -> JsonObject:
    """Returns an object schema in the strict form, which is the only one that every provider enforces."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def list_of(item: JsonObject) -> JsonObject:
    return {"type": "array", "items": item}


TEXT: JsonObject = {"type": "string"}


def fenced(name: str, data: Any) -> str:
    """Wraps untrusted data in tags, as JSON with angle brackets escaped so that it cannot close them."""
    text = json.dumps(data, ensure_ascii=False, indent=1).replace("<", "\\u003c").replace(">", "\\u003e")
    return f"<{name}>\n{text}\n</{name}>"


async def ask_for_json(
    model: ChatModel,
    system: str,
    prompt: str,
    schema: JsonObject,
    shape: type[T],
    usages: list[Usage | None],
    check: Callable[[T], object] = lambda reply: None,
    pictures: Sequence[Screenshot] = (),
    background: str = "",
) -> T:
    """Asks at most twice, then raises `UnusableReply`. `check` raises it to reject a reply."""
    messages: list[ChatMessage] = [UserMessage(prompt, list(pictures), background)]
    system = f"{system}\n\nReply with one JSON object and nothing else. Its schema: {compact(schema)}"
    for attempts_left in reversed(range(_ATTEMPTS)):
        completion = await model.complete(ChatRequest(system=system, messages=list(messages), schema=schema))
        usages.append(completion.usage)
        if cutoff := completion.cutoff:  # even if what came is valid JSON
            raise UnusableReply(f"it {cutoff.message}", cutoff.fix)
        try:
            # A gateway may echo its key, and this reply gets printed and written to specs.
            check(reply := _read(Redactor({}).text(completion.message.text), shape))
        except UnusableReply as problem:
            if not attempts_left:
                raise
            messages += [
                completion.message,
                UserMessage(f"That reply cannot be used: {problem}. Reply again."),
            ]
        else:
            return reply
    raise AssertionError


def _read(text: str, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(text[text.find("{") : text.rfind("}") + 1], type=shape)
    except msgspec.ValidationError as error:
        raise UnusableReply(f"it does not fit the schema: {error}") from None
    except (msgspec.DecodeError, RecursionError):
        raise UnusableReply(f"it is not a JSON object: {one_line(text, 80)!r}") from None
