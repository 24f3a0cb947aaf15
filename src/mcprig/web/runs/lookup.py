"""The run that a request names."""

from mcprig.store.history import opened
from mcprig.store.index import TrialIndex
from mcprig.store.records import RunHeader
from mcprig.web.routing import NotFound, PageRequest


def header_of(index: TrialIndex, run: str) -> RunHeader:
    if (header := index.header(run)) is None:
        raise NotFound(f"There is no run {run} in this project's history.")
    return header


def header_in(request: PageRequest) -> RunHeader:
    with opened(TrialIndex) as index:
        return header_of(index, request["run"])
