"""What the pages of a run, and of two runs compared, show of a load."""

from typing import Any

from mcprig.core.results import Report
from mcprig.report.load_totals import LoadTotals
from mcprig.store.history import opened
from mcprig.store.records import RunHeader
from mcprig.store.timelines import LoadHistory
from mcprig.web.routing import PageRequest

_MAX_EARLIER = 30


def totals_of(history: LoadHistory, header: RunHeader) -> LoadTotals | None:
    """A load that is under way, or was killed, has no report, but it may have a stored timeline."""
    if header.report:
        return LoadTotals.of(header.report.load) if header.report.load else None
    return LoadTotals.so_far(history.progress(header.id))


def load_values(request: PageRequest, header: RunHeader, report: Report | None) -> dict[str, Any]:
    summary = header.report and header.report.load
    with opened(LoadHistory) as history:
        totals = totals_of(history, header)
        earlier = history.loads_before(header, _MAX_EARLIER) if summary else []
    return {"summary": summary, "totals": totals, "earlier": earlier}
