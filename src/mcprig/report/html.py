"""One self-contained HTML page, with no script."""

from html import escape
from importlib.resources import files

from mcprig.core.finding import Finding
from mcprig.core.results import Report, TrialResult
from mcprig.core.scores import Cell, Grid, title_of
from mcprig.core.text import printable, seconds
from mcprig.report.figures import cell_text, score_rows
from mcprig.report.wording import (
    by_trial,
    details,
    headline,
    place_of,
    tally_line,
    trial_name,
    untouched,
    worth_showing,
)

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


class Markup(str):
    """HTML that is safe as it is. Any other string is escaped."""


def tag(name: str, *children: str, style: str = "") -> Markup:
    inner = "".join(child if isinstance(child, Markup) else escape(printable(child)) for child in children)
    return Markup(f'<{name} class="{style}">{inner}</{name}>' if style else f"<{name}>{inner}</{name}>")


def html(report: Report, label: str) -> str:
    findings, rate = by_trial(report), report.coverage.rate
    servers = [
        f"{server.name} {server.version} ({server.transport}, {server.protocol})" for server in report.servers
    ]
    shown = worth_showing(report)
    body = tag(
        "body",
        tag("h1", tag("span", headline(report), style=f"mark {report.verdict}"), label),
        tag("p", tally_line(report)),
        tag("p", " · ".join([f"mcprig {report.command}", report.run, *servers]), style="dim"),
        *([tag("h2", "Models"), _scorecard(report)] if report.models else []),
        *([tag("h2", "Findings"), *map(_finding, shown)] if shown else []),
        tag("h2", "Coverage" + (f": {rate:.0%}" if rate is not None else "")),
        *(
            tag("p", line)
            for line in untouched(report, 500) or ["Nothing that the server lists is untouched."]
        ),
        tag("h2", "Results"),
        *(_result(result, findings.get(result.id, [])) for result in report.results),
    )
    css = files("mcprig.report").joinpath("page.css").read_text(encoding="utf-8")
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="mcprig-format" content="{report.format}">'
        f"{tag('title', f'{headline(report)}: {label}')}<style>{css}</style></head>{body}</html>\n"
    )


def _scorecard(report: Report) -> Markup:
    def cell(each: Cell | None) -> Markup:
        style = "" if not each or each.is_flaky or not each.decided else "failed" if each.failed else "passed"
        return tag("td", cell_text(each), style=f"mark {style}")

    grid = Grid(report.results)
    head = tag("tr", tag("th", "Test"), *(tag("th", title_of(column)) for column in grid.columns))
    tests = (
        tag("tr", tag("th", name), *(cell(cells.get(case)) for cells in grid.columns.values()))
        for case, name in grid.names.items()
    )
    figures = (
        tag("tr", tag("th", name), *(tag("td", value) for value in values))
        for name, values in score_rows(report.models).items()
    )
    return tag("table", tag("thead", head), tag("tbody", *tests), tag("tfoot", *figures))


def _finding(finding: Finding) -> Markup:
    fields = [(tag("dt", label), tag("dd", _value(label, text))) for label, text in details(finding).items()]
    where = " · ".join(filter(None, [finding.subject, place_of(finding), f"blame: {finding.blame}"]))
    return tag(
        "article",
        tag(
            "p",
            tag("span", finding.level, style=f"mark {finding.level}"),
            " ",
            tag("strong", finding.rule),
            " ",
            tag("span", where, style="dim"),
        ),
        tag("p", finding.message),
        tag("dl", *(part for pair in fields for part in pair)),
    )


def _value(label: str, text: str) -> str:
    if label != "diff":
        return text if label == "fix" else tag("pre", text)
    styles = {"-": "removed", "+": "added"}
    legend, *lines = text.split("\n")
    return tag(
        "pre",
        tag("span", f"{legend}\n", style="dim"),
        *(tag("span", f"{line}\n", style=styles.get(line[:1], "")) for line in lines),
    )


def _result(result: TrialResult, findings: list[Finding]) -> Markup:
    place = f"{result.file}:{result.line}" if result.file else result.id
    notes = [f"{finding.rule}: {finding.message}" for finding in findings if finding.message != result.reason]
    mark = tag("span", result.verdict, style=f"mark {result.verdict}")
    return tag(
        "details",
        tag(
            "summary",
            mark,
            tag("span", trial_name(result)),
            tag("span", seconds(result.duration_ms / 1000), style="dim"),
        ),
        tag(
            "div",
            tag("p", place, style="dim"),
            *(tag("p", text) for text in filter(None, [result.reason, *notes])),
        ),
    )
