"""Joins what the proxy and the gateway saw into a transcript.

Nothing here comes from the agent's own word.
"""

import re
from collections.abc import Iterator, Mapping

import msgspec

from mcprig.agents.toolbox import for_a_model
from mcprig.core.catalog import ListKind, is_read_only
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, as_words, compact, objects_in
from mcprig.core.secrets import Redactor
from mcprig.core.text import clip, plain_name
from mcprig.core.transcript import CallOutcome, ClientAlteration, ToolUse, Turn
from mcprig.models.chat import ToolCallRequest
from mcprig.models.gateway import ModelExchange
from mcprig.schemas.validate import Schema
from mcprig.wire.proxy.relay import ProxiedCall

_CALL_IDS = ("claudecode/toolUseId", "callId")
_OFFERS_LATER = ("tool_search", "exec")  # with one of these, a model is told of no tool until it asks
_LONGEST_HARNESS_RESULT = 4000
_WORTH_CUTTING = 2000


class TranscriptBuilder:
    def __init__(self, aliases: Mapping[str, str], redactor: Redactor) -> None:
        self._aliases = aliases
        self._redactor = redactor
        self.passages: list[ModelExchange] = []
        self._calls: list[
            tuple[int, str, ProxiedCall]
        ] = []  # each with the request that it followed, and its server
        self.alterations: list[ClientAlteration] = []

    def note_call(self, server: str, call: ProxiedCall) -> None:
        if "inputResponses" in call.params or "requestState" in call.params:  # the same call, going on
            self._calls = [
                each for each in self._calls if (each[2].result or {}).get("resultType") != "input_required"
            ]
        self._calls.append((max(0, len(self.passages) - 1), server, call))

    def turns(self, tools: Mapping[str, list[JsonObject]]) -> list[Turn]:
        """`tools` are those that the proxy showed, by server."""
        if not self.passages:
            return [Turn(calls=[self._use(server, call) for _, server, call in self._calls])]
        self.alterations += self._altered_tools(tools)
        results = {id: text for passage in self.passages for id, text in passage.model_input.results.items()}
        return [self._turn(index, passage, results, tools) for index, passage in enumerate(self.passages)]

    def _turn(
        self,
        index: int,
        passage: ModelExchange,
        results: dict[str, str],
        tools: Mapping[str, list[JsonObject]],
    ) -> Turn:
        completion, redact = passage.completion, self._redactor
        turn = Turn(
            duration_ms=round(passage.seconds * 1000, 3), usage=completion.usage if completion else None
        )
        turn.text = redact.text(completion.message.text) if completion else ""
        wishes = list(completion.message.tool_calls) if completion else []
        for _, server, call in (each for each in self._calls if each[0] == index):
            turn.calls.append(self._use(server, call))
            ids = [as_object(call.params.get("_meta")).get(key) for key in _CALL_IDS]
            alike = (
                each for each in wishes if self._is_for(each.name, server, as_text(call.params.get("name")))
            )
            if wish := next((each for each in wishes if each.id in ids), None) or next(alike, None):
                wishes.remove(wish)
                self.alterations += _cut_result(call, results.get(wish.id))
        for wish in wishes:
            use = ToolUse(
                name=redact.text(wish.name),
                arguments=redact.data(_arguments_of(wish)),
                fate=CallOutcome.HARNESS,
            )
            use.result = redact.text(clip(results.get(wish.id, ""), _LONGEST_HARNESS_RESULT))
            is_bare = any(tool.get("name") == wish.name for listed in tools.values() for tool in listed)
            if not wish.name.startswith("mcp__") and (wish.name in passage.model_input.tools or not is_bare):
                turn.harness_calls.append(use)
                continue
            named = (
                (server, ListKind.TOOLS.name_of(tool)) for server, listed in tools.items() for tool in listed
            )
            use.server, use.name = next(
                (each for each in named if self._is_for(wish.name, *each)), (None, use.name)
            )
            use.fate, use.is_error = CallOutcome.STOPPED if use.server else CallOutcome.INVENTED, True
            turn.calls.append(use)
        return turn

    def _use(self, server: str, call: ProxiedCall) -> ToolUse:
        arguments, schema = (
            self._redactor.data(call.params.get("arguments", {})),
            Schema(as_object(call.tool.get("inputSchema"))),
        )
        said = (
            for_a_model(call.result)
            if call.result is not None
            else as_words((call.error or {}).get("message", ""))
        )
        return ToolUse(
            name=ListKind.TOOLS.name_of(call.tool),
            server=server,
            arguments=arguments,
            fate=call.fate,
            result=self._redactor.text(said),
            is_error=call.result is None or call.result.get("isError") is True,
            is_read_only=is_read_only(call.tool),
            violation=None if schema.problem else schema.violation(arguments),
            duration_ms=round(call.seconds * 1000, 3),
        )

    def _is_for(self, offered: str, server: str, tool: str) -> bool:
        """A client may change a name's punctuation, and may cut a long one and end it with a hash."""
        whole, offered = plain_name(f"mcp__{self._aliases[server]}__{tool}"), plain_name(offered)
        return offered == whole or (len(whole) > len(offered) >= 60 and offered[:48] == whole[:48])

    def _altered_tools(self, tools: Mapping[str, list[JsonObject]]) -> Iterator[ClientAlteration]:
        offered = {
            name: tool for passage in self.passages for name, tool in passage.model_input.tools.items()
        }
        # A tool that waits behind a search is only named, in a note to the model.
        mentioned: dict[str, JsonObject] = {
            name.decode(): {} for name in re.findall(rb"mcp__[\w-]+", self.passages[0].raw)
        } | offered
        is_lazy = not self.passages[0].model_input.tools or any(name in offered for name in _OFFERS_LATER)
        for server, listed in tools.items():
            for tool in listed:
                name, description = ListKind.TOOLS.name_of(tool), as_text(tool.get("description")).strip()
                exact = f"mcp__{self._aliases[server]}__{name}"
                seen = (
                    exact
                    if exact in mentioned
                    else next((each for each in mentioned if self._is_for(each, server, name)), None)
                )
                if seen is None and not is_lazy:
                    yield ClientAlteration("dropped", name, "the client did not offer it to the model")
                elif seen and seen != exact:
                    yield ClientAlteration("renamed", name, f"the model knew it as {seen}")
                if (
                    seen in offered
                    and len(told := as_text(offered[seen].get("description"))) < len(description) - 20
                ):
                    yield ClientAlteration(
                        "cut-description",
                        name,
                        f"the model got {len(told):,} of the description's {len(description):,} characters",
                    )


def _arguments_of(wish: ToolCallRequest) -> object:
    try:
        return msgspec.json.decode(wish.arguments)
    except (msgspec.DecodeError, RecursionError):
        return wish.arguments


def _cut_result(call: ProxiedCall, got: str | None) -> Iterator[ClientAlteration]:
    """A client passes on either the text or the structured content, so the shorter of them is the measure."""
    result = call.result or {}
    texts = [as_text(block.get("text")) for block in objects_in(result.get("content"))]
    sizes = [
        sum(map(len, texts)),
        *([len(compact(result["structuredContent"]))] if "structuredContent" in result else []),
    ]
    sent = min(filter(None, sizes), default=0)
    if got is not None and sent > _WORTH_CUTTING and len(got) < 0.9 * sent:
        yield ClientAlteration(
            "cut-result",
            as_text(call.params.get("name")),
            f"the model got {len(got):,} characters in place of the result's {sent:,}",
        )
