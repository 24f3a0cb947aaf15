"""`mcprig diff`, for a terminal."""

from mcprig.core.changes import ChangeList
from mcprig.core.documents import DiffResult
from mcprig.core.results import Verdict
from mcprig.report.console import Console, Span
from mcprig.report.findings import show_diff, show_findings
from mcprig.report.wording import change_counts, change_kind, token_line
from mcprig.system import shell

_MARKS: dict[str, Span] = {
    "breaking": ("breaking  ", "red"),
    "accepted": ("accepted  ", "yellow"),
    "safe": ("safe      ", "green"),
}


def show_diff_result(console: Console, difference: DiffResult) -> None:
    if difference.reason:
        show_findings(console, difference.findings, verbose=False)
        console.line(("NOT COMPARED", "yellow"), f"  {difference.reason}")
        return
    for change in difference.changes:
        subject = " ".join(filter(None, [change.what, change.subject]))
        console.line(_MARKS[change_kind(change)], (subject, "bold"), f"  {change.message}")
        show_diff(console, change.diff, 12)
        if change.ignore and not change.accepted:
            console.line(" " * 12, (f"if it is meant: --ignore {shell.quote(change.ignore)}", "dim"))
    if difference.changes:
        console.line()
    counts = change_counts(ChangeList(difference.changes))
    headline: Span = ("PASSED", "green") if difference.verdict is Verdict.PASSED else ("FAILED", "red")
    console.line(headline, "  ", " · ".join(filter(None, [counts, token_line(difference.tokens)])))
