"""One of a load's clients. It runs the tests in turn, on a session with each server."""

import asyncio
from collections.abc import Sequence
from itertools import cycle
from time import perf_counter

from mcprig.core.catalog import ListKind
from mcprig.core.evidence import SessionRenewed
from mcprig.core.plan import SessionPlan
from mcprig.core.record import EvidenceRecord
from mcprig.core.target import Endpoint
from mcprig.core.templates import TRIAL_ID
from mcprig.engine.context import RunContext
from mcprig.engine.load.figures import is_unanswered
from mcprig.engine.load.isolation import IsolationWatch
from mcprig.engine.load.repeated_test import RepeatedTest, has_failed
from mcprig.engine.load.state import LoadState
from mcprig.engine.load.tool_tests import refusal_in
from mcprig.engine.server_session import ServerSession
from mcprig.engine.spec.case_runner import CaseRunner
from mcprig.engine.spec.results import TestAttempt, TrialResultBuilder
from mcprig.engine.spec.services import Services
from mcprig.engine.spec.step_runner import StepRunner
from mcprig.wire.errors import CannotOpen, WireError

_AFTER_A_REFUSED_SESSION = 0.1  # seconds, so that a server that is down gets no storm of connections
_RECORDS_OF_A_CALL = 3  # its request, its response and their exchange


class LoadClient:
    def __init__(
        self,
        run: RunContext,
        plan: SessionPlan,
        load: LoadState,
        isolation: IsolationWatch,
        steps: StepRunner,
        tests: Sequence[RepeatedTest],
        number: int,
    ) -> None:
        assert plan.suite is not None
        assert plan.load is not None
        self._plan, self._load, self._steps, self._tests = plan, load, steps, tests
        self.sessions = [steps.sessions[name] for name in load.server_names]
        self._cases = CaseRunner(plan, steps, Services(steps.folder))
        self._cases.is_set_up = True
        self._results = TrialResultBuilder(run, plan, self.sessions)
        self._churn = 1 if plan.suite.isolate else plan.load.share.churn
        self._calls_in_session = self._runs = 0
        self._isolation = isolation
        self._number = number
        self._has_connected = False
        self._shared = [each for each in self.sessions if isinstance(each.target, Endpoint)]
        self._compares_tenants = len(self._shared) > 1 and not load.writers
        self._session_began = perf_counter()
        self._run_began = 0.0

    @property
    def is_connected(self) -> bool:
        return self.sessions[0].is_open

    @property
    def has_connected(self) -> bool:
        return self._has_connected or self.is_connected

    async def connect(self) -> None:
        """Opens the sessions and lists the tools, as a host does, so that no call's time includes that."""
        figures, attempt = self._load.figures, TestAttempt(self._tests[0].case)
        try:
            for session in self.sessions:
                await session.ensure_listed(ListKind.TOOLS)
        except WireError as error:
            attempt.errors.append((error, None))
            self._load.schedule.take(self._fold(self._tests[0], attempt, 0.0))
        else:
            figures.last_answer = self._session_began = perf_counter()
            self._has_connected = True

    async def try_made_up_arguments(self) -> None:
        """Each such call is first made alone. If it is served then, any later failure is the server's."""
        for test in self._tests:
            if test.case.steps[0].arguments and self._load.schedule.has_more and self.is_connected:
                attempt = await self._attempt(test)
                self._results.collect(attempt)
                if (refusal := refusal_in(attempt)) and self._results.is_sound(attempt):
                    test.refusal, test.is_dropped = refusal, True
                    self._load.figures.add_calls(attempt.records, (), 0)
                else:
                    self._load.schedule.take(self._fold(test, attempt, 0.0))

    async def send(self) -> None:
        schedule, tests = self._load.schedule, self._tests
        for test in cycle(tests):
            if not schedule.has_more:
                return
            if test.is_dropped:
                if all(each.is_dropped for each in tests):
                    return
                continue
            if not schedule.is_open_loop:
                schedule.take(test.calls)
                overdue = 0.0
            elif (waited := await schedule.wait_and_take(test.calls)) is None:
                return
            else:
                overdue = waited
            attempt = await self._attempt(test)
            calls = self._fold(test, attempt, overdue)
            if calls != test.calls:
                schedule.take(calls - test.calls)
            # Giving way here has all clients grade, and then all send. The processor's caches gain by that.
            was_refused = attempt.errors and isinstance(attempt.errors[0][0], CannotOpen)
            await asyncio.sleep(_AFTER_A_REFUSED_SESSION if was_refused else 0)
            self._calls_in_session += calls
            if self._churn and self._calls_in_session >= self._churn and schedule.has_more:
                await self.disconnect(self._plan.exit_grace)
                await self.connect()

    async def disconnect(self, grace: float) -> None:
        self._calls_in_session = 0
        self._load.figures.ended_sessions += sum(session.is_open for session in self.sessions)
        await asyncio.gather(*(session.close(grace) for session in self.sessions))

    async def _attempt(self, test: RepeatedTest) -> TestAttempt:
        self._runs += 1
        self._run_began = perf_counter()
        if is_marked := test.uses_trial_id and self._load.varies_trial_id:
            self._steps.saved[TRIAL_ID] = self._isolation.trial_id(self._number, self._runs)
        self._steps.begin_test(test.case)
        await self._cases.attempt(attempt := TestAttempt(test.case))
        for session in self._shared:
            if is_marked or self._compares_tenants or len(session.recorder.records) > _RECORDS_OF_A_CALL:
                self._look_for_crossings(session, attempt, is_marked)
        return attempt

    def _look_for_crossings(self, session: ServerSession, attempt: TestAttempt, is_marked: bool) -> None:
        isolation, records = self._isolation, session.recorder.records
        found: list[EvidenceRecord] = []
        if is_marked:
            found += isolation.crossed_marks(records, self._steps.saved[TRIAL_ID])
        if self._compares_tenants and not attempt.errors:
            isolation.note_answers(session)
        elif self._compares_tenants and not found:
            found += isolation.other_tenants_answers(session)
        for renewed in (each for each in records if type(each) is SessionRenewed):
            age, self._session_began = perf_counter() - self._session_began, perf_counter()
            if self._load.share.sessions > 1:
                found += isolation.ended_sessions(renewed, self._number, age)
        for record in found:
            session.recorder.add(record)

    def _fold(self, test: RepeatedTest, attempt: TestAttempt, overdue: float) -> int:
        """Returns how many calls it made. A pass leaves nothing behind but its counts."""
        figures, results = self._load.figures, self._results
        results.collect(attempt)
        results.grade(attempt)
        calls = figures.add_calls(attempt.records, test.methods, overdue)
        test.seconds += attempt.duration
        is_failure = False
        if attempt.errors or attempt.findings or not test.passes:
            # A server that failed in one run is tried again in the next.
            self._cases.blocker = None
            self._steps.down.clear()
            test.add(finished := results.build(attempt))
            if is_failure := has_failed(finished):
                figures.add_errors(attempt, finished, calls)
        test.failures += is_failure
        test.passes += not is_failure
        if not calls:
            test.is_dropped = True  # such as one that names no listed tool
        elif is_failure and is_unanswered(last := calls[-1][0]):
            self._load.note_no_answer(test, last)
        else:
            figures.last_answer, test.unanswered_in_a_row = perf_counter(), 0
            test.server_was_up = max(test.server_was_up, self._run_began)
        return len(calls)
