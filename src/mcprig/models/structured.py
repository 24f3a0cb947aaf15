"""Asking a model for data of a given shape.

Some servers ignore the schema, so the reply is always checked.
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
_TRIES = 2


class UnusableReply(Exception):
    """What is wrong with a reply."""


def strictly(**properties: JsonObject) -> JsonObject:
    """An object's schema, in the one form that every provider enforces."""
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
    """Other people's text, as JSON with no angle bracket, so that it cannot end its own fence."""
    text = json.dumps(data, ensure_ascii=False, indent=1).replace("<", "\\u003c").replace(">", "\\u003e")
    return f"<{name}>\n{text}\n</{name}>"


async def ask_for(
    model: ChatModel,
    system: str,
    prompt: str,
    schema: JsonObject,
    shape: type[T],
    spent: list[Usage | None],
    check: Callable[[T], object] = lambda reply: None,
    pictures: Sequence[Screenshot] = (),
) -> T:
    """Raises `UnusableReply` if the second reply is no better than the first. `check` may raise it too."""
    messages: list[ChatMessage] = [UserMessage(prompt, list(pictures))]
    system = f"{system}\n\nReply with one JSON object and nothing else. Its schema: {compact(schema)}"
    for tries_left in reversed(range(_TRIES)):
        completion = await model.complete(ChatRequest(system=system, messages=list(messages), schema=schema))
        spent.append(completion.usage)
        try:
            # A gateway can repeat its key, and what is read here gets printed and written to specs.
            check(reply := _read(Redactor({}).text(completion.said.text), shape))
        except UnusableReply as fault:
            if not tries_left:
                raise
            messages += [completion.said, UserMessage(f"That reply cannot be used: {fault}. Reply again.")]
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
