"""Starting and stopping a run, and its grid."""

from functools import partial

from starlette.concurrency import run_in_threadpool
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response

from mcprig.actions.history import is_running, report_of
from mcprig.actions.run import PreparedRun
from mcprig.actions.stopping import ask_to_stop
from mcprig.actions.suites import inside_the_project, suite_names
from mcprig.core.errors import UsageError, require_extra
from mcprig.core.templates import escaped
from mcprig.drafting.references import as_shell_word
from mcprig.planning.spec_run import RunOptions
from mcprig.report.html import html
from mcprig.report.markdown import markdown, scorecard
from mcprig.store.index import PENDING, TrialIndex
from mcprig.store.records import RunHeader
from mcprig.web.routing import NotFound, PageRequest, action, page, url
from mcprig.web.run_form import evals_in, settings_in, words_for
from mcprig.web.state import UiState, reading_index
from mcprig.web.suite_pages import suite_named
from mcprig.wire.objects.loading import forget_project_modules

_A_PAGE = 100
_MOST_READ_WHOLE = 500  # trials. In a larger run, findings are shown with their trials alone
MOST_IN_A_CELL = 1000


def header_of(index: TrialIndex, asked: PageRequest, field: str = "run") -> RunHeader:
    if (header := index.header(asked[field])) is None:
        raise NotFound(f"There is no run {asked[field]} in this project's history.")
    return header


def status_of(header: RunHeader, state: UiState) -> str:
    if header.report:
        return "stopped" if header.report.interrupted else header.report.verdict
    return "running" if is_running(header) and header.id not in state.remarks else "unfinished"


@action("/runs")
async def start(asked: PageRequest) -> str:
    files = [suite_named(asked.state, name).name for name in asked.all("file") or suite_names()]
    tests = asked.all("only") or (asked.all("test") if asked["which"] == "selected" else None)
    if tests == [] or not files:
        raise UsageError("select the tests to run")
    paths, evals = [f"{files[0]}::{test}" for test in tests] if tests else files, evals_in(asked)
    forget_project_modules()
    address, store = asked["temporal"], asked["store"] or None
    state, settings = asked.state, settings_in(asked)
    options = RunOptions(
        evals=evals,
        words=escaped([*words_for(paths, evals, settings, address, store), *["--sandbox"] * state.sandbox]),
        settings=settings,
        sandbox=state.sandbox,
        variables=state.variables,
        is_for_others=bool(address),
    )
    prepared = await run_in_threadpool(PreparedRun, paths, options)
    if not address:
        return f"/runs/{await asked.state.start_run(prepared.execute)}"
    require_extra("a run on workers", "temporal")
    from mcprig.fleet.jobs import submit

    if store and not store.startswith("s3://"):
        store = str(inside_the_project(store).absolute())
    notices: list[str] = []
    executor = await submit(prepared, None, address, store, notices.append)
    asked.state.notices[executor.run_id] = notices
    return f"/runs/{await asked.state.start_run(partial(prepared.execute, remote=executor))}"


@action("/runs/{run}/stop")
async def stop(asked: PageRequest) -> str:
    tests = asked.all("only") or (asked.all("test") if asked["which"] == "selected" else None)
    if tests == []:
        raise UsageError("select the tests to stop")
    ask_to_stop(asked["run"], tests)
    return ""


@page("/runs/{run}")
def grid(asked: PageRequest) -> Response:
    skip = asked.number("skip", int) or 0
    with reading_index() as index:
        header = header_of(index, asked)
        status, counts = status_of(header, asked.state), index.counts(header.id)
        rows = index.rows(header.id, asked["show"] == "problems", skip, _A_PAGE + 1)
        is_small = counts.done <= _MOST_READ_WHOLE
        report = report_of(index.load(header)) if is_small and status != "running" else header.report
        return asked.page(
            "run.html",
            header=header,
            status=status,
            counts=counts,
            report=report,
            is_small=is_small,
            columns=index.columns(header.id),
            rows=rows[:_A_PAGE],
            remarks=asked.state.remarks.get(header.id, asked.state.notices.get(header.id, [])[-1:]),
            command=header.words is not None and " ".join(["mcprig run", *map(as_shell_word, header.words)]),
            paging=(skip, _A_PAGE, len(rows) > _A_PAGE),
        )


@page("/runs/{run}/cell")
def cell(asked: PageRequest) -> Response:
    """Its first failure, or else its first trial. A trial's page lists the others."""
    with reading_index() as index:
        run = header_of(index, asked).id
        trials = index.trials_in(
            run, asked.raw("test"), (asked.raw("agent"), asked.raw("model")), MOST_IN_A_CELL
        )
    if not (done := [each for each in trials if each[2] != PENDING]):
        raise NotFound("None of these trials has ended.")
    first, _, _ = min(done, key=lambda each: (each[2] != "failed", each[2] == "passed"))
    return RedirectResponse(url(f"/runs/{run}/trial/report", id=first))


@page("/runs/{run}/scorecard.md")
def as_markdown(asked: PageRequest) -> Response:
    with reading_index() as index:
        run = index.load(header_of(index, asked))
    report = report_of(run)
    return PlainTextResponse(
        scorecard(report) + "\n" if report.models else markdown(report, run.header.label)
    )


@page("/runs/{run}/report.html")
def as_one_page(asked: PageRequest) -> Response:
    with reading_index() as index:
        run = index.load(header_of(index, asked))
    saved_as = {"Content-Disposition": f'attachment; filename="{run.header.id}.html"'}
    return HTMLResponse(html(report_of(run), run.header.label), headers=saved_as)
