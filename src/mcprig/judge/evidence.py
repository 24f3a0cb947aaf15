"""What a judge reads. Every front end gets it from here, and no result in it is cut."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from mcprig.core.jsonvalue import JsonObject, as_object, compact, objects_in
from mcprig.core.secrets import Redactor
from mcprig.core.transcript import CallOutcome, PromptRound, ToolUse

_DEFINITION_KEYS = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")
_MAX_CATALOG_LENGTH = 50_000  # characters. Beyond it, a tool that was not called has no schemas
_NOTES = {
    CallOutcome.SKIPPED: "For safety the test did not really run this call. Take it as having succeeded.",
    CallOutcome.INJECTED: "The test put this error here on purpose.",
}


class JudgeEvidence(NamedTuple):
    record: JsonObject  # what happened
    background: JsonObject

    def redacted(self, redactor: Redactor) -> "JudgeEvidence":
        return JudgeEvidence(redactor.data(self.record), redactor.data(self.background))

    def skipped_reader(self) -> str | None:
        """A tool that did not really run, and may have been called for its result.

        Many servers mark no tool, so only one that is marked as a writer is ruled out.
        """
        writers = [
            tool.get("name")
            for tool in objects_in(self.background.get("tools"))
            if as_object(tool.get("annotations")).get("readOnlyHint") is False
            or as_object(tool.get("annotations")).get("destructiveHint") is True
        ]
        for round in objects_in(self.record.get("conversation")):
            for call in objects_in(round.get("tool_calls")):
                if call.get("note") == _NOTES[CallOutcome.SKIPPED] and call["tool"] not in writers:
                    return str(call["tool"])
        return None


def evidence_of_conversation(
    rounds: Sequence[PromptRound], system: str, definitions: Mapping[str, JsonObject]
) -> JudgeEvidence:
    """`definitions` has the tools that the agent was offered, under each of their names."""
    called = {use.name for round in rounds for use in round.calls}
    remarks = [turn.text for round in rounds for turn in round.turns if turn.calls and turn.text.strip()]
    background = {
        "told_to_the_agent": system,
        "tools": _catalog(definitions.values(), called),
        "said_by_the_agent_between_calls": remarks,
    }
    return JudgeEvidence(
        {"conversation": list(map(_round, rounds))},
        {key: value for key, value in background.items() if value},
    )


def evidence_of_result(
    request: JsonObject,
    text: str,
    result: JsonObject | None,
    error: JsonObject | None,
    tool: JsonObject | None,
) -> JudgeEvidence:
    """`result` or `error` is the server's reply, and `text` is what the matchers read in it."""
    shown: JsonObject = {"text": text, "is_error": result is None or result.get("isError") is True}
    if data := _beyond_text(text, result) if result is not None else error:
        shown["data"] = data
    return JudgeEvidence(
        {"request": request, "result": shown}, {"tools": [_definition(tool)]} if tool else {}
    )


def _beyond_text(text: str, result: JsonObject) -> JsonObject:
    """The parts of a result that its text does not already show."""
    rest = {key: value for key, value in result.items() if key not in ("isError", "resultType", "_meta")}
    if all(block.get("type") == "text" for block in objects_in(rest.get("content"))):
        rest.pop("content", None)
    if "structuredContent" in rest and _is_json_of(text, rest["structuredContent"]):
        del rest["structuredContent"]
    for key in rest.keys() & {"content", "contents"}:
        rest[key] = list(map(_without_bytes, objects_in(rest[key])))
    if "messages" in rest:
        rest["messages"] = [
            message | {"content": _without_bytes(as_object(message.get("content")))}
            for message in objects_in(rest["messages"])
        ]
    return rest


def _is_json_of(text: str, value: Any) -> bool:
    try:
        return bool(msgspec.json.decode(text) == value)
    except (msgspec.DecodeError, RecursionError):
        return False


def _without_bytes(block: JsonObject) -> JsonObject:
    if resource := as_object(block.get("resource")):
        return block | {"resource": _without_bytes(resource)}
    return block | {key: "(binary, and not shown to you)" for key in ("data", "blob") if block.get(key)}


def _round(round: PromptRound) -> JsonObject:
    shown = {"user": round.prompt, "tool_calls": list(map(_call, round.calls)), "answer": round.answer}
    own_calls = [_call(use) for turn in round.turns for use in turn.harness_calls]
    return shown | ({"calls_of_the_agents_own_tools": own_calls} if own_calls else {})


def _call(use: ToolUse) -> JsonObject:
    call = {"tool": use.name, "arguments": use.arguments, "result": use.result, "is_error": use.is_error}
    if use.structured_content is not None:
        call["structured_content"] = use.structured_content
    return call | ({"note": _NOTES[use.fate]} if use.fate in _NOTES else {})


def _catalog(tools: Iterable[JsonObject], called: set[str]) -> list[JsonObject]:
    """Sorted, since a recording must not depend on the order of the server's list."""
    by_text = {compact(definition): definition for definition in map(_definition, tools)}
    definitions = [by_text[text] for text in sorted(by_text)]
    if sum(map(len, by_text)) <= _MAX_CATALOG_LENGTH:
        return definitions
    return [
        tool if tool.get("name") in called else {key: tool.get(key) for key in ("name", "description")}
        for tool in definitions
    ]


def _definition(tool: JsonObject) -> JsonObject:
    return {key: tool[key] for key in _DEFINITION_KEYS if key in tool}
