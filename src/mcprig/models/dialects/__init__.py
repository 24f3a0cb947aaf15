"""Writes requests and reads replies in each provider API. Tool schemas are not rewritten. No I/O."""

from collections.abc import Callable

from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject
from mcprig.models.chat import ChatRequest, Completion
from mcprig.models.dialects import chat_completions, messages, responses, streams


class Dialect(Struct, frozen=True):
    path: str
    limit_key: str  # the API's name for the limit on output tokens
    body: Callable[[ChatRequest], JsonObject]
    completion: Callable[[JsonObject], Completion]  # raises ValueError if the body is not a completion
    from_events: Callable[[list[JsonObject]], JsonObject]  # assembles a streamed reply's body


DIALECTS = {
    "chat": Dialect(
        "/chat/completions",
        "max_completion_tokens",
        chat_completions.body,
        chat_completions.completion,
        streams.chat,
    ),
    "responses": Dialect(
        "/responses", "max_output_tokens", responses.body, responses.completion, streams.responses
    ),
    "messages": Dialect("/v1/messages", "max_tokens", messages.body, messages.completion, streams.messages),
}
