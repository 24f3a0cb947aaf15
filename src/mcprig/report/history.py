"""Stored runs, one trial, and an explanation, for a terminal."""

from datetime import datetime

from mcprig.core.documents import Explanation, RunList, TrialDetail
from mcprig.core.text import clip, count, seconds
from mcprig.report.console import Console, Span
from mcprig.report.findings import show_findings
from mcprig.report.terminal import STYLES
from mcprig.report.trace import show_trace_entry
from mcprig.report.trial import show_trial_report
from mcprig.report.wording import trial_word

_WITHOUT_A_SCORE = ("load", "fuzz", "ready")  # their trials do not say how much was tried


def show_runs(console: Console, listed: RunList) -> None:
    if not listed.runs:
        console.line("No run is stored here.")
    for run in listed.runs:
        when = datetime.fromisoformat(run.started).astimezone().strftime("%b %d %H:%M")
        summary = run.summary
        score = f"{summary.passed}/{summary.total + summary.not_run - summary.skipped}" if summary else ""
        score = "" if run.command in _WITHOUT_A_SCORE else score
        mark: Span = (run.status.ljust(13), STYLES.get(run.status, "yellow"))
        label = clip("(judged again) " * bool(run.regrades) + run.label, max(20, console.width - 70))
        console.line(run.id, "  ", (when, "dim"), "  ", mark, f"{score:10} {run.command:6} ", label)


def show_trial(console: Console, detail: TrialDetail, verbose: bool) -> None:
    result = detail.result
    console.line(
        (trial_word(result), STYLES.get(result.verdict, "yellow")),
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
