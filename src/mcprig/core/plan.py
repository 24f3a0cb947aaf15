"""What a run will do, as plain data. A plan names its servers, so it holds none of their secrets."""

from collections.abc import Mapping, Sequence
from enum import StrEnum, auto
from fnmatch import fnmatchcase

from msgspec import Struct

from mcprig.core.apps import Profile
from mcprig.core.client_script import ClientScript
from mcprig.core.evals import AgentSettings, EvalSettings, EvalVariant, RecordMode, ToolOverrides
from mcprig.core.gate import CatalogEntry, CheckEntry
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.load import LoadSettings
from mcprig.core.policy import ALL_TOOLS, ToolPolicy
from mcprig.core.protocol import Era
from mcprig.core.settings import RunSettings
from mcprig.core.steps import Service, Step
from mcprig.core.tasks import TaskMode
from mcprig.core.upstream import SpecUpstream, UpstreamEntry

DEFAULT_SERVER = "default"
NO_SPEC = "load"  # in place of a file's name, for a load of tools


def case_id(file: str, test: str) -> str:
    """What a test is known by in reports, in the history and on the command line."""
    return f"{file}::{test}"


def is_selected(tool: str, globs: Sequence[str]) -> bool:
    """No glob at all selects every tool. A name selects itself, whatever characters it has."""
    return not globs or tool in globs or any(fnmatchcase(tool, glob) for glob in globs)


class ProbeCase(Struct, frozen=True, tag="probe"):
    """A built-in probe. One that is about tools, resources or prompts gives a trial for each."""

    probe: str


class RequestCase(Struct, frozen=True, tag="request"):
    """One `tools/call`, `resources/read` or `prompts/get` that the user wrote."""

    method: str
    subject: str
    arguments: JsonObject = {}
    words: dict[str, str] = {}  # arguments given as text, which the tool's schema gives a type
    task: TaskMode | None = None


class FuzzCase(Struct, frozen=True, tag="fuzz"):
    """Fuzzing, which gives a trial for each tool."""

    only: tuple[str, ...] = ()
    examples: int = 200
    seed: int = 0
    seconds: float | None = None

    def selects(self, tool: str) -> bool:
        return is_selected(tool, self.only)


class LoadCase(Struct, frozen=True, tag="load"):
    """Has the session's tests repeated from many sessions. Its own trial is about the load as a whole."""

    share: LoadSettings
    part: tuple[int, int] | None = None  # its number from 1, and how many there are


class ReadyCase(Struct, frozen=True, tag="ready"):
    """All the work of `ready`, whose checks are planned only once it has a server to check."""


class TestCase(Struct, kw_only=True, tag="test", gc=False):
    """A test from a spec file. Its steps still hold their references to variables."""

    id: str
    name: str
    line: int
    index: int  # in the file's `tests`, which the rows of a table share
    steps: Sequence[Step]
    is_inline: bool = True  # its one step is written in the test itself
    has_references: bool = False
    tags: Sequence[str] = ()
    skip: str | None = None
    xfail: str | None = None
    timeout: float | None = None
    server: str | None = None
    script: ClientScript | None = None
    has_agent: bool = False
    has_judge: bool = False
    has_app: bool = False
    agent: AgentSettings | None = None  # set where the test's settings differ from the file's
    overrides: ToolOverrides | None = None
    is_anonymous: bool = False  # its steps are sent with no credentials
    needs_sandbox: bool = False
    upstream: UpstreamEntry | None = None
    services: Sequence[Service] = ()
    setup: Sequence[Step] = ()
    teardown: Sequence[Step] = ()
    gate: CheckEntry | CatalogEntry | None = None  # in place of steps

    @property
    def needs_a_model(self) -> bool:
        return self.has_agent or self.has_judge


WHOLE_LOAD = TestCase(id="(load)", name="the load as a whole", line=0, index=0, steps=())


class SuiteConfig(Struct, frozen=True, kw_only=True):
    """What the tests of one spec file share."""

    file: str
    servers: dict[str, str] = {}  # the file's name for each server, and the plan's
    snapshots: str  # the folder of their baselines
    timeout: float | None = None
    isolate: bool = False
    is_repeatable: bool = False  # a lost worker's tests may run again, even after a write
    services: Sequence[Service] = ()
    setup: Sequence[Step] = ()
    teardown: Sequence[Step] = ()
    before_each: Sequence[Step] = ()
    after_each: Sequence[Step] = ()
    evals: EvalSettings = EvalSettings()
    upstream: SpecUpstream | None = None
    obstacles: dict[str, tuple[str, int | None]] = {}  # why a server cannot be started here, and the line

    @property
    def is_unusable(self) -> bool:
        return bool(self.obstacles) and self.obstacles.keys() == self.servers.keys()

    def steps_of(self, case: TestCase) -> tuple[Step, ...]:
        return (*self.before_each, *case.setup, *case.steps, *case.teardown, *self.after_each)


PlannedCase = ProbeCase | RequestCase | FuzzCase | LoadCase | ReadyCase | TestCase


class EraCondition(Struct, frozen=True):
    """The condition that another session opened in `era`, or with None, that it did not open."""

    session: str
    era: Era | None


class SessionPlan(Struct, frozen=True, kw_only=True):
    """One connection and its cases, in order. A lost connection is replaced for the next trial."""

    id: str
    cases: tuple[PlannedCase, ...]
    server: str = DEFAULT_SERVER
    era: Era | None = None  # None: whichever era the server speaks
    revision: str | None = None
    offer: str | None = None  # the legacy revision to ask for; the server may answer with another
    script: ClientScript = ClientScript()
    suite: SuiteConfig | None = None  # if its cases are tests
    variant: EvalVariant | None = None  # if its one test has an agent
    is_alone: bool = False  # nothing else may run beside it
    needs_sandbox: bool = False  # its servers run in a sandbox, though other sessions start them without one
    log_level: str | None = None
    review_catalog: bool = False  # also apply the rules about what is listed
    only_if: tuple[EraCondition, ...] = ()
    defers_to: str | None = None  # the session that decides whether a failure to open is reported
    exit_grace: float = 2.0  # seconds for the server to exit by itself at the end

    @property
    def tests(self) -> list[TestCase]:
        return [case for case in self.cases if isinstance(case, TestCase)]

    @property
    def load(self) -> LoadCase | None:
        return last if self.cases and isinstance(last := self.cases[-1], LoadCase) else None

    @property
    def is_gate(self) -> bool:
        """Whether its cases are a spec's `check` and `catalog`."""
        return bool(self.cases) and isinstance(first := self.cases[0], TestCase) and first.gate is not None

    @property
    def is_action(self) -> bool:
        """Whether its cases are whole actions, which the engine does not run itself."""
        return self.is_gate or self.cases == (ReadyCase(),)

    @property
    def reported_cases(self) -> list[TestCase]:
        return self.tests + [WHOLE_LOAD] * bool(self.load)

    def case_id(self, test: str) -> str:
        return case_id((self.suite and self.suite.file) or NO_SPEC, test)

    def trial_id(self, case: str) -> str:
        """Tells the trials of one case apart, where several sessions have it."""
        if (load := self.load) and load.part:
            return f"{case} [{load.part[0]}/{load.part[1]}]"
        return f"{case} [{self.variant}]" if self.variant else case

    @property
    def server_names(self) -> list[str]:
        return list(self.suite.servers.values()) if self.suite else [self.server]

    @property
    def makes_up_calls(self) -> bool:
        return not self.suite and any(isinstance(case, ProbeCase | FuzzCase) for case in self.cases)


class SnapshotMode(StrEnum):
    COMPARE = auto()  # a missing baseline fails
    WRITE_NEW = auto()
    UPDATE = auto()


def snapshot_mode(environment: Mapping[str, str]) -> SnapshotMode:
    in_ci = environment.get("CI", "").lower() not in ("", "0", "false")
    return SnapshotMode.COMPARE if in_ci else SnapshotMode.WRITE_NEW


class Plan(Struct, frozen=True, kw_only=True):
    sessions: tuple[SessionPlan, ...]
    settings: RunSettings = RunSettings()
    servers: tuple[str, ...] = ()  # all that its specs define, with a test in this run or not
    named_tools: ToolPolicy = ALL_TOOLS  # for the calls that a test names
    sandbox: bool = False  # the user asked for a sandbox around every server
    hosts: tuple[str, ...] = ()
    app_hosts: tuple[Profile, ...] = ()  # by default, the simplest host that can show each app
    jobs: int = 4
    concurrency: int = 4  # of the sessions that have an agent
    seed: int = 0
    record_mode: RecordMode = RecordMode.OFF
    sandboxes_agents: bool = True
    min_pass: float | None = None
    command: str = "check"
    load: LoadSettings | None = None  # as a whole
    bail: bool = False
    mutates: bool = False
    snapshots: SnapshotMode = SnapshotMode.WRITE_NEW
    writes_catalogs: bool = False  # those that are missing
    shard: tuple[int, int, str] | None = None  # its index, their count, and a digest of the whole plan
    eval_flags: tuple[str, ...] = ()  # the options that bear on the verdict of a trial with a model
    rerun_words: str = ""  # what a command that runs one test again needs besides the test

    def upstream_of(self, session: SessionPlan) -> SpecUpstream | None:
        return self.settings.upstream.over(session.suite.upstream if session.suite else None)

    def has_upstream(self, session: SessionPlan) -> bool:
        return self.settings.upstream.stands_in(self.upstream_of(session))
