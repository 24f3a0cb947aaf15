"""Past runs, their trend, and two of them compared."""

from msgspec import Struct
from starlette.responses import RedirectResponse, Response

from mcprig.actions.evals.compare import compare_grids
from mcprig.core.counts import Costs, Counts
from mcprig.core.errors import UsageError
from mcprig.core.results import RunState
from mcprig.report.charts import trend
from mcprig.report.evals import comparison_line, comparison_verdict, pairing_line
from mcprig.store.history import opened
from mcprig.store.index import TrialIndex
from mcprig.store.records import RunHeader
from mcprig.web.routing import PageRequest, page
from mcprig.web.runs.lookup import header_of

_PAGE_SIZE = 30
_MAX_SUITES = 50


class ListedRun(Struct):
    """Its figures are of one suite, if the page is."""

    header: RunHeader
    counts: Counts
    costs: Costs
    has_other_suites: bool

    @classmethod
    def of(cls, index: TrialIndex, header: RunHeader, suite: str | None) -> "ListedRun":
        has_others = bool(suite) and index.suites_of(header) != [suite]
        return cls(header, index.counts(header, suite), index.costs(header, suite), has_others)

    @property
    def is_charted(self) -> bool:
        """A part of a run, or the same trials judged again, would bend the trend."""
        header, report = self.header, self.header.report
        is_whole = report is not None and report.state is RunState.ENDED and not report.regrades
        is_decided = 0 < self.counts.decided == self.counts.total - self.counts.skipped
        return is_whole and is_decided and header.command == "run" and not header.is_experiment


@page("/history")
def history(request: PageRequest) -> Response:
    skip, suite = request.skip, request.raw("suite") or None
    with opened(TrialIndex) as index:
        headers = index.headers_of(suite, skip, _PAGE_SIZE + 1)
        runs = [ListedRun.of(index, header, suite) for header in headers[:_PAGE_SIZE]]
        suites = index.suites(_MAX_SUITES)
    charted = [run for run in reversed(runs) if run.is_charted]
    label = suite or (charted[-1].header.label if charted else "")  # one line is about one thing
    charted = [run for run in charted if suite or run.header.label == label]
    return request.render(
        "runs/history.html",
        runs=runs,
        suites=suites,
        label=label,
        rates=trend([(run.header, run.counts.rate) for run in charted], 1),
        costs=any(run.costs.has_model for run in charted)
        and trend([(run.header, run.costs.spent) for run in charted]),
        paging=(skip, _PAGE_SIZE, len(headers) > _PAGE_SIZE),
    )


@page("/compare")
def compare(request: PageRequest) -> Response:
    if len(run_ids := dict.fromkeys(request.all("run"))) != 2:
        raise UsageError("Select exactly two runs to compare.")
    suite = request.raw("suite") or None
    with opened(TrialIndex) as index:
        old, new = sorted((header_of(index, run) for run in run_ids), key=lambda header: header.started)
        if old.command == new.command == "load":
            return RedirectResponse(f"/load/compare?run={old.id}&run={new.id}")
        if old.command != new.command:
            raise UsageError(f"One is a {old.command} and the other a {new.command}. Select two of a kind.")
        comparison = compare_grids(old.id, new.id, index.grid(old, suite), index.grid(new, suite))
        sides = [ListedRun.of(index, header, suite) for header in (old, new)]
    return request.render(
        "runs/compare.html",
        comparison=comparison,
        sides=sides,
        pairing_line=pairing_line,
        headline=comparison_line(comparison),
        verdict=comparison_verdict(comparison),
    )
