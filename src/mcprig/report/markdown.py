"""Markdown, for a pull request or a job summary."""

from mcprig.core.changes import ChangeList
from mcprig.core.counts import Costs, Counts
from mcprig.core.finding import Finding
from mcprig.core.load import LoadSummary
from mcprig.core.results import Report, Verdict
from mcprig.core.scores import Grid, title_of
from mcprig.report.changelog import changelog, how_to_accept
from mcprig.report.checklist_markdown import checklist_parts
from mcprig.report.figures import cell_status, cell_text, cost_line, score_rows
from mcprig.report.hints import hints_markdown
from mcprig.report.load import HEADINGS, load_facts, load_rows
from mcprig.report.markdown_text import code_block, escape_markdown, table_of
from mcprig.report.notes import caveats, how_to_read_a_trial
from mcprig.report.servers import ServerSection, sections_of, server_rows
from mcprig.report.wording import (
    details,
    headline,
    is_notable,
    location_of,
    notable_findings,
    nothing_untouched,
    summary_line,
    token_line,
    trial_word,
    untouched_lines,
)

_MAX_FINDINGS = 50
_MAX_ROWS = 200
_MARKS: dict[str, str] = {Verdict.PASSED: "✅", Verdict.FAILED: "❌", Verdict.SKIPPED: "⏭️"}


def scorecard(report: Report, label: str) -> str:
    """The verdict, the counts and the grid. A run with no model has no grid, and gets its whole report."""
    if not report.models:
        return markdown(report, label)
    return "\n\n".join([*_heading(report, label)[1:], *_notes(report), *_grid(report)]) + "\n"


def _grid(report: Report, max_rows: int | None = None) -> list[str]:
    grid = Grid.of(report)
    titles = grid.titles()
    if max_rows is not None and len(titles) > max_rows:
        titles = {case: titles[case] for case in sorted(titles, key=grid.has_only_passes)[:max_rows]}
    rows = [
        ["Test", *(escape_markdown(title_of(column)) for column in grid.columns)],
        ["---"] * (len(grid.columns) + 1),
    ]
    rows += (
        [escape_markdown(title), *(_cell(cells.get(case)) for cells in grid.columns.values())]
        for case, title in titles.items()
    )
    if hidden := len(grid.names) - len(titles):
        rows.append([f"and {hidden:,} more", *[""] * len(grid.columns)])
    rows += (
        [f"**{name}**", *map(escape_markdown, values)] for name, values in score_rows(report.scores).items()
    )
    return [table_of(rows), escape_markdown(cost_line(Costs.of(report.results), bool(report.regrades)))]


def _cell(cell: Counts | None) -> str:
    return f"{_MARKS.get(cell_status(cell), '⚠️')} {cell_text(cell)}" if cell else "-"


def _notes(report: Report, limit: int | None = None) -> list[str]:
    notes = "\n".join(f"- ⚠️ {escape_markdown(note)}" for note in caveats(report)[:limit])
    return [notes] if notes else []


def _load(load: LoadSummary, max_rows: int) -> list[str]:
    rows = [HEADINGS, ["---", *["--:"] * (len(HEADINGS) - 1)]]
    rows += ([escape_markdown(name), *figures] for name, *figures in load_rows(load)[-max_rows:])
    return [
        table_of(rows),
        "\n".join(f"- **{label}** {escape_markdown(text)}" for label, text in load_facts(load).items()),
    ]


def markdown_within(report: Report, label: str, max_bytes: int) -> str:
    """Shows fewer findings and results until it fits, and at last only the verdict."""
    findings, rows = _MAX_FINDINGS, _MAX_ROWS
    while rows:
        if len((text := markdown(report, label, findings, rows)).encode()) <= max_bytes:
            return text
        findings, rows = findings // 2, rows // 2
    text = "\n\n".join([*_heading(report, label), "The rest is too long to show here."]) + "\n"
    return text if len(text.encode()) <= max_bytes else ""


def _heading(report: Report, label: str) -> list[str]:
    return [
        f"<!-- mcprig report, format {report.format} -->",
        f"### {_MARKS.get(report.status, '⚠️')} mcprig {report.command}: {headline(report)}",
        f"{escape_markdown(label)} · {summary_line(report)}",
    ]


def markdown(report: Report, label: str, max_findings: int = _MAX_FINDINGS, max_rows: int = _MAX_ROWS) -> str:
    parts = [*_heading(report, label), *_notes(report, max_findings)]
    if report.models:
        parts += [*_grid(report, max_rows), *map(escape_markdown, how_to_read_a_trial(report))]
    if report.load:
        parts += _load(report.load, max_rows)
    if report.command == "diff":
        return "\n\n".join([*parts, *_diff(report, max_rows if max_rows < _MAX_ROWS else None)]) + "\n"
    if report.by_server:
        parts.append(_server_table(report))
    parts += (part for checklist in report.checklists for part in checklist_parts(checklist))
    parts += hints_markdown(report.hints, max_rows) if report.hints else ()
    for section in sections_of(report):
        own = _section(section, max_findings)
        parts += [f"### {escape_markdown(section.title)}", *own] if own and report.by_server else own
    rate = report.coverage.rate
    parts += [
        "#### Coverage" + (f": {rate:.0%}" if rate is not None else ""),
        "\n".join(f"- {escape_markdown(line)}" for line in untouched_lines(report, 50))
        or nothing_untouched(report),
    ]
    results = sorted(report.results, key=lambda result: result.verdict in (Verdict.PASSED, Verdict.SKIPPED))
    rows = (
        f"| {trial_word(each)} | {escape_markdown(each.id)} | {escape_markdown(each.reason or '')} |"
        for each in results[:max_rows]
    )
    shown = f"{min(len(results), max_rows):,} of {len(results):,} results"
    parts += [
        f"<details><summary>{shown}</summary>",
        "\n".join(["| Verdict | Trial | Reason |", "|---|---|---|", *rows]),
        "</details>",
    ]
    return "\n\n".join(parts) + "\n"


def _diff(report: Report, limit: int | None) -> list[str]:
    """A changelog must be whole, so it is cut only to fit a job's summary."""
    if (compared := report.results[0].changes) is None:
        return [part for finding in notable_findings(report)[:limit] for part in _finding(finding)]
    tokens = [f"The {token_line(compared.tokens)}."] if compared.tokens else []
    return [*changelog(compared, limit), *tokens, *how_to_accept(compared, limit)]


def _server_table(report: Report) -> str:
    (_, headings), *servers = server_rows(report)
    rows = [[heading.capitalize() for heading in headings], ["---"] * len(headings)]
    for verdict, (word, *cells) in servers:
        rows.append([f"{_MARKS.get(verdict or '', '⚠️')} {word}", *map(escape_markdown, cells)])
    return table_of(rows)


def _section(section: ServerSection, limit: int) -> list[str]:
    findings = list(filter(is_notable, section.findings))
    parts = [part for finding in findings[:limit] for part in _finding(finding)]
    if len(findings) > limit:
        parts.append(f"There are {len(findings) - limit:,} more findings.")
    for compared in filter(None, (result.changes for result in section.results)):
        # The breaks that are not accepted are among the findings.
        rest = [each for each in compared.changes if each.accepted or not each.breaking]
        parts += changelog(ChangeList(rest), limit)
    return parts


def _finding(finding: Finding) -> list[str]:
    where = filter(None, [finding.subject, location_of(finding), f"blame: {finding.blame}"])
    fields = details(finding)
    diff, fix = fields.pop("diff", None), fields.pop("fix", "")
    return [
        f"#### {finding.level} `{finding.rule}` · {' · '.join(map(escape_markdown, where))}",
        f"What happened: {escape_markdown(finding.message)}",
        *([code_block(diff, "diff")] if diff else ()),
        f"**Fix:** {escape_markdown(fix)}",
        *([code_block("\n".join(f"{name}: {text}" for name, text in fields.items()))] if fields else ()),
    ]
