"""The grid of tests by models, for a terminal."""

from mcprig.core.evals import BUILTIN
from mcprig.core.results import Report
from mcprig.core.scores import Grid, GridCell
from mcprig.report.console import Console, Span, Style
from mcprig.report.figures import cell_status, cell_text, score_rows, usage_text
from mcprig.report.table import Row, show_table

_MAX_ROWS = 60
_COLOURS: dict[str, Style] = {"passed": "green", "failed": "red"}


def grid_rows(grid: Grid, cases: list[str]) -> list[Row]:
    lines = (1,) if all(agent == BUILTIN for agent, _ in grid.columns) else (0, 1)  # the agent, and the model
    head: list[Row] = [["", *((column[line], "bold") for column in grid.columns)] for line in lines]
    return [
        *head,
        *([grid.names[case], *(_cell(cells.get(case)) for cells in grid.columns.values())] for case in cases),
    ]


def _cell(cell: GridCell | None) -> Span:
    if cell is None or not (cell.decided or cell.undecided):
        return "·", "dim"
    return cell_text(cell), _COLOURS.get(cell_status(cell), "yellow")


def show_grid(console: Console, report: Report, verbose: bool) -> None:
    grid = Grid(report.results)
    cases = list(grid.names)
    if len(cases) > _MAX_ROWS and not verbose:
        cases = [case for case in cases if not grid.has_only_passes(case)][:_MAX_ROWS]
    figures: list[Row] = [[(name, "dim"), *values] for name, values in score_rows(report.models).items()]
    rows = grid_rows(grid, cases)
    if hidden := len(grid.names) - len(cases):
        rows.append([(f"and {hidden:,} more (-v)", "dim")])
    console.line()
    show_table(console, [*rows, [], *figures])
    if any(result.judge_usage for result in report.results):
        console.line((f"With the judge: {usage_text(report.usage)}", "dim"))
