"""The messages of a conversation with a model, independent of any provider's API."""

from enum import StrEnum, auto
from typing import Any, Protocol

from msgspec import Struct, field

from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.text import one_line
from mcprig.core.transcript import Screenshot, Usage


class UserMessage(Struct, tag="user"):
    text: str
    pictures: list[Screenshot] = []
    background: str = ""  # follows the text, and a recording keeps its digest apart

    @property
    def whole_text(self) -> str:
        return f"{self.text}\n\n{self.background}" if self.background else self.text


class ToolCallRequest(Struct):
    """A call that the model asks for."""

    id: str
    name: str
    arguments: str  # JSON, or the invalid text that the model wrote


class AssistantMessage(Struct, tag="assistant", omit_defaults=True):
    text: str = ""
    tool_calls: list[ToolCallRequest] = field(default_factory=list, name="wishes")  # as recordings have it
    native: Any = None  # the provider's own form, with reasoning and signatures, which it needs back


class ToolMessage(Struct, tag="tool"):
    id: str
    text: str
    is_error: bool = False


ChatMessage = UserMessage | AssistantMessage | ToolMessage


class ToolDefinition(Struct):
    """A tool, as it is described to a model."""

    name: str
    description: str
    schema: JsonObject

    @property
    def schema_with_properties(self) -> JsonObject:
        """MCP allows an object schema with no `properties`. OpenAI does not, so its hosts add them."""
        is_bare = as_object(self.schema).get("type") == "object" and "properties" not in self.schema
        return self.schema | {"properties": {}} if is_bare else self.schema


class ChatRequest(Struct, kw_only=True):
    system: str = ""
    messages: list[ChatMessage]
    tools: list[ToolDefinition] = []
    schema: JsonObject | None = None  # of the reply


class Cutoff(Struct, frozen=True):
    """Why a reply is not all that the model meant to send. Such a reply decides nothing."""

    reason: str  # in the provider's words

    @property
    def is_output_limit(self) -> bool:
        return self.reason in ("length", "max_tokens", "max_output_tokens")

    @property
    def message(self) -> str:
        if self.is_output_limit:
            return "was cut by the limit on its output, which reasoning counts against too"
        return f"was stopped or thrown away by the provider ({one_line(self.reason, 100)})"

    @property
    def fix(self) -> str:
        if self.is_output_limit:
            return "Raise --max-output-tokens, or the model's `max_tokens`."
        return "Run it again. If it recurs, reword the prompt or use another model."


class Completion(Struct, kw_only=True):
    message: AssistantMessage
    usage: Usage | None = None
    cutoff: Cutoff | None = None
    seconds: float = 0.0  # of the request that succeeded, with no wait for a rate limit or a retry


class ChatModel(Protocol):
    label: str

    async def complete(self, request: ChatRequest) -> Completion: ...


class ModelErrorKind(StrEnum):
    SETUP = auto()  # no key, a wrong one or an unknown model: no later request will do better
    BUSY = auto()  # a retry may succeed
    REQUEST = auto()
    SCHEMA = auto()  # the provider refused a tool's schema
    BAD_CALL = auto()  # the provider threw away the model's malformed tool call
    BUDGET = auto()
    STALE = auto()  # a recording no longer fits


class ModelError(Exception):
    def __init__(
        self,
        kind: ModelErrorKind,
        message: str,
        fix: str,
        *,
        retry_after: float | None = None,
        tool: str | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.fix = fix
        self.retry_after = retry_after  # the seconds that the provider asks us to wait before a retry
        self.tool = tool
        self.may_be_billed = False
