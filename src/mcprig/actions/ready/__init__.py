"""Will its package start, and will the registry and the directories take it?"""

import asyncio

from mcprig.actions.ready.directories import examine_directories, options_for_directories
from mcprig.actions.ready.package import examine_package, require_package
from mcprig.actions.ready.request import ReadyRequest
from mcprig.actions.ready.run import SESSION, ReadyRun
from mcprig.actions.ready.submission import require_submission
from mcprig.actions.stored_run import execute_and_store
from mcprig.core.events import Listener
from mcprig.core.plan import DEFAULT_SERVER, Plan, ReadyCase, SessionPlan
from mcprig.core.results import Report
from mcprig.core.settings import RunSettings
from mcprig.engine import RunContext


async def ready(request: ReadyRequest, listener: Listener, stop: asyncio.Event | None = None) -> Report:
    if request.needs_package:
        require_package(request)
    if request.submission:
        require_submission(request, request.submission)
    own = request.check.settings
    plan = Plan(
        sessions=(SessionPlan(id=SESSION, cases=(ReadyCase(),)),),
        settings=RunSettings(strict=own.strict, ignore=own.ignore, baseline=own.baseline, tools=own.tools),
        command="ready",
    )
    run = RunContext(plan, {DEFAULT_SERVER: request.server} if request.server else {}, stop)
    work = ReadyRun(run)
    run.run_action = lambda *_: _examine(work, request)
    return await execute_and_store(run, request.label, listener, amend=work.amend)


async def _examine(work: ReadyRun, request: ReadyRequest) -> None:
    options, checked = options_for_directories(request), None
    try:
        if request.needs_package:
            checked = await examine_package(work, request, request.check if request.server else options)
        if request.directories:
            if request.server:
                checked = await work.check("server", request.server, options)
            await examine_directories(work, request, checked)
    finally:
        work.report_checks()
