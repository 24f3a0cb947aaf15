"""Markdown, for a pull request or a job summary."""

import re

from mcprig.core.counts import Costs, Counts
from mcprig.core.load import LoadSummary
from mcprig.core.results import Report, Verdict
from mcprig.core.scores import Grid, title_of
from mcprig.core.text import printable
from mcprig.report.figures import cell_status, cell_text, cost_line, score_rows
from mcprig.report.load import HEADINGS, load_facts, load_rows
from mcprig.report.notes import caveats, how_to_read_a_trial
from mcprig.report.wording import (
    details,
    headline,
    location_of,
    notable_findings,
    nothing_untouched,
    summary_line,
    trial_word,
    untouched_lines,
)

_MAX_FINDINGS = 50
_MAX_ROWS = 200
_MARKS: dict[str, str] = {Verdict.PASSED: "✅", Verdict.FAILED: "❌", Verdict.SKIPPED: "⏭️"}


def escape_markdown(text: str) -> str:
    """Escapes text so that it cannot become markup, a link, a mention or the end of a table cell."""
    escaped = re.sub(r"[\\`*_\[\]<>|~$&#!]", r"\\\g<0>", " ".join(printable(text).split()))
    return re.sub(r"@|:(?=//)|(?<=www)\.", lambda found: f"{found[0]}\u200b", escaped)


def _code_block(text: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{printable(text)}\n{fence}"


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
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return [table, escape_markdown(cost_line(Costs.of(report.results), bool(report.regrades)))]


def _cell(cell: Counts | None) -> str:
    return f"{_MARKS.get(cell_status(cell), '⚠️')} {cell_text(cell)}" if cell else "-"


def _notes(report: Report, limit: int | None = None) -> list[str]:
    notes = "\n".join(f"- ⚠️ {escape_markdown(note)}" for note in caveats(report)[:limit])
    return [notes] if notes else []


def _load(load: LoadSummary, max_rows: int) -> list[str]:
    rows = [HEADINGS, ["---", *["--:"] * (len(HEADINGS) - 1)]]
    rows += ([escape_markdown(name), *figures] for name, *figures in load_rows(load)[-max_rows:])
    return [
        "\n".join(f"| {' | '.join(row)} |" for row in rows),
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
    findings = notable_findings(report)
    for finding in findings[:max_findings]:
        where = " · ".join(
            map(
                escape_markdown,
                filter(None, [finding.subject, location_of(finding), f"blame: {finding.blame}"]),
            )
        )
        fields = details(finding)
        diff, fix = fields.pop("diff", None), fields.pop("fix", "")
        parts += [
            f"#### {finding.level} `{finding.rule}` · {where}",
            f"What happened: {escape_markdown(finding.message)}",
        ]
        if diff:
            parts.append(_code_block(diff, "diff"))
        parts.append(f"**Fix:** {escape_markdown(fix)}")
        if fields:
            parts.append(_code_block("\n".join(f"{name}: {text}" for name, text in fields.items())))
    if len(findings) > max_findings:
        parts.append(f"There are {len(findings) - max_findings:,} more findings.")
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
