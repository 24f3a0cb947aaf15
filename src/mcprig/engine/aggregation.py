"""Folds a run's events into its report."""

from collections.abc import Iterable

from mcprig.core.events import TrialFinished
from mcprig.core.evidence import FuzzCallCount
from mcprig.core.finding import Finding
from mcprig.core.plan import FuzzCase, Plan
from mcprig.core.results import Coverage, FuzzSummary, Report, Shard, Summary, TrialResult
from mcprig.core.scores import model_scores, total_usage
from mcprig.core.secrets import Redactor
from mcprig.core.settings import RunSettings
from mcprig.core.text import some_of
from mcprig.engine.coverage import CoverageTracker
from mcprig.engine.findings import finalize, merge
from mcprig.engine.verdicts import decide_run, withhold_pass
from mcprig.rules.steps import MIN_COVERAGE


class ReportBuilder:
    def __init__(self, plan: Plan, redactor: Redactor) -> None:
        self._plan, self._redactor = plan, redactor
        self._results: dict[str, list[TrialResult]] = {session.id: [] for session in plan.sessions}
        self._findings: dict[str, list[Finding]] = {session.id: [] for session in plan.sessions}
        self._coverage = CoverageTracker()
        cases = (case for session in plan.sessions if not session.suite for case in session.cases)
        self._fuzzing = next((FuzzSummary(case.seed) for case in cases if isinstance(case, FuzzCase)), None)

    def add(self, event: TrialFinished) -> None:
        self._results[event.session].append(event.result)
        if event.findings:
            self._findings[event.session] += event.findings
        self._coverage.add(event.evidence)
        if self._fuzzing:
            self._fuzzing.calls += sum(each.calls for each in event.evidence if type(each) is FuzzCallCount)

    def report(self, run: str, duration: float, interrupted: bool) -> Report:
        plan, redactor = self._plan, self._redactor
        report = Report(
            run=run,
            command=plan.command,
            servers=self._coverage.servers(redactor),
            coverage=self._coverage.coverage(redactor),
            duration_ms=round(duration * 1000, 1),
            interrupted=interrupted,
            min_pass=plan.min_pass,
            fuzzing=self._fuzzing,
        )
        findings = [finding for found in self._findings.values() for finding in found]
        if not (plan.shard or interrupted):
            findings[:0] = coverage_findings(report.coverage, plan.settings)
        complete_report(report, [result for own in self._results.values() for result in own], findings)
        if self._fuzzing and not self._fuzzing.calls:
            withhold_pass(report)
        if plan.shard:
            report.shard = self._shard(*plan.shard)
        return report

    def _shard(self, index: int, count: int, digest: str) -> Shard:
        settings = self._plan.settings
        return Shard(
            index=index,
            count=count,
            plan=digest,
            positions=[at * count + index - 1 for at, own in enumerate(self._results.values()) for _ in own],
            touches=self._coverage.export(self._redactor),
            min_coverage=None if settings.accepts(MIN_COVERAGE.finding("")) else settings.min_coverage,
        )


def complete_report(
    report: Report, results: list[TrialResult], findings: Iterable[Finding], is_complete: bool = True
) -> None:
    """Fills in the results, the findings, and all that follows from them."""
    report.results, report.findings, report.summary = results, merge(findings), Summary.of(results)
    report.suppressed = sum(finding.suppressed for finding in report.findings)
    report.models, report.usage = model_scores(results), total_usage(results)
    of_the_run = [finding for finding in report.findings if not finding.trials]
    report.verdict = decide_run(
        report.summary, of_the_run, report.min_pass, is_complete and not report.interrupted
    )


def coverage_findings(coverage: Coverage, settings: RunSettings) -> list[Finding]:
    minimum = settings.min_coverage
    if minimum is None or coverage.rate is None or coverage.rate >= minimum - 1e-9:
        return []
    unused = [name for kind in coverage.kinds.values() for name in kind.unused]
    message = f"coverage is {coverage.rate:.1%}, under {minimum:.1%}. Untouched: {some_of(unused, 10)}"
    return finalize([MIN_COVERAGE.finding(message)], Redactor({}), settings)
