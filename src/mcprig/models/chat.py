"""A conversation with a model, in no provider's dialect."""

from enum import StrEnum, auto
from typing import Any, Protocol

from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject
from mcprig.core.transcript import Picture, Usage


class Asked(Struct, tag="user"):
    text: str
    pictures: list[Picture] = []


class Wish(Struct):
    """A call that the model asks for."""

    id: str
    name: str
    arguments: str  # JSON, or what the model wrote in its place


class Said(Struct, tag="assistant", omit_defaults=True):
    text: str = ""
    wishes: list[Wish] = []
    native: Any = None  # as the provider sent it, which it wants back whole: reasoning and signatures too


class Told(Struct, tag="tool"):
    id: str
    text: str
    is_error: bool = False


Message = Asked | Said | Told


class Offer(Struct):
    """A tool, as a model is told of it."""

    name: str
    description: str
    schema: JsonObject


class Request(Struct, kw_only=True):
    system: str = ""
    messages: list[Message]
    tools: list[Offer] = []
    schema: JsonObject | None = None  # of the reply


class Completion(Struct, kw_only=True):
    said: Said
    usage: Usage | None = None
    is_cut: bool = False  # by the limit on its output, or by a filter


class Completer(Protocol):
    label: str

    async def complete(self, request: Request) -> Completion: ...


class Trouble(StrEnum):
    SETUP = auto()  # no key, a wrong one or an unknown model: no later request will do better
    BUSY = auto()  # worth another try
    REQUEST = auto()
    SCHEMA = auto()  # a tool's was refused
    BUDGET = auto()
    STALE = auto()  # a recording no longer fits


class ModelFailure(Exception):
    def __init__(
        self, trouble: Trouble, message: str, fix: str, *, wait: float | None = None, tool: str | None = None
    ) -> None:
        super().__init__(message)
        self.trouble = trouble
        self.fix = fix
        self.wait = wait  # that the provider asks for
        self.tool = tool
        self.may_be_billed = False
