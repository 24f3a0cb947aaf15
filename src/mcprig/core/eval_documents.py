"""The `--json` documents of the commands that are about models."""

from msgspec import Struct

from mcprig.core.evals import DescriptionOverride
from mcprig.core.finding import Finding
from mcprig.core.results import Document, Verdict
from mcprig.core.transcript import Usage


class ModelEstimate(Struct, kw_only=True):
    model: str
    trials: int = 0
    requests: int = 0  # including its requests as a judge
    usage: Usage


class Estimate(Document, kw_only=True):
    kind: str = "estimate"
    trials: int
    models: list[ModelEstimate]
    usage: Usage | None
    notes: list[str]


class PairedTest(Struct, kw_only=True):
    case: str
    name: str
    has_agent: bool
    old: tuple[int, int]  # passed, and decided
    new: tuple[int, int]

    @property
    def has_fallen(self) -> bool:
        return self.new[0] * self.old[1] < self.old[0] * self.new[1]


class PairedResults(Struct, kw_only=True):
    """Two sets of trials, test by test. The figures are of the tests that have an agent."""

    outcome: str  # better, worse, same, noise or too-few
    tests: int
    old_rate: float | None
    new_rate: float | None
    gained: int
    lost: int
    p_value: float  # one-sided, in the direction of the change
    changed: list[PairedTest]
    broken: int = 0  # tests with no agent that passed and now fail
    paired: int = 0  # all tests
    unpaired: int = 0


class RunComparison(Document, kw_only=True):
    kind: str = "comparison"
    verdict: Verdict
    old: str
    new: str
    overall: PairedResults
    by_model: dict[str, PairedResults]
    faults: dict[str, str] = {}  # by case: why a test with an agent fell, where that is not the model's doing
    steep_falls: list[str] = []  # the names of tests that fell far, where too few did to show a regression
    unpaired_failures: list[str] = []  # the names of tests that fail, and had no verdict before
    unmatched: list[str] = []  # the models that are in one run only, and so were not compared


class Rating(Struct):
    score: int  # 1 to 5
    reason: str


class ToolReview(Struct, kw_only=True):
    tool: str
    tokens: int
    notes: list[str]  # problems that were found without a model
    ratings: dict[str, Rating] = {}
    score: float | None = None
    rewrite: DescriptionOverride | None = None


class Review(Document, kw_only=True):
    kind: str = "review"
    verdict: Verdict
    reason: str | None = None
    model: str | None = None
    tools: list[ToolReview] = []
    notes: list[str] = []  # about the tools as a whole
    ratings: dict[str, Rating] = {}
    score: float | None = None
    usage: Usage | None = None
    findings: list[Finding] = []
    interrupted: bool = False


class Rewrite(Struct, kw_only=True):
    tool: str
    argument: str | None
    old: str
    new: str


class TuningResult(Document, kw_only=True):
    kind: str = "tuning"
    verdict: Verdict
    outcome: str  # improved, nothing-helped, nothing-failed, too-few-tests or undecided
    reason: str
    rewrites: list[Rewrite] = []  # only the winning rewrites
    worsened: list[str] = []  # tests that did worse with them, in spite of the gain
    choosing: list[str] = []  # the tests on which candidates were proposed and chosen
    held_out: list[str] = []
    candidates: list[PairedResults] = []
    confirmation: PairedResults | None = None
    runs: list[str] = []
    usage: Usage | None = None
    interrupted: bool = False
