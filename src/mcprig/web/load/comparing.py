"""Two loads compared."""

import asyncio

from starlette.responses import Response

from mcprig.actions.diff import diff
from mcprig.changes.loads import why_not_comparable
from mcprig.core.errors import UsageError
from mcprig.store.history import opened
from mcprig.store.index import TrialIndex
from mcprig.store.records import RunHeader
from mcprig.store.timelines import LoadHistory
from mcprig.web.load.views import totals_of
from mcprig.web.routing import ErrorWithLink, NotFound, PageRequest, page


@page("/load/compare")
def compare_loads(request: PageRequest) -> Response:
    headers = sorted(_chosen_loads(request), key=lambda header: header.started)
    with opened(LoadHistory) as history:
        old, new = map(history.load, headers)
        totals = [totals_of(history, header) for header in headers]
    statuses = [header.status for header in headers]
    # A load that has not ended has no results yet, and each of its tests would seem to be gone.
    has_results = all(header.report for header in headers)
    return request.render(
        "load/compare.html",
        difference=has_results and asyncio.run(diff(old, new, request.state.settings, None, lambda _: None)),
        warnings=list(why_not_comparable(old, new)),
        headers=headers,
        statuses=statuses,
        totals=totals,
    )


def _chosen_loads(request: PageRequest) -> list[RunHeader]:
    if len(ids := set(request.all("run"))) != 2:
        raise ErrorWithLink("Select two different loads to compare.", "Go to the history", "/history")
    headers = []
    with opened(TrialIndex) as index:
        for run in ids:
            if (header := index.header(run)) is None:
                raise NotFound(f"There is no run {run} in this project's history.")
            if header.command != "load":
                raise UsageError(
                    f"{run} is a run of `{header.command}`. A load is compared with another load."
                )
            headers.append(header)
    return headers
