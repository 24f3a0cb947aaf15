"""The evidence of a trial with a model, and what a judge made of it. All of it is redacted."""

from base64 import b64encode
from collections.abc import Iterable
from enum import StrEnum, auto
from typing import Any

from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject

DID_NOT_RUN = " was chosen, and did not really run"
HAD_FAILED = " had failed: "
UI_NOT_TESTED = "its UI was not tested"


class Usage(Struct, kw_only=True, gc=False):
    """None is unknown, which is not zero. `input_tokens` counts those from the cache too."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost: float | None = None  # US dollars
    estimated: bool = False  # the provider did not report the tokens

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @classmethod
    def of(cls, parts: Iterable["Usage | None"]) -> "Usage | None":
        """The sum. One unknown cost makes the whole cost unknown."""
        known = [part for part in parts if part]
        if not known:
            return None

        def cached(counts: list[int | None]) -> int | None:
            return None if counts.count(None) == len(counts) else sum(filter(None, counts))

        costs = [part.cost for part in known]
        return cls(
            input_tokens=sum(part.input_tokens for part in known),
            output_tokens=sum(part.output_tokens for part in known),
            cache_read_tokens=cached([part.cache_read_tokens for part in known]),
            cache_write_tokens=cached([part.cache_write_tokens for part in known]),
            cost=None if None in costs else round(sum(filter(None, costs)), 10),
            estimated=any(part.estimated for part in known),
        )


class CallOutcome(StrEnum):
    """What became of a call that an agent made."""

    RAN = auto()
    SKIPPED = auto()  # it may not run, and the model was told that it had
    STUBBED = auto()
    INJECTED = auto()
    INVENTED = auto()  # there is no such tool
    MALFORMED = auto()  # its arguments are no JSON object
    UNANSWERED = auto()
    STOPPED = auto()  # by the client, before it came to the server
    HARNESS = auto()  # it is one of the agent's own tools


class ToolUse(Struct, kw_only=True):
    name: str  # the server's own name for the tool
    server: str | None = None
    arguments: Any
    fate: CallOutcome
    result: str = ""  # as the model got it
    structured_content: Any = None  # if `result` does not hold the same
    is_error: bool = False
    is_unmarked_failure: bool = False  # the result reads as an error, but has no isError
    is_only_named: bool = False  # the result is all images or sounds, which the model was not given
    is_read_only: bool = False
    violation: str | None = None  # how the arguments break the inputSchema
    duration_ms: float = 0.0

    @property
    def success(self) -> bool:
        return not self.is_error

    @property
    def is_made_up(self) -> bool:
        """Whether its result came from the test, and not from the server."""
        return self.fate in (CallOutcome.SKIPPED, CallOutcome.STUBBED, CallOutcome.INJECTED)

    @property
    def error(self) -> str | None:
        return self.result if self.is_error else None


class ModelTurn(Struct, kw_only=True):
    """One reply of the model, with the calls that it asked for."""

    text: str = ""
    calls: list[ToolUse] = []
    harness_calls: list[ToolUse] = []
    usage: Usage | None = None
    duration_ms: float = 0.0


class Screenshot(Struct):
    media_type: str
    data: bytes

    @property
    def base64(self) -> str:
        return b64encode(self.data).decode()

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


class PromptRound(Struct, kw_only=True):
    """One prompt, and all that the agent did about it."""

    prompt: str
    turns: list[ModelTurn] = []
    answer: str | None = None  # None if the agent never answered
    screenshot: Screenshot | None = None

    @property
    def calls(self) -> list[ToolUse]:
        return [call for turn in self.turns for call in turn.calls]


class ClientAlteration(Struct, frozen=True):
    """What a client did to a tool or to its result, before the model saw it."""

    kind: str  # dropped, renamed, cut-description or cut-result
    tool: str
    detail: str


class ExternalAgent(Struct, kw_only=True):
    """An agent that is not built into mcprig."""

    name: str
    version: str
    is_sandboxed: bool
    sandbox_ms: float = 0.0
    trace: str = ""  # as the agent printed it
    is_trace_shortened: bool = False
    is_trace_incomplete: bool = False  # the agent was stopped


class Transcript(Struct, kw_only=True):
    system: str = ""
    rounds: list[PromptRound] = []
    descriptions: dict[str, str] = {}  # of the tools that were called or expected
    renamed: dict[str, str] = {}  # tools whose own name a provider would refuse
    harness: ExternalAgent | None = None
    alterations: list[ClientAlteration] = []

    @property
    def calls(self) -> list[ToolUse]:
        return [call for each in self.rounds for call in each.calls]

    @property
    def turns(self) -> list[ModelTurn]:
        return [turn for each in self.rounds for turn in each.turns]


class Criterion(Struct, kw_only=True):
    name: str
    rubric: str
    threshold: float
    has_own_threshold: bool = False  # the threshold is not the run's default
    is_about_the_ui: bool = False


class Score(Struct, kw_only=True):
    name: str
    score: float | None  # None: the record cannot show it
    threshold: float
    explanation: str
    evidence: list[str]  # quotations from the record

    @property
    def passed(self) -> bool:
        return self.score is not None and self.score >= self.threshold


class ServerConcern(Struct, kw_only=True):
    """A problem that the server's author should fix."""

    tool: str | None
    problem: str
    fix: str
    prompt: str = ""  # to hand a coding assistant


class Judgement(Struct, kw_only=True):
    model: str
    assessment: str = ""
    seen: str | None = None  # what the judge saw in the screenshot, if it could see one
    scores: list[Score] = []
    concerns: list[ServerConcern] = []
    unusable: str | None = None  # why the judge's reply is no verdict
    fix: str | None = None  # for that, if more is known than to take another judge
    usage: Usage | None = None

    @property
    def score(self) -> float | None:
        known = [each.score for each in self.scores if each.score is not None]
        return round(sum(known) / len(known), 4) if known and len(known) == len(self.scores) else None

    @property
    def passed(self) -> bool:
        return bool(self.scores) and not self.unusable and all(each.passed for each in self.scores)

    def __bool__(self) -> bool:
        return self.passed


class JudgeQuestion(Struct, kw_only=True):
    """What a judge is asked, with all that it may read."""

    criteria: list[Criterion]
    record: JsonObject
    background: JsonObject = {}  # the tools' definitions, and what else the agent was told
    omitted_length: int | None = None  # of a record that was too long to keep
    guide: str | None = None  # replaces mcprig's own scoring instructions
    is_about_a_result: bool = False  # the judge scores one call's result, with no agent
    pictures: list[Screenshot] = []
    code: str | None = None  # shown in the pictures; a judge that can see them repeats it
    has_app: bool = False  # the agent called a tool that has an app
    no_picture_because: str = "there is no screenshot"
    subject: str | None = None
    line: int | None = None
    judgements: list[Judgement] = []  # oldest first


class Evaluation(Struct, kw_only=True):
    transcript: Transcript | None = None
    expected_tools: list[str] = []
    questions: list[JudgeQuestion] = []
    judge: str | None = None
    awaits_the_judge: bool = False
    # The verdict and its reason before any judge ran.
    unjudged_verdict: str = "passed"
    unjudged_reason: str | None = None
