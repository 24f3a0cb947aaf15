"""Runs the tests of one spec file, each between its setup and its teardown, and reports them."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from time import monotonic

from mcprig.core.app_evidence import AppGone
from mcprig.core.errors import BaselineUnusable
from mcprig.core.events import TrialFinished, TrialStarted
from mcprig.core.finding import Blame
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.plan import SessionPlan, TestCase
from mcprig.core.registry import REGISTRY
from mcprig.core.results import BAILED, Verdict
from mcprig.core.steps import Step
from mcprig.engine.cancellation import STOPPED
from mcprig.engine.context import RunContext
from mcprig.engine.failures import Place, StepFailure
from mcprig.engine.scheduling import Slot
from mcprig.engine.spec.results import StepError, TestAttempt, TrialResultBuilder, is_check_after_test
from mcprig.engine.spec.services import Services
from mcprig.engine.spec.step_runner import StepRunner, ValueNotSaved
from mcprig.sandbox.watchdog import watchdog
from mcprig.wire.connection import QUICK
from mcprig.wire.errors import CannotOpen, WireError

_INTERRUPTED_TEARDOWN_TIMEOUT = 5.0
_STEP_ERRORS = (StepFailure, WireError, AppGone)


class SpecFileRunner:
    def __init__(self, run: RunContext, plan: SessionPlan, services: Services | None = None) -> None:
        assert plan.suite is not None
        self._run, self._plan, self._suite, self._slot = run, plan, plan.suite, Slot()
        self._steps = StepRunner(run, plan, self._slot)
        self._services = services or Services(self._steps.folder)
        self._results = TrialResultBuilder(run, plan, self._steps.sessions.values())
        self._is_set_up = False
        self._blocker: str | None = None  # why no further test can run
        # A quick test is graded and reported while the server works on the next one, which saves a fifth.
        self._deferred: tuple[TestAttempt, TestCase] | None = None
        for session in self._steps.sessions.values():
            session.recorder.while_waiting = self._report_deferred

    async def run(self) -> None:
        run, results, cases = self._run, self._results, self._plan.tests
        last = next((case for case in reversed(cases) if not case.skip), None)
        try:
            await run.concurrency.acquire(self._slot)
            for case, following in zip_longest(cases, cases[1:]):
                if case.skip or run.has_bailed:
                    run.emit(results.not_run(case, Verdict.SKIPPED, BAILED))
                elif self._blocker:
                    run.emit(results.not_run(case, Verdict.ERROR, f"not run, because {self._blocker}"))
                elif self._steps.down and (name := self._down_server_of(case)):
                    self._report_deferred()
                    reason = f"not run, because the server {name} could not be started or reached"
                    run.emit(results.not_run(case, Verdict.ERROR, reason))
                elif not await self._run_unless_cancelled(case, None if case is last else following):
                    self._report_deferred()
                    run.emit(results.not_run(case, Verdict.ERROR, STOPPED))
        finally:
            self._report_deferred()
            try:
                await self._tear_down_file(None)
            finally:
                await self._steps.disconnect(0)
            run.concurrency.release(self._slot)

    def _down_server_of(self, case: TestCase) -> str | None:
        steps = (*self._suite.before_each, *case.setup, *case.steps, *case.teardown, *self._suite.after_each)
        return self._steps.down_server_of(steps, case)

    async def _run_unless_cancelled(self, case: TestCase, following: TestCase | None) -> bool:
        """A test with no agent is never cut short, since those after it share its server."""
        cancellations, name = self._run.cancellations, f"{self._suite.file}::{case.id}"
        if name in cancellations.cases:
            return False
        if self._plan.variant:
            return await cancellations.run_cancellable(name, self._run_test(case, following))
        await self._run_test(case, following)
        return True

    async def _run_test(self, case: TestCase, following: TestCase | None) -> None:
        """`following` is the next test. It is None for the last one that runs."""
        run, results, steps = self._run, self._results, self._steps
        if not self._deferred:
            self._announce(case)
        steps.begin_test(case)
        attempt, eval_trial = TestAttempt(case, mutations=steps.mutations), steps.eval_trial
        try:
            await self._attempt(attempt)
        finally:
            if eval_trial:
                await eval_trial.close()
        self._report_deferred()
        if attempt.errors:
            await asyncio.sleep(0)  # the server's stderr may be one turn of the loop behind its answer
        self._blame_stopped_service(attempt, self._services)
        if self._suite.isolate and following:
            await steps.disconnect(self._plan.exit_grace)
        results.collect(attempt)
        is_plain = not (attempt.errors or eval_trial or steps.snapshots.unsaved or run.plan.bail)
        if is_plain and attempt.duration < QUICK and following and _can_overlap(following):
            self._deferred = attempt, following
            return
        if run.plan.bail and not eval_trial:
            self._bail_on(results.apply_xfail(attempt, results.build(attempt)))
        if not following or run.has_bailed or self._blocker:
            await self._tear_down_file(attempt)
            results.collect(attempt)  # the last trial gets the evidence of the shutdown
        if steps.snapshots.unsaved:
            self._save_snapshots(attempt)
        if eval_trial:
            results.grade(attempt)
            attempt.findings += eval_trial.diagnostics()
            await eval_trial.finish(finished := results.build(attempt), partial(results.finalize, case))
        else:
            finished = results.build(attempt)
        self._bail_on(results.apply_xfail(attempt, finished))
        run.emit(finished)

    def _announce(self, case: TestCase) -> None:
        self._run.emit(TrialStarted(self._plan.id, self._run.redactor.text(case.name)))

    def _report_deferred(self) -> None:
        if self._deferred:
            (attempt, following), self._deferred = self._deferred, None
            self._run.emit(self._results.apply_xfail(attempt, self._results.build(attempt)))
            self._announce(following)

    def _bail_on(self, finished: TrialFinished) -> None:
        if self._run.plan.bail and finished.result.verdict in (Verdict.FAILED, Verdict.ERROR):
            self._run.has_bailed = True

    def _save_snapshots(self, attempt: TestAttempt) -> None:
        """A result that broke a rule must not become the baseline."""
        if not self._results.is_sound(attempt):
            self._steps.snapshots.unsaved.clear()
            return
        try:
            attempt.snapshots_written += self._steps.snapshots.save()
        except BaselineUnusable as error:
            fix = "Compare the two files and keep the right one, or make the baseline writable."
            rule = REGISTRY.matchers["snapshot"].rule
            attempt.errors.append((StepFailure.of(rule, str(error), fix=fix, blame=Blame.ENVIRONMENT), None))

    async def _attempt(self, attempt: TestAttempt) -> None:
        suite, steps, case = self._suite, self._steps, attempt.case
        if steps.eval_trial and (failure := steps.eval_trial.unusable_model()):
            attempt.errors.append((failure, None))
            return
        if steps.stand_ins and (suite.isolate or self._is_set_up):
            steps.stand_ins.begin_setup_for(case)
        if (suite.setup or not self._is_set_up) and not await self._set_up_file(attempt):
            if steps.stand_ins:
                steps.stand_ins.note_failure()
            return
        if steps.stand_ins:
            steps.stand_ins.begin_test(case)
        saved = dict(steps.saved)
        services = Services(steps.folder) if case.services else None
        place: Place = ("tests", case.index)
        phase: str | None = "setup"
        began = monotonic()
        try:
            if case.script:
                steps.answer_with(case.script)
            if services:
                await steps.start_services(services, case.services, (*place, "services"))
            if suite.before_each or case.setup:
                await steps.run_all(suite.before_each, ("before_each",), saved, case)
                await steps.run_all(case.setup, (*place, "setup"), saved, case)
            phase = None
            if case.is_inline:
                steps.snapshots.default_name = case.id
                await steps.run(case.steps[0], place, saved, case, 1)
            else:
                await steps.run_all(case.steps, (*place, "steps"), saved, case, are_the_test=True)
        except _STEP_ERRORS as error:
            self._add_error(attempt, error, phase)
        finally:
            if services:
                self._blame_stopped_service(attempt, services)
            if app_runner := steps.app_runner:
                steps.app_runner = None
                await app_runner.close(gently=not attempt.errors)
            attempt.duration = monotonic() - began
            if self._run.keep_failure and (failed := self._failure_so_far(attempt)):
                await self._run.keep_failure(failed)
            if case.teardown or suite.after_each:
                await self._tear_down(attempt, case.teardown, (*place, "teardown"), saved, case)
                await self._tear_down(attempt, suite.after_each, ("after_each",), saved, case)
            if services:
                await services.stop()
            if case.script:
                steps.answer_with(None)
        if steps.stand_ins:
            if attempt.errors and not case.xfail:
                steps.stand_ins.note_failure()
            await steps.stand_ins.try_faults()
            steps.stand_ins.begin_test(None)

    def _failure_so_far(self, attempt: TestAttempt) -> TrialFinished | None:
        """A worker may be lost during the teardown, and what it has seen until then must stand."""
        self._report_deferred()
        if attempt.errors:
            self._blame_stopped_service(attempt, self._services)
        self._results.collect(attempt)
        if (finished := self._results.build(attempt)).result.verdict is Verdict.FAILED:
            self._results.apply_xfail(attempt, finished)
        return finished if finished.result.verdict is Verdict.FAILED else None

    async def _set_up_file(self, attempt: TestAttempt) -> bool:
        suite, steps = self._suite, self._steps
        try:
            if self._is_set_up:
                await steps.repeat_setup_for_new_processes()
            else:
                self._is_set_up = True
                await steps.start_services(self._services, suite.services, ("services",))
                await steps.run_setup()
        except _STEP_ERRORS as error:
            self._blocker = "the file's setup failed"
            self._add_error(attempt, error, "setup")
            return False
        return True

    def _add_error(self, attempt: TestAttempt, error: StepError, phase: str | None) -> None:
        attempt.errors.append((error, phase))
        if isinstance(error, CannotOpen) and len(self._steps.down) == len(self._steps.sessions):
            self._blocker = "the server could not be started or reached"

    def _blame_stopped_service(self, attempt: TestAttempt, services: Services) -> None:
        """A test that failed while its service was down says nothing about the server.

        Nor does one that passed after a crash of it: the error that it expected may come from that.
        """
        try:
            services.check(only_crashes=not attempt.errors)
        except StepFailure as failure:
            if not any(str(error) == str(failure) for error, _ in attempt.errors):
                attempt.errors = [(failure, "setup")]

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
            if (step.uses_server and self._blocker) or self._steps.down_server_of([step], case):
                continue
            watchdog.note_progress()
            try:
                with suppress(ValueNotSaved, TimeoutError):  # with nothing saved there is nothing to undo
                    async with asyncio.timeout(
                        _INTERRUPTED_TEARDOWN_TIMEOUT if task and task.cancelling() else None
                    ):
                        await self._steps.run(step, (*place, index), saved, case)
            except _STEP_ERRORS as error:
                if attempt:
                    self._add_error(attempt, self._unless_unwritten(error, (*place, index)), "teardown")

    def _unless_unwritten(self, error: StepError, place: Place) -> StepError:
        """A check that misses says nothing of the server, if the agent's write never came to it."""
        trial = self._steps.eval_trial
        if trial and isinstance(error, StepFailure) and is_check_after_test(error, "teardown"):
            try:
                trial.require_real_writes()
            except StepFailure as unchecked:
                return unchecked.at(*place)
        return error

    async def _tear_down_file(self, attempt: TestAttempt | None) -> None:
        try:
            if self._is_set_up:
                self._is_set_up = False
                await self._tear_down(attempt, self._suite.teardown, ("teardown",), self._steps.saved)
            await self._steps.disconnect(self._plan.exit_grace if attempt else 0)
        finally:
            await self._services.stop()


def _can_overlap(case: TestCase) -> bool:
    """Whether the test sends its request at once, and does not mind that our work counts in its time."""
    if case.skip or case.setup or case.services or case.has_judge or case.has_app or not case.is_inline:
        return False
    expect = case.steps[0].expect
    return not expect or not expect.max_seconds
