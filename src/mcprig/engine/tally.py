"""Folds a run's events into its report."""

from collections.abc import Iterable

from msgspec import structs

from mcprig.core.catalog import USED_BY, Identity, ListKind
from mcprig.core.events import TrialFinished
from mcprig.core.evidence import Exchange, Listing, Opened
from mcprig.core.finding import Finding, Occurrence
from mcprig.core.plan import Plan
from mcprig.core.protocol import SUBJECT_PARAM
from mcprig.core.results import Coverage, Reach, Report, Summary, TrialResult, Verdict
from mcprig.core.secrets import Redactor, redacted

_MOST_MESSAGES = 5  # kept for one subject of one finding


class Tally:
    def __init__(self, plan: Plan, redactor: Redactor) -> None:
        self._redactor = redactor
        self._results: dict[str, list[TrialResult]] = {session.id: [] for session in plan.sessions}
        self._findings: dict[str, list[Finding]] = {session.id: [] for session in plan.sessions}
        self._servers: dict[str, Identity] = {}
        self._listed: dict[ListKind, dict[str, None]] = {kind: {} for kind in ListKind}
        self._succeeded: dict[tuple[str, str | None], bool] = {}

    def add(self, event: TrialFinished) -> None:
        self._results[event.session].append(event.result)
        self._findings[event.session] += event.findings
        for record in event.evidence:
            if type(record) is Exchange:
                if record.request.intent is None and record.method in SUBJECT_PARAM:
                    key = (record.method, record.subject)
                    self._succeeded[key] = self._succeeded.get(key) or record.succeeded
            elif type(record) is Listing:
                self._listed[record.kind] |= dict.fromkeys(
                    filter(None, map(record.kind.name_of, record.items))
                )
            elif type(record) is Opened:
                self._servers.setdefault(record.identity.protocol, record.identity)

    def report(self, run: str, duration: float, interrupted: bool) -> Report:
        results = [result for session in self._results.values() for result in session]
        findings = merge(finding for session in self._findings.values() for finding in session)
        summary = Summary.of(results)
        is_unfinished = interrupted and summary.verdict is Verdict.PASSED
        servers = [self._servers[revision] for revision in sorted(self._servers, reverse=True)]
        return Report(
            run=run,
            verdict=Verdict.INCONCLUSIVE if is_unfinished else summary.verdict,
            summary=summary,
            results=results,
            findings=findings,
            suppressed=sum(finding.suppressed for finding in findings),
            servers=[redacted(server, self._redactor) for server in servers],
            coverage=Coverage(*map(self._reach, USED_BY)),
            duration_ms=round(duration * 1000, 1),
            interrupted=interrupted,
        )

    def _reach(self, kind: ListKind) -> Reach:
        outcomes = {name: self._succeeded.get((USED_BY[kind], name)) for name in self._listed[kind]}
        unused = [self._redactor.text(name) for name, outcome in outcomes.items() if outcome is None]
        only_errors = sum(outcome is False for outcome in outcomes.values())
        return Reach(len(outcomes), len(outcomes) - len(unused), only_errors, unused)


def merge(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each cause, worst first. Its other subjects and messages go under `also`."""
    causes: dict[tuple[str, bool], list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: finding.level.rank):
        causes.setdefault((finding.fingerprint, finding.suppressed), []).append(finding)
    return [_as_one(group) for group in causes.values()]


def _as_one(group: list[Finding]) -> Finding:
    messages: dict[str | None, dict[str, None]] = {}
    for finding in group:
        if len(known := messages.setdefault(finding.subject, {})) < _MOST_MESSAGES:
            known[finding.message] = None
    _, *also = (Occurrence(subject, message) for subject, known in messages.items() for message in known)
    trials = list(dict.fromkeys(trial for finding in group for trial in finding.trials))
    return structs.replace(group[0], also=also, trials=trials)
