"""A run's report, for a terminal."""

from collections import Counter

from mcprig.core.catalog import Identity
from mcprig.core.finding import Level
from mcprig.core.results import Coverage, Report, Verdict
from mcprig.core.text import clip, count, seconds
from mcprig.report.console import Console
from mcprig.report.findings import show_findings

_HEADLINES = {Verdict.PASSED: ("PASSED", "green"), Verdict.FAILED: ("FAILED", "red")}
_MARKS = {Verdict.PASSED: "green", Verdict.FAILED: "red", Verdict.SKIPPED: "dim"}


def show_server(console: Console, servers: list[Identity], label: str) -> None:
    if not servers:
        console.line((clip(label, console.width), "bold"))
        return
    first = servers[0]
    revisions = ", ".join(server.protocol for server in servers)
    console.line(
        (clip(f"{first.name or label} {first.version}".strip(), 80), "bold"),
        f"  {first.transport}  {revisions}",
    )


def show_report(console: Console, report: Report, label: str, *, verbose: bool) -> None:
    show_server(console, report.servers, label)
    if verbose:
        _show_trials(console, report)
    show_findings(console, report.findings, verbose=verbose)
    _show_undecided(console, report)
    console.line()
    headline = (
        ("INTERRUPTED", "yellow")
        if report.interrupted
        else _HEADLINES.get(report.verdict, ("NO VERDICT", "yellow"))
    )
    parts = [
        _count_findings(report),
        _count_trials(report),
        _count_tools(report.coverage) if report.servers else "",
    ]
    console.line(headline, "  ", " · ".join(filter(None, [*parts, seconds(report.duration_ms / 1000)])))
    for remark in _remarks(report):
        console.paragraph(remark, style="dim")


def _show_trials(console: Console, report: Report) -> None:
    console.line()
    for result in report.results:
        reason = f"  {result.reason}" if result.reason else ""
        mark = (result.verdict.ljust(13), _MARKS.get(result.verdict, "yellow"))
        console.line("  ", mark, (f"{result.protocol or '':12}", "dim"), result.name, (reason, "dim"))


def _show_undecided(console: Console, report: Report) -> None:
    """Trials with no verdict that no finding explains."""
    explained = {finding.message for finding in report.findings if not finding.suppressed}
    explained |= {other.message for finding in report.findings for other in finding.also}
    undecided = (Verdict.ERROR, Verdict.INCONCLUSIVE)
    results = {
        r.reason: r for r in reversed(report.results) if r.verdict in undecided and r.reason not in explained
    }
    for result in reversed(results.values()):
        console.line()
        console.line(("no verdict", "yellow"), "  ", result.name)
        console.paragraph(result.reason or "", 2)


def _count_findings(report: Report) -> str:
    levels = Counter(finding.level for finding in report.findings if not finding.suppressed)
    counts = [count(levels[level], level) for level in (Level.ERROR, Level.WARNING) if levels[level]]
    return ", ".join(counts + ([f"{report.suppressed} accepted"] if report.suppressed else []))


def _count_trials(report: Report) -> str:
    summary = report.summary
    return f"{summary.passed:,} of {count(summary.total - summary.skipped, 'trial')} passed"


def _count_tools(coverage: Coverage) -> str:
    return f"{coverage.tools.used:,} of {count(coverage.tools.listed, 'tool')} called"


def _remarks(report: Report) -> list[str]:
    tools, resources = report.coverage.tools, report.coverage.resources
    skipped = {
        r.name: r.reason
        for r in report.results
        if r.verdict is Verdict.SKIPPED and r.name.startswith("call ")
    }
    remarks = [
        f"{count(times, 'tool')} not called: {reason}." for reason, times in Counter(skipped.values()).items()
    ]
    if tools.unused and remarks:
        remarks[-1] += " To call more, add --allow-tool NAME or --tools run, or use `mcprig call`."
    if tools.only_errors:
        remarks.append(
            f"{count(tools.only_errors, 'tool')} gave only errors, so no successful result was checked."
        )
    if resources.used and resources.unused:
        remarks.append(f"{resources.used:,} of {count(resources.listed, 'resource')} read.")
    return remarks
