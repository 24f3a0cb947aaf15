"""Folds a run's events into its report."""

from collections.abc import Iterable

from msgspec import Struct, structs

from mcprig.core.events import TrialFinished
from mcprig.core.evidence import FuzzCallCount
from mcprig.core.finding import Blame, Finding, Level, Occurrence, fingerprint
from mcprig.core.plan import FuzzCase, Plan
from mcprig.core.results import Coverage, FuzzSummary, Report, Shard, Summary, TrialResult, Verdict
from mcprig.core.scores import model_scores, total_usage
from mcprig.core.secrets import Redactor
from mcprig.core.text import some_of
from mcprig.engine.coverage import CoverageTracker

_MOST_MESSAGES = 5  # kept for one subject of one finding


class PassCriteria(Struct):
    command: str
    min_pass: float | None
    min_coverage: float | None
    redactor: Redactor


class ReportBuilder:
    def __init__(self, plan: Plan, redactor: Redactor) -> None:
        self._plan = plan
        self._terms = PassCriteria(
            plan.command, plan.min_pass, None if plan.shard else plan.min_coverage, redactor
        )
        self._results: dict[str, list[TrialResult]] = {session.id: [] for session in plan.sessions}
        self._findings: dict[str, list[Finding]] = {session.id: [] for session in plan.sessions}
        self._reached = CoverageTracker()
        cases = (case for session in plan.sessions if not session.suite for case in session.cases)
        self._fuzzing = next((FuzzSummary(case.seed) for case in cases if isinstance(case, FuzzCase)), None)

    def add(self, event: TrialFinished) -> None:
        self._results[event.session].append(event.result)
        if event.findings:
            self._findings[event.session] += event.findings
        self._reached.add(event.evidence)
        if self._fuzzing:
            self._fuzzing.calls += sum(
                record.calls for record in event.evidence if type(record) is FuzzCallCount
            )

    def report(self, run: str, duration: float, interrupted: bool) -> Report:
        results = [result for session in self._results.values() for result in session]
        findings = (finding for session in self._findings.values() for finding in session)
        report = report_from(results, findings, self._reached, self._terms, run, duration, interrupted)
        report.fuzzing = self._fuzzing
        if self._fuzzing and not self._fuzzing.calls and report.verdict is Verdict.PASSED:
            report.verdict = Verdict.INCONCLUSIVE
        if self._plan.shard:
            index, count, digest = self._plan.shard
            report.shard = Shard(
                index=index,
                count=count,
                plan=digest,
                positions=[
                    at * count + index - 1 for at, own in enumerate(self._results.values()) for _ in own
                ],
                touches=self._reached.touches(self._terms.redactor),
                min_coverage=self._plan.min_coverage,
            )
        return report


def report_from(
    results: list[TrialResult],
    found: Iterable[Finding],
    reached: CoverageTracker,
    terms: PassCriteria,
    run: str,
    duration: float,
    interrupted: bool,
) -> Report:
    findings, summary, coverage = merge(found), Summary.of(results), reached.coverage(terms.redactor)
    verdict = summary.verdict_for(terms.min_pass)
    if interrupted and verdict is Verdict.PASSED:
        verdict = Verdict.INCONCLUSIVE
    elif not interrupted and (shortfall := _shortfall(coverage, terms.min_coverage)):
        verdict = Verdict.FAILED
        findings.insert(0, shortfall)
    return Report(
        run=run,
        command=terms.command,
        verdict=verdict,
        summary=summary,
        results=results,
        findings=findings,
        suppressed=sum(finding.suppressed for finding in findings),
        servers=reached.servers(terms.redactor),
        coverage=coverage,
        duration_ms=round(duration * 1000, 1),
        interrupted=interrupted,
        models=model_scores(results),
        usage=total_usage(results),
        min_pass=terms.min_pass,
    )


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
        for each in (Occurrence(finding.subject, finding.message), *finding.also):
            if len(known := messages.setdefault(each.subject, {})) < _MOST_MESSAGES:
                known[each.message] = None
    _, *also = (Occurrence(subject, message) for subject, known in messages.items() for message in known)
    trials = list(dict.fromkeys(trial for finding in group for trial in finding.trials))
    return structs.replace(group[0], also=also, trials=trials)
