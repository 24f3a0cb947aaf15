"""Markdown, for a pull request or a job summary."""

import re

from mcprig.core.results import Report, Verdict
from mcprig.core.scores import Grid, GridCell, title_of
from mcprig.core.text import printable
from mcprig.report.figures import cell_text, score_rows
from mcprig.report.wording import details, headline, place_of, tally_line, untouched, worth_showing

_MOST_FINDINGS = 50
_MOST_ROWS = 200
_MARKS = {Verdict.PASSED: "✅", Verdict.FAILED: "❌", Verdict.SKIPPED: "⏭️"}


def inline(text: str) -> str:
    """Stays text: no markup, link, mention or end of a table cell."""
    escaped = re.sub(r"[\\`*_\[\]<>|~$&#!]", r"\\\g<0>", " ".join(printable(text).split()))
    return re.sub(r"@|:(?=//)|(?<=www)\.", lambda found: f"{found[0]}\u200b", escaped)


def _block(text: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{printable(text)}\n{fence}"


def scorecard(report: Report) -> str:
    grid = Grid(report.results)
    rows = [
        ["Test", *(inline(title_of(column)) for column in grid.columns)],
        ["---"] * (len(grid.columns) + 1),
    ]
    rows += (
        [inline(name), *(_cell(cells.get(case)) for cells in grid.columns.values())]
        for case, name in grid.names.items()
    )
    rows += ([f"**{name}**", *map(inline, values)] for name, values in score_rows(report.models).items())
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cell(cell: GridCell | None) -> str:
    mark = "" if not (cell and cell.decided) else "⚠️ " if cell.is_flaky else "❌ " if cell.failed else "✅ "
    return mark + cell_text(cell)


def markdown(report: Report, label: str) -> str:
    parts = [
        f"<!-- mcprig report, format {report.format} -->",
        f"### {_MARKS.get(report.verdict, '⚠️')} mcprig {report.command}: {headline(report)}",
        f"{inline(label)} · {tally_line(report)}",
    ]
    parts += [scorecard(report)] if report.models else []
    findings = worth_showing(report)
    for finding in findings[:_MOST_FINDINGS]:
        where = " · ".join(
            map(inline, filter(None, [finding.subject, place_of(finding), f"blame: {finding.blame}"]))
        )
        fields = details(finding)
        diff, fix = fields.pop("diff", None), fields.pop("fix", "")
        parts += [
            f"#### {finding.level} `{finding.rule}` · {where}",
            f"What happened: {inline(finding.message)}",
        ]
        parts += [_block(diff, "diff")] if diff else []
        parts += [
            f"**Fix:** {inline(fix)}",
            *([_block("\n".join(f"{name}: {text}" for name, text in fields.items()))] if fields else []),
        ]
    if len(findings) > _MOST_FINDINGS:
        parts.append(f"There are {len(findings) - _MOST_FINDINGS:,} more findings.")
    rate = report.coverage.rate
    parts += [
        "#### Coverage" + (f": {rate:.0%}" if rate is not None else ""),
        "\n".join(f"- {inline(line)}" for line in untouched(report, 50))
        or "Nothing that the server lists is untouched.",
    ]
    results = sorted(report.results, key=lambda result: result.verdict in (Verdict.PASSED, Verdict.SKIPPED))
    rows = (
        f"| {each.verdict} | {inline(each.id)} | {inline(each.reason or '')} |"
        for each in results[:_MOST_ROWS]
    )
    shown = f"{min(len(results), _MOST_ROWS):,} of {len(results):,} results"
    parts += [
        f"<details><summary>{shown}</summary>",
        "\n".join(["| Verdict | Trial | Reason |", "|---|---|---|", *rows]),
        "</details>",
    ]
    return "\n\n".join(parts) + "\n"
