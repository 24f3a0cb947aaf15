"""Past runs, their trend, and two of them compared."""

from starlette.responses import Response

from mcprig.actions.evals.compare import compare_grids
from mcprig.core.errors import UsageError
from mcprig.report.evals import pairing_line
from mcprig.web.charts import trend
from mcprig.web.routing import PageRequest, page
from mcprig.web.run_pages import header_of, status_of
from mcprig.web.state import reading_index

_A_PAGE = 30
_MOST_SUITES = 50


@page("/history")
def history(asked: PageRequest) -> Response:
    skip = asked.number("skip", int) or 0
    with reading_index() as index:
        runs, suites = index.recent(asked.raw("suite") or None, skip, _A_PAGE + 1), index.suites(_MOST_SUITES)
    shown = runs[:_A_PAGE]
    ended = [(header, counts) for header, counts in reversed(shown) if header.report and counts.decided]
    return asked.page(
        "history.html",
        runs=[(header, counts, status_of(header, asked.state)) for header, counts in shown],
        suites=suites,
        rates=trend([(header, counts.rate) for header, counts in ended], 1),
        costs=trend([(header, counts.cost) for header, counts in ended]),
        paging=(skip, _A_PAGE, len(runs) > _A_PAGE),
    )


@page("/compare")
def compare(asked: PageRequest) -> Response:
    if len(chosen := asked.all("run")) != 2:
        raise UsageError("Select exactly two runs to compare.")
    with reading_index() as index:
        found = [index.header(run) or header_of(index, asked) for run in chosen]
        old, new = sorted(found, key=lambda header: header.started)
        comparison = compare_grids(old.id, new.id, index.grid(old.id), index.grid(new.id))
        sides = [(header, index.counts(header.id), status_of(header, asked.state)) for header in (old, new)]
    return asked.page("compare.html", comparison=comparison, sides=sides, pairing_line=pairing_line)
