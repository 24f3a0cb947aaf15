"""Folds a run's events into its report."""

from collections.abc import Iterable

from msgspec import structs

from mcprig.core.catalog import USED_BY, Identity, ListKind
from mcprig.core.events import TrialFinished
from mcprig.core.evidence import Exchange, Listing, Opened, Searched, Source
from mcprig.core.finding import Blame, Finding, Level, Occurrence, fingerprint
from mcprig.core.plan import FuzzCase, Plan
from mcprig.core.protocol import SUBJECT_PARAM
from mcprig.core.results import Coverage, Fuzzing, Reach, Report, Summary, TrialResult, Verdict
from mcprig.core.scores import model_scores, total_usage
from mcprig.core.secrets import Redactor, redacted
from mcprig.core.text import some_of

_MOST_MESSAGES = 5  # kept for one subject of one finding


class Tally:
    def __init__(self, plan: Plan, redactor: Redactor) -> None:
        self._plan = plan
        self._redactor = redactor
        self._results: dict[str, list[TrialResult]] = {session.id: [] for session in plan.sessions}
        self._findings: dict[str, list[Finding]] = {session.id: [] for session in plan.sessions}
        self._servers: dict[tuple[str, str], Identity] = {}
        self._listed: dict[ListKind, dict[tuple[str, str], None]] = {kind: {} for kind in ListKind}
        self._succeeded: dict[tuple[str, str, str | None], bool] = {}  # by server, method and subject
        cases = (case for session in plan.sessions if not session.suite for case in session.cases)
        self._fuzzing = next((Fuzzing(case.seed) for case in cases if isinstance(case, FuzzCase)), None)

    def add(self, event: TrialFinished) -> None:
        self._results[event.session].append(event.result)
        if event.findings:
            self._findings[event.session] += event.findings
        server = ""
        for record in event.evidence:
            if type(record) is Exchange:
                if record.request.intent is None and record.method in SUBJECT_PARAM:
                    key = (server, record.method, record.subject)
                    if not self._succeeded.get(key):
                        self._succeeded[key] = record.succeeded
            elif type(record) is Source:
                server = record.server
            elif type(record) is Listing:
                names = filter(None, map(record.kind.name_of, record.items))
                self._listed[record.kind] |= dict.fromkeys((server, name) for name in names)
            elif type(record) is Searched and self._fuzzing:
                self._fuzzing.calls += record.calls
            elif type(record) is Opened:
                self._servers.setdefault((record.identity.protocol, server), record.identity)

    def report(self, run: str, duration: float, interrupted: bool) -> Report:
        results = [result for session in self._results.values() for result in session]
        findings = merge(finding for session in self._findings.values() for finding in session)
        summary, coverage = Summary.of(results), Coverage(*map(self._reach, USED_BY))
        verdict = summary.verdict_for(self._plan.min_pass)
        is_unfuzzed = self._fuzzing is not None and not self._fuzzing.calls
        if (interrupted or is_unfuzzed) and verdict is Verdict.PASSED:
            verdict = Verdict.INCONCLUSIVE
        elif not interrupted and (shortfall := _shortfall(coverage, self._plan.min_coverage)):
            verdict = Verdict.FAILED
            findings.insert(0, shortfall)
        servers = [self._servers[key] for key in sorted(self._servers, reverse=True)]
        return Report(
            run=run,
            command=self._plan.command,
            verdict=verdict,
            summary=summary,
            results=results,
            findings=findings,
            suppressed=sum(finding.suppressed for finding in findings),
            servers=[redacted(server, self._redactor) for server in servers],
            coverage=coverage,
            duration_ms=round(duration * 1000, 1),
            interrupted=interrupted,
            fuzzing=self._fuzzing,
            models=model_scores(results),
            usage=total_usage(results),
            min_pass=self._plan.min_pass,
        )

    def _reach(self, kind: ListKind) -> Reach:
        outcomes = [
            (name, self._succeeded.get((server, USED_BY[kind], name))) for server, name in self._listed[kind]
        ]
        unused = [self._redactor.text(name) for name, outcome in outcomes if outcome is None]
        only_errors = sum(outcome is False for _, outcome in outcomes)
        return Reach(len(outcomes), len(outcomes) - len(unused), only_errors, unused)


def _shortfall(coverage: Coverage, least: float | None) -> Finding | None:
    if least is None or coverage.rate is None or coverage.rate >= least - 1e-9:
        return None
    unused = [name for reach in coverage.kinds.values() for name in reach.unused]
    return Finding(
        rule="min-coverage",
        level=Level.ERROR,
        blame=Blame.TEST,
        subject=None,
        message=f"coverage is {coverage.rate:.1%}, under {least:.1%}. Untouched: {some_of(unused, 10)}",
        fix="Add tests for those. `mcprig generate --merge` drafts them.",
        fingerprint=fingerprint("min-coverage", ""),
    )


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
