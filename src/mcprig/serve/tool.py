"""What a tool of ours is: a typed function, its schemas, and the context of one call."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from inspect import cleandoc
from typing import Annotated, Any, TypeVar, get_type_hints

import msgspec
from msgspec import Meta, Struct

from mcprig.actions.workspaces import WorkspaceService
from mcprig.core.events import Event, TrialFinished, TrialStarted
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.workspaces import CamelStruct
from mcprig.serve.overflow import TruncatedResults, TruncationNotice
from mcprig.serve.summaries import ResultSummary

BENCH, TDD = "bench", "tdd"
F = TypeVar("F", bound=Callable[..., Awaitable[Any]])
Milliseconds = Annotated[int, Meta(ge=1, le=3_600_000)]


class ToolInput(CamelStruct, kw_only=True, forbid_unknown_fields=True):
    pass


def about(description: str, **limits: Any) -> Meta:
    return Meta(description=description, **limits)


@dataclass
class CallContext:
    workshop: WorkspaceService
    overflow: TruncatedResults
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    doing: str = "working"
    _done: int = 0

    def say(self, doing: str) -> None:
        self.doing = doing

    def listen(self, event: Event) -> None:
        self._done += type(event) is TrialFinished
        if type(event) is TrialStarted:
            self.doing = f"{self._done} done, {event.name}"


@dataclass(frozen=True)
class ServedTool:
    name: str
    toolsets: tuple[str, ...]
    run: Callable[[CallContext, Any], Awaitable[tuple[ResultSummary, Struct]]]
    takes: type[ToolInput]
    definition: JsonObject


TOOLS: dict[str, ServedTool] = {}


def tool(
    name: str,
    title: str,
    *toolsets: str,
    reads_only: bool = False,
    destroys: bool = False,
    is_open: bool = False,
) -> Callable[[F], F]:
    """The function's docstring is the description, and its annotations give the schemas."""

    def register(run: F) -> F:
        hints = get_type_hints(run)
        output = schema_of(hints["return"].__args__[1])
        output["properties"]["truncated"] = schema_of(TruncationNotice)
        hinted = {
            "readOnlyHint": reads_only,
            "destructiveHint": destroys,
            "idempotentHint": reads_only,
            "openWorldHint": is_open,
        }
        definition = {
            "name": name,
            "title": title,
            "description": " ".join(cleandoc(run.__doc__ or "").split()),
            "inputSchema": schema_of(hints["given"]),
            "outputSchema": output,
            "annotations": hinted,
        }
        TOOLS[name] = ServedTool(name, toolsets, run, hints["given"], definition)
        return run

    return register


def schema_of(shape: type) -> JsonObject:
    """With no $ref and no null, which some hosts cannot take. What may be None is left out instead."""
    (root,), definitions = msgspec.json.schema_components([shape])

    def plain(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            named = {
                key: value
                for key, value in definitions[node["$ref"].rpartition("/")[2]].items()
                if key not in ("title", "description")
            }
            return plain(named | {key: value for key, value in node.items() if key != "$ref"})
        node = {
            key: value
            for key, value in node.items()
            if value is not None and (key, value) != ("required", [])
        }
        if options := [plain(each) for each in node.pop("anyOf", ()) if each != {"type": "null"}]:
            node |= options[0] if len(options) == 1 else {"anyOf": options}
        if "properties" in node:
            optional = [
                name
                for name, member in node["properties"].items()
                if {"type": "null"} in member.get("anyOf", ())
            ]
            node |= (
                {"required": [name for name in node["required"] if name not in optional]}
                if "required" in node
                else {}
            )
            node["properties"] = {name: plain(member) for name, member in node["properties"].items()}
        if "enum" in node:
            node["type"] = "string"
        return node | {key: plain(node[key]) for key in ("items", "additionalProperties") if key in node}

    return dict(plain(root))


def as_data(value: Any) -> Any:
    """A field that is None is left out. Inside plain data, which may be a server's, a null stays."""
    if isinstance(value, Struct):
        members = zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True)
        return {name: as_data(member) for name, member in members if member is not None}
    return list(map(as_data, value)) if isinstance(value, list) else msgspec.to_builtins(value)
