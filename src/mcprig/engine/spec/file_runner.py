"""Runs the tests of one spec file in order, and reports them."""

import asyncio
from functools import partial
from itertools import zip_longest
from time import perf_counter

from mcprig.core.errors import BaselineUnusable
from mcprig.core.events import TrialFinished, TrialStarted
from mcprig.core.finding import Blame
from mcprig.core.plan import SessionPlan, TestCase
from mcprig.core.registry import REGISTRY
from mcprig.core.results import BAILED, STOPPED, Verdict
from mcprig.engine.context import RunContext
from mcprig.engine.failures import StepFailure
from mcprig.engine.scheduling import Slot
from mcprig.engine.spec.case_runner import CaseRunner
from mcprig.engine.spec.results import TestAttempt, TrialResultBuilder
from mcprig.engine.spec.services import Services
from mcprig.engine.spec.step_runner import StepRunner
from mcprig.wire.connection import QUICK


class SpecFileRunner:
    def __init__(self, run: RunContext, plan: SessionPlan, services: Services | None = None) -> None:
        assert plan.suite is not None
        self._run, self._plan, self._suite, self._slot = run, plan, plan.suite, Slot()
        self._steps = StepRunner(run, plan, self._slot)
        self._tests = CaseRunner(plan, self._steps, services or Services(self._steps.folder))
        self._tests.before_teardown = self._keep_failure if run.keep_failure else None
        self._results = TrialResultBuilder(run, plan, self._steps.sessions.values())
        # A quick test is graded and reported while the server works on the next one, which saves a fifth.
        self._deferred: tuple[TestAttempt, TestCase] | None = None
        self._under_way: TestAttempt | None = None
        self._began = 0.0
        for session in self._steps.sessions.values():
            session.recorder.while_waiting = self._report_deferred

    async def run(self) -> None:
        run, results, cases = self._run, self._results, self._plan.tests
        last = next((case for case in reversed(cases) if not case.skip), None)
        try:
            await run.concurrency.acquire(self._slot)
            run.under_way[self._plan.id] = self._so_far
            for case, following in zip_longest(cases, cases[1:]):
                if case.skip or run.has_bailed:
                    run.emit(results.not_run(case, Verdict.SKIPPED, BAILED))
                elif self._tests.blocker:
                    run.emit(results.not_run(case, Verdict.ERROR, f"not run, because {self._tests.blocker}"))
                elif self._steps.down and (name := self._down_server_of(case)):
                    self._report_deferred()
                    reason = f"not run, because the server {name} could not be started or reached"
                    run.emit(results.not_run(case, Verdict.ERROR, reason))
                elif not await self._run_unless_cancelled(case, None if case is last else following):
                    self._report_deferred()
                    run.emit(self._stopped() or results.not_run(case, Verdict.ERROR, STOPPED))
        except asyncio.CancelledError:
            self._report_deferred()
            if stopped := self._stopped():
                run.emit(stopped)
            raise
        finally:
            run.under_way.pop(self._plan.id, None)
            self._report_deferred()
            try:
                await self._tests.tear_down_file(None)
            finally:
                await self._steps.disconnect(0)
            run.concurrency.release(self._slot)

    def _so_far(self) -> TrialFinished | None:
        if self._under_way is None:
            return None
        self._report_deferred()  # or a kill would leave a gap before this one
        trial = self._results.so_far(self._under_way, perf_counter() - self._began)
        if eval_trial := self._steps.eval_trial:
            eval_trial.add_evidence(trial)
        return trial

    def _stopped(self) -> TrialFinished | None:
        """The test that was cut short, with its evidence and its cost so far."""
        attempt, self._under_way = self._under_way, None
        if attempt is None:
            return None
        attempt.duration = perf_counter() - self._began
        trial = self._results.stopped(attempt)
        if eval_trial := self._steps.eval_trial:
            eval_trial.add_evidence(trial)
        return (
            trial if trial.result.verdict is not Verdict.FAILED else self._results.apply_xfail(attempt, trial)
        )

    def _down_server_of(self, case: TestCase) -> str | None:
        return self._steps.down_server_of(self._suite.steps_of(case), case)

    async def _run_unless_cancelled(self, case: TestCase, following: TestCase | None) -> bool:
        """A test with no agent is never cut short, since those after it share its server."""
        cancellations, name = self._run.cancellations, self._plan.case_id(case.id)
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
        self._under_way, self._began = attempt, perf_counter()
        try:
            await self._tests.attempt(attempt)
        finally:
            if eval_trial:
                await eval_trial.close()
        self._report_deferred()
        if attempt.errors:
            await asyncio.sleep(0)  # the server's stderr may be one turn of the loop behind its answer
        self._tests.blame_stopped_service(attempt)
        if self._suite.isolate and following:
            await steps.disconnect(self._plan.exit_grace)
        results.collect(attempt)
        is_plain = not (attempt.errors or eval_trial or steps.snapshots.unsaved or run.plan.bail)
        if is_plain and attempt.duration < QUICK and following and _can_overlap(following):
            self._deferred, self._under_way = (attempt, following), None
            return
        if run.plan.bail and not eval_trial:
            self._bail_on(results.apply_xfail(attempt, results.build(attempt)))
        if not following or run.has_bailed or self._tests.blocker:
            await self._tests.tear_down_file(attempt)
            results.collect(attempt)  # the last trial gets the evidence of the shutdown
        if steps.snapshots.unsaved:
            self._save_snapshots(attempt)
        if eval_trial:
            results.grade(attempt)
            attempt.findings += eval_trial.diagnostics()
            await eval_trial.finish(finished := results.build(attempt), partial(results.finalize, case))
        else:
            finished = results.build(attempt)
        self._under_way = None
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

    async def _keep_failure(self, attempt: TestAttempt) -> None:
        """A worker may be lost during the teardown, and what it has seen until then must stand."""
        self._report_deferred()
        if attempt.errors:
            self._tests.blame_stopped_service(attempt)
        self._results.collect(attempt)
        if (finished := self._results.build(attempt)).result.verdict is Verdict.FAILED:
            self._results.apply_xfail(attempt, finished)
        if finished.result.verdict is Verdict.FAILED and self._run.keep_failure:
            await self._run.keep_failure(finished)


def _can_overlap(case: TestCase) -> bool:
    """Whether the test sends its request at once, and does not mind that our work counts in its time."""
    if case.skip or case.setup or case.services or case.has_judge or case.has_app or not case.is_inline:
        return False
    expect = case.steps[0].expect
    return not expect or not expect.max_seconds
