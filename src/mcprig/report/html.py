"""One self-contained HTML page, with no script."""

from markupsafe import Markup

from mcprig.core.counts import Costs, Counts
from mcprig.core.documents import ReportEvidence
from mcprig.core.results import Report, TrialResult, TrialStatus
from mcprig.core.scores import Column, Grid, column_of
from mcprig.report.notes import caveats
from mcprig.report.servers import sections_of, server_rows
from mcprig.report.templating import environment, style_sheet
from mcprig.report.wording import by_trial, is_notable

_WORST_FIRST = [TrialStatus.FAILED, TrialStatus.UNDECIDED, TrialStatus.STOPPED, TrialStatus.RUNNING]


def html(report: Report, label: str, evidence: ReportEvidence) -> str:
    problems = [each for each in report.results if each.status in _WORST_FIRST]
    problems.sort(key=lambda result: _WORST_FIRST.index(result.status))
    servers = {each.server: number for number, each in enumerate(report.by_server)}
    problems.sort(key=lambda result: servers.get(result.server or "", 0))
    others = [each for each in report.results if each.status not in _WORST_FIRST]
    first_in_cell: dict[tuple[str, Column], TrialResult] = {}
    for result in (*problems, *others):
        first_in_cell.setdefault((result.case, column_of(result)), result)
    # A test's findings are with its trial. Those of probes are about the server, and come first.
    is_by_trial = not report.is_of_probes and report.command != "load"
    shown_in_trials = {result.id for result in problems} if is_by_trial else set()
    page = environment().get_template("report.html")
    values = {
        "report": report,
        "label": label,
        "css": Markup(style_sheet()),
        "counts": Counts.of(report),
        "costs": Costs.of(report.results),
        "notes": caveats(report),
        "grid": Grid.of(report),
        "first_in_cell": first_in_cell,
        "problems": problems,
        "others": others,
        "is_by_trial": is_by_trial,
        "findings": [
            each
            for section in sections_of(report)
            for each in filter(is_notable, section.findings)
            if not (each.trials and shown_in_trials.issuperset(each.trials))
        ],
        "findings_by_trial": by_trial(report),
        "results": {result.id: result for result in report.results},
        "anchors": {result.id: f"#trial-{number}" for number, result in enumerate(report.results, 1)},
        "evidence": evidence,
        "server_rows": server_rows(report) if report.by_server else [],
        "titles": {each.server.server: each.title for each in sections_of(report) if each.server},
    }
    return page.render(values) + "\n"
