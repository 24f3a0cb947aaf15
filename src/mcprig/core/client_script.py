"""What mcprig, as a client, answers when a server asks."""

from msgspec import Struct, structs

from mcprig.core.jsonvalue import JsonObject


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
