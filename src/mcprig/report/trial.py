"""One trial with a model, for a terminal."""

from mcprig.core.documents import TrialReport
from mcprig.core.text import one_line, quote, seconds
from mcprig.core.transcript import CallOutcome, Judgement, Transcript, Usage
from mcprig.report.console import Console, Style
from mcprig.report.figures import UNKNOWN, dollars, percent, trace_notice
from mcprig.report.table import Row, show_table

_MAX_TEXT_LENGTH = 600


def show_trial_report(console: Console, report: TrialReport, verbose: bool) -> None:
    console.paragraph(report.assessment, 2)
    if (agent := report.transcript and report.transcript.harness) and agent.version:
        where = f"{seconds(agent.sandbox_ms / 1000)} in {'a' if agent.is_sandboxed else 'NO'} sandbox"
        console.paragraph(
            f"{agent.name} {agent.version}, {where}. {trace_notice(agent)}".strip(), 2, style="dim"
        )
    for question in report.questions:
        for judgement in question.judgements:
            _show_judgement(console, judgement, is_latest=judgement is question.judgements[-1])
    if report.problems:
        _heading(console, "Problems in the server")
    for problem in report.problems:
        console.paragraph(f"{problem.tool}: {problem.problem}" if problem.tool else problem.problem, 2)
        console.line("  ", ("For a coding assistant:", "dim"))
        console.text(problem.prompt, 4)
    if report.diagnostics:
        _heading(console, "Diagnostics")
    for blame, messages in report.diagnostics.items():
        for message in messages:
            console.paragraph(message, 2, blame.ljust(13))
    if report.tools:
        _heading(console, "Calls by tool")
        rows = [
            [each.tool, str(each.calls), f"{each.errors} ({percent(each.error_rate)})", str(each.not_run)]
            for each in report.tools
        ]
        show_table(console, [_header_row("tool", "calls", "errors", "not run"), *rows], 2)
    if report.transcript:
        show_conversation(console, report.transcript, 10**9 if verbose else _MAX_TEXT_LENGTH)
    turns = report.transcript.turns if report.transcript else []
    usages = [(f"turn {number}", turn.usage) for number, turn in enumerate(turns, 1)]
    usages += [
        ("judge", question.judgements[-1].usage) for question in report.questions if question.judgements
    ]
    if usages:
        _heading(console, "Tokens and cost")
        total = [("total", Usage.of(usage for _, usage in usages))] if len(usages) > 1 else []
        head = _header_row("", "input", "output", "cache read", "cache write", "cost", "")
        show_table(console, [head, *(_usage_row(*each) for each in (*usages, *total))], 2)


def _heading(console: Console, text: str) -> None:
    console.line()
    console.line((text, "bold"))


def _header_row(*names: str) -> Row:
    return [(name, "dim") for name in names]


def _show_judgement(console: Console, judgement: Judgement, is_latest: bool) -> None:
    _heading(console, f"{'Judged' if is_latest else 'Judged earlier'} by {judgement.model}")
    if judgement.unusable:
        console.paragraph(f"No verdict: {judgement.unusable}", 2)
    if judgement.seen:
        console.paragraph(judgement.seen, 2, "It saw: ")
    for score in judgement.scores:
        shown = "no score" if score.score is None else f"{score.score:g}"
        console.line(
            "  ",
            (shown, "green" if score.passed else "red"),
            f"  {score.name}",
            (f"  needs {score.threshold:g}", "dim"),
        )
        console.paragraph(score.explanation, 4)
        for evidence in score.evidence:
            console.paragraph(quote(evidence, 300), 4, style="dim")


def show_conversation(console: Console, transcript: Transcript, max_length: int = _MAX_TEXT_LENGTH) -> None:
    _heading(console, "Conversation")

    def show(role: str, text: str, style: Style = "") -> None:
        console.paragraph(one_line(text, max_length), 2, role.ljust(8), style)

    if transcript.system:
        show("system", transcript.system, "dim")
    for round in transcript.rounds:
        show("user", round.prompt, "bold")
        for turn in round.turns:
            if turn.text:
                show("model", turn.text)
            for call in turn.calls:
                outcome = seconds(call.duration_ms / 1000) if call.fate is CallOutcome.RAN else call.fate
                show("call", f"{call.name} {quote(call.arguments, max_length)} ({outcome})", "cyan")
                show("error" if call.is_error else "result", call.result, "red" if call.is_error else "dim")
            for call in turn.harness_calls:
                show(
                    "harness",
                    f"{call.name} {quote(call.arguments, 200)} gave {quote(call.result, 200)}",
                    "dim",
                )


def _usage_row(name: str, usage: Usage | None) -> Row:
    if usage is None:
        return [name, *[UNKNOWN] * 5]
    counts = (usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens)
    return [
        name,
        *(UNKNOWN if each is None else f"{each:,}" for each in counts),
        dollars(usage),
        ("estimated" if usage.estimated else "reported", "dim"),
    ]
