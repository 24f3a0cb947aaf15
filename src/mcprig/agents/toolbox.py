"""The servers' tools as a model is offered them, and its calls as the servers get them."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from hashlib import sha256
from time import monotonic

import msgspec
from msgspec import Struct

from mcprig.core.catalog import ListKind, is_read_only
from mcprig.core.errors import did_you_mean
from mcprig.core.evidence import Exchange
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, as_words, compact, objects_in
from mcprig.core.secrets import Redactor
from mcprig.core.transcript import CallOutcome, ToolUse
from mcprig.models.chat import ToolCallRequest, ToolDefinition
from mcprig.schemas.cache import SchemaCache
from mcprig.wire.interception import ToolInterceptor

_LONGEST_NAME = 64
_LONGEST_RESULT = 100_000  # characters: about what hosts pass on


class ToolProvider(Struct, kw_only=True):
    """One server."""

    tools: list[JsonObject]
    instructions: str | None
    revision: str
    call: Callable[[str, JsonObject], Awaitable[Exchange]]  # raises if there is none


class Toolbox:
    def __init__(
        self,
        sources: Mapping[str, ToolProvider],
        interceptor: ToolInterceptor,
        redactor: Redactor,
        schemas: SchemaCache,
        prefixed: bool,
    ) -> None:
        self._sources = sources
        self._interceptor = interceptor
        self.overrides = interceptor.overrides
        self._redactor = redactor
        self._schemas = schemas
        self._prefixed = prefixed
        self._tools: dict[str, tuple[str, JsonObject]] = {}  # by the name that the model knows
        self.renamed: dict[str, str] = {}
        # Given the tool's definition and its whole result.
        self.after_use: Callable[[ToolUse, JsonObject, JsonObject], Awaitable[None]] | None = None
        shown = [
            (server, ListKind.TOOLS.name_of(tool), seen)
            for server, source in sources.items()
            for tool in source.tools
            if (seen := interceptor.shown(server, tool))
        ]
        listed = (
            (server, ListKind.TOOLS.name_of(tool))
            for server, source in sources.items()
            for tool in source.tools
        )
        self.hidden = {key for server, name in listed for key in (name, f"{server}/{name}")}
        self.hidden -= {key for server, name, _ in shown for key in (name, f"{server}/{name}")}
        uses = Counter(name for _, name, _ in shown)
        for server, name, tool in shown:
            wanted = redactor.text(f"{server}__{name}" if prefixed or uses[name] > 1 else name)
            legal = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)
            if len(legal) > _LONGEST_NAME or legal in self._tools or (legal != wanted and legal in uses):
                legal = f"{legal[: _LONGEST_NAME - 7]}_{sha256(wanted.encode()).hexdigest()[:6]}"
            self._tools[legal] = (server, tool)
            self.renamed |= {} if legal.endswith(name) else {name: legal}

    @property
    def offers(self) -> list[ToolDefinition]:
        redact = self._redactor.data
        return [
            ToolDefinition(
                name,
                redact(as_text(tool.get("description"))),
                redact(tool.get("inputSchema", {"type": "object"})),
            )
            for name, (_, tool) in self._tools.items()
        ]

    @property
    def instructions(self) -> list[str]:
        return [
            self._redactor.text(source.instructions)
            for source in self._sources.values()
            if source.instructions
        ]

    def definitions(self) -> dict[str, JsonObject]:
        """By each name that a test may use."""
        named = ((server, ListKind.TOOLS.name_of(tool), tool) for server, tool in self._tools.values())
        return {key: tool for server, name, tool in named for key in (name, f"{server}/{name}")}

    def own_name(self, offered: str | None) -> str | None:
        return ListKind.TOOLS.name_of(self._tools[offered][1]) if offered in self._tools else None

    async def use(self, wish: ToolCallRequest, noted: list[ToolUse]) -> ToolUse:
        """The use is put into `noted` first, so that one which is never answered is there too."""
        try:
            arguments = msgspec.json.decode(wish.arguments)
        except (msgspec.DecodeError, RecursionError):
            arguments = wish.arguments
        use = ToolUse(
            name=self._redactor.text(wish.name),
            arguments=self._redactor.data(arguments),
            fate=CallOutcome.UNANSWERED,
            is_error=True,
        )
        noted.append(use)
        if (found := self._find(wish.name)) is None:
            use.fate, use.result = (
                CallOutcome.INVENTED,
                f"There is no tool {use.name!r}.{did_you_mean(use.name, self._tools)}",
            )
            return use
        use.server, tool = found
        use.name, use.is_read_only = ListKind.TOOLS.name_of(tool), is_read_only(tool)
        if not isinstance(arguments, dict):
            use.fate, use.result = (
                CallOutcome.MALFORMED,
                "The arguments are not a JSON object. Call the tool again.",
            )
            return use
        source, began = self._sources[use.server], monotonic()
        schema = self._schemas.get(as_object(tool.get("inputSchema")), source.revision)
        use.violation = None if schema.problem else schema.violation(use.arguments)
        if intercepted := self._interceptor.intercept(use.server, tool):
            use.fate, result = intercepted
        else:
            exchange = await source.call(use.name, arguments)
            use.fate, result = CallOutcome.RAN, exchange.result or _as_result(exchange.error)
        if use.fate is CallOutcome.SKIPPED and use.violation:  # as the server would have said
            result = _as_result({"message": f"Invalid arguments: {use.violation}"})
        use.result, use.is_error = self._redactor.text(for_a_model(result)), result.get("isError") is True
        use.duration_ms = round((monotonic() - began) * 1000, 3)
        if self.after_use:
            await self.after_use(use, tool, result)
        return use

    def _find(self, name: str) -> tuple[str, JsonObject] | None:
        if name in self._tools or not self._prefixed:
            return self._tools.get(name)
        bare = re.sub(r"^(?:functions|default_api)\.", "", name)
        fitting = [
            (server, tool)
            for offered, (server, tool) in self._tools.items()
            if bare in (offered, own := ListKind.TOOLS.name_of(tool), f"{server}.{own}")
        ]
        return fitting[0] if len(fitting) == 1 else None


def _as_result(error: JsonObject | None) -> JsonObject:
    return {
        "content": [{"type": "text", "text": as_words((error or {}).get("message", "It failed."))}],
        "isError": True,
    }


def for_a_model(result: JsonObject) -> str:
    parts = list(map(_block, objects_in(result.get("content"))))
    text = (
        "\n".join(parts)
        if parts or "structuredContent" not in result
        else compact(result["structuredContent"])
    )
    if len(text) > _LONGEST_RESULT:
        return f"{text[:_LONGEST_RESULT]}\n[cut here: the whole result has {len(text):,} characters]"
    return text or "(no output)"


def _block(block: JsonObject) -> str:
    inner = as_object(block.get("resource")) or block
    if isinstance(inner.get("text"), str):
        return as_text(inner["text"])
    about = " ".join(filter(None, (as_text(inner.get(key)) for key in ("name", "uri", "mimeType"))))
    return f"[{as_text(block.get('type'))} {about}]"
