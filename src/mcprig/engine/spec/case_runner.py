"""Runs one test between its setup and its teardown, and the file's own setup and teardown."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from time import perf_counter

from mcprig.core.app_evidence import AppGone
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.plan import SessionPlan, TestCase
from mcprig.core.steps import Step
from mcprig.engine.failures import Place, StepFailure
from mcprig.engine.spec.results import StepError, TestAttempt, is_check_after_test
from mcprig.engine.spec.services import Services
from mcprig.engine.spec.step_runner import StepRunner, ValueNotSaved
from mcprig.system.stopping import watchdog
from mcprig.wire.errors import CannotOpen, WireError

_INTERRUPTED_TEARDOWN_TIMEOUT = 5.0
SERVER_DOWN = "the server could not be started or reached"
_STEP_ERRORS = (StepFailure, WireError, AppGone)


class CaseRunner:
    def __init__(self, plan: SessionPlan, steps: StepRunner, services: Services) -> None:
        assert plan.suite is not None
        self._plan, self._suite, self._steps, self._services = plan, plan.suite, steps, services
        self.is_set_up = False
        self.blocker: str | None = None  # why no further test can run
        self.before_teardown: Callable[[TestAttempt], Awaitable[None]] | None = None

    async def attempt(self, attempt: TestAttempt) -> None:
        suite, steps, case = self._suite, self._steps, attempt.case
        if steps.eval_trial and (failure := steps.eval_trial.unusable_model()):
            attempt.errors.append((failure, None))
            return
        if steps.stand_ins and (suite.isolate or self.is_set_up):
            steps.stand_ins.begin_setup_for(case)
        if (suite.setup or not self.is_set_up) and not await self.set_up_file(attempt):
            if steps.stand_ins:
                steps.stand_ins.note_failure()
            return
        if steps.stand_ins:
            steps.stand_ins.begin_test(case)
        saved = dict(steps.saved)
        services = Services(steps.folder) if case.services else None
        place: Place = ("tests", case.index)
        phase: str | None = "setup"
        began = perf_counter()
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
            if steps.app_runner:
                steps.app_runner.require_injections_met()
        except _STEP_ERRORS as error:
            self._add_error(attempt, error, phase)
        finally:
            if services:
                self.blame_stopped_service(attempt, services)
            if app_runner := steps.app_runner:
                steps.app_runner = None
                await app_runner.close(gently=not attempt.errors)
            attempt.duration = perf_counter() - began
            if self.before_teardown:
                await self.before_teardown(attempt)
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

    async def set_up_file(self, attempt: TestAttempt) -> bool:
        suite, steps = self._suite, self._steps
        try:
            if suite.is_unusable:  # so its setup would be for nothing
                steps.require_usable([attempt.case.server] if attempt.case.server else suite.servers)
            if self.is_set_up:
                await steps.repeat_setup_for_new_processes()
            else:
                self.is_set_up = True
                await steps.start_services(self._services, suite.services, ("services",))
                await steps.run_setup()
        except _STEP_ERRORS as error:
            self.blocker = SERVER_DOWN if suite.is_unusable else "the file's setup failed"
            self._add_error(attempt, error, "setup")
            return False
        return True

    def _add_error(self, attempt: TestAttempt, error: StepError, phase: str | None) -> None:
        attempt.errors.append((error, phase))
        if isinstance(error, CannotOpen) and len(self._steps.down) == len(self._steps.sessions):
            self.blocker = SERVER_DOWN

    def blame_stopped_service(self, attempt: TestAttempt, services: Services | None = None) -> None:
        """A test that failed while its service was down says nothing about the server.

        Nor does one that passed after a crash of it: the error that it expected may come from that.
        """
        try:
            (services or self._services).check(only_crashes=not attempt.errors)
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
            if (step.uses_server and self.blocker) or self._steps.down_server_of([step], case):
                continue
            watchdog.note_progress()
            try:
                with suppress(ValueNotSaved, TimeoutError):  # with nothing saved there is nothing to undo
                    async with asyncio.timeout(
                        _INTERRUPTED_TEARDOWN_TIMEOUT if task and task.cancelling() else None
                    ):
                        await self._steps.run(step, (*place, index), saved, case)
            except _STEP_ERRORS as error:
                is_stopped = task and task.cancelling()  # and so only half done
                # After a check the server is a new process, which may not know what the setup told the last.
                is_excused = self._plan.is_gate and step.uses_server
                if attempt and not (is_excused or is_stopped):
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

    async def tear_down_file(self, attempt: TestAttempt | None) -> None:
        try:
            if self.is_set_up:
                self.is_set_up = False
                await self._tear_down(attempt, self._suite.teardown, ("teardown",), self._steps.saved)
            await self._steps.disconnect(self._plan.exit_grace if attempt else 0)
        finally:
            await self._services.stop()
