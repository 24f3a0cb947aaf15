"""What several reports add up to, whether they are shards of one run or whole runs."""

from collections.abc import Sequence

from mcprig.core.carried import CarriedEvidence
from mcprig.core.results import Coverage, Report, RunState, Summary, UpstreamSummary


def sum_of(reports: Sequence[Report], command: str) -> Report:
    """It has no results, findings or coverage yet."""
    rates = {report.min_pass for report in reports} - {None}
    return Report(
        run="",
        command=command,
        coverage=Coverage.empty(),
        summary=Summary(not_run=sum(report.summary.not_run for report in reports)),
        not_run=[test for report in reports for test in report.not_run],
        duration_ms=max(report.duration_ms for report in reports),
        interrupted=any(report.interrupted for report in reports),
        state=next((each.state for each in reports if each.state is not RunState.ENDED), RunState.ENDED),
        min_pass=rates.pop() if len(rates) == 1 else None,
        checklists=[checklist for report in reports for checklist in report.checklists],
        hints=[tool for report in reports for tool in report.hints],
        notes=list(dict.fromkeys(note for report in reports for note in report.notes)),
        evidence=_evidence_of(reports),
    )


def upstream_of(reports: Sequence[Report]) -> UpstreamSummary | None:
    """The rest of it follows from the results."""
    if not (upstreams := [report.upstream for report in reports if report.upstream]):
        return None
    made_up = sorted({name for each in upstreams for name in each.made_up_variables})
    is_sandboxed = all(each.sandboxed for each in upstreams)
    return UpstreamSummary(upstreams[0].mode, is_sandboxed, made_up_variables=made_up)


def _evidence_of(reports: Sequence[Report]) -> CarriedEvidence:
    joined = CarriedEvidence(label="")
    for evidence in filter(None, (report.evidence for report in reports)):
        joined.tools |= evidence.tools
        joined.trials |= evidence.trials
        joined.digests |= evidence.digests
    return joined
