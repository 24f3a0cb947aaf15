"""How mcprig's own tools are declared: a typed function, its schemas, and the context of one call."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar, get_type_hints

import msgspec
from msgspec import Meta, Struct

from mcprig.actions.workspaces import WorkspaceService
from mcprig.core.events import Event, LoadProgress, TrialFinished, TrialStarted
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.workspaces import CamelStruct
from mcprig.report.load import progress_line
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
class ToolCallContext:
    workspaces: WorkspaceService
    truncated_results: TruncatedResults
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    progress: str = "working"
    _finished_trials: int = 0

    def set_progress(self, message: str) -> None:
        self.progress = message

    def listen(self, event: Event) -> None:
        self._finished_trials += type(event) is TrialFinished
        if type(event) is TrialStarted:
            self.progress = f"{self._finished_trials} done, {event.name}"
        elif type(event) is LoadProgress:
            self.progress = progress_line(event)


@dataclass(frozen=True)
class ServedTool:
    name: str
    toolsets: tuple[str, ...]
    run: Callable[[ToolCallContext, Any], Awaitable[tuple[ResultSummary, Struct]]]
    input_type: type[ToolInput]
    definition: JsonObject


TOOLS: dict[str, ServedTool] = {}


def tool(
    name: str,
    title: str,
    *toolsets: str,
    read_only: bool = False,
    destructive: bool = False,
    open_world: bool = False,
) -> Callable[[F], F]:
    """The function's docstring is the description, and its annotations give the schemas."""

    def register(run: F) -> F:
        hints = get_type_hints(run)
        output = schema_of(hints["return"].__args__[1])
        output["properties"]["truncated"] = schema_of(TruncationNotice)
        annotations = {
            "readOnlyHint": read_only,
            "destructiveHint": destructive,
            "idempotentHint": read_only,
            "openWorldHint": open_world,
        }
        definition = {
            "name": name,
            "title": title,
            "description": " ".join((run.__doc__ or "").split()),
            "inputSchema": schema_of(hints["params"]),
            "outputSchema": output,
            "annotations": annotations,
        }
        TOOLS[name] = ServedTool(name, toolsets, run, hints["params"], definition)
        return run

    return register


def schema_of(struct_type: type) -> JsonObject:
    """Some hosts accept neither $ref nor null, so this inlines references and makes nullables optional."""
    (root,), definitions = msgspec.json.schema_components([struct_type])

    def simplify(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            target = definitions[node["$ref"].rpartition("/")[2]]
            return simplify(without_keys(target, "title", "description") | without_keys(node, "$ref"))
        node = {key: value for key, value in node.items() if value is not None}
        if node.get("required") == []:
            del node["required"]
        if options := [simplify(each) for each in node.pop("anyOf", ()) if each != {"type": "null"}]:
            node |= options[0] if len(options) == 1 else {"anyOf": options}
        if "properties" in node:
            properties = node["properties"]
            if "required" in node:
                node["required"] = [name for name in node["required"] if not _is_nullable(properties[name])]
            node["properties"] = {name: simplify(member) for name, member in properties.items()}
        if "enum" in node:
            node["type"] = "string"
        return node | {key: simplify(node[key]) for key in ("items", "additionalProperties") if key in node}

    return dict(simplify(root))


def _is_nullable(schema: JsonObject) -> bool:
    return {"type": "null"} in schema.get("anyOf", ())


def without_keys(data: JsonObject, *keys: str) -> JsonObject:
    return {key: value for key, value in data.items() if key not in keys}


def as_data(value: Any) -> Any:
    """Omits struct fields that are None. A null inside plain data, which may be a server's, stays."""
    if isinstance(value, Struct):
        members = zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True)
        return {name: as_data(member) for name, member in members if member is not None}
    return list(map(as_data, value)) if isinstance(value, list) else msgspec.to_builtins(value)
