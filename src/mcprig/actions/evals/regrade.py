"""Judges a stored run again, with no agent and no server. The old run stays as it is."""

import asyncio
import time
from functools import cache
from pathlib import Path

from msgspec import structs

from mcprig.actions.history import load_run, report_of
from mcprig.actions.stored_run import store_copy
from mcprig.core.errors import UsageError
from mcprig.core.evals import NO_MODEL, EvalOptions, ModelEntry
from mcprig.core.events import Listener, TrialFinished, TrialStarted
from mcprig.core.finding import Finding
from mcprig.core.results import Report, RunState, TrialStatus, Verdict
from mcprig.core.secrets import Redactor, redacted
from mcprig.core.settings import RunSettings
from mcprig.core.transcript import Usage
from mcprig.engine.aggregation import complete_report
from mcprig.engine.context import new_run_id
from mcprig.engine.evals.judging import judge_trial
from mcprig.engine.findings import finalize
from mcprig.engine.scheduling import run_in_pool
from mcprig.judge.outcome import JUDGE_RULES
from mcprig.models.chat import ChatModel
from mcprig.planning.models import ModelSelection
from mcprig.specs.discover import read_spec
from mcprig.store.records import StoredTrial
from mcprig.system import shell


class Regrader:
    def __init__(self, name: str | None, options: EvalOptions, only: str | None = None) -> None:
        """`only` is the id of one trial."""
        self._run = run = load_run(name)
        if run.header.is_running:
            raise UsageError(f"the run {run.header.id} is still going on. Let it end, or stop it.")
        self._options = options
        self._id, self.label = new_run_id(), run.header.label
        with_rubric = [
            trial for trial in run.trials if _has_rubric(trial) and only in (None, trial.result.id)
        ]
        if not with_rubric:
            raise UsageError(f"the run {run.header.id} has no trial with a rubric or criteria to judge")
        self._trials = [trial for trial in with_rubric if not _obstacle(trial)]
        if not self._trials:
            first = with_rubric[0]
            problem = f"{first.result.name} {_obstacle(first)}"
            raise UsageError(f"no trial of the run {run.header.id} can be judged again: {problem}")
        selection, models_in = ModelSelection(options), cache(self._models_in)
        self._judges = {}
        for trial in self._trials:
            stored = trial.evaluation.judge if trial.evaluation else None
            judge = options.judge or (None if stored == NO_MODEL else stored)
            self._judges[trial.result.id] = selection.add(judge, models_in(trial.result.file))
        self._model_pool = selection.model_pool()

    async def regrade(self, listener: Listener, stop: asyncio.Event | None = None) -> Report:
        started = time.monotonic()
        for trial in self._run.trials:  # the old run has paid for these
            trial.result.spent = Usage(cost=0.0) if trial.result.agent or trial.result.charged else None

        async def regrade_trial(trial: StoredTrial) -> None:
            listener(TrialStarted(trial.session, trial.result.name))
            await self._judge_again(trial, self._model_pool.models[self._judges[trial.result.id]])
            listener(TrialFinished(trial.session, trial.result, trial.findings, []))

        try:
            finished = await run_in_pool(self._trials, regrade_trial, self._options.concurrency, stop)
        finally:
            await self._model_pool.close()
        old = report_of(self._run)
        report = structs.replace(
            old,
            run=self._id,
            duration_ms=round((time.monotonic() - started) * 1000, 1),
            interrupted=not finished,
            state=old.state if finished else RunState.STOPPED,
            min_pass=self._options.min_pass or old.min_pass,
            regrades=old.run,
            notes=[],
        )
        complete_report(report, old.results, old.findings)
        store_copy(self._run, report)
        return report

    def _models_in(self, file: str | None) -> dict[str, ModelEntry]:
        """The history holds a model's name, and never its address or its key."""
        path = Path(self._run.header.folder, file or "")
        return read_spec(path).models if path.is_file() else {}

    async def _judge_again(self, trial: StoredTrial, model: ChatModel) -> None:
        result, evaluation = trial.result, trial.evaluation
        assert evaluation is not None
        if (threshold := self._options.threshold) is not None:
            for question in evaluation.questions:
                question.criteria = [
                    criterion
                    if criterion.has_own_threshold
                    else structs.replace(criterion, threshold=threshold)
                    for criterion in question.criteria
                ]

        accepted = {finding.fingerprint for finding in trial.findings if finding.suppressed}

        def tie_to_trial(findings: list[Finding]) -> list[Finding]:
            for finding in (findings := finalize(findings, Redactor({}), RunSettings())):
                finding.trials, finding.file = [result.id], result.file
                finding.reproduce = shell.join(
                    ["mcprig", "regrade", self._run.header.id, *self._options.flags()]
                )
                finding.suppressed = finding.fingerprint in accepted
            return findings

        earlier = result.verdict
        judged = await judge_trial(result, evaluation, model, RunSettings(), tie_to_trial)
        evaluation.judge, result.earlier_verdict = model.label, earlier
        evaluation.questions = [redacted(each, Redactor({})) for each in evaluation.questions]
        result.spent, result.judged_again_in = result.judge_usage or result.spent, self._id
        trial.findings = [finding for finding in trial.findings if finding.rule not in JUDGE_RULES] + judged


def _has_rubric(trial: StoredTrial) -> bool:
    return bool(trial.evaluation and trial.evaluation.questions)


def _obstacle(trial: StoredTrial) -> str | None:
    """Why a new judgement could not decide the trial."""
    is_excused = (trial.result.reason or "").startswith("expected failure")
    if is_excused or any(each.rule == "expect-failure" for each in trial.findings):
        return "is expected to fail (xfail), which only `mcprig run` decides"
    if trial.evaluation and trial.evaluation.unjudged_verdict == Verdict.ERROR:
        is_stopped = trial.result.status is TrialStatus.STOPPED
        return "was stopped before its end" if is_stopped else "ended in an error before its judge was asked"
    return None
