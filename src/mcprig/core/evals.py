"""What a trial with a model is given: plain data, with no key in it."""

from enum import StrEnum, auto
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from mcprig.core.apps import Profile
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.policy import ToolPolicy
from mcprig.core.steps import Seconds, Text
from mcprig.core.syntax import StrictStruct, Word

BUILTIN, MANUAL = "builtin", "manual"
# The agents that show apps, and the host that each emulates.
APP_HOST_AGENTS: dict[str, Profile] = {
    "inspector": "inspector",
    "chatgpt-emulated": "chatgpt",
    "claude-emulated": "claude",
}
IN_PROCESS = (BUILTIN, *APP_HOST_AGENTS)
UNKNOWN_MODEL = "unknown model"  # the model of a client that a person runs
NO_MODEL = "no model"
THRESHOLD = 0.7
Positive = Annotated[int, Meta(ge=1)]
Dollars = Annotated[float, Meta(ge=0)]


class Price(StrictStruct):
    """US dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None


class ModelEntry(StrictStruct):
    """A model, as `models:` writes it. What is left out comes from its provider."""

    provider: Word = "openai"
    model: Word | None = None
    api: Literal["chat", "responses", "messages"] | None = None
    base_url: Word | None = None
    api_key: Word | None = None
    headers: dict[str, Text] = {}
    max_tokens: Positive | None = None
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    timeout: Seconds | None = None
    retries: Annotated[int, Meta(ge=0)] | None = None
    requests_per_minute: Annotated[float, Meta(gt=0)] | None = None
    concurrency: Positive | None = None
    price: Price | None = None
    extra: JsonObject = {}  # merged into each request's body


class ErrorInjection(StrictStruct):
    """An error that the model gets in place of a tool's result."""

    error: Word
    probability: Annotated[float, Meta(ge=0, le=1)] = 1.0
    times: Positive | None = None  # at most, in one trial


class DescriptionOverride(StrictStruct):
    """Other words for a tool, which the server never sees."""

    description: str | None = None
    params: dict[str, JsonObject] = {}  # merged into each argument's schema


class ToolOverrides(Struct, frozen=True, kw_only=True):
    """Changes to the tools that an agent sees and calls. Tools are named bare, or as `server/tool`."""

    policy: ToolPolicy = ToolPolicy()
    stubs: dict[str, Any] = {}
    inject: dict[str, ErrorInjection] = {}
    overlays: dict[str, DescriptionOverride] = {}
    hidden: frozenset[str] = frozenset()
    must_exist: dict[str, list[str]] = {}  # the tools that a spec hides or describes, with those arguments


class AgentSettings(Struct, frozen=True, kw_only=True):
    system: str | None = None
    max_turns: int = 12  # model calls for one prompt
    timeout: float = 600.0  # for a CLI's whole trial
    prefix_tools: bool = False  # prefix each tool with its server's name and fix near misses, as Moka does


class EvalSettings(Struct, frozen=True, kw_only=True):
    """What the tests of one file share."""

    agent: AgentSettings = AgentSettings()
    overrides: ToolOverrides = ToolOverrides()
    judge: str | None = None  # None: the agent's model
    threshold: float = THRESHOLD
    recordings: str = ""  # the folder


class EvalVariant(Struct, frozen=True):
    """The agent and model that run a test, and the number of the repeat."""

    agent: str
    model: str
    repeat: int = 1

    def __str__(self) -> str:
        return f"{'' if self.agent == BUILTIN else f'{self.agent} '}{self.model} #{self.repeat}"


class RecordMode(StrEnum):
    OFF = auto()
    RECORD = auto()
    REPLAY = auto()


class EvalOptions(Struct, frozen=True, kw_only=True):
    """The command-line options that override the specs."""

    agents: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    default_model: str | None = None  # in place of the one that the keys suggest
    runs: int | None = None
    judge: str | None = None
    threshold: float | None = None
    min_pass: float | None = None
    is_disabled: bool = False
    system: str | None = None
    max_turns: int | None = None
    agent_timeout: float | None = None
    tool_search: Literal["on", "off", "both"] = "off"
    sandboxes_agents: bool = True
    manual_port: int = 0
    overrides: ModelEntry | None = None  # applied to every model's settings
    max_cost: float | None = None
    max_total_tokens: int | None = None
    concurrency: int = 4
    seed: int = 0
    record_mode: RecordMode = RecordMode.OFF

    def flags(self) -> tuple[str, ...]:
        """The options without which one trial would be run or judged otherwise."""
        given = {
            "--judge": self.judge,
            "--threshold": self.threshold,
            "--system": self.system,
            "--max-turns": self.max_turns,
            "--agent-timeout": self.agent_timeout,
            "--max-output-tokens": self.overrides and self.overrides.max_tokens,
            "--model-timeout": self.overrides and self.overrides.timeout,
            "--seed": self.seed or None,
        }
        return tuple(
            word for flag, value in given.items() if value is not None for word in (flag, str(value))
        )
