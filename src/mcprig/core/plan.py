"""What a run will do, as plain data. A plan names its servers, so it holds none of their secrets."""

from msgspec import Struct

from mcprig.core.finding import Acceptance
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.limits import Limits
from mcprig.core.policy import ToolPolicy
from mcprig.core.protocol import Era

DEFAULT_SERVER = "default"


class ProbeCase(Struct, frozen=True, tag="probe"):
    """A built-in probe. One that is about tools, resources or prompts gives a trial for each."""

    probe: str


class RequestCase(Struct, frozen=True, tag="request"):
    """One `tools/call`, `resources/read` or `prompts/get` that the user wrote."""

    method: str
    subject: str
    arguments: JsonObject = {}
    words: dict[str, str] = {}  # arguments given as text, which the tool's schema gives a type


Case = ProbeCase | RequestCase


class Script(Struct, frozen=True, kw_only=True):
    """Fixed answers to what a server may ask. Each one that is set declares its capability."""

    roots: list[JsonObject] | None = None
    sampling: JsonObject | None = None
    elicitation: JsonObject | None = None


class Spoke(Struct, frozen=True):
    """The condition that another session opened in `era`, or with None, that it did not open."""

    session: str
    era: Era | None


class Session(Struct, frozen=True, kw_only=True):
    """One connection and its cases, in order. A lost connection is replaced for the next trial."""

    id: str
    cases: tuple[Case, ...]
    server: str = DEFAULT_SERVER
    era: Era | None = None  # None: whichever the server speaks
    revision: str | None = None
    script: Script = Script()
    log_level: str | None = None
    review_catalog: bool = False  # also apply the rules about what is listed
    only_if: tuple[Spoke, ...] = ()
    defers_to: str | None = None  # the session that says whether a failure to open is news
    exit_patience: float = 2.0  # for the server to exit by itself, at the end


class Plan(Struct, frozen=True, kw_only=True):
    sessions: tuple[Session, ...]
    limits: Limits = Limits()
    tools: ToolPolicy = ToolPolicy()
    acceptance: Acceptance = Acceptance()
    hosts: tuple[str, ...] = ()
    jobs: int = 4
    trace: bool = False  # emit each record as it is made
