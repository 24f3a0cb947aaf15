"""Carries out a plan: here, with each session as a task on one event loop, or through another executor."""

import time
from typing import TYPE_CHECKING, Protocol

from mcprig.core.errors import UsageError
from mcprig.core.events import Event, Listener, RunFinished, RunStarted, TrialFinished
from mcprig.core.plan import SessionPlan
from mcprig.core.results import Report
from mcprig.engine.aggregation import ReportBuilder
from mcprig.engine.context import RunContext
from mcprig.engine.probe_runner import ProbeRunner
from mcprig.engine.resumed import ResumedRun
from mcprig.engine.scheduling import run_until_stopped
from mcprig.engine.verdicts import withhold_pass
from mcprig.store.records import JobAddress
from mcprig.system.open_files import allow_open_files

if TYPE_CHECKING:
    from mcprig.engine.upstreams import RunUpstreams

_USUAL_OPEN_FILES = 1024  # Linux's limit. With the 256 of macOS, a few dozen servers would use them up
_OPEN_FILES_OF_A_SESSION = 16


class RemoteExecutor(Protocol):
    run_id: str
    job: JobAddress

    async def run_sessions(self, run: RunContext) -> bool:
        """Emits each trial once. Returns whether it got to the end."""


async def execute(
    run: RunContext,
    listener: Listener,
    remote: RemoteExecutor | None = None,
    resumed: ResumedRun | None = None,
) -> Report:
    """A run that is stopped early still gives a report, of what had finished."""
    builder, began = (
        ReportBuilder(run.plan, run.redactor, run.upstreams.summary() if run.upstreams else None),
        time.monotonic(),
    )

    def emit(event: Event) -> None:
        if type(event) is TrialFinished:
            event = resumed.after_earlier_attempt(event) if resumed else event
            builder.add(event)
        listener(event)

    run.emit, run.id = emit, resumed.stored.header.id if resumed else remote.run_id if remote else run.id
    earlier = resumed.trials if resumed else []
    for trial in earlier:
        builder.add(trial)
    emit(RunStarted(run.id, run.plan, [trial.result for trial in earlier] if resumed else None))
    done = {trial.session for trial in earlier}
    sessions = [session for session in run.plan.sessions if session.id not in done]
    try:
        finished = await (remote.run_sessions(run) if remote else _run_locally(run, sessions))
    finally:
        await run.browser.close()
    for trial in resumed.not_repeated(builder.trial_ids()) if resumed and not finished else ():
        builder.add(trial)
    report = builder.report(
        run.id,
        time.monotonic() - began + (resumed.seconds_before if resumed else 0),
        interrupted=not finished,
    )
    if run.upstreams and finished:
        _save_cassettes(run.upstreams, report)
    emit(RunFinished(report))
    return report


def _save_cassettes(upstreams: "RunUpstreams", report: Report) -> None:
    try:
        report.notes += upstreams.save_cassettes()
    except UsageError as error:
        withhold_pass(report)
        report.notes.append(f"a cassette was not written: {error}")


async def _run_locally(run: RunContext, sessions: list[SessionPlan]) -> bool:
    if run.plan.load:
        return await run_until_stopped([_run_in_turn(run, sessions)], run.stop)
    scripted = (run_session(run, each) for each in sessions if not (each.variant or each.is_gate))
    finished = await run_until_stopped(scripted, run.stop)
    # Not beside the tests, whose services, build and data a check would share.
    if finished and (gates := [session for session in sessions if session.is_gate]):
        finished = await run_until_stopped((run_session(run, session) for session in gates), run.stop)
    if finished and (with_agents := [session for session in sessions if session.variant]):
        from mcprig.engine.matrix import run_matrix

        return await run_until_stopped([run_matrix(run, with_agents)], run.stop)
    return finished


async def _run_in_turn(run: RunContext, sessions: list[SessionPlan]) -> None:
    for session in sessions:
        await run_session(run, session)


async def run_session(run: RunContext, session: SessionPlan) -> None:
    at_once = max(run.plan.jobs, run.plan.concurrency)
    allow_open_files(max(_USUAL_OPEN_FILES, at_once * _OPEN_FILES_OF_A_SESSION))
    if session.is_action:
        assert run.run_action is not None
        await run.run_action(run, session)
    elif session.suite is None:
        await ProbeRunner(run, session).run()
    elif session.load:
        from mcprig.engine.load.runner import LoadRunner

        await LoadRunner(run, session).run()
    else:
        from mcprig.engine.spec.file_runner import SpecFileRunner

        await SpecFileRunner(run, session).run()
