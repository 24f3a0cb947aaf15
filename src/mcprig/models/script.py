"""The script of a scripted model: its replies, and the conditions for each."""

from collections import Counter
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from mcprig.core.evals import Positive
from mcprig.core.jsonvalue import JsonObject, as_words
from mcprig.core.regexes import CannotMatch, SharedTimeLimit, search
from mcprig.core.syntax import StrictStruct, Word


class ScriptedCall(StrictStruct):
    call: Word
    arguments: JsonObject | str = msgspec.field(default_factory=dict, name="with")  # text is sent as it is


class ScriptedReply(StrictStruct):
    """One reply: text, tool calls, or an HTTP error."""

    say: Any = None  # anything but text is sent as JSON. ${result} is the latest tool result
    call: Word | None = None
    arguments: JsonObject | str = msgspec.field(default_factory=dict, name="with")
    calls: list[ScriptedCall] = []
    status: Annotated[int, Meta(ge=400, le=599)] | None = None
    retry_after: float | None = None
    cut: bool = False  # closes the connection in the middle of the reply


class ScriptRule(StrictStruct):
    """All conditions that are given must hold. Each is a regular expression."""

    steps: Annotated[list[ScriptedReply], Meta(min_length=1)]
    when: Word | None = None  # matched against the latest prompt
    model: Word | None = None
    system: Word | None = None
    offered: Word | None = None  # matched against the tools, as JSON
    times: Positive | None = None  # the maximum number of requests that the rule answers


class ModelScript(StrictStruct):
    replies: list[ScriptRule]
    latency: Annotated[float, Meta(ge=0)] = 0.0


class ConversationState(Struct, kw_only=True):
    model: str
    system: str
    offered: str
    prompt: str
    replies: int  # how often the model has replied since that prompt
    result: str


class ScriptPlayer:
    def __init__(self, script: ModelScript) -> None:
        self._rules = script.replies
        self._used: Counter[int] = Counter()

    def reply_for(self, state: ConversationState) -> ScriptedReply:
        try:
            with SharedTimeLimit():
                return self._first_match(state)
        except CannotMatch as error:
            return ScriptedReply(status=400, say=f"in the script, {error.message}")

    def _first_match(self, state: ConversationState) -> ScriptedReply:
        for index, rule in enumerate(self._rules):
            conditions = (
                (rule.when, state.prompt),
                (rule.model, state.model),
                (rule.system, state.system),
                (rule.offered, state.offered),
            )
            matches = all(pattern is None or search(f"(?i){pattern}", text) for pattern, text in conditions)
            if matches and (rule.times is None or self._used[index] < rule.times):
                self._used[index] += 1
                if state.replies < len(rule.steps):
                    return rule.steps[state.replies]
                return ScriptedReply(say="${result}")
        return ScriptedReply(status=400, say=f"the script has no reply for {state.prompt[:80]!r}")


def reply_text(reply: ScriptedReply, state: ConversationState) -> str:
    if isinstance(reply.say, str):
        return reply.say.replace("${result}", state.result)
    return "" if reply.say is None else as_words(reply.say)
