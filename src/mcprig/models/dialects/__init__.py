"""How each API writes a request and a reply. Tool schemas pass through unchanged. No I/O."""

from collections.abc import Callable

from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject
from mcprig.models.chat import ChatRequest, Completion
from mcprig.models.dialects import chat_completions, messages, responses, streams


class Dialect(Struct, frozen=True):
    path: str
    limit: str  # its name for the most output tokens
    body: Callable[[ChatRequest], JsonObject]
    completion: Callable[[JsonObject], Completion]  # raises ValueError for a body that is none
    assembled: Callable[[list[JsonObject]], JsonObject]  # from a stream's events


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
