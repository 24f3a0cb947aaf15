"""What mcprig, as a client, answers when a server asks."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, structs

from mcprig.core.jsonvalue import JsonObject, as_object, as_text

ElicitationMode = Literal["form", "url"]


class ClientScript(Struct, frozen=True, kw_only=True):
    """Fixed answers to what a server may ask. Each one that is set declares its capability."""

    roots: list[JsonObject] | None = None
    sampling: JsonObject | None = None
    elicitation: JsonObject | None = None
    capabilities: JsonObject = {}  # declared as written, with or without an answer
    info: JsonObject | None = None  # in place of mcprig's own clientInfo

    def over(self, base: "ClientScript") -> "ClientScript":
        given = {name: value for name, value in structs.asdict(self).items() if value not in (None, {})}
        return structs.replace(base, **given)


def sampling_result(reply: str | JsonObject) -> JsonObject:
    """A whole answer to a sampling request, from its text or from some of its fields."""
    fields = {"content": {"type": "text", "text": reply}} if isinstance(reply, str) else reply
    return {"role": "assistant", "model": "mcprig", "stopReason": "endTurn"} | fields


def with_modes(modes: Iterable[str] | None) -> JsonObject:
    """The capabilities that declare these modes of elicitation, if any are named."""
    return {"elicitation": {mode: {} for mode in modes}} if modes else {}


def mode_of(elicitation: JsonObject) -> str:
    return as_text(elicitation.get("mode")) or "form"


def allows_mode(capability: object, elicitation: JsonObject) -> bool:
    """A capability that names no mode stands for forms."""
    modes = as_object(capability).keys() & {"form", "url"}
    return mode_of(elicitation) in (modes or {"form"})
