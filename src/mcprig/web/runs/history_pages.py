"""Past runs, their trend, and two of them compared."""

from starlette.responses import Response

from mcprig.actions.evals.compare import compare_grids
from mcprig.core.errors import UsageError
from mcprig.report.charts import trend
from mcprig.report.evals import comparison_line, pairing_line
from mcprig.web.routing import PageRequest, page
from mcprig.web.runs.pages import header_of, status_of
from mcprig.web.state import reading_index

_PAGE_SIZE = 30
_MAX_SUITES = 50


@page("/history")
def history(request: PageRequest) -> Response:
    skip = request.skip
    with reading_index() as index:
        runs = index.recent(request.raw("suite") or None, skip, _PAGE_SIZE + 1)
        suites = index.suites(_MAX_SUITES)
    shown = runs[:_PAGE_SIZE]
    finished = [(header, counts) for header, counts in reversed(shown) if header.report and counts.decided]
    return request.render(
        "runs/history.html",
        runs=[(header, counts, status_of(header, request.state)) for header, counts in shown],
        suites=suites,
        rates=trend([(header, counts.rate) for header, counts in finished], 1),
        costs=trend([(header, counts.cost) for header, counts in finished]),
        paging=(skip, _PAGE_SIZE, len(runs) > _PAGE_SIZE),
    )


@page("/compare")
def compare(request: PageRequest) -> Response:
    if len(run_ids := request.all("run")) != 2:
        raise UsageError("Select exactly two runs to compare.")
    with reading_index() as index:
        headers = [index.header(run) or header_of(index, request) for run in run_ids]
        old, new = sorted(headers, key=lambda header: header.started)
        comparison = compare_grids(old.id, new.id, index.grid(old.id), index.grid(new.id))
        sides = [(header, index.counts(header.id), status_of(header, request.state)) for header in (old, new)]
    return request.render(
        "runs/compare.html",
        comparison=comparison,
        sides=sides,
        pairing_line=pairing_line,
        headline=comparison_line(comparison),
    )
