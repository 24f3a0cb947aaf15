"""A run's report, for a terminal."""

import shlex
from collections import Counter

from mcprig.core.catalog import Identity
from mcprig.core.evals import NO_MODEL
from mcprig.core.load import LoadSummary
from mcprig.core.results import Report, Verdict
from mcprig.core.text import clip, count, some_of
from mcprig.core.transcript import DID_NOT_RUN, UI_NOT_TESTED
from mcprig.report.console import Console, Span, Style
from mcprig.report.findings import show_findings
from mcprig.report.load import HEADINGS, load_facts, load_rows
from mcprig.report.table import show_table
from mcprig.report.wording import (
    baseline_notes,
    headline,
    load_notes,
    only_errors_notes,
    request_lines,
    summary_line,
    trial_name,
    untouched_lines,
    upstream_notes,
)

STYLES: dict[Verdict, Style] = {Verdict.PASSED: "green", Verdict.FAILED: "red", Verdict.SKIPPED: "dim"}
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
    show_server(console, report.servers, label)
    if verbose:
        _show_trials(console, report)
    show_findings(console, report.findings, verbose=verbose)
    _show_undecided(console, report)
    _show_mutations(console, report, verbose)
    if any(score.model != NO_MODEL for score in report.models):
        from mcprig.report.grid import show_grid

        show_grid(console, report, verbose)
    if report.load:
        _show_load(console, report.load)
    console.line()
    style: Style = "yellow" if report.interrupted else STYLES.get(report.verdict, "yellow")
    console.line((headline(report), style), "  ", summary_line(report))
    for note in _footnotes(report):
        console.paragraph(note, style="dim")


def _show_load(console: Console, load: LoadSummary) -> None:
    console.line()
    if rows := load_rows(load):
        show_table(console, [[(cell, "dim") for cell in HEADINGS], *rows], 2, figures_from=1)
        console.line()
    for label, text in load_facts(load).items():
        console.paragraph(text, 2, label.ljust(10))


def _show_trials(console: Console, report: Report) -> None:
    console.line()
    for result in report.results:
        reason = f"  {result.reason}" if result.reason else ""
        mark: Span = (result.verdict.ljust(13), STYLES.get(result.verdict, "yellow"))
        location = f"{result.file}:{result.line}" if result.line else result.protocol or ""
        console.line("  ", mark, (f"{location:10}  ", "dim"), trial_name(result), (reason, "dim"))
        for line in request_lines(result):
            console.line(" " * 17, (line, "dim"))


def _show_undecided(console: Console, report: Report) -> None:
    """Shows the trials that have no verdict, unless a finding explains them."""
    explained = {finding.message for finding in report.findings if not finding.suppressed}
    explained |= {other.message for finding in report.findings for other in finding.also}
    names: dict[str, list[str]] = {}
    for result in report.results:
        if result.verdict in (Verdict.ERROR, Verdict.INCONCLUSIVE) and result.reason not in explained:
            names.setdefault(result.reason or "", []).append(trial_name(result))
    for reason, (first, *others) in names.items():
        console.line()
        console.line(("no verdict", "yellow"), "  ", first, f" and {len(others):,} more" if others else "")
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
        return [*load_notes(report), *upstream_notes(report)]
    notes = untouched_lines(report, 8)
    if screenshot := next((result.files[0] for result in report.results if result.files), None):
        notes.append(f"Screenshots are in {screenshot.rsplit('/', 2)[0]}")
    if untested := sum(result.reason == UI_NOT_TESTED for result in report.results):
        notes.append(
            f"The UI was not tested in {count(untested, 'passing trial')}. --agents inspector shows it."
        )
    passes = (result for result in report.results if result.verdict is Verdict.PASSED)
    if dry_runs := sum((result.reason or "").endswith(DID_NOT_RUN) for result in passes):
        notes.append(
            f"In {count(dry_runs, 'passing trial')} a call did not really run. --allow-tool NAME or --tools "
            "run lets it."
        )
    if report.regrades:
        changed = sum(result.earlier_verdict not in (None, result.verdict) for result in report.results)
        notes.append(f"Judged again: {count(changed, 'verdict')} changed since run {report.regrades}.")
    failures = (each for each in report.results if each.agent and each.verdict is Verdict.FAILED)
    if failed := next(failures, None):
        notes.append(f"To read a trial: mcprig show {report.run} {shlex.quote(failed.id.partition('::')[2])}")
    if report.command not in ("check", "fuzz"):
        return [*notes, *baseline_notes(report), *upstream_notes(report)]
    tools = report.coverage.tools
    unused = {f"{verb} {name}" for name in tools.unused for verb in ("call", "fuzz")}
    reasons = {result.name: result.reason for result in report.results if result.name in unused}
    if report.fuzzing:
        notes = [*notes[: bool(tools.unused)], *filter(None, [report.fuzzing.saved])]
    if reasons:
        why = "; ".join(f"{times:,} ({reason})" for reason, times in Counter(reasons.values()).items())
        may_allow = "readOnlyHint" in why or "--tools" in why
        notes.insert(
            1, f"Not called: {why}." + may_allow * " To call more, add --allow-tool NAME or --tools run."
        )
    return [*notes, *only_errors_notes(report), *upstream_notes(report)]
