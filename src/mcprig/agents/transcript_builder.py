"""Joins what the proxy and the gateway saw into a transcript.

Nothing that the agent reports about itself is used.
"""

import re
from collections.abc import Iterator, Mapping

from mcprig.agents.toolbox import arguments_of, result_text, structured_beside_text
from mcprig.core.catalog import ListKind, is_read_only
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, as_words, compact, objects_in
from mcprig.core.secrets import Redactor
from mcprig.core.text import clip, plain_name
from mcprig.core.transcript import CallOutcome, ClientAlteration, ModelTurn, ToolUse
from mcprig.models.gateway import ModelExchange
from mcprig.rules.result_meaning import unmarked_failure
from mcprig.schemas.validate import Schema
from mcprig.wire.proxy.relay import ProxiedCall

_CALL_ID_KEYS = ("claudecode/toolUseId", "callId")
_LAZY_LOADING_TOOLS = ("tool_search", "exec")  # these reveal the other tools only when the model asks
_MAX_HARNESS_RESULT_LENGTH = 4000
_MIN_CUT_RESULT_LENGTH = 2000


class TranscriptBuilder:
    def __init__(self, aliases: Mapping[str, str], redactor: Redactor) -> None:
        self._aliases = aliases
        self._redactor = redactor
        self.model_exchanges: list[ModelExchange] = []
        # Each call is kept with the index of the model exchange before it, and with its server's name.
        self._calls: list[tuple[int, str, ProxiedCall]] = []
        self.alterations: list[ClientAlteration] = []

    def note_call(self, server: str, call: ProxiedCall) -> None:
        if "inputResponses" in call.params or "requestState" in call.params:  # this continues an earlier call
            self._calls = [
                each for each in self._calls if (each[2].result or {}).get("resultType") != "input_required"
            ]
        self._calls.append((max(0, len(self.model_exchanges) - 1), server, call))

    def turns(self, tools: Mapping[str, list[JsonObject]]) -> list[ModelTurn]:
        """`tools` has the tools that the proxy listed, by server."""
        if not self.model_exchanges:
            return [ModelTurn(calls=[self._tool_use(server, call) for _, server, call in self._calls])]
        self.alterations = list(self._altered_tools(tools))
        results = {
            id: text for exchange in self.model_exchanges for id, text in exchange.model_input.results.items()
        }
        return [self._turn(index, results, tools) for index in range(len(self.model_exchanges))]

    def _turn(self, index: int, results: dict[str, str], tools: Mapping[str, list[JsonObject]]) -> ModelTurn:
        exchange = self.model_exchanges[index]
        completion, redact = exchange.completion, self._redactor
        turn, requests = ModelTurn(duration_ms=round(exchange.seconds * 1000, 3)), []
        if completion:
            turn.usage, turn.text = completion.usage, redact.text(completion.message.text)
            requests = list(completion.message.tool_calls)
        for _, server, call in (each for each in self._calls if each[0] == index):
            turn.calls.append(self._tool_use(server, call))
            ids = [as_object(call.params.get("_meta")).get(key) for key in _CALL_ID_KEYS]
            name = as_text(call.params.get("name"))
            by_name = (request for request in requests if self._refers_to(request.name, server, name))
            if request := next((request for request in requests if request.id in ids), None) or next(
                by_name, None
            ):
                requests.remove(request)
                self.alterations += _cut_result(call, results.get(request.id))
        for request in requests:
            arguments = redact.data(arguments_of(request))
            use = ToolUse(name=redact.text(request.name), arguments=arguments, fate=CallOutcome.HARNESS)
            use.result = redact.text(clip(results.get(request.id, ""), _MAX_HARNESS_RESULT_LENGTH))
            is_bare = any(tool.get("name") == request.name for listed in tools.values() for tool in listed)
            if not request.name.startswith("mcp__") and (
                request.name in exchange.model_input.tools or not is_bare
            ):
                turn.harness_calls.append(use)
                continue
            named = ((server, ListKind.TOOLS.name_of(tool)) for server in tools for tool in tools[server])
            meant = (pair for pair in named if self._refers_to(request.name, *pair))
            use.server, use.name = next(meant, (None, use.name))
            use.fate, use.is_error = CallOutcome.STOPPED if use.server else CallOutcome.INVENTED, True
            turn.calls.append(use)
        return turn

    def _tool_use(self, server: str, call: ProxiedCall) -> ToolUse:
        arguments = self._redactor.data(call.params.get("arguments", {}))
        schema = Schema(as_object(call.tool.get("inputSchema")))
        error_message = as_words((call.error or {}).get("message", ""))
        text = error_message if call.result is None else result_text(call.result)
        return ToolUse(
            name=ListKind.TOOLS.name_of(call.tool),
            server=server,
            arguments=arguments,
            fate=call.outcome,
            result=self._redactor.text(text),
            structured_content=self._redactor.data(structured_beside_text(call.result or {})),
            is_error=call.result is None or call.result.get("isError") is True,
            is_unmarked_failure=bool(call.exchange and unmarked_failure(call.exchange)),
            is_read_only=is_read_only(call.tool),
            violation=None if schema.problem else schema.violation(arguments),
            duration_ms=round(call.seconds * 1000, 3),
        )

    def _refers_to(self, offered: str, server: str, tool: str) -> bool:
        """A client may change a name's punctuation, and may cut a long one and end it with a hash."""
        whole, offered = plain_name(f"mcp__{self._aliases[server]}__{tool}"), plain_name(offered)
        return offered == whole or (len(whole) > len(offered) >= 60 and offered[:48] == whole[:48])

    def _altered_tools(self, tools: Mapping[str, list[JsonObject]]) -> Iterator[ClientAlteration]:
        inputs = [exchange.model_input for exchange in self.model_exchanges]
        offered = {name: tool for model_input in inputs for name, tool in model_input.tools.items()}
        # With tool search, a tool that has not been loaded is only named, in a note to the model.
        in_first_request = re.findall(rb"mcp__[\w-]+", self.model_exchanges[0].raw)
        mentioned = [*map(bytes.decode, in_first_request), *offered]
        is_lazy = not inputs[0].tools or any(name in offered for name in _LAZY_LOADING_TOOLS)
        for server, listed in tools.items():
            for tool in listed:
                name, description = ListKind.TOOLS.name_of(tool), as_text(tool.get("description")).strip()
                exact = f"mcp__{self._aliases[server]}__{name}"
                similar = (other for other in mentioned if self._refers_to(other, server, name))
                model_name = exact if exact in mentioned else next(similar, None)
                if model_name is None and not is_lazy:
                    yield ClientAlteration("dropped", name, "the client did not offer it to the model")
                elif model_name and model_name != exact:
                    yield ClientAlteration("renamed", name, f"the model knew it as {model_name}")
                if model_name not in offered:
                    continue
                length = len(as_text(offered[model_name].get("description")))
                if length < len(description) - 20:
                    detail = f"the model got {length:,} of the description's {len(description):,} characters"
                    yield ClientAlteration("cut-description", name, detail)


def _cut_result(call: ProxiedCall, received: str | None) -> Iterator[ClientAlteration]:
    """A client passes on either the text or the structured content, so the shorter one is compared."""
    result = call.result or {}
    texts = [as_text(block.get("text")) for block in objects_in(result.get("content"))]
    structured_length = len(compact(result["structuredContent"])) if "structuredContent" in result else 0
    sent = min(filter(None, [sum(map(len, texts)), structured_length]), default=0)
    if received is not None and sent > _MIN_CUT_RESULT_LENGTH and len(received) < 0.9 * sent:
        detail = f"the model got {len(received):,} characters in place of the result's {sent:,}"
        yield ClientAlteration("cut-result", as_text(call.params.get("name")), detail)
