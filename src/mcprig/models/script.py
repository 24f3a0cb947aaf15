"""What a scripted model says, and when."""

from collections import Counter
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from mcprig.core.evals import Positive
from mcprig.core.jsonvalue import JsonObject, as_words
from mcprig.core.regexes import CannotMatch, search, sharing_one_limit
from mcprig.core.syntax import StrictStruct, Word


class ScriptedCall(StrictStruct):
    call: Word
    arguments: JsonObject | str = msgspec.field(default_factory=dict, name="with")  # text is sent as it is


class ScriptedReply(StrictStruct):
    """One reply: words, calls, or a failure."""

    say: Any = None  # anything but text is sent as JSON. ${result} is the latest tool result
    call: Word | None = None
    arguments: JsonObject | str = msgspec.field(default_factory=dict, name="with")
    calls: list[ScriptedCall] = []
    status: Annotated[int, Meta(ge=400, le=599)] | None = None
    retry_after: float | None = None
    cut: bool = False  # the connection, in the middle of the reply


class ScriptRule(StrictStruct):
    """All conditions that are given must hold. Each is a regular expression."""

    steps: Annotated[list[ScriptedReply], Meta(min_length=1)]
    when: Word | None = None  # on the latest prompt
    model: Word | None = None
    system: Word | None = None
    offered: Word | None = None  # on the tools, as JSON
    times: Positive | None = None  # the most requests that it answers


class ModelScript(StrictStruct):
    replies: list[ScriptRule]
    latency: Annotated[float, Meta(ge=0)] = 0.0


class ConversationState(Struct, kw_only=True):
    model: str
    system: str
    offered: str
    prompt: str
    replies: int  # since that prompt
    result: str


class ScriptPlayer:
    def __init__(self, script: ModelScript) -> None:
        self._parts = script.replies
        self._used: Counter[int] = Counter()

    def move_for(self, now: ConversationState) -> ScriptedReply:
        try:
            with sharing_one_limit():
                return self._first_that_fits(now)
        except CannotMatch as error:
            return ScriptedReply(status=400, say=f"in the script, {error.message}")

    def _first_that_fits(self, now: ConversationState) -> ScriptedReply:
        for index, part in enumerate(self._parts):
            conditions = (
                (part.when, now.prompt),
                (part.model, now.model),
                (part.system, now.system),
                (part.offered, now.offered),
            )
            holds = all(pattern is None or search(f"(?i){pattern}", text) for pattern, text in conditions)
            if holds and (part.times is None or self._used[index] < part.times):
                self._used[index] += 1
                return (
                    part.steps[now.replies]
                    if now.replies < len(part.steps)
                    else ScriptedReply(say="${result}")
                )
        return ScriptedReply(status=400, say=f"the script has no reply for {now.prompt[:80]!r}")


def words_in(move: ScriptedReply, now: ConversationState) -> str:
    return (
        move.say.replace("${result}", now.result)
        if isinstance(move.say, str)
        else ""
        if move.say is None
        else as_words(move.say)
    )
