"""`mcprig diff`, for a terminal."""

from mcprig.core.documents import DiffResult, TokenChange
from mcprig.core.results import Verdict
from mcprig.core.text import count
from mcprig.report.console import Console, Span
from mcprig.report.findings import show_diff, show_findings


def show_diff_result(console: Console, difference: DiffResult) -> None:
    if difference.reason:
        show_findings(console, difference.findings, verbose=False)
        console.line(("NOT COMPARED", "yellow"), f"  {difference.reason}")
        return
    for change in difference.changes:
        mark: Span = ("breaking  ", "red") if change.breaking else ("safe      ", "green")
        console.line(
            mark, (" ".join(filter(None, [change.what, change.subject])), "bold"), f"  {change.message}"
        )
        show_diff(console, change.diff, 12)
    if difference.changes:
        console.line()
    safe = len(difference.changes) - difference.breaking
    counts = "no changes"
    if difference.changes:
        counts = f"{count(difference.breaking, 'breaking change')}, {safe:,} safe"
    headline: Span = ("PASSED", "green") if difference.verdict is Verdict.PASSED else ("FAILED", "red")
    console.line(headline, "  ", " · ".join(filter(None, [counts, _tokens(difference.tokens)])))


def _tokens(tokens: TokenChange | None) -> str:
    if tokens is None:
        return ""
    is_over = tokens.limit is not None and tokens.new > tokens.limit
    over = f", over the limit of {tokens.limit:,}" if is_over else ""
    return f"tools cost about {tokens.new:,} tokens ({tokens.new - tokens.old:+,}, estimated){over}"
