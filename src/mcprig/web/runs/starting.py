"""Starting, stopping, resuming and repeating a run."""

from functools import partial
from itertools import takewhile
from pathlib import Path

from msgspec import structs
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from mcprig.actions.run import PreparedRun
from mcprig.actions.stopping import request_stop
from mcprig.actions.suites import require_inside_project, suite_names
from mcprig.core.errors import UsageError
from mcprig.core.evals import RecordMode
from mcprig.core.plan import case_id
from mcprig.models.providers import SET_UP
from mcprig.sandbox.extras import require_extra
from mcprig.store.records import RunHeader
from mcprig.web.routing import ErrorWithLink, PageRequest, action, stay, url
from mcprig.web.runs.form import require_scripts_in_project, run_flags, typed_flags
from mcprig.web.runs.lookup import header_in
from mcprig.web.suites.pages import suite_named
from mcprig.wire.objects.loading import forget_project_modules


def can_start_again(header: RunHeader) -> bool:
    is_from_here = Path(header.folder) == Path.cwd() and header.words is not None
    return header.command == "run" and is_from_here and not header.is_experiment


def _selected_tests(request: PageRequest) -> list[str] | None:
    """None means all the tests."""
    ticked = {"selected": request.all("test"), "ticked, or all": request.all("test") or None}
    return request.all("only") or ticked.get(request["which"])


@action("/runs")
async def start(request: PageRequest) -> str:
    suites = [suite_named(request.state, name) for name in request.all("file") or suite_names()]
    if (tests := _selected_tests(request)) == [] or not suites:
        raise UsageError("select the tests to run")
    paths = [case_id(suites[0].name, test) for test in tests] if tests else [each.name for each in suites]
    cases = (case for suite in suites for case in suite.cases if not tests or case.id in tests)
    flags = run_flags(request, any(case.has_agent and not case.skip for case in cases))
    return await _start(request, [*(f"./{path}" if path[0] == "-" else path for path in paths), *flags], True)


@action("/runs/{run}/again")
async def run_again(request: PageRequest) -> str:
    header = header_in(request)
    if not can_start_again(header):
        raise UsageError("only a run of this folder's suites can be started again")
    typed = typed_flags(request, is_for_a_run=True)
    if request["how"] != "resume":
        stored = request.state.flags.as_given(header.words or [])
        own = list(takewhile(lambda word: word != "--", stored))
        return await _start(request, [*own, *typed, *stored[len(own) :]], bool(typed))
    async with request.state.resuming:  # or two tabs would both find it unfinished
        return await _start(request, ["--resume", header.id, *typed], bool(typed))


async def _start(request: PageRequest, words: list[str], are_typed: bool = False) -> str:
    state = request.state
    request.announce("Starting the run")
    if state.sandbox and "--sandbox" not in takewhile(lambda word: word != "--", words):
        words = ["--sandbox", *words]
    asked = await run_in_threadpool(state.flags.run, words)
    if are_typed:
        require_scripts_in_project((*asked.options.evals.models, asked.options.evals.judge or ""))
        if asked.store and not asked.store.startswith("s3://"):
            asked.store = str(require_inside_project(asked.store).absolute())
    forget_project_modules()
    options = structs.replace(asked.options, variables=state.variables)
    prepared = await run_in_threadpool(PreparedRun, asked.paths, options)
    if not asked.temporal:
        _require_models_of_a_resume(prepared)
        request.announce(None)  # from here on it is the run's own Stop that ends it
        return f"/runs/{await state.start_run(prepared.execute)}"
    require_extra("a run on workers", "temporal")
    from mcprig.fleet.jobs import submit

    for access in prepared.models.accesses.values() if prepared.models else ():
        if access.provider in SET_UP:  # a worker would send its requests to another address, with its own key
            raise UsageError(
                f"{access.provider} is set up on this page, and workers would not know that. "
                "Forget it under Setup, and give the workers its variables."
            )
    notices: list[str] = []
    executor = await submit(prepared, asked.server_flags, asked.temporal, asked.store, notices.append)
    state.notices[executor.run_id] = notices
    request.announce(None)
    return f"/runs/{await state.start_run(partial(prepared.execute, remote=executor))}"


def _require_models_of_a_resume(prepared: PreparedRun) -> None:
    """Trials that fail at once would take the place of the earlier attempts, and of their evidence."""
    is_replay = prepared.plan.record_mode is RecordMode.REPLAY
    if prepared.options.resumes and prepared.models and not is_replay:
        for access in prepared.models.accesses.values():
            if access.setup_problem:
                raise ErrorWithLink(f"{access.label}: {access.setup_problem}", "Set up a model", "/setup")


@action("/runs/{run}/stop")
async def stop(request: PageRequest) -> Response:
    header = header_in(request)
    here = url(f"/runs/{header.id}", show=request["show"], find=request["find"], skip=request.skip)
    if not header.is_running:
        return stay(here, "It had already ended")
    if (tests := _selected_tests(request)) == []:
        raise UsageError("select the tests to stop")
    request_stop(header.id, tests)
    return stay(
        here, "Stopping… A test with no agent that has begun is let finish." if tests else "Stopping…"
    )
