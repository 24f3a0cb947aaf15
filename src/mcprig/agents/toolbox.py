"""Presents the servers' tools to a model, and routes the model's calls to the servers."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from hashlib import sha256
from time import monotonic
from typing import Any

from msgspec import UNSET, Struct

from mcprig.core.catalog import ListKind, is_read_only
from mcprig.core.errors import did_you_mean
from mcprig.core.evidence import Exchange
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, as_words, compact, objects_in
from mcprig.core.secrets import Redactor
from mcprig.core.transcript import CallOutcome, ToolUse
from mcprig.matchers.observed import parse_json_or_unset
from mcprig.models.chat import ToolCallRequest, ToolDefinition
from mcprig.rules.result_meaning import unmarked_failure
from mcprig.schemas.cache import SchemaCache
from mcprig.wire.interception import ToolInterceptor

_MAX_NAME_LENGTH = 64
_MAX_RESULT_LENGTH = 100_000  # characters: about what hosts pass on


class ToolProvider(Struct, kw_only=True):
    """One server's tools, and the way to call them."""

    tools: list[JsonObject]
    instructions: str | None
    revision: str
    call: Callable[[str, JsonObject], Awaitable[Exchange]]  # raises if the server does not answer


class Toolbox:
    def __init__(
        self,
        providers: Mapping[str, ToolProvider],
        interceptor: ToolInterceptor,
        redactor: Redactor,
        schemas: SchemaCache,
        prefixed: bool,
    ) -> None:
        self._providers = providers
        self._interceptor = interceptor
        self.overrides = interceptor.overrides
        self._redactor = redactor
        self._schemas = schemas
        self._prefixed = prefixed
        self._tools: dict[str, tuple[str, JsonObject]] = {}  # by the name that the model knows
        self.renamed: dict[str, str] = {}
        # Called after each call, with the tool's definition and the full result.
        self.after_use: Callable[[ToolUse, JsonObject, JsonObject], Awaitable[None]] | None = None
        listed = [(server, tool) for server, provider in providers.items() for tool in provider.tools]
        shown = [
            (server, ListKind.TOOLS.name_of(tool), definition)
            for server, tool in listed
            if (definition := interceptor.shown(server, tool))
        ]
        self.hidden = {key for server, tool in listed for key in _test_names(server, tool)}
        self.hidden -= {key for server, name, _ in shown for key in (name, f"{server}/{name}")}
        name_counts = Counter(name for _, name, _ in shown)
        for server, name, tool in shown:
            wanted = redactor.text(f"{server}__{name}" if prefixed or name_counts[name] > 1 else name)
            legal = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)
            is_taken = legal in self._tools or (legal != wanted and legal in name_counts)
            if is_taken or len(legal) > _MAX_NAME_LENGTH:
                legal = f"{legal[: _MAX_NAME_LENGTH - 7]}_{sha256(wanted.encode()).hexdigest()[:6]}"
            self._tools[legal] = (server, tool)
            if not legal.endswith(name):
                self.renamed[name] = legal

    @property
    def tools_for_model(self) -> list[ToolDefinition]:
        redact, definitions = self._redactor.data, []
        for name, (_, tool) in self._tools.items():
            schema = redact(tool.get("inputSchema", {"type": "object"}))
            definitions.append(ToolDefinition(name, redact(as_text(tool.get("description"))), schema))
        return definitions

    @property
    def instructions(self) -> list[str]:
        texts = (provider.instructions for provider in self._providers.values())
        return [self._redactor.text(text) for text in texts if text]

    def definitions(self) -> dict[str, JsonObject]:
        """Returns the tools' definitions under each name that a test may use."""
        return {key: tool for server, tool in self._tools.values() for key in _test_names(server, tool)}

    def server_side_name(self, model_name: str | None) -> str | None:
        return ListKind.TOOLS.name_of(self._tools[model_name][1]) if model_name in self._tools else None

    async def use(self, request: ToolCallRequest, calls: list[ToolUse]) -> ToolUse:
        """The call is appended to `calls` first, so that it is recorded even if it is never answered."""
        arguments = arguments_of(request)
        use = ToolUse(
            name=self._redactor.text(request.name),
            arguments=self._redactor.data(arguments),
            fate=CallOutcome.UNANSWERED,
            is_error=True,
        )
        calls.append(use)
        if (found := self._find(request.name)) is None:
            use.fate = CallOutcome.INVENTED
            use.result = f"There is no tool {use.name!r}.{did_you_mean(use.name, self._tools)}"
            return use
        use.server, tool = found
        use.name, use.is_read_only = ListKind.TOOLS.name_of(tool), is_read_only(tool)
        if not isinstance(arguments, dict):
            use.fate = CallOutcome.MALFORMED
            use.result = "The arguments are not a JSON object. Call the tool again."
            return use
        provider, started = self._providers[use.server], monotonic()
        schema = self._schemas.get(as_object(tool.get("inputSchema")), provider.revision)
        use.violation = None if schema.problem else schema.violation(use.arguments)
        if intercepted := self._interceptor.intercept(use.server, tool):
            use.fate, result = intercepted
        else:
            exchange = await provider.call(use.name, arguments)
            use.fate, result = CallOutcome.RAN, exchange.result or _error_result(exchange.error)
            use.is_unmarked_failure = bool(unmarked_failure(exchange))
            kinds = [block.get("type") for block in objects_in(result.get("content"))]
            use.is_only_named = bool(kinds) and all(kind in ("image", "audio") for kind in kinds)
        if use.fate is CallOutcome.SKIPPED and use.violation:  # the server would have refused these arguments
            result = _error_result({"message": f"Invalid arguments: {use.violation}"})
        use.result, use.is_error = self._redactor.text(result_text(result)), result.get("isError") is True
        use.structured_content = self._redactor.data(structured_beside_text(result))
        use.duration_ms = round((monotonic() - started) * 1000, 3)
        if self.after_use:
            await self.after_use(use, tool, result)
        return use

    def _find(self, name: str) -> tuple[str, JsonObject] | None:
        if name in self._tools or not self._prefixed:
            return self._tools.get(name)
        bare = re.sub(r"^(?:functions|default_api)\.", "", name)
        candidates = [
            (server, tool)
            for model_name, (server, tool) in self._tools.items()
            if bare in (model_name, own := ListKind.TOOLS.name_of(tool), f"{server}.{own}")
        ]
        return candidates[0] if len(candidates) == 1 else None


def _test_names(server: str, tool: JsonObject) -> tuple[str, str]:
    name = ListKind.TOOLS.name_of(tool)
    return name, f"{server}/{name}"


def arguments_of(request: ToolCallRequest) -> object:
    """Returns the raw text if it is not JSON."""
    return request.arguments if (arguments := parse_json_or_unset(request.arguments)) is UNSET else arguments


def _error_result(error: JsonObject | None) -> JsonObject:
    message = as_words((error or {}).get("message", "It failed."))
    return {"content": [{"type": "text", "text": message}], "isError": True}


def result_text(result: JsonObject) -> str:
    parts = list(map(_block_text, objects_in(result.get("content"))))
    if not parts and "structuredContent" in result:
        parts = [compact(result["structuredContent"])]
    text = "\n".join(parts)
    if len(text) > _MAX_RESULT_LENGTH:
        return f"{text[:_MAX_RESULT_LENGTH]}\n[cut here: the whole result has {len(text):,} characters]"
    return text or "(no output)"


def structured_beside_text(result: JsonObject) -> Any:
    """The structured content, or None if the result's text holds the same."""
    structured = result.get("structuredContent")
    return (
        None if structured is None or parse_json_or_unset(result_text(result)) == structured else structured
    )


def _block_text(block: JsonObject) -> str:
    inner = as_object(block.get("resource")) or block
    if isinstance(inner.get("text"), str):
        return as_text(inner["text"])
    label = " ".join(filter(None, (as_text(inner.get(key)) for key in ("name", "uri", "mimeType"))))
    return f"[{as_text(block.get('type'))} {label}]"
