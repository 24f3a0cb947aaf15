"""A conversation with a model, in no provider's dialect."""

from enum import StrEnum, auto
from typing import Any, Protocol

from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject
from mcprig.core.transcript import Screenshot, Usage


class UserMessage(Struct, tag="user"):
    text: str
    pictures: list[Screenshot] = []


class ToolCallRequest(Struct):
    """A call that the model asks for."""

    id: str
    name: str
    arguments: str  # JSON, or what the model wrote in its place


class AssistantMessage(Struct, tag="assistant", omit_defaults=True):
    text: str = ""
    wishes: list[ToolCallRequest] = []
    native: Any = None  # as the provider sent it, which it wants back whole: reasoning and signatures too


class ToolMessage(Struct, tag="tool"):
    id: str
    text: str
    is_error: bool = False


ChatMessage = UserMessage | AssistantMessage | ToolMessage


class ToolDefinition(Struct):
    """A tool, as a model is told of it."""

    name: str
    description: str
    schema: JsonObject


class ChatRequest(Struct, kw_only=True):
    system: str = ""
    messages: list[ChatMessage]
    tools: list[ToolDefinition] = []
    schema: JsonObject | None = None  # of the reply


class Completion(Struct, kw_only=True):
    said: AssistantMessage
    usage: Usage | None = None
    is_cut: bool = False  # by the limit on its output, or by a filter


class ChatModel(Protocol):
    label: str

    async def complete(self, request: ChatRequest) -> Completion: ...


class ModelErrorKind(StrEnum):
    SETUP = auto()  # no key, a wrong one or an unknown model: no later request will do better
    BUSY = auto()  # worth another try
    REQUEST = auto()
    SCHEMA = auto()  # a tool's was refused
    BUDGET = auto()
    STALE = auto()  # a recording no longer fits


class ModelError(Exception):
    def __init__(
        self,
        trouble: ModelErrorKind,
        message: str,
        fix: str,
        *,
        wait: float | None = None,
        tool: str | None = None,
    ) -> None:
        super().__init__(message)
        self.trouble = trouble
        self.fix = fix
        self.wait = wait  # that the provider asks for
        self.tool = tool
        self.may_be_billed = False
