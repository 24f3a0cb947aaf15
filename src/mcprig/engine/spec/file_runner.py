"""Runs the tests of one spec file, each between its setup and its teardown, and reports them."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING

from mcprig.core.app_evidence import AppGone
from mcprig.core.errors import BaselineUnusable
from mcprig.core.events import TrialStarted
from mcprig.core.finding import Blame
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.plan import SessionPlan, SuiteConfig, TestCase
from mcprig.core.policy import ToolMode, ToolPolicy
from mcprig.core.results import Mutations, Verdict
from mcprig.core.steps import Step
from mcprig.engine.cancellation import STOPPED
from mcprig.engine.context import RunContext
from mcprig.engine.failures import Place, StepFailure
from mcprig.engine.scheduling import SlotHolder
from mcprig.engine.spec.results import ResultBuilder, TestAttempt
from mcprig.engine.spec.services import Services
from mcprig.engine.spec.step_runner import StepRunner, ValueNotSaved
from mcprig.sandbox.watchdog import watchdog
from mcprig.wire.connection import QUICK
from mcprig.wire.errors import CannotOpen, WireError

if TYPE_CHECKING:
    from mcprig.engine.evals.trial import EvalTrial

_CLEAN_UP_TIME = 5.0  # after Ctrl-C
_STOPS = (StepFailure, WireError, AppGone)


class SpecFileRunner:
    def __init__(
        self, run: RunContext, session: SessionPlan, suite: SuiteConfig, services: Services | None = None
    ) -> None:
        self._run = run
        self._session = session
        self._suite = suite
        self._ticket = SlotHolder(run.gate)
        self._stage = StepRunner(run, session, suite, self._ticket, services)
        self._marker = ResultBuilder(run, session, suite, self._stage.links.values())
        self._is_set_up = False
        self._blocker: str | None = None  # why no further test can run
        # A quick test is graded while the server works on the next one.
        self._unreported: TestAttempt | None = None
        for link in self._stage.links.values():
            link.recorder.meanwhile = self._report_and_announce

    async def run(self) -> None:
        run, marker = self._run, self._marker
        cases = [case for case in self._session.cases if isinstance(case, TestCase)]
        last = next((case for case in reversed(cases) if not case.skip), None)
        try:
            await self._ticket.take()
            is_stopped = run.has_bailed
            for case in cases:
                if self._unreported and not _can_overlap(case):
                    self._report()
                if case.skip or is_stopped:
                    reason = case.skip or "not run, after a failure with --bail"
                    run.emit(marker.unattempted(case, Verdict.SKIPPED, reason))
                elif self._blocker:
                    run.emit(marker.unattempted(case, Verdict.ERROR, f"not run, because {self._blocker}"))
                elif await self._unless_halted(case, case is last):
                    is_stopped = run.has_bailed
                else:
                    self._report()
                    run.emit(marker.unattempted(case, Verdict.ERROR, STOPPED))
        finally:
            self._report()
            await self._after_interruption()
            self._ticket.leave()

    async def _unless_halted(self, case: TestCase, is_last: bool) -> bool:
        """A test with no agent is let finish, since those after it share its server."""
        halts = self._run.halts
        if halts.cases and f"{self._suite.file}::{case.id}" in halts.cases:
            return False
        if self._session.entrant:
            return await halts.let_finish(f"{self._suite.file}::{case.id}", self._trial(case, is_last))
        await self._trial(case, is_last)
        return True

    async def _trial(self, case: TestCase, is_last: bool) -> None:
        run, marker, stage = self._run, self._marker, self._stage
        if not self._unreported:
            self._announce(case)
        self._current = case
        attempt = TestAttempt(case, [], [], [])
        if run.plan.mutates and not case.has_agent:
            stage.mutations = attempt.mutations = Mutations()
        if case.needs_a_model:
            from mcprig.engine.evals.trial import EvalTrial

            stage.sitting = EvalTrial(run, self._session, self._suite, case)
        if case.has_app:
            from mcprig.engine.spec.app_step import AppStepRunner

            in_spec = ToolPolicy(mode=ToolMode.RUN, deny=self._suite.evals.stand.policy.deny)
            stage.viewing = AppStepRunner(stage.snapshots, run.plan.tools.over(in_spec))
        try:
            await self._attempt(attempt)
        finally:
            sitting, stage.sitting = stage.sitting, None
            if sitting:
                await sitting.close()
        if self._unreported:
            self._report_and_announce()
        if attempt.stops:
            await asyncio.sleep(0)  # its stderr may be one turn of the loop behind its answer
            self._look_at_services(attempt, stage.services)
        if self._suite.isolate and not is_last:
            await stage.disconnect(self._session.exit_patience)
        marker.collect(attempt)
        is_plain = not (attempt.stops or sitting or stage.snapshots.unsaved)
        if attempt.duration < QUICK and is_plain and not (is_last or run.plan.bail):
            self._unreported = attempt
            return None
        if sitting:
            return await self._finish_with_a_model(sitting, attempt, is_last)
        if not is_last:
            self._save_snapshots(attempt)
        finished = marker.mark(attempt)
        if run.plan.bail and finished.result.verdict in (Verdict.FAILED, Verdict.ERROR):
            run.has_bailed = True
        if is_last or run.has_bailed or self._blocker:
            await self._wrap_up(attempt)
            marker.collect(attempt)  # the last trial owns what happens as the session closes
            self._save_snapshots(attempt)
            finished = marker.mark(attempt)
        return run.emit(finished)

    async def _finish_with_a_model(self, sitting: "EvalTrial", attempt: TestAttempt, is_last: bool) -> None:
        """The judge has its turn once the server is gone, where this test is the last."""
        run, marker = self._run, self._marker
        if is_last or self._blocker:
            await self._wrap_up(attempt)
            marker.collect(attempt)
        self._save_snapshots(attempt)
        finished = marker.mark(attempt, heeds_xfail=False)
        await sitting.conclude(finished, lambda finding: marker.owned(finding, attempt.case, None))
        marker.heed_xfail(attempt, finished)
        run.has_bailed |= run.plan.bail and finished.result.verdict in (Verdict.FAILED, Verdict.ERROR)
        run.emit(finished)

    def _save_snapshots(self, attempt: TestAttempt) -> None:
        """A result that broke a rule must not become the baseline."""
        snapshots = self._stage.snapshots
        if not snapshots.unsaved:
            return
        if not self._marker.is_sound(attempt):
            snapshots.unsaved.clear()
            return
        try:
            attempt.snapshots_written += snapshots.save()
        except BaselineUnusable as error:
            fix = "Compare the two files and keep the right one, or make the baseline writable."
            attempt.stops.append(
                (StepFailure.one("expect-snapshot", str(error), fix, Blame.ENVIRONMENT), None)
            )

    def _announce(self, case: TestCase) -> None:
        self._run.emit(TrialStarted(self._session.id, self._run.redactor.text(case.name)))

    def _report(self) -> None:
        if attempt := self._unreported:
            self._unreported = None
            self._run.emit(self._marker.mark(attempt))

    def _report_and_announce(self) -> None:
        if self._unreported:
            self._report()
            self._announce(self._current)

    async def _attempt(self, attempt: TestAttempt) -> None:
        suite, stage, case = self._suite, self._stage, attempt.case
        try:
            if stage.sitting:
                stage.sitting.refuse_if_hopeless()
        except StepFailure as setback:
            attempt.stops.append((setback, None))
            return
        if (suite.setup or not self._is_set_up) and not await self._set_up_file(attempt):
            return
        saved = dict(stage.saved)
        services = Services(stage.folder) if case.services else None
        own: Place = ("tests", case.index)
        is_setup = True
        began = monotonic()
        try:
            if case.script:
                stage.answer_with(case.script)
            if services:
                await stage.start(services, case.services, (*own, "services"))
            if suite.before_each or case.setup:
                await stage.perform(suite.before_each, ("before_each",), saved, case)
                await stage.perform(case.setup, (*own, "setup"), saved, case)
            is_setup = False
            if case.is_inline:
                stage.snapshots.default_name = case.id
                await stage.step(case.steps[0], saved, case, case.has_references, own)
            else:
                await stage.perform(case.steps, (*own, "steps"), saved, case)
        except _STOPS as stop:
            if isinstance(stop, StepFailure) and case.is_inline and not is_setup:
                stop.at(own)
            self._note(attempt, stop, "setup" if is_setup else None)
            if services:
                self._look_at_services(attempt, services)
        finally:
            if viewing := stage.viewing:
                stage.viewing = None
                await viewing.close(gently=not attempt.stops)
            attempt.duration = monotonic() - began
            if case.teardown or suite.after_each:
                await self._tear_down(attempt, case.teardown, (*own, "teardown"), saved, case)
                await self._tear_down(attempt, suite.after_each, ("after_each",), saved, case)
            if services:
                await services.stop()
            if case.script:
                stage.answer_with(None)

    async def _set_up_file(self, attempt: TestAttempt) -> bool:
        suite, stage = self._suite, self._stage
        try:
            if self._is_set_up:
                await stage.restore()
            else:
                self._is_set_up = True
                await stage.start(stage.services, suite.services, ("services",))
                await stage.perform(suite.setup, ("setup",), stage.saved)
        except _STOPS as stop:
            self._blocker = "the file's setup failed"
            self._note(attempt, stop, "setup")
            return False
        return True

    def _note(self, attempt: TestAttempt, stop: StepFailure | WireError | AppGone, phase: str | None) -> None:
        attempt.stops.append((stop, phase))
        if isinstance(stop, CannotOpen):
            self._blocker = "the server could not be started or reached"

    def _look_at_services(self, attempt: TestAttempt, services: Services) -> None:
        """A test that failed while its service was down says nothing about the server."""
        try:
            services.check()
        except StepFailure as setback:
            if not any(str(stop) == str(setback) for stop, _ in attempt.stops):
                attempt.stops = [(setback, "setup")]

    async def _tear_down(
        self,
        attempt: TestAttempt | None,
        steps: Sequence[Step],
        place: Place,
        saved: JsonObject,
        case: TestCase | None = None,
    ) -> None:
        """Every step is tried, whatever became of those before it."""
        task = asyncio.current_task()
        for index, step in enumerate(steps):
            if step.exec is None and self._blocker:
                continue
            watchdog.note_progress()
            try:
                with suppress(ValueNotSaved, TimeoutError):  # with nothing saved there is nothing to undo
                    async with asyncio.timeout(_CLEAN_UP_TIME if task and task.cancelling() else None):
                        await self._stage.step(step, saved, case, has_references=True)
            except _STOPS as stop:
                if attempt:
                    self._note(
                        attempt,
                        stop.at((*place, index)) if isinstance(stop, StepFailure) else stop,
                        "teardown",
                    )

    async def _wrap_up(self, attempt: TestAttempt | None) -> None:
        stage = self._stage
        try:
            if self._is_set_up:
                self._is_set_up = False
                await self._tear_down(attempt, self._suite.teardown, ("teardown",), stage.saved)
            await stage.disconnect(self._session.exit_patience if attempt else 0)
        finally:
            await stage.services.stop()

    async def _after_interruption(self) -> None:
        try:
            await self._wrap_up(None)
        finally:
            await self._stage.disconnect(0)


def _can_overlap(case: TestCase) -> bool:
    """Whether it sends its request at once, and does not mind that our work counts in its time."""
    if case.skip or case.setup or case.services or case.has_judge or case.has_app or not case.is_inline:
        return False
    expect = case.steps[0].expect
    return not expect or not expect.max_seconds
