"""The servers, services and steps of one spec file: everything that does I/O for its tests."""

import asyncio
import os
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import UNSET, structs

from mcprig.core.apps import CAPABILITIES
from mcprig.core.catalog import ListKind
from mcprig.core.evals import SHOWING, RecordMode
from mcprig.core.evidence import Intent
from mcprig.core.finding import Blame
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.plan import ClientScript, SessionPlan, SnapshotMode, SuiteConfig, TestCase
from mcprig.core.results import Mutations
from mcprig.core.steps import Service, Step, WorkbenchStep, words_of
from mcprig.core.templates import ENV, TRIAL_ID, Lookup, fill
from mcprig.engine.context import RunContext
from mcprig.engine.failures import Place, StepFailure
from mcprig.engine.scheduling import SlotHolder
from mcprig.engine.server_session import ServerSession
from mcprig.engine.spec.anonymous_step import run_anonymous_request
from mcprig.engine.spec.request_step import check_and_save, run_request
from mcprig.engine.spec.services import Services, run_command
from mcprig.matchers import Observed
from mcprig.probes import ProbeContext
from mcprig.store.snapshots import Snapshots, digests_in
from mcprig.wire.answers import ClientAnswers
from mcprig.wire.errors import NoAnswer

if TYPE_CHECKING:
    from mcprig.engine.evals.trial import EvalTrial
    from mcprig.engine.spec.app_step import AppStepRunner

_SURVEY_TIME = 5.0
_STEP_FIELDS = WorkbenchStep.__struct_fields__


class ValueNotSaved(Exception):
    """A step needs a value that an earlier step did not get to save."""


class StepRunner:
    def __init__(
        self,
        run: RunContext,
        session: SessionPlan,
        suite: SuiteConfig,
        ticket: SlotHolder,
        services: Services | None,
    ) -> None:
        self._run = run
        self._session = session
        self._suite = suite
        self.folder = Path(suite.file).parent
        self.links = {
            name: ServerSession(run, session, server, ticket) for name, server in suite.servers.items()
        }
        self._only = next(iter(self.links.values()))
        if run.plan.snapshots is SnapshotMode.UPDATE and suite.snapshots not in run.baselines:
            run.baselines[suite.snapshots] = digests_in(Path(suite.snapshots))
        at_start = run.baselines.get(suite.snapshots)
        self.snapshots = Snapshots(suite.snapshots, run.plan.snapshots, run.redactor, at_start)
        self.services = services or Services(self.folder)
        self.sitting: EvalTrial | None = None  # of the test that is running, if it involves a model
        self.viewing: AppStepRunner | None = None  # likewise, if it has an app
        self.mutations: Mutations | None = None  # likewise, with --mutate
        self.saved: JsonObject = {}  # by the file's setup
        # With a recording it is the same in every run, or no request would ever match.
        unique = f"{run.id if run.plan.tape is RecordMode.OFF else ''} {session.id}"
        self.saved[TRIAL_ID] = f"t{sha256(unique.encode()).hexdigest()[:11]}"
        self._timeout = run.plan.limits.timeout or suite.timeout
        self._declared: JsonObject = {}
        for case in session.cases:  # a legacy connection declares its capabilities once, for all its tests
            if isinstance(case, TestCase) and case.script:
                self._declared |= ClientAnswers.scripted(case.script).capabilities("2025-06-18")
            if isinstance(case, TestCase) and case.has_app:
                self._declared |= CAPABILITIES
        if session.entrant and session.entrant.agent in SHOWING:
            self._declared |= CAPABILITIES
        self.answer_with(None)

    def answer_with(self, own: ClientScript | None) -> None:
        """A test's own answers are laid over the file's."""
        script = self._session.script
        given = (
            {field: value for field, value in structs.asdict(own).items() if value not in (None, {})}
            if own
            else {}
        )
        script = fill(structs.replace(script, **given), self._lookup({}))
        for link in self.links.values():
            link.answers = ClientAnswers.scripted(
                structs.replace(script, capabilities=self._declared | script.capabilities)
            )
            if link.current:
                link.current.peer.answers = link.answers

    async def start(self, services: Services, wanted: Sequence[Service], place: Place) -> None:
        for index, service in enumerate(wanted):
            try:
                await services.start(fill(service, self._lookup({})))
            except StepFailure as setback:
                raise setback.at((*place, index)) from None

    async def perform(
        self, steps: Sequence[Step], place: Place, saved: JsonObject, case: TestCase | None = None
    ) -> None:
        for index, step in enumerate(steps):
            self.snapshots.default_name = "-".join(
                map(str, (case.id if case else "file", *place[-1:], index + 1))
            )
            try:
                await self.step(step, saved, case, True, (*place, index))
            except StepFailure as setback:
                raise setback.at((*place, index)) from None

    async def step(
        self, step: Step, saved: JsonObject, case: TestCase | None, has_references: bool, place: Place = ()
    ) -> None:
        if self.sitting and case and any(step is own for own in case.steps):
            return await self._step_with_a_model(self.sitting, step, saved, case, place)
        await self._step(step, saved, case, has_references)
        return None

    async def _step_with_a_model(
        self, sitting: "EvalTrial", step: Step, saved: JsonObject, case: TestCase, place: Place
    ) -> None:
        if step.ask is None:
            sitting.refuse_after_a_skipped_write()
            try:
                observed = await self._step(step, saved, case, True)
            except StepFailure as setback:
                raise sitting.with_its_blame(setback) from None
            if step.expect and step.expect.needs_a_judge:
                sitting.note_result(self._filled(step, saved), observed, place)
            return
        step = self._filled(step, saved)
        step = structs.replace(step, timeout=step.timeout or case.timeout or self._timeout)
        only = step.server or case.server
        links = {only: self.links[only]} if only and only in self.links else self.links
        observed = await sitting.ask(step, links, self.snapshots, place, self._lookup(saved))
        check_and_save(structs.replace(step, expect=UNSET), observed, saved)

    async def _step(
        self, step: Step, saved: JsonObject, case: TestCase | None, has_references: bool
    ) -> Observed:
        is_anonymous = case and case.is_anonymous and any(step is own for own in case.steps)
        own = case.steps if case and self.mutations else ()
        number = next((at for at, each in enumerate(own, 1) if each is step), None)
        if has_references:
            step = self._filled(step, saved)
        timeout = step.timeout or (case and case.timeout) or self._timeout
        if (step.exec is not None or is_anonymous) and self._run.before_a_write:
            await self._run.before_a_write()
        if step.exec is not None:
            observed = await run_command(
                step.exec, self.folder, timeout or self._run.plan.limits.request_seconds
            )
            observed.baselines = self.snapshots
            check_and_save(step, observed, saved)
            return observed
        link = self.links.get(step.server or (case and case.server) or "", self._only)
        if is_anonymous:
            return await run_anonymous_request(
                step, link, self._run.plan.limits, timeout, self.snapshots, saved
            )
        try:
            if self.viewing and (step.app or step.is_gesture):
                return await self.viewing.step(step, link, timeout, saved)
            observed = await run_request(step, link, timeout, self.snapshots, saved)
        except NoAnswer as error:
            if link.current:
                await ProbeContext(link, self._run.plan, self._run.settings[link.name].schemas).recover(
                    link.current, error
                )
            raise
        if self.mutations and case and number and not (step.expect and step.expect.needs_a_judge):
            from mcprig.engine.spec.mutation import try_mutants

            tool = link.catalog.named(ListKind.TOOLS).get(step.call or "", {})
            try_mutants(step, observed, tool, "" if case.is_inline else f"step {number}: ", self.mutations)
        return observed

    def _filled(self, step: Step, saved: JsonObject) -> Step:
        if step.exec is not None:  # split first, so that a saved value stays one word whatever is in it
            step = structs.replace(step, exec=list(words_of(step.exec)))
        own = {name: getattr(step, name) for name in _STEP_FIELDS if hasattr(step, name)}  # not a test's name
        step = structs.replace(step, **fill(own, self._lookup(saved)))
        if step.arguments is not None and not isinstance(step.arguments, dict):
            message, fix = (
                "`with` is not a mapping once its value is filled in",
                "Save an object, or write the mapping out.",
            )
            raise StepFailure.one("expect-save", message, fix, Blame.TEST).at(("with",))
        return step

    async def restore(self) -> None:
        """A new process has lost what the file's setup told the last one."""
        gone = [link for link in self.links.values() if link.is_own_process and not link.is_open]
        for index, step in enumerate(self._suite.setup if gone else ()):
            if step.exec is None and self.links.get(step.server or "", self._only) in gone:
                try:
                    await self.step(step, self.saved, None, has_references=True)
                except StepFailure as setback:
                    raise setback.at(("setup", index)) from None

    async def disconnect(self, patience: float) -> None:
        for link in self.links.values():
            if patience and link.is_open and link.name not in self._run.surveyed:
                self._run.surveyed.add(link.name)
                await self._survey(link)
        await asyncio.gather(*(link.close(patience) for link in self.links.values()))

    async def _survey(self, link: ServerSession) -> None:
        """Learn what there was to test, for the coverage."""
        client = await link.client()
        for kind in (ListKind.TOOLS, ListKind.RESOURCES, ListKind.PROMPTS):
            if client.identity.declares(kind.capability) and not link.catalog.has_listed(kind):
                await client.listing(
                    kind, Intent.COVERAGE, min(_SURVEY_TIME, self._run.plan.limits.request_seconds)
                )

    def _lookup(self, saved: JsonObject) -> Lookup:
        def value_of(name: str) -> Any:
            if name.startswith(ENV):
                variable, given = name.removeprefix(ENV), self._run.variables
                return given[variable] if variable in given else os.environ[variable]
            if name not in saved:
                raise ValueNotSaved(name)
            return saved[name]

        return value_of
