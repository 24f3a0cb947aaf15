"""Findings, for a terminal."""

from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.text import count, some_of
from mcprig.report.console import Console, Style
from mcprig.report.wording import earlier_calls, location_of, server_in_spec

_DIFF_STYLES: dict[str, Style] = {"-": "red", "+": "green"}
_STYLES: dict[Level, Style] = {Level.ERROR: "red", Level.WARNING: "yellow", Level.INFO: "cyan"}
_LABEL_WIDTH = 11
_MAX_OCCURRENCES = 4
_MAX_FINDINGS = 50


def show_findings(
    console: Console, findings: list[Finding], *, verbose: bool, brief_warnings: bool = False
) -> None:
    """Shows errors in full. Info findings are only named and accepted ones hidden, unless `verbose`."""
    shown = [f for f in findings if verbose or not (f.suppressed or f.level is Level.INFO)]
    for finding in shown[: None if verbose else _MAX_FINDINGS]:
        console.line()
        _show_finding(console, finding, verbose, is_brief=brief_warnings and finding.level is not Level.ERROR)
    if len(shown) > _MAX_FINDINGS and not verbose:
        console.line()
        console.line(f"{len(shown) - _MAX_FINDINGS:,} more: -v shows them, and `mcprig explain` groups them.")
    if notes := [f.rule for f in findings if f.level is Level.INFO and not (f.suppressed or verbose)]:
        console.line()
        names = some_of(list(dict.fromkeys(notes)), 8)
        console.paragraph(f"{count(len(notes), 'note')} (-v shows them): {names}", style="dim")


def _show_finding(console: Console, finding: Finding, verbose: bool, is_brief: bool) -> None:
    blame = "" if finding.blame is Blame.SERVER else f"  (not the server's fault: {finding.blame})"
    console.line(
        (finding.level, _STYLES[finding.level]),
        "  ",
        (finding.rule, "bold"),
        f"  {finding.subject}" if finding.subject else "",
        (blame + ("  (accepted)" if finding.suppressed else ""), "dim"),
    )
    if finding.file:
        tests = [trial.partition("::")[2] for trial in finding.trials]
        console.line("  ", (location_of(finding), "cyan"), f"  {some_of(list(filter(None, tests)), 3)}")
    console.paragraph(finding.message, 2)
    if finding.diff:
        console.line("    ", ("- expected", "red"), "  ", ("+ actual", "green"))
        show_diff(console, finding.diff, 4)
    _verbatim(console, "server", server_in_spec(finding))
    _show_other_occurrences(console, finding, verbose)
    if not is_brief:
        _verbatim(console, "after", earlier_calls(finding), keeps_lines=True)
        _verbatim(console, "sent", finding.request)
    _verbatim(console, "upstream", finding.upstream, keeps_lines=True)
    if not is_brief:
        _verbatim(console, "frame", finding.frame)
        _verbatim(console, "stderr", finding.stderr, keeps_lines=True)
    console.paragraph(finding.fix, 2, "fix".ljust(_LABEL_WIDTH))
    _verbatim(console, "stub", finding.stub, keeps_lines=True)
    if not is_brief:
        _verbatim(console, "spec", finding.spec)
    _verbatim(console, "reproduce", finding.reproduce)


def show_diff(console: Console, diff: str | None, indent: int) -> None:
    if not diff:
        return
    for line in diff.split("\n"):
        console.line(" " * indent, (line, _DIFF_STYLES.get(line[:1], "dim")))


def _show_other_occurrences(console: Console, finding: Finding, verbose: bool) -> None:
    label = "also".ljust(_LABEL_WIDTH)
    others = list(
        dict.fromkeys(o.subject for o in finding.also if o.subject and o.subject != finding.subject)
    )
    detailed = [o for o in finding.also if verbose or o.subject in (None, finding.subject)]
    for other in detailed[: None if verbose else _MAX_OCCURRENCES]:
        console.paragraph(f"{other.subject}: {other.message}" if other.subject else other.message, 2, label)
    if others and not verbose:
        console.paragraph(some_of(others, 2 * _MAX_OCCURRENCES), 2, label)


def _verbatim(console: Console, label: str, text: str | None, keeps_lines: bool = False) -> None:
    """Never wraps the text, so that it can be copied."""
    if not text:
        return
    for number, line in enumerate(text.split("\n") if keeps_lines else [text.strip()]):
        console.line("  ", (("" if number else label).ljust(_LABEL_WIDTH), "dim"), line)
