"""What the pages of a run, and of two runs compared, show of a load."""

from typing import Any

from mcprig.core.results import Report
from mcprig.store.records import RunHeader
from mcprig.web.routing import PageRequest


def load_values(request: PageRequest, header: RunHeader, report: Report | None) -> dict[str, Any]:
    return {"summary": report and report.load}
