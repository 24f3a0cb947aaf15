"""Starting and stopping a run, and its grid."""

from functools import partial

from starlette.concurrency import run_in_threadpool
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response

from mcprig.actions.history import is_running, report_of
from mcprig.actions.run import PreparedRun
from mcprig.actions.stopping import request_stop
from mcprig.actions.suites import require_inside_project, suite_names
from mcprig.core.errors import UsageError
from mcprig.core.plan import case_id
from mcprig.core.templates import escaped
from mcprig.drafting.references import as_shell_word
from mcprig.planning.run_options import RunOptions
from mcprig.report.html import html
from mcprig.report.markdown import markdown, scorecard
from mcprig.sandbox.extras import require_extra
from mcprig.store.index import PENDING, TrialIndex
from mcprig.store.records import RunHeader
from mcprig.web.load.views import load_values
from mcprig.web.routing import NotFound, PageRequest, action, page, say, url
from mcprig.web.runs.form import argv_for, evals_in, settings_in
from mcprig.web.state import UiState, reading_index
from mcprig.web.suites.pages import suite_named
from mcprig.wire.objects.loading import forget_project_modules

_PAGE_SIZE = 100
_MAX_TRIALS_LOADED = 500  # a larger run shows its findings only on the pages of their trials
MAX_TRIALS_PER_CELL = 1000


def header_of(index: TrialIndex, request: PageRequest) -> RunHeader:
    if (header := index.header(request["run"])) is None:
        raise NotFound(f"There is no run {request['run']} in this project's history.")
    return header


def status_of(header: RunHeader, state: UiState) -> str:
    if header.report:
        return "stopped" if header.report.interrupted else header.report.verdict
    return "running" if is_running(header) and header.id not in state.run_notes else "unfinished"


def _selected_tests(request: PageRequest) -> list[str] | None:
    """None means all the tests."""
    return request.all("only") or (request.all("test") if request["which"] == "selected" else None)


@action("/runs")
async def start(request: PageRequest) -> str:
    files = [suite_named(request.state, name).name for name in request.all("file") or suite_names()]
    tests = _selected_tests(request)
    if tests == [] or not files:
        raise UsageError("select the tests to run")
    paths, evals = [case_id(files[0], test) for test in tests] if tests else files, evals_in(request)
    forget_project_modules()
    address, store = request["temporal"], request["store"] or None
    state, settings = request.state, settings_in(request)
    options = RunOptions(
        evals=evals,
        words=escaped([*argv_for(paths, evals, settings, address, store), *["--sandbox"] * state.sandbox]),
        settings=settings,
        sandbox=state.sandbox,
        variables=state.variables,
        runs_remotely=bool(address),
    )
    prepared = await run_in_threadpool(PreparedRun, paths, options)
    if not address:
        return f"/runs/{await request.state.start_run(prepared.execute)}"
    require_extra("a run on workers", "temporal")
    from mcprig.fleet.jobs import submit

    if store and not store.startswith("s3://"):
        store = str(require_inside_project(store).absolute())
    notices: list[str] = []
    executor = await submit(prepared, None, address, store, notices.append)
    request.state.notices[executor.run_id] = notices
    return f"/runs/{await request.state.start_run(partial(prepared.execute, remote=executor))}"


@action("/runs/{run}/stop")
async def stop(request: PageRequest) -> Response:
    if (tests := _selected_tests(request)) == []:
        raise UsageError("select the tests to stop")
    request_stop(request["run"], tests)
    return say("Stopping…")


@page("/runs/{run}")
def grid(request: PageRequest) -> Response:
    skip = request.skip
    with reading_index() as index:
        header = header_of(index, request)
        status, counts = status_of(header, request.state), index.counts(header.id)
        rows = index.rows(header.id, request["show"] == "problems", skip, _PAGE_SIZE + 1)
        is_small = counts.done <= _MAX_TRIALS_LOADED
        report = report_of(index.load(header)) if is_small and status != "running" else header.report
        is_load = header.command == "load"
        return request.render(
            "load/run.html" if is_load else "runs/run.html",
            **(load_values(request, header, report) if is_load else {}),
            header=header,
            status=status,
            counts=counts,
            report=report,
            is_small=is_small,
            columns=index.columns(header.id),
            rows=rows[:_PAGE_SIZE],
            remarks=request.state.run_notes.get(header.id, request.state.notices.get(header.id, [])[-1:]),
            command=header.words is not None and " ".join(["mcprig run", *map(as_shell_word, header.words)]),
            paging=(skip, _PAGE_SIZE, len(rows) > _PAGE_SIZE),
        )


@page("/runs/{run}/cell")
def cell(request: PageRequest) -> Response:
    """Redirects to the cell's first failure, or else its first trial. That page lists the others."""
    with reading_index() as index:
        run = header_of(index, request).id
        column = (request.raw("agent"), request.raw("model"))
        trials = index.trials_in(run, request.raw("test"), column, MAX_TRIALS_PER_CELL)
    if not (verdicts := {id: verdict for id, _, verdict in trials if verdict != PENDING}):
        raise NotFound("None of these trials has ended.")
    first = min(verdicts, key=lambda id: (verdicts[id] != "failed", verdicts[id] == "passed"))
    return RedirectResponse(url(f"/runs/{run}/trial/report", id=first))


@page("/runs/{run}/scorecard.md")
def as_markdown(request: PageRequest) -> Response:
    with reading_index() as index:
        run = index.load(header_of(index, request))
    report = report_of(run)
    text = scorecard(report) + "\n" if report.models else markdown(report, run.header.label)
    return PlainTextResponse(text)


@page("/runs/{run}/report.html")
def html_report(request: PageRequest) -> Response:
    with reading_index() as index:
        run = index.load(header_of(index, request))
    headers = {"Content-Disposition": f'attachment; filename="{run.header.id}.html"'}
    return HTMLResponse(html(report_of(run), run.header.label), headers=headers)
