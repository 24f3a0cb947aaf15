"""What the history keeps of a run. Everything here has been redacted."""

from msgspec import Struct, structs

from mcprig.core.catalog import CoverageData
from mcprig.core.events import TrialFinished
from mcprig.core.finding import Finding
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.limits import MEGABYTE
from mcprig.core.plan import Plan
from mcprig.core.policy import ToolPolicy
from mcprig.core.record import TraceLine
from mcprig.core.results import Report, TrialResult
from mcprig.core.secrets import Redactor, redacted
from mcprig.core.text import ELLIPSIS
from mcprig.core.transcript import Evaluation

_MAX_TRIAL_BYTES = 4 * MEGABYTE  # a line may take half of what is left of this
_MIN_LINE_BYTES = 1000
_MAX_PLANNED_TESTS = 500


class StoredTrial(Struct, gc=False):
    session: str
    result: TrialResult
    findings: list[Finding]
    lines: list[TraceLine]
    evaluation: Evaluation | None = None
    touches: CoverageData | None = None  # of the whole session, on its last trial


class JobAddress(Struct):
    """Where a run is carried out by workers."""

    id: str
    address: str
    store: str


class RunHeader(Struct, kw_only=True):
    id: str
    started: float
    command: str
    label: str
    folder: str
    pid: int
    trials: int = 0  # how many are planned, if that is known
    words: list[str] | None = None  # of its command line, for --resume, with references in place of values
    specs: dict[str, str] = {}  # a digest of each file
    sandbox: bool = False
    tools: ToolPolicy = ToolPolicy()
    strict: bool = False
    min_coverage: float | None = None
    job: JobAddress | None = None
    is_experiment: bool = False  # it ran with `tune`'s rewrites, so it says nothing of the server as it is
    # Once it has ended. The results and findings are in its trials.
    report: Report | None = None


class RunOutline(Struct):
    """The planned sessions and trials. It is stored apart from the header, since it grows with the run."""

    sessions: list[str]
    planned: list[tuple[str, str, str, str, str, str, int]] = []  # id, case, name, file, agent, model, repeat


def outline_of(plan: Plan, redactor: Redactor) -> RunOutline:
    """A session with very many tests gets no pending rows: such tests have no agent, and are quick."""
    outline, redact = RunOutline([session.id for session in plan.sessions]), redactor.text
    for session in plan.sessions:
        if session.suite and len(session.cases) <= _MAX_PLANNED_TESTS:
            file, variant = session.suite.file, session.variant
            column = (variant.agent, variant.model, variant.repeat) if variant else ("", "", 1)
            for case in session.tests:
                name = redact(session.case_id(case.id))
                outline.planned.append((session.trial_id(name), name, redact(case.name), file, *column))
    return outline


class StoredRun(Struct):
    header: RunHeader
    outline: RunOutline
    trials: list[StoredTrial]  # in plan order
    tools: dict[str, JsonObject]


def stored(event: TrialFinished, redactor: Redactor) -> StoredTrial:
    lines: list[TraceLine] = []
    room = _MAX_TRIAL_BYTES
    for record in event.evidence:
        for at, mark, raw in record.trace_lines():
            if len(raw) > _MIN_LINE_BYTES and len(raw) > room // 2:
                # The redactor knows the ellipsis for the end of a cut secret.
                raw = raw[: max(room // 2, _MIN_LINE_BYTES)] + ELLIPSIS.encode()
            room -= len(raw)
            lines.append((at, mark, raw))
    evaluation = event.evaluation
    if redactor := redactor.for_reports:
        if evaluation:  # `regrade` needs the judge's name
            evaluation = structs.replace(redacted(evaluation, redactor), judge=evaluation.judge)
        lines = [(at, mark, redactor.raw(raw)) for at, mark, raw in lines]
    return StoredTrial(event.session, event.result, event.findings, lines, evaluation, event.touches)
