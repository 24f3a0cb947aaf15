"""Stored runs, one trial, and an explanation, for a terminal."""

from datetime import datetime

from mcprig.core.documents import Explanation, RunList, TrialDetail
from mcprig.core.text import clip, count, seconds
from mcprig.report.console import Console, Span
from mcprig.report.findings import show_findings
from mcprig.report.terminal import STYLES
from mcprig.report.trace import show_trace_entry
from mcprig.report.trial import show_trial_report


def show_runs(console: Console, listed: RunList) -> None:
    if not listed.runs:
        console.line("No run is stored here.")
    for run in listed.runs:
        when = datetime.fromisoformat(run.started).astimezone().strftime("%b %d %H:%M")
        score = f"{run.summary.passed}/{run.summary.total - run.summary.skipped}" if run.summary else ""
        score = "" if run.command == "load" else score  # its tests do not decide it alone
        style = STYLES.get(run.verdict, "yellow") if run.verdict else "yellow"
        mark: Span = ((run.verdict or "unfinished").ljust(13), style)
        label = clip(run.label, max(20, console.width - 70))
        console.line(run.id, "  ", (when, "dim"), "  ", mark, f"{score:10} {run.command:6} ", label)


def show_trial(console: Console, detail: TrialDetail, verbose: bool) -> None:
    result = detail.result
    console.line(
        (result.verdict, STYLES.get(result.verdict, "yellow")),
        "  ",
        (result.id, "bold"),
        (f"  {seconds(result.duration_ms / 1000)}", "dim"),
    )
    for path in result.files:
        console.line("  ", (path, "dim"))
    if detail.report:
        show_trial_report(console, detail.report, verbose)
        if not verbose:
            return
    if result.reason and not detail.findings:
        console.paragraph(result.reason, 2)
    show_findings(console, detail.findings, verbose=True)
    console.line()
    for entry in detail.trace:
        show_trace_entry(console, entry)


def show_explanation(console: Console, explanation: Explanation) -> None:
    console.line(
        (f"run {explanation.run}", "bold"),
        "  ",
        (explanation.verdict, STYLES.get(explanation.verdict, "yellow")),
    )
    if not explanation.causes:
        console.line("No trial failed.")
    for cause in explanation.causes:
        console.line()
        console.line(
            (cause.cause, "red"),
            f"  {count(len(cause.trials), 'trial')}" if cause.trials else "",
            (f"  blame: {cause.blame}", "dim"),
        )
        console.paragraph(cause.summary, 2)
        for example in cause.examples:
            console.paragraph(clip(example, 400), 2, "seen  ")
        console.paragraph(cause.advice, 2, "do    ")
