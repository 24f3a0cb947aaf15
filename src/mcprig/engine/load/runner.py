"""Runs one spec's load: sets its servers up, starts the clients, and ends it all."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from mcprig.core.catalog import ListKind, is_read_only
from mcprig.core.errors import UsageError
from mcprig.core.events import TrialStarted
from mcprig.core.plan import SessionPlan
from mcprig.core.target import Endpoint
from mcprig.core.templates import TRIAL_ID
from mcprig.engine.context import RunContext
from mcprig.engine.load.capacity import require_descriptors, require_memory
from mcprig.engine.load.client import LoadClient
from mcprig.engine.load.figures import is_unanswered
from mcprig.engine.load.isolation import IsolationWatch
from mcprig.engine.load.outcome import LoadOutcome
from mcprig.engine.load.repeated_test import RepeatedTest
from mcprig.engine.load.state import LoadState
from mcprig.engine.load.tool_tests import tool_tests
from mcprig.engine.load.watcher import LoadWatcher
from mcprig.engine.scheduling import Slot, run_in_pool, run_until_stopped
from mcprig.engine.server_session import ServerSession
from mcprig.engine.spec.case_runner import CaseRunner
from mcprig.engine.spec.services import Services
from mcprig.engine.spec.step_runner import StepRunner
from mcprig.wire.errors import WireError

_CONNECTING_AT_ONCE = 32
_STARTING_AT_ONCE = 4  # processes


class LoadRunner:
    """The file's setup and teardown run on sessions of its own, which also own the HTTP servers."""

    def __init__(self, run: RunContext, plan: SessionPlan) -> None:
        assert plan.suite is not None
        assert plan.load is not None
        self._run, self._plan, self._suite, self._share = run, plan, plan.suite, plan.load.share
        self._slot = Slot()
        self._steps = StepRunner(run, plan, self._slot)
        self._cases = CaseRunner(plan, self._steps, Services(self._steps.folder))
        sessions = self._steps.sessions.values()
        self._shared = [session for session in sessions if isinstance(session.target, Endpoint)]
        self._state = LoadState(plan, self._shared)
        self._outcome = LoadOutcome(run, plan, self._state, list(sessions))
        self._clients: list[LoadClient] = []
        self._isolation = IsolationWatch(self._steps.saved[TRIAL_ID][:6])

    async def run(self) -> None:
        run, outcome = self._run, self._outcome
        try:
            run.emit(TrialStarted(self._plan.id, "open"))
            if await self._set_up():
                await self._send()
        except asyncio.CancelledError:
            self._state.was_interrupted = True
            raise
        finally:
            try:
                await self._tear_down()
            finally:
                run.concurrency.release(self._slot)
                for trial in outcome.trials():
                    run.emit(trial)

    async def _set_up(self) -> bool:
        state, attempt = self._state, self._outcome.attempt
        if self._share.has_spec and all(case.skip for case in state.cases):
            return False
        require_descriptors([each.target for each in self._steps.sessions.values()], self._share.sessions)
        self._steps.begin_test(attempt.case)
        if await self._cases.set_up_file(attempt):
            try:
                await self._open_servers()
            except WireError as error:
                attempt.errors.append((error, None))
        return self._outcome.end_setup()

    async def _open_servers(self) -> None:
        state, steps = self._state, self._steps
        if not self._share.has_spec:
            (session,) = steps.sessions.values()
            await session.ensure_listed(ListKind.TOOLS)
            state.cases = list(tool_tests(session, self._share))
        for case in state.cases:
            if not case.skip:
                servers = steps.servers_of((*case.steps, *self._suite.steps_of(case)), case)
                state.tests.append(RepeatedTest(self._suite, case, servers))
        for name in state.server_names:
            await steps.sessions[name].ensure_listed(ListKind.TOOLS)
            await steps.sessions[name].list_for_coverage()
            listed = steps.sessions[name].catalog.named(ListKind.TOOLS)
            called = (step.call for test in state.tests for step in self._suite.steps_of(test.case))
            state.writers |= {tool for tool in called if tool in listed and not is_read_only(listed[tool])}

    async def _send(self) -> None:
        state, count = self._state, self._share.sessions
        used = [self._steps.sessions[name] for name in state.server_names]
        require_memory([session for session in used if session not in self._shared], count)
        await asyncio.gather(*(session.disconnect(0) for session in self._shared))
        self._set_under_load(True)
        self._clients = [self._new_client(number) for number in range(count)]
        watcher = LoadWatcher(self._run, self._plan, state, self._clients, self._outcome)
        watching = asyncio.create_task(watcher.watch())
        is_http = all(session in self._shared for session in used)
        try:
            at_once = _CONNECTING_AT_ONCE if is_http else _STARTING_AT_ONCE
            await run_in_pool(self._clients, LoadClient.connect, at_once, state.schedule.stopped)
            if not self._share.has_spec and self._share.arguments is None:
                await self._clients[0].try_made_up_arguments()
            watcher.watch_resources(used)
            state.begin()
            await run_until_stopped(client.send() for client in self._clients)
            state.stop_the_clock()
            await watcher.slow_calls.settle()
        except UsageError as error:  # such as a process that this machine could not start
            state.stop(error.message)
        finally:
            state.end()
            state.unserved_clients = sum(not client.has_connected for client in self._clients)
            watching.cancel()
            with suppress(asyncio.CancelledError):
                await watching
            watcher.finish()

    def _new_client(self, number: int) -> LoadClient:
        def session_for(own: ServerSession) -> ServerSession:
            return own if number == 0 and own not in self._shared else own.another_client()

        sessions = {name: session_for(own) for name, own in self._steps.sessions.items()}
        steps = StepRunner(self._run, self._plan, self._slot, sessions)
        steps.inherit_setup(self._steps)
        tests = _in_order_for(number, self._state.tests)
        return LoadClient(self._run, self._plan, self._state, self._isolation, steps, tests, number)

    async def _tear_down(self) -> None:
        state, own, attempt = self._state, list(self._steps.sessions.values()), self._outcome.attempt
        grace = 0 if self._state.was_interrupted else self._plan.exit_grace
        sessions = [each for client in self._clients for each in client.sessions if each not in own]
        try:
            await asyncio.gather(*(session.close(grace) for session in sessions))
            self._outcome.collect(sessions)
            if sessions and not (state.went or state.stopped or state.was_interrupted):
                state.went = await self._how_a_shared_server_went()
        finally:
            self._set_under_load(False)
            await self._cases.tear_down_file(None if self._state.was_interrupted else attempt)
            self._outcome.collect()

    async def _how_a_shared_server_went(self) -> str | None:
        """Its last calls, or the ending of its sessions, may have been the end of it."""
        for session in (each for each in self._shared if each.identity):
            visitor = session.another_client()
            try:
                await visitor.client()
            except WireError as error:
                if is_unanswered(error.exchange):
                    return (
                        self._state.how_it_exited or f"the server no longer answers: {error.exchange.summary}"
                    )
            finally:
                await visitor.close(0)
        return self._state.how_it_exited

    def _set_under_load(self, is_under_load: bool) -> None:
        for name in self._plan.server_names:
            self._run.rule_states[name].is_under_load = is_under_load


def _in_order_for(client: int, tests: Sequence[RepeatedTest]) -> list[RepeatedTest]:
    """One server's tests keep their order. Each client begins with another server, so that tenants meet."""
    by_server: dict[str, list[RepeatedTest]] = {}
    for test in tests:
        by_server.setdefault(test.servers[0], []).append(test)
    groups = list(by_server.values())
    first = client % len(groups)
    return [test for group in (*groups[first:], *groups[:first]) for test in group]
