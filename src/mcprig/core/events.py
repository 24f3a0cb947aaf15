"""The one stream that a run emits and every reporter reads."""

from collections.abc import Callable

from msgspec import Struct

from mcprig.core.catalog import CoverageData
from mcprig.core.finding import Finding
from mcprig.core.plan import Plan
from mcprig.core.record import EvidenceRecord
from mcprig.core.results import Report, TrialResult
from mcprig.core.timeline import Timeline
from mcprig.core.transcript import Evaluation


class RunStarted(Struct, tag=True):
    run: str
    plan: Plan
    earlier: list[TrialResult] | None = None  # the results so far, if the run is resumed


class TrialStarted(Struct, tag=True, gc=False):
    session: str
    name: str


class EvidenceRecorded(Struct, tag=True):
    """Emitted only if the plan asks for a trace. The record is not redacted."""

    session: str
    record: EvidenceRecord


class TrialFinished(Struct, tag=True, gc=False):
    """The result and the findings are redacted. The evidence is raw: redact it before it is shown or kept."""

    session: str
    result: TrialResult
    findings: list[Finding]
    evidence: list[EvidenceRecord]
    probe: str | None = None
    evaluation: Evaluation | None = None
    snapshots_written: int = 0
    touches: CoverageData | None = None  # a session's last trial gets these from the report's builder


class LoadProgress(Struct, tag=True):
    """Emitted twice a second. The counts are running totals."""

    session: str
    seconds: float
    sessions: int  # that are open
    calls: int
    errors: int
    p95_ms: float
    timeline: Timeline  # the load goes on changing it


class RunFinished(Struct, tag=True):
    report: Report


Event = RunStarted | TrialStarted | EvidenceRecorded | TrialFinished | LoadProgress | RunFinished
Listener = Callable[[Event], None]
