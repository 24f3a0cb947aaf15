"""Runs the `check` and `catalog` cases of one spec file, between its setup and its teardown."""

import asyncio
from functools import partial
from pathlib import Path
from time import monotonic

from msgspec import structs

from mcprig.actions.gate.catalog import CatalogGate
from mcprig.actions.gate.check import check_server, under_flags
from mcprig.actions.gate.inner_run import InnerRun
from mcprig.actions.gate.outcome import GateOutcome
from mcprig.core.errors import UsageError
from mcprig.core.events import TrialFinished, TrialStarted
from mcprig.core.gate import CatalogEntry, CheckEntry
from mcprig.core.plan import SessionPlan, SnapshotMode, TestCase
from mcprig.core.results import BAILED, KILLED, STOPPED, Verdict
from mcprig.core.secrets import redacted
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server
from mcprig.engine import RunContext
from mcprig.engine.failures import StepFailure
from mcprig.engine.findings import merge
from mcprig.engine.reproduce import command_for_test
from mcprig.engine.scheduling import Slot
from mcprig.engine.spec.case_runner import SERVER_DOWN, CaseRunner
from mcprig.engine.spec.results import TestAttempt, TrialResultBuilder
from mcprig.engine.spec.services import Services
from mcprig.engine.spec.step_runner import StepRunner
from mcprig.engine.verdicts import Decision, worst
from mcprig.planning.spec_flag import NamedSpec
from mcprig.rules.steps import SERVER_USABLE
from mcprig.specs.spec import Spec
from mcprig.system import shell

_BAILS = (Verdict.FAILED, Verdict.ERROR)


class GateRunner:
    def __init__(self, run: RunContext, plan: SessionPlan, spec: Spec) -> None:
        self._run, self._plan, self._spec, self._slot = run, plan, spec, Slot()
        self._steps = steps = StepRunner(run, plan, self._slot)
        self._fixtures = CaseRunner(plan, steps, Services(steps.folder))
        self._results = TrialResultBuilder(run, plan, steps.sessions.values())
        self._down: set[str | None] = set()

    async def run(self) -> None:
        run, results, cases = self._run, self._results, self._plan.tests
        last = next((case for case in reversed(cases) if not case.skip), None)
        try:
            await run.concurrency.acquire(self._slot)
            for case in cases:
                if case.skip or run.has_bailed:
                    run.emit(results.not_run(case, Verdict.SKIPPED, BAILED))
                elif blocker := self._blocker_of(case):
                    run.emit(results.not_run(case, Verdict.ERROR, f"not run, because {blocker}"))
                else:
                    finished = await self._run_case(case)
                    try:
                        if case is last:
                            await self._tear_down_after(case, finished)
                    finally:
                        run.emit(finished)
                    run.has_bailed |= run.plan.bail and finished.result.verdict in _BAILS
        finally:
            await self._fixtures.tear_down_file(None)
            run.concurrency.release(self._slot)

    async def _tear_down_after(self, case: TestCase, finished: TrialFinished) -> None:
        await self._fixtures.tear_down_file(attempt := TestAttempt(case))
        if attempt.errors:
            failed, result = self._results.build(attempt), finished.result
            finished.findings += failed.findings
            result.verdict, result.reason, _ = worst(
                Decision(each.verdict, each.reason) for each in (result, failed.result)
            )

    async def _set_up(self, attempt: TestAttempt) -> bool:
        """The process that got the setup's requests ends, since it may hold a port or a lock."""
        if not self._fixtures.is_set_up and await self._fixtures.set_up_file(attempt):
            for session in self._steps.sessions.values():
                await session.close(self._plan.exit_grace)
        self._results.collect(attempt)
        if not attempt.errors:
            self._steps.require_usable([attempt.case.server] if attempt.case.server else self._steps.sessions)
        return not attempt.errors

    def _blocker_of(self, case: TestCase) -> str | None:
        is_down = self._results.server_of(case) in self._down
        return self._fixtures.blocker or (SERVER_DOWN if is_down else None)

    async def _run_case(self, case: TestCase) -> TrialFinished:
        run, attempt, name = self._run, TestAttempt(case), self._results.server_of(case) or ""
        run.emit(TrialStarted(self._plan.id, case.name))
        inner, began = InnerRun(self._plan.id, case.name, name, run.redactor, run.emit), monotonic()
        finish = partial(self._finished, case, inner, began)
        run.under_way[self._plan.id] = lambda: finish(GateOutcome(Verdict.ERROR, KILLED, []))
        outcome = None
        try:
            if await self._set_up(attempt):
                work = asyncio.ensure_future(self._attempt(case, name, inner))
                has_ended = await run.cancellations.run_cancellable(self._plan.case_id(case.id), work)
                outcome = work.result() if has_ended else self._stopped(inner)
        except StepFailure as failure:
            attempt.errors.append((failure, "setup"))
            self._down.add(name)
        except UsageError as error:
            attempt.errors.append((StepFailure.of(SERVER_USABLE, str(error)), "setup"))
        except asyncio.CancelledError:
            run.emit(finish(self._stopped(inner)))
            raise
        finally:
            del run.under_way[self._plan.id]
        self._fixtures.blame_stopped_service(attempt)
        if outcome is None or attempt.errors:
            return self._results.build(attempt)
        self._results.grade(attempt)  # what the setup's requests show is for the tests to report
        if outcome.is_server_down:
            self._down.add(name)
        return finish(outcome)

    async def _attempt(self, case: TestCase, name: str, inner: InnerRun) -> GateOutcome:
        run, entry = self._run, case.gate
        # The inner run does not know its server's name, so it gets only the entries of that server.
        baseline = frozenset((*each[:3], None) for each in run.settings.baseline if each[3] == name)
        flags = structs.replace(run.settings, baseline=baseline, min_coverage=None)
        if isinstance(entry, CheckEntry):
            flags = under_flags(entry, flags)
        else:  # a run at an older revision would seem to have lost the newer ones
            flags = structs.replace(flags, protocol=None)
        server, settings = self._as_with_the_spec_flag(case, run.servers[name], flags)
        command = command_for_test(run.plan, self._plan, self._plan.case_id(case.id))
        if isinstance(entry, CatalogEntry):
            gate = CatalogGate(entry, settings, inner, command)
            is_new = run.plan.writes_catalogs and not Path(entry.file).exists()
            return await gate.run(server, updates=is_new or run.plan.snapshots is SnapshotMode.UPDATE)
        assert entry is not None
        if run.before_write and settings.tools.allows_writing:
            await run.before_write()
        outcome = await check_server(entry, server, settings, inner)
        for finding in outcome.findings if self._spec.suite.setup else ():  # which `--spec` does not run
            finding.reproduce = command
        return outcome

    def _as_with_the_spec_flag(
        self, case: TestCase, server: Server, flags: RunSettings
    ) -> tuple[Server, RunSettings]:
        """So that the command in a finding does just what the gate did."""
        spec, run = self._spec, self._run
        own = case.server if len(spec.servers) > 1 else None
        named = NamedSpec(spec.suite.file, own, flags.upstream.mode, run.variables, spec)
        words = shell.join(["--spec", spec.suite.file, *(("--server", own) if own else ())])
        server = structs.replace(
            server, words=f"{words} {run.plan.rerun_words}".rstrip(), era=None, revision=None
        )
        return server, named.settings(flags)

    def _stopped(self, inner: InnerRun) -> GateOutcome:
        """What had failed before the stop stands."""
        if inner.failure:
            return GateOutcome(Verdict.FAILED, inner.failure, merge(inner.findings))
        return GateOutcome(Verdict.ERROR, STOPPED, merge(inner.findings))

    def _finished(self, case: TestCase, inner: InnerRun, began: float, outcome: GateOutcome) -> TrialFinished:
        finished = self._results.not_run(case, outcome.verdict, outcome.reason or "")
        result, redactor = finished.result, self._run.redactor.for_reports
        result.duration_ms = round((monotonic() - began) * 1000, 3)
        result.notes = tuple(map(redactor.text, outcome.notes))
        result.changes = outcome.changes and redacted(outcome.changes, redactor)
        place = {"trials": [result.id], "file": result.file, "line": result.line, "server": result.server}
        finished.findings = [structs.replace(finding, **place) for finding in outcome.findings]
        finished.evidence = inner.evidence()
        return finished
