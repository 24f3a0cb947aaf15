"""Runs the steps of one spec file against its servers. Each kind of step has a branch in `_run_kind`."""

import asyncio
import os
from collections.abc import Iterable, Sequence
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import UNSET, structs

from mcprig.core.apps import CAPABILITIES
from mcprig.core.catalog import ListKind
from mcprig.core.client_script import ClientScript
from mcprig.core.evals import APP_HOST_AGENTS, RecordMode
from mcprig.core.finding import Blame
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.plan import SessionPlan, SnapshotMode, TestCase
from mcprig.core.policy import ToolMode, ToolPolicy
from mcprig.core.protocol import REVISIONS
from mcprig.core.results import Mutations
from mcprig.core.steps import Service, Step, WorkbenchStep, words_of
from mcprig.core.templates import ENV, TRIAL_ID, Lookup, fill
from mcprig.engine.context import RunContext
from mcprig.engine.failures import Place, StepFailure
from mcprig.engine.scheduling import Slot
from mcprig.engine.server_session import ServerSession
from mcprig.engine.spec.anonymous_step import run_anonymous_request
from mcprig.engine.spec.request_step import check_and_save, run_request
from mcprig.engine.spec.services import Services, run_command
from mcprig.engine.spec.stand_ins import SpecStandIns
from mcprig.matchers import Observed
from mcprig.rules.steps import EXPECT_SAVE, EXPECTATION_CHECKS, SERVER_USABLE
from mcprig.specs.expect_checks import filled_problems
from mcprig.store.snapshots import Snapshots, digests_in
from mcprig.wire.answers import ClientAnswers
from mcprig.wire.client import McpClient
from mcprig.wire.errors import CannotOpen, NoAnswer

if TYPE_CHECKING:
    from mcprig.engine.evals.trial import EvalTrial
    from mcprig.engine.spec.app_step import AppStepRunner

_STEP_FIELDS = WorkbenchStep.__struct_fields__


class ValueNotSaved(LookupError):
    """A step needs a value that an earlier step did not get to save."""


class StepRunner:
    def __init__(
        self, run: RunContext, plan: SessionPlan, slot: Slot, sessions: dict[str, ServerSession] | None = None
    ) -> None:
        assert plan.suite is not None
        self._run, self._plan, self._suite = run, plan, (suite := plan.suite)
        self.folder = Path(suite.file).parent
        self.sessions = sessions or {
            name: ServerSession(run, plan, server, slot) for name, server in suite.servers.items()
        }
        self.stand_ins = SpecStandIns(self.sessions.values()) if run.plan.has_upstream(plan) else None
        self._made_up = upstream.made_up if (upstream := run.plan.upstream_of(plan)) else {}
        self._first_session = next(iter(self.sessions.values()))
        self._set_up: dict[ServerSession, McpClient | None] = {}  # the connections that got the file's setup
        self._with_references: dict[int, tuple[Step, list[str]]] = {}  # holding the step keeps its id
        self.down: set[str] = set()  # the servers that could not be started or reached
        if run.plan.snapshots is SnapshotMode.UPDATE and suite.snapshots not in run.baselines:
            run.baselines[suite.snapshots] = digests_in(Path(suite.snapshots))
        self.snapshots = Snapshots(
            suite.snapshots, run.plan.snapshots, run.redactor, run.baselines.get(suite.snapshots)
        )
        self.mutations: Mutations | None = None
        self.eval_trial: EvalTrial | None = None
        self.app_runner: AppStepRunner | None = None
        self._timeout = run.settings.limits.timeout or suite.timeout

        # With a recording the trial's id is the same in every run, or no request would ever match.
        is_recorded = run.plan.record_mode is not RecordMode.OFF or (
            self.stand_ins and upstream and upstream.cassettes
        )
        unique = f"{'' if is_recorded else run.id} {plan.id}"
        self.saved: JsonObject = {TRIAL_ID: f"t{sha256(unique.encode()).hexdigest()[:11]}"}  # and the setup's

        self._capabilities: JsonObject = {}  # a legacy connection declares these once, for all its tests
        for case in plan.tests:
            if case.script:
                self._capabilities |= ClientAnswers.scripted(case.script).capabilities(
                    self._plan.revision or REVISIONS[-1]
                )
            if case.has_app or (plan.variant and plan.variant.agent in APP_HOST_AGENTS):
                self._capabilities |= CAPABILITIES
        self.answer_with(None)

    def begin_test(self, case: TestCase) -> None:
        """Sets up what the steps of this test share."""
        run = self._run
        self.snapshots.expects_failure = bool(case.xfail)
        self.mutations = Mutations() if run.plan.mutates and not case.has_agent else None
        self.eval_trial = self.app_runner = None
        if case.needs_a_model:
            from mcprig.engine.evals import trial

            self.eval_trial = trial.EvalTrial(run, self._plan, case)
        if case.has_app:
            from mcprig.engine.spec import app_step

            in_spec = ToolPolicy(mode=ToolMode.RUN, deny=self._suite.evals.overrides.policy.deny)
            self.app_runner = app_step.AppStepRunner(self.snapshots, run.settings.tools.over(in_spec))

    def answer_with(self, own: ClientScript | None) -> None:
        """Lays a test's own answers to the server's requests over the file's."""
        script = (own or ClientScript()).over(self._plan.script.over(self._run.settings.client))
        script = fill(script, self._lookup({}))
        script = structs.replace(script, capabilities=self._capabilities | script.capabilities)
        for session in self.sessions.values():
            session.answers = ClientAnswers.scripted(script)
            if session.current:
                session.current.peer.answers = session.answers

    async def start_services(self, services: Services, wanted: Sequence[Service], place: Place) -> None:
        for index, service in enumerate(wanted):
            try:
                await services.start(fill(service, self._lookup({})))
            except StepFailure as failure:
                raise failure.at(*place, index) from None

    async def run_setup(self) -> None:
        await self.run_all(self._suite.setup, ("setup",), self.saved)
        self._set_up = {session: session.current for session in self.sessions.values()}

    def inherit_setup(self, first: "StepRunner") -> None:
        """For another client of the same servers. Only a process of its own gets the setup again."""
        self.saved = dict(first.saved)
        self._set_up = {session: first._set_up.get(session) for session in self.sessions.values()}

    async def repeat_setup_for_new_processes(self) -> None:
        """A new process has lost what the file's setup told the last one. A teardown may have started it."""
        lost = [
            session
            for session, client in self._set_up.items()
            if session.starts_a_process and not (session.is_open and session.current is client)
        ]
        if lost:
            for index, step in enumerate(self._suite.setup):
                if step.uses_server and self._session_for(step, None) in lost:
                    await self.run(step, ("setup", index), self.saved)
            self._set_up |= {session: session.current for session in lost}

    async def disconnect(self, grace: float) -> None:
        if grace:
            for session in self.sessions.values():
                await session.list_for_coverage()
        await asyncio.gather(*(session.close(grace) for session in self.sessions.values()))

    async def run_all(
        self,
        steps: Sequence[Step],
        place: Place,
        saved: JsonObject,
        case: TestCase | None = None,
        are_the_test: bool = False,
    ) -> None:
        for index, step in enumerate(steps):
            self.snapshots.default_name = f"{case.id if case else 'file'}-{place[-1]}-{index + 1}"
            await self.run(step, (*place, index), saved, case, index + 1 if are_the_test else 0)

    async def run(
        self, step: Step, place: Place, saved: JsonObject, case: TestCase | None = None, number: int = 0
    ) -> None:
        """`number` counts the test's own steps from 1. It is 0 in a setup or a teardown."""
        if self._suite.obstacles:
            self.require_usable(self.servers_of([step], case))
        if self.stand_ins:
            self.stand_ins.fill_stubs(self._lookup(saved))
        try:
            if not (number and case and case.is_inline and not case.has_references):
                step = self._filled(step, saved)
            if number and case and self.eval_trial:
                await self._run_in_eval(self.eval_trial, step, place, saved, case, number)
            else:
                await self._run_kind(step, saved, case, number)
        except StepFailure as failure:
            raise failure.at(*place) from None
        except NoAnswer as error:
            for session in self.sessions.values():
                await session.recover(error)
            raise
        except CannotOpen:
            self.down |= {name for name, each in self._sessions_of(step, case).items() if not each.is_open}
            raise

    def require_usable(self, servers: Iterable[str]) -> None:
        for name in servers:
            if obstacle := self._suite.obstacles.get(name):
                self.down.add(name)
                raise StepFailure.of(
                    SERVER_USABLE, obstacle[0], line=obstacle[1], server=self._suite.servers[name]
                )

    def down_server_of(self, steps: Iterable[Step], case: TestCase | None) -> str | None:
        """Names a server that one of the steps needs, and that could not be started or reached."""
        return next((name for name in self.servers_of(steps, case) if name in self.down), None)

    def servers_of(self, steps: Iterable[Step], case: TestCase | None) -> list[str]:
        needed = (name for step in steps if step.uses_server for name in self._sessions_of(step, case))
        return list(dict.fromkeys(needed))

    async def _run_kind(self, step: Step, saved: JsonObject, case: TestCase | None, number: int) -> Observed:
        timeout, session = self._timeout_for(step, case), self._session_for(step, case)
        is_anonymous = number and case and case.is_anonymous
        if self._run.before_write and (step.exec is not None or is_anonymous):
            await self._run.before_write()
        if step.exec is not None:
            observed = await run_command(step.exec, self.folder, timeout or session.limits.request_seconds)
            observed.baselines = self.snapshots
            check_and_save(step, observed, saved)
            return observed
        if is_anonymous:
            return await run_anonymous_request(step, session, timeout, self.snapshots, saved)
        if self.app_runner and (step.app or step.uses_open_app):
            return await self.app_runner.run(step, session, timeout, saved)
        observed = await run_request(step, session, timeout, self.snapshots, saved)
        if number and self.stand_ins:
            self.stand_ins.note_call(session, step)
        if number and case and self.mutations and not (step.expect and step.expect.needs_a_judge):
            from mcprig.engine.spec.mutation import try_mutants

            tool = session.catalog.named(ListKind.TOOLS).get(step.call or "", {})
            try_mutants(step, observed, tool, "" if case.is_inline else f"step {number}: ", self.mutations)
        return observed

    async def _run_in_eval(
        self, trial: "EvalTrial", step: Step, place: Place, saved: JsonObject, case: TestCase, number: int
    ) -> None:
        if step.ask is not None:
            sessions = self._sessions_of(step, case)
            step = structs.replace(step, timeout=self._timeout_for(step, case))
            observed = await trial.ask(step, sessions, self.snapshots, place, saved[TRIAL_ID])
            check_and_save(structs.replace(step, expect=UNSET), observed, saved)
            return
        trial.require_real_writes()
        try:
            observed = await self._run_kind(step, saved, case, number)
        except StepFailure as failure:
            trial.assign_blame(failure)
            raise
        if step.expect and step.expect.needs_a_judge:
            tools = self._session_for(step, case).catalog.named(ListKind.TOOLS)
            trial.add_question_on_result(step, observed, place, tools.get(step.call or step.app or ""))

    def _sessions_of(self, step: Step, case: TestCase | None) -> dict[str, ServerSession]:
        """An agent gets every server, unless one is named."""
        if step.ask is not None and (step.server or (case and case.server)) not in self.sessions:
            return self.sessions
        own = self._session_for(step, case)
        return {name: session for name, session in self.sessions.items() if session is own}

    def _session_for(self, step: Step, case: TestCase | None) -> ServerSession:
        return self.sessions.get(step.server or (case and case.server) or "", self._first_session)

    def _timeout_for(self, step: Step, case: TestCase | None) -> float | None:
        return step.timeout or (case and case.timeout) or self._timeout

    def _filled(self, step: Step, saved: JsonObject) -> Step:
        if id(step) not in self._with_references:
            self._with_references[id(step)] = step, _fields_with_references(step)
        _, fields = self._with_references[id(step)]
        if step.exec is not None:  # split first, so that a saved value stays one word whatever is in it
            step = structs.replace(step, exec=list(words_of(step.exec)))
        own = {name: getattr(step, name) for name in fields}
        written, lookup = step, self._lookup(saved)
        step = structs.replace(step, **fill(own, lookup))
        if (
            step.expect is not written.expect
            and step.expect != written.expect
            and (problem := next(filled_problems(written, step, lookup), None))
        ):
            raise StepFailure.of(EXPECTATION_CHECKS, problem[1]).at(*problem[0])
        if step.arguments is not None and not isinstance(step.arguments, dict):
            message, fix = (
                "`with` is not a mapping once its value is filled in",
                "Save an object, or write the mapping out.",
            )
            raise StepFailure.of(EXPECT_SAVE, message, fix=fix, blame=Blame.TEST).at("with")
        return step

    def _lookup(self, saved: JsonObject) -> Lookup:
        def value_of(name: str) -> Any:
            if name.startswith(ENV):
                variable, given = name.removeprefix(ENV), {**self._made_up, **self._run.variables}
                return given[variable] if variable in given else os.environ[variable]
            if name not in saved:
                raise ValueNotSaved(name)
            return saved[name]

        return value_of


def _fields_with_references(step: Step) -> list[str]:
    """Not those of a test that is its own step, such as its name."""
    return [name for name in _STEP_FIELDS if "${" in repr(getattr(step, name, None))]
