"""The table of the hints that tools declare, beside those that their behaviour supports."""

import json

from mcprig.core.hints import HINTS, HintComparison, HintStanding, ToolHints
from mcprig.core.text import some_of
from mcprig.report.console import Console, Style
from mcprig.report.markdown_text import code_block, escape_markdown, table_of
from mcprig.report.table import Row, show_table

TITLE = "Hints against behaviour"
HEADINGS = ("Tool", *HINTS)
KEY = "Each cell has the declared hint, and then what the tool's requests and writes show."
_STYLES: dict[HintStanding, Style] = {
    HintStanding.AGREES: "green",
    HintStanding.CONTRADICTED: "red",
    HintStanding.DOUBTFUL: "yellow",
    HintStanding.UNDECLARED: "yellow",
    HintStanding.UNKNOWN: "dim",
}
_LABEL_WIDTH = 17


def cell(hint: HintComparison) -> str:
    declared = "not set" if hint.declared is None else json.dumps(hint.declared)
    if hint.supported is None:
        return f"{declared}, unknown"
    if hint.standing is HintStanding.AGREES:
        return f"{declared}, agrees"
    verb = "seems" if hint.standing is HintStanding.DOUBTFUL else "is"
    return f"{declared}, {verb} {json.dumps(hint.supported)}"


def to_paste(tool: ToolHints) -> str:
    return f'"annotations": {json.dumps(tool.annotations)}'


def differing(tool: ToolHints) -> list[HintComparison]:
    return [hint for hint in tool.hints if hint.standing not in (HintStanding.AGREES, HintStanding.UNKNOWN)]


def show_hints(console: Console, tools: list[ToolHints], verbose: bool) -> None:
    console.line()
    console.line((f"== {TITLE}", "bold"))
    console.paragraph(KEY, 2, style="dim")
    rows: list[Row] = [
        [tool.tool, *((cell(each), _STYLES[each.standing]) for each in tool.hints)] for tool in tools
    ]
    show_table(console, [[(heading, "dim") for heading in HEADINGS], *rows], 2)
    for tool in tools:
        if hints := tool.hints if verbose else differing(tool):
            console.line()
            console.line("  ", (tool.tool, "bold"))
            if verbose and tool.observed:
                console.paragraph(some_of(tool.observed, 10), 4, "seen".ljust(_LABEL_WIDTH))
            for hint in hints:
                console.paragraph(hint.evidence, 4, hint.name.ljust(_LABEL_WIDTH))
            if tool.needs_a_change:
                console.line("    ", ("paste".ljust(_LABEL_WIDTH), "dim"), to_paste(tool))


def hints_markdown(tools: list[ToolHints], limit: int) -> list[str]:
    """The tools that differ come first, so that a cut loses only those that agree."""
    shown = sorted(tools, key=lambda tool: not differing(tool))[:limit]
    rows = [[escape_markdown(tool.tool), *map(cell, tool.hints)] for tool in shown]
    parts = [f"#### {TITLE}", KEY, table_of([HEADINGS, ["---"] * len(HEADINGS), *rows])]
    if len(tools) > limit:
        parts.append(f"There are {len(tools) - limit:,} more tools.")
    for tool in filter(differing, shown):
        reasons = (f"- {escape_markdown(f'{hint.name}: {hint.evidence}')}" for hint in differing(tool))
        parts += [f"**{escape_markdown(tool.tool)}**", "\n".join(reasons)]
        parts += [code_block(to_paste(tool), "json")] * tool.needs_a_change
    return parts
