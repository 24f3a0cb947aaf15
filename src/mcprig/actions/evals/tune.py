"""Looks for descriptions with which models do better, and offers only those that prove it on unseen tests."""

import asyncio
from collections.abc import Collection

from msgspec import structs

from mcprig.actions.evals.adviser import describe_model_error
from mcprig.actions.listeners import on_each_trial
from mcprig.actions.run import PreparedRun
from mcprig.actions.stored_run import execute_and_store
from mcprig.advice.catalog import Tools
from mcprig.advice.tuning import Candidate, TestPerformance, describe_failure, propose, rewrites_in, split
from mcprig.changes.pairing import faults_by_case, pair
from mcprig.core.catalog import ListKind
from mcprig.core.errors import UsageError
from mcprig.core.eval_documents import TuningResult
from mcprig.core.evals import MANUAL
from mcprig.core.events import Listener, TrialFinished
from mcprig.core.evidence import Listing
from mcprig.core.finding import is_fault
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.plan import SessionPlan
from mcprig.core.results import TrialResult, Verdict
from mcprig.core.scores import Grid
from mcprig.core.secrets import redactor_for
from mcprig.core.statistics import MIN_CHANGED_TESTS
from mcprig.core.text import count
from mcprig.core.transcript import Usage
from mcprig.engine import RunContext
from mcprig.engine.scheduling import run_until_stopped
from mcprig.models.chat import ModelError
from mcprig.models.structured import UnusableReply

_MAX_UNDECIDED_SHARE = 0.2  # of a run's trials


class _Undecided(Exception):
    pass


class Tuner:
    def __init__(self, prepared: PreparedRun, proposer: str | None, candidates: int) -> None:
        self._prepared = prepared
        self._sessions = [session for session in prepared.plan.sessions if session.variant]
        variant = next((session.variant for session in self._sessions), None)
        if prepared.models is None or variant is None:
            raise UsageError("there is no `ask:` test to tune on. `mcprig suggest` writes some.")
        if any(session.variant and session.variant.agent == MANUAL for session in self._sessions):
            raise UsageError("`tune` cannot use the agent `manual`. Name another with --agents.")
        known = {name: entry for spec in prepared.specs.values() for name, entry in spec.models.items()}
        label = prepared.models.add(proposer, known) if proposer else variant.model
        self._model_pool = prepared.models.model_pool()
        self._proposer = self._model_pool.models[label]
        self._attempts = candidates
        self._tools: Tools = {}
        self._expected_tools: dict[str, str] = {}
        self._failures: dict[str, JsonObject] = {}  # one for each case, with the server's own descriptions
        self._spent: list[Usage | None] = []
        self._tuning = TuningResult(
            verdict=Verdict.INCONCLUSIVE, outcome="undecided", reason="It was interrupted."
        )

    async def tune(self, listener: Listener, stop: asyncio.Event | None = None) -> TuningResult:
        self._listener, self._stop, tuning = listener, stop or asyncio.Event(), self._tuning
        try:
            tuning.outcome, tuning.reason = await self._search()
        except _Undecided as undecided:
            tuning.reason = str(undecided)
        except ModelError as failure:
            tuning.reason = describe_model_error(self._proposer.label, failure)
        finally:
            await self._model_pool.close()
        if tuning.outcome not in ("undecided", "too-few-tests"):
            tuning.verdict = Verdict.PASSED
        tuning.usage, tuning.interrupted = Usage.of(self._spent), self._stop.is_set()
        return tuning

    async def _search(self) -> tuple[str, str]:
        tuning, minimum = self._tuning, MIN_CHANGED_TESTS + 1
        too_few = (
            f"It takes {minimum} that fail: one to learn from, and {MIN_CHANGED_TESTS} held out to rule out "
            "chance."
        )
        cases = set(map(_case_of, self._sessions))
        if len(cases) < minimum:
            verb = "is" if len(cases) == 1 else "are"
            return "too-few-tests", f"There {verb} only {count(len(cases), 'test')}. {too_few}"
        baseline = await self._run(cases, {})
        if not any(result.verdict is Verdict.FAILED for result in baseline):
            return "nothing-failed", "No trial failed, so there is nothing to learn from."
        if len(self._failures) < minimum:
            return "too-few-tests", f"The model failed only {count(len(self._failures), 'test')}. {too_few}"
        performances = {
            case: TestPerformance(case in self._failures, tools)
            for case, tools in self._expected_tools.items()
        }
        tuning.choosing, tuning.held_out = split(performances, self._prepared.plan.seed)
        choosing = Grid(each for each in baseline if each.case in tuning.choosing)
        if (best := await self._choose(choosing)) is None:
            return "nothing-helped", "No rewrite did better than the server's own descriptions."
        # The first run chose the split, so its bad luck would count as a gain. These two are both new.
        before, after = await self._run(tuning.held_out, {}), await self._run(tuning.held_out, best)
        tuning.confirmation = pair(Grid(before), Grid(after))
        if tuning.confirmation.outcome != "better":
            return "nothing-helped", "The best rewrite did not prove itself on the tests that were held out."
        tuning.rewrites = list(rewrites_in(best, self._tools))
        chosen = max(tuning.candidates, key=lambda each: (each.new_rate or 0) - (each.old_rate or 0))
        changed = (*chosen.changed, *tuning.confirmation.changed)
        tuning.worsened = [test.name for test in changed if test.has_fallen]
        return (
            "improved",
            "Check that the new words are true, and put them in the server. It has not been changed.",
        )

    async def _choose(self, baseline: Grid) -> Candidate | None:
        tuning, best, best_gain = self._tuning, None, 0.0
        failures = [self._failures[case] for case in tuning.choosing if case in self._failures]
        tried: list[Candidate] = []
        unusable = None
        for _ in range(self._attempts):
            proposal = asyncio.create_task(propose(self._tools, failures, tried, self._proposer, self._spent))
            try:
                if not await run_until_stopped([proposal], self._stop):
                    raise _Undecided("It was interrupted.")
            except UnusableReply as error:
                unusable = error
                continue
            if (candidate := proposal.result()) in tried:
                continue
            tried.append(candidate)
            rerun = await self._run(tuning.choosing, candidate)
            tuning.candidates.append(pairing := pair(baseline, Grid(rerun)))
            if (gain := (pairing.new_rate or 0) - (pairing.old_rate or 0)) > best_gain:
                best, best_gain = candidate, gain
            if pairing.new_rate == 1:
                break
        if unusable and not tried:
            raise _Undecided(describe_model_error(self._proposer.label, unusable))
        return best

    async def _run(self, cases: Collection[str], candidate: Candidate) -> list[TrialResult]:
        prepared, is_first = self._prepared, not self._tuning.runs
        sessions = (_with_descriptions(each, candidate) for each in self._sessions if _case_of(each) in cases)
        plan = structs.replace(prepared.plan, sessions=tuple(sessions), command="tune")
        run = RunContext(plan, prepared.servers, self._stop, models=self._model_pool)
        listener = on_each_trial(self._learn, self._listener) if is_first else self._listener
        label = f"{prepared.label}, with rewritten descriptions" if candidate else prepared.label
        report = await execute_and_store(run, label, listener, is_experiment=bool(candidate))
        self._tuning.runs.append(report.run)
        self._spent.append(report.usage)
        undecided = [each for each in report.results if each.verdict in (Verdict.ERROR, Verdict.INCONCLUSIVE)]
        if report.interrupted:
            raise _Undecided("It was interrupted.")
        if len(undecided) > _MAX_UNDECIDED_SHARE * len(report.results):
            raise _Undecided(f"{count(len(undecided), 'trial')} had no verdict: {undecided[0].reason}")
        faults = list(faults_by_case(report.results, report.findings).values())
        if len(faults) > _MAX_UNDECIDED_SHARE * len(cases):
            raise _Undecided(
                f"{count(len(faults), 'test')} failed in a way that no description mends: {faults[0]}"
            )
        return report.results

    def _learn(self, trial: TrialFinished) -> None:
        result, evaluation = trial.result, trial.evaluation
        for record in trial.evidence:
            if isinstance(record, Listing) and record.kind is ListKind.TOOLS:
                unseen = [tool for tool in record.items if ListKind.TOOLS.name_of(tool) not in self._tools]
                shown = redactor_for(self._prepared.servers.values()).data(unseen) if unseen else []
                self._tools |= {ListKind.TOOLS.name_of(tool): tool for tool in shown}
        if evaluation:
            self._expected_tools[result.case] = " ".join(evaluation.expected_tools)
            is_mendable = result.verdict is Verdict.FAILED and not any(map(is_fault, trial.findings))
            if is_mendable and evaluation.transcript:
                self._failures.setdefault(result.case, describe_failure(evaluation, result.reason))


def _case_of(session: SessionPlan) -> str:
    return session.id.removesuffix(f" [{session.variant}]")


def _with_descriptions(session: SessionPlan, candidate: Candidate) -> SessionPlan:
    (case,) = session.tests
    assert case.overrides is not None
    kept = {
        name: overlay
        for name, overlay in case.overrides.overlays.items()
        if name.rpartition("/")[2] not in candidate
    }
    overrides = structs.replace(case.overrides, overlays=kept | candidate)
    return structs.replace(session, cases=(structs.replace(case, overrides=overrides),))
