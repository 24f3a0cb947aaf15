"""One self-contained HTML page, with no script."""

from markupsafe import Markup

from mcprig.core.results import Report
from mcprig.core.scores import Grid
from mcprig.report.templating import environment, style_sheet


def html(report: Report, label: str) -> str:
    page = environment().get_template("report.html")
    grid, css = Grid(report.results), Markup(style_sheet())
    return page.render(report=report, label=label, grid=grid, css=css) + "\n"
