"""A run's report, for a terminal."""

from mcprig.core.catalog import Identity
from mcprig.core.evals import NO_MODEL
from mcprig.core.finding import Finding
from mcprig.core.load import LoadSummary
from mcprig.core.results import Report, TrialResult, TrialStatus, Verdict
from mcprig.core.text import clip, count, some_of
from mcprig.report.checklist_terminal import show_checklist, show_checklist_totals
from mcprig.report.console import Console, Span, Style
from mcprig.report.findings import show_findings
from mcprig.report.hints import show_hints
from mcprig.report.load import HEADINGS, load_facts, load_rows
from mcprig.report.notes import how_to_read_a_trial, result_notes
from mcprig.report.servers import sections_of, server_rows
from mcprig.report.table import Row, show_table
from mcprig.report.wording import (
    headline,
    is_notable,
    request_lines,
    summary_line,
    trial_name,
    trial_word,
    untouched_lines,
)

STYLES: dict[str, Style] = {Verdict.PASSED: "green", Verdict.FAILED: "red", Verdict.SKIPPED: "dim"}
_MAX_WEAK_TESTS = 30


def show_server(console: Console, servers: list[Identity], label: str) -> None:
    if not servers:
        console.line((clip(label, console.width), "bold"))
    revisions: dict[tuple[str, str], dict[str, None]] = {}
    for server in servers:
        name = clip(f"{server.name or label} {server.version}".strip(), 80)
        revisions.setdefault((name, server.transport), {})[server.protocol] = None
    for (name, transport), protocols in revisions.items():
        console.line((name, "bold"), f"  {transport}  {', '.join(protocols)}")


def show_report(console: Console, report: Report, label: str, *, verbose: bool) -> None:
    if report.by_server:
        _show_by_server(console, report, verbose)
        _show_checklists(console, report, verbose)
    else:
        show_server(console, report.servers, label)
        _show_checklists(console, report, verbose)  # before the findings, which the user must act on
        _show_problems(console, report.results, report.findings, verbose)
    _show_mutations(console, report, verbose)
    if any(score.model != NO_MODEL for score in report.models):
        from mcprig.report.grid import show_grid

        show_grid(console, report, verbose)
    if report.load:
        _show_load(console, report.load)
    if report.by_server:
        _show_server_table(console, report)
    elif len(report.checklists) > 1:
        show_checklist_totals(console, report.checklists)
    console.line()
    console.line((headline(report), STYLES.get(report.status, "yellow")), "  ", summary_line(report))
    if report.usage:
        from mcprig.report.grid import show_cost

        show_cost(console, report)
    for note in _footnotes(report):
        console.paragraph(note, style="dim")


def _show_problems(
    console: Console, results: list[TrialResult], findings: list[Finding], verbose: bool
) -> None:
    if verbose:
        _show_trials(console, results)
    show_findings(console, findings, verbose=verbose)
    _show_undecided(console, results, findings)


def _show_checklists(console: Console, report: Report, verbose: bool) -> None:
    for checklist in report.checklists:
        show_checklist(console, checklist, verbose)
    if report.hints:
        show_hints(console, report.hints, verbose)


def _show_by_server(console: Console, report: Report, verbose: bool) -> None:
    """A server with nothing to say is only in the table, and the notes of all share one line."""
    is_first = True
    for section in sections_of(report):
        findings = section.findings if verbose else list(filter(is_notable, section.findings))
        has_passed = all(each.verdict in (Verdict.PASSED, Verdict.SKIPPED) for each in section.results)
        if findings or not has_passed or (verbose and section.results):
            if not is_first:
                console.line()
            console.line((f"== {section.title}", "bold"))
            _show_problems(console, section.results, findings, verbose)
            is_first = False
    if not verbose:
        show_findings(console, [each for each in report.findings if not is_notable(each)], verbose=False)


def _show_server_table(console: Console, report: Report) -> None:
    console.line()
    rows: list[Row] = [
        [(cells[0], STYLES.get(verdict, "yellow")), *cells[1:]]
        if verdict
        else [(each, "dim") for each in cells]
        for verdict, cells in server_rows(report)
    ]
    show_table(console, rows, 2)


def _show_load(console: Console, load: LoadSummary) -> None:
    console.line()
    if rows := load_rows(load):
        show_table(console, [[(cell, "dim") for cell in HEADINGS], *rows], 2, figures_from=1)
        console.line()
    for label, text in load_facts(load).items():
        console.paragraph(text, 2, label.ljust(10))


def _show_trials(console: Console, results: list[TrialResult]) -> None:
    if results:
        console.line()
    for result in results:
        reason = f"  {result.reason}" if result.reason else ""
        mark: Span = (trial_word(result).ljust(13), STYLES.get(result.verdict, "yellow"))
        location = f"{result.file}:{result.line}" if result.line else result.protocol or ""
        console.line("  ", mark, (f"{location:10}  ", "dim"), trial_name(result), (reason, "dim"))
        for line in request_lines(result):
            console.line(" " * 17, (line, "dim"))


def _show_undecided(console: Console, results: list[TrialResult], findings: list[Finding]) -> None:
    """Shows the trials that have no verdict, unless a finding explains them."""
    explained = {finding.message for finding in findings if not finding.suppressed}
    explained |= {other.message for finding in findings for other in finding.also}
    names: dict[tuple[str, str], list[str]] = {}
    for result in results:
        if result.verdict in (Verdict.ERROR, Verdict.INCONCLUSIVE) and result.reason not in explained:
            word: str = "no verdict" if result.status is TrialStatus.UNDECIDED else result.status
            names.setdefault((word, result.reason or ""), []).append(trial_name(result))
    for (word, reason), (first, *others) in names.items():
        console.line()
        console.line((word, "yellow"), "  ", first, f" and {len(others):,} more" if others else "")
        console.paragraph(reason, 2)


def _show_mutations(console: Console, report: Report, verbose: bool) -> None:
    mutated = [(result, result.mutations) for result in report.results if result.mutations]
    weak = sorted(
        (pair for pair in mutated if pair[1].unnoticed),
        key=lambda pair: -len(pair[1].unnoticed) / pair[1].tried,
    )
    for result, mutations in weak if verbose else weak[:_MAX_WEAK_TESTS]:
        console.line()
        missed = f"  missed {len(mutations.unnoticed):,} of {mutations.tried:,}"
        location = f"  {result.file}:{result.line}"
        console.line(("unnoticed", "yellow"), "  ", (result.name, "bold"), missed, (location, "dim"))
        console.paragraph(some_of(mutations.unnoticed, mutations.tried if verbose else 6), 2)
    if mutated:
        tried = sum(each.tried for _, each in mutated)
        total_missed = sum(len(each.unnoticed) for _, each in weak)
        console.line()
        console.line(
            f"{tried - total_missed:,} of {count(tried, 'altered result')} noticed · "
            f"{len(weak):,} of {count(len(mutated), 'test')} missed some"
        )


def _footnotes(report: Report) -> list[str]:
    if report.command == "load":
        return result_notes(report)
    gates = (each for each in report.results if each.gate and each.verdict is Verdict.PASSED)
    notes = [] if report.by_server else [f"{each.name}: {each.reason}" for each in gates]
    notes += untouched_lines(report, 8)
    if report.fuzzing:  # which is about tools alone
        notes = notes[: bool(report.coverage.tools.unused)]
    notes += result_notes(report)
    if screenshot := next((result.files[0] for result in report.results if result.files), None):
        notes.append(f"Screenshots are in {screenshot.rsplit('/', 2)[0]}")
    return notes + how_to_read_a_trial(report)
