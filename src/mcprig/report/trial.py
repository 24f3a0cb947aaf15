"""One trial with a model, for a terminal."""

from mcprig.core.documents import TrialReport
from mcprig.core.text import one_line, quote, seconds
from mcprig.core.transcript import CallOutcome, Judgement, Transcript, Usage
from mcprig.report.console import Console, Style
from mcprig.report.figures import UNKNOWN, dollars, percent, trace_notice
from mcprig.report.table import Row, show_table

_LONGEST = 600


def show_trial_report(console: Console, report: TrialReport, verbose: bool) -> None:
    console.paragraph(report.assessment, 2)
    if (harness := report.transcript and report.transcript.harness) and harness.version:
        where = f"{seconds(harness.sandbox_ms / 1000)} in {'a' if harness.is_sandboxed else 'NO'} sandbox"
        console.paragraph(
            f"{harness.name} {harness.version}, {where}. {trace_notice(harness)}".strip(), 2, style="dim"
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
        show_table(console, [_head("tool", "calls", "errors", "not run"), *rows], 2)
    if report.transcript:
        show_conversation(console, report.transcript, 10**9 if verbose else _LONGEST)
    spent = [
        (f"turn {number}", turn.usage)
        for number, turn in enumerate((report.transcript or Transcript()).turns, 1)
    ]
    spent += [
        ("judge", question.judgements[-1].usage) for question in report.questions if question.judgements
    ]
    if spent:
        _heading(console, "Tokens and cost")
        total = [("total", Usage.of(usage for _, usage in spent))] if len(spent) > 1 else []
        head = _head("", "input", "output", "cache read", "cache write", "cost", "")
        show_table(console, [head, *(_usage_row(*each) for each in (*spent, *total))], 2)


def _heading(console: Console, text: str) -> None:
    console.line()
    console.line((text, "bold"))


def _head(*names: str) -> Row:
    return [(name, "dim") for name in names]


def _show_judgement(console: Console, judgement: Judgement, is_latest: bool) -> None:
    _heading(console, f"{'Judged' if is_latest else 'Judged earlier'} by {judgement.model}")
    if judgement.unusable:
        console.paragraph(f"Its reply is no verdict: {judgement.unusable}", 2)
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


def show_conversation(console: Console, transcript: Transcript, longest: int = _LONGEST) -> None:
    _heading(console, "Conversation")

    def say(who: str, text: str, style: Style = "") -> None:
        console.paragraph(one_line(text, longest), 2, who.ljust(8), style)

    if transcript.system:
        say("system", transcript.system, "dim")
    for each in transcript.rounds:
        say("user", each.prompt, "bold")
        for turn in each.turns:
            if turn.text:
                say("model", turn.text)
            for use in turn.calls:
                how = seconds(use.duration_ms / 1000) if use.fate is CallOutcome.RAN else use.fate
                say("call", f"{use.name} {quote(use.arguments, longest)} ({how})", "cyan")
                say("error" if use.is_error else "result", use.result, "red" if use.is_error else "dim")
            for use in turn.harness_calls:
                say("harness", f"{use.name} {quote(use.arguments, 200)} gave {quote(use.result, 200)}", "dim")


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
