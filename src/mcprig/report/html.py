"""One self-contained HTML page, with no script."""

from markupsafe import Markup

from mcprig.core.results import Report
from mcprig.core.scores import Grid
from mcprig.report.templating import environment, style_sheet


def html(report: Report, label: str) -> str:
    page = environment().get_template("report.html")
    return (
        page.render(report=report, label=label, grid=Grid(report.results), css=Markup(style_sheet())) + "\n"
    )
