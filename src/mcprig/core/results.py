"""Verdicts, the report of a run and its exit code."""

from collections.abc import Iterable
from enum import IntEnum, StrEnum, auto

from msgspec import Struct, field

from mcprig.core.carried import CarriedEvidence
from mcprig.core.catalog import CoverageData, Identity
from mcprig.core.changes import ChangeList
from mcprig.core.checklist import Checklist
from mcprig.core.errors import UsageError
from mcprig.core.finding import Finding
from mcprig.core.hints import ToolHints
from mcprig.core.load import LoadPart, LoadSummary
from mcprig.core.settings import BaselineEntry
from mcprig.core.transcript import Usage

FORMAT = 1
BAILED = "not run, after a failure with --bail"
STOPPED = "it was stopped on request"
KILLED = "its run was killed before it ended"  # what is stored of a trial until it ends
UNDER_WAY = "it is still running"
EXPECTED_FAILURE = "expected failure"  # how the reason of an xfail begins


def newer_format(version: object, file: object) -> UsageError:
    return UsageError(
        f"it has format {version}, and this mcprig reads up to {FORMAT}. Upgrade mcprig.", str(file)
    )


class Verdict(StrEnum):
    PASSED = auto()
    FAILED = auto()
    INCONCLUSIVE = auto()
    ERROR = auto()
    SKIPPED = auto()


class TrialStatus(StrEnum):
    """How a trial is shown and counted. It tells apart the ways of having no verdict."""

    PASSED = auto()
    FAILED = auto()
    UNDECIDED = auto()
    SKIPPED = auto()
    STOPPED = auto()
    NOT_RUN = auto()
    RUNNING = auto()
    WAITING = auto()


_STATUS_BY_VERDICT = {Verdict.FAILED: TrialStatus.FAILED, Verdict.SKIPPED: TrialStatus.SKIPPED}
_STATUS_BY_REASON: dict[str | None, TrialStatus] = {
    STOPPED: TrialStatus.STOPPED,
    KILLED: TrialStatus.STOPPED,
    UNDER_WAY: TrialStatus.RUNNING,
    BAILED: TrialStatus.NOT_RUN,
}


class RunState(StrEnum):
    ENDED = auto()
    STOPPED = auto()
    RUNNING = auto()
    UNFINISHED = auto()  # its end was never stored: it was killed, it broke down, or workers have it


class ExitCode(IntEnum):
    PASSED = 0
    FAILED = 1
    USAGE = 2
    NO_VERDICT = 3
    INTERRUPTED = 130

    @classmethod
    def of(cls, verdict: Verdict, interrupted: bool) -> "ExitCode":
        if interrupted:
            return cls.INTERRUPTED
        return {Verdict.PASSED: cls.PASSED, Verdict.FAILED: cls.FAILED}.get(verdict, cls.NO_VERDICT)


class Mutations(Struct):
    """Wrong results on which a test that passed was graded again."""

    tried: int = 0
    unnoticed: list[str] = []


class RequestEntry(Struct):
    """One request that a server made to its API."""

    request: str
    answer: str
    source: str  # what answered it
    tool: str | None = None


class TrialUpstream(Struct):
    count: int = 0
    requests: list[RequestEntry] = []  # the first of them
    not_intercepted: list[str] = []
    left_out: list[tuple[str, str, str]] = []  # a tool, a fault that it was not tried under, and why


class UpstreamSummary(Struct):
    mode: str
    sandboxed: bool  # otherwise a client that ignores the proxy and the preloads reaches the real API
    tools: list[str] = []  # that made a request
    unanswered: list[str] = []
    not_intercepted: list[str] = []
    left_out: list[str] = []
    made_up_variables: list[str] = []


class TrialResult(Struct, kw_only=True, gc=False):
    id: str
    case: str
    name: str
    file: str | None = None
    line: int | None = None
    agent: str | None = None
    model: str | None = None
    repeat: int = 1
    verdict: Verdict
    reason: str | None = None
    duration_ms: float = 0.0
    protocol: str | None = None
    score: float | None = None  # given by the judge
    usage: Usage | None = None  # used by the agent
    judge_usage: Usage | None = None
    agent_version: str | None = None
    sandboxed: bool | None = None  # if the agent is a CLI
    sandbox_ms: float | None = None
    files: tuple[str, ...] = ()  # its screenshots and its recording
    mutations: Mutations | None = None
    upstream: TrialUpstream | None = None
    load: LoadPart | None = None  # on the one trial that is about a load as a whole
    earlier_verdict: Verdict | None = None  # before it was judged again
    judged_again_in: str | None = None  # the run that did so
    spent: Usage | None = None  # by this run, where a resume or a regrade makes that differ
    server: str | None = None  # as in a finding
    gate: str | None = None  # check or catalog, if it stands for that key of a spec
    changes: ChangeList | None = None  # if it compared two versions
    notes: tuple[str, ...] = ()  # what a check says beside its verdict

    @property
    def status(self) -> TrialStatus:
        if self.verdict is Verdict.PASSED:
            return TrialStatus.PASSED
        return _STATUS_BY_REASON.get(self.reason) or _STATUS_BY_VERDICT.get(
            self.verdict, TrialStatus.UNDECIDED
        )

    @property
    def has_written_a_baseline(self) -> bool:
        return self.verdict is Verdict.PASSED and (self.reason or "").endswith(" written")

    @property
    def charged(self) -> Usage | None:
        return self.spent or Usage.of((self.usage, self.judge_usage))


class UnrunTest(Struct, kw_only=True):
    """The trials of one test and model that were planned, and never began."""

    case: str
    name: str
    file: str | None = None
    agent: str | None = None
    model: str | None = None
    trials: int = 1


class Summary(Struct):
    total: int = 0
    passed: int = 0
    failed: int = 0
    inconclusive: int = 0
    error: int = 0
    skipped: int = 0
    stopped: int = 0  # of the errors
    not_run: int = 0  # planned trials that have no result, and so are not in the total

    @classmethod
    def of(cls, results: Iterable[TrialResult], not_run: int = 0) -> "Summary":
        results = list(results)
        verdicts = [result.verdict for result in results]
        stopped = sum(
            each.verdict is Verdict.ERROR and each.status is TrialStatus.STOPPED for each in results
        )
        by_verdict = {verdict.value: verdicts.count(verdict) for verdict in Verdict}
        return cls(len(verdicts), **by_verdict, stopped=stopped, not_run=not_run)


class ModelScore(Struct, kw_only=True):
    """One column of the grid. Undecided trials are in none of its rates."""

    agent: str
    model: str
    passed: int
    failed: int
    undecided: int
    stopped: int = 0  # of the undecided
    not_run: int = 0
    flaky: int  # tests
    pass_rate: float | None
    interval: tuple[float, float] | None  # 95%
    runs: int
    pass_hat_k: float | None  # where k is `runs`
    mean_ms: float | None
    usage: Usage | None
    judge_usage: Usage | None = None
    agent_version: str | None = None
    sandboxed: bool | None = None
    sandbox_ms: float | None = None  # summed over its trials


class KindCoverage(Struct):
    """Which listed items of one kind were really used."""

    listed: int = 0
    used: int = 0
    only_errors: int = 0  # of those used, the ones that never gave a successful result
    unused: list[str] = []


class Coverage(Struct):
    tools: KindCoverage
    resources: KindCoverage
    prompts: KindCoverage
    by_server: "dict[str, Coverage]" = {}  # if there are several
    unknown: list[str] = []  # the servers whose lists were not read, and so are not counted

    @property
    def kinds(self) -> dict[str, KindCoverage]:
        return {"tool": self.tools, "resource": self.resources, "prompt": self.prompts}

    @classmethod
    def empty(cls) -> "Coverage":
        return cls(KindCoverage(), KindCoverage(), KindCoverage())

    @property
    def untouched(self) -> list[str]:
        return [name for kind in self.kinds.values() for name in kind.unused]

    @property
    def rate(self) -> float | None:
        listed = sum(kind.listed for kind in self.kinds.values())
        return sum(kind.used for kind in self.kinds.values()) / listed if listed else None


class ServerResult(Struct, kw_only=True):
    """One server's part of a run that has several."""

    server: str
    identity: Identity | None = None
    verdict: Verdict = Verdict.INCONCLUSIVE
    summary: Summary = field(default_factory=Summary)


class FuzzSummary(Struct):
    seed: int
    calls: int = 0  # excludes the calls made to shrink a case
    saved: str | None = None


class Shard(Struct, kw_only=True):
    index: int
    count: int
    plan: str  # a digest of the whole plan
    positions: list[int]  # where each result's session is in the whole plan
    touches: CoverageData
    min_coverage: float | None = None  # applies to all shards together, as do the rest
    servers: tuple[str, ...] = ()
    strict: bool = False
    ignore: tuple[str, ...] = ()
    baseline: list[BaselineEntry] = []


class Document(Struct, kw_only=True):
    """What `--json` prints. Fields may be added, never changed."""

    format: int = FORMAT
    kind: str


class Report(Document, kw_only=True):
    kind: str = "report"
    run: str
    command: str = "check"
    verdict: Verdict = Verdict.INCONCLUSIVE
    summary: Summary = field(default_factory=Summary)
    results: list[TrialResult] = []
    not_run: list[UnrunTest] = []
    findings: list[Finding] = []
    suppressed: int = 0
    servers: list[Identity] = []  # one for each revision that was used
    by_server: list[ServerResult] = []  # if there are several
    coverage: Coverage
    duration_ms: float = 0.0
    interrupted: bool = False
    state: RunState = RunState.ENDED
    models: list[ModelScore] = []
    without_agent: ModelScore | None = None  # the other tests of a run that has models
    usage: Usage | None = None  # what this run has spent on agents and judges
    min_pass: float | None = None
    regrades: str | None = None  # the run whose evidence this one judged again
    fuzzing: FuzzSummary | None = None
    load: LoadSummary | None = None
    upstream: UpstreamSummary | None = None
    checklists: list[Checklist] = []  # one for each target of `ready`
    hints: list[ToolHints] = []  # of `ready --deep`, for a directory
    shard: Shard | None = None
    merged: list[str] = []  # the runs that `merge` made it from
    notes: list[str] = []  # about the run itself, such as a history that could not be kept
    evidence: CarriedEvidence | None = None  # only in what --json prints

    def __post_init__(self) -> None:
        if self.interrupted and self.state is RunState.ENDED:
            self.state = RunState.STOPPED

    @property
    def status(self) -> str:
        """Its verdict, if it got to its end."""
        return self.verdict if self.state is RunState.ENDED else self.state

    @property
    def is_of_probes(self) -> bool:
        """Whether mcprig chose its trials, so that its findings say more than their number does."""
        return self.command in ("check", "fuzz", "ready")

    @property
    def status_of_the_rest(self) -> TrialStatus:
        return TrialStatus.WAITING if self.state is RunState.RUNNING else TrialStatus.NOT_RUN

    @property
    def scores(self) -> list[ModelScore]:
        """In the order of the grid's columns."""
        return [*filter(None, [self.without_agent]), *self.models]
