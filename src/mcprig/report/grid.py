"""The grid of tests by models, for a terminal."""

from mcprig.core.counts import Costs, Counts
from mcprig.core.evals import BUILTIN
from mcprig.core.results import Report
from mcprig.core.scores import NO_AGENT, Grid, title_of
from mcprig.report.console import Console, Span, Style
from mcprig.report.figures import cell_status, cell_text, cost_line, cost_parts, score_rows
from mcprig.report.table import Row, show_table

_MAX_ROWS = 60
_COLOURS: dict[str, Style] = {"passed": "green", "failed": "red", "skipped": "dim"}


def grid_rows(grid: Grid, cases: list[str]) -> list[Row]:
    head: list[Row] = [["", *((model or title_of(NO_AGENT), "bold") for _, model in grid.columns)]]
    if any(agent not in ("", BUILTIN) for agent, _ in grid.columns):
        head.insert(0, ["", *((agent, "bold") for agent, _ in grid.columns)])
    titles = grid.titles()
    return [
        *head,
        *([titles[case], *(_cell(cells.get(case)) for cells in grid.columns.values())] for case in cases),
    ]


def _cell(cell: Counts | None) -> Span:
    if cell is None or not cell.total:
        return "·", "dim"
    return cell_text(cell), _COLOURS.get(cell_status(cell), "yellow")


def show_grid(console: Console, report: Report, verbose: bool) -> None:
    grid = Grid.of(report)
    cases = list(grid.names)
    if len(cases) > _MAX_ROWS and not verbose:
        cases = [case for case in cases if not grid.has_only_passes(case)][:_MAX_ROWS]
    figures: list[Row] = [[(name, "dim"), *values] for name, values in score_rows(report.scores).items()]
    rows = grid_rows(grid, cases)
    if hidden := len(grid.names) - len(cases):
        rows.append([(f"and {hidden:,} more (-v)", "dim")])
    console.line()
    show_table(console, [*rows, [], *figures])


def show_cost(console: Console, report: Report) -> None:
    """Only where the grid does not have it in a single cell."""
    costs, is_regrade = Costs.of(report.results), bool(report.regrades)
    if cost_parts(costs, is_regrade) or (costs.spent != 0 and len(report.models) > 1):
        console.paragraph(cost_line(costs, is_regrade), style="dim")
