"""Has the judge score a trial's questions, and lets the scores bear on its verdict."""

from collections.abc import Callable

from mcprig.core.finding import Finding
from mcprig.core.results import TrialResult, Verdict
from mcprig.core.settings import RunSettings
from mcprig.core.transcript import Evaluation
from mcprig.engine.verdicts import Decision, decide, worst
from mcprig.judge.outcome import judge_all, record_scores
from mcprig.models.chat import ChatModel

Finalize = Callable[[list[Finding]], list[Finding]]


async def judge_trial(
    result: TrialResult, evaluation: Evaluation, judge: ChatModel, settings: RunSettings, finalize: Finalize
) -> list[Finding]:
    """Returns the judge's findings. A trial passes only if its assertions and its judge both say so."""
    calls = evaluation.transcript.calls if evaluation.transcript else []
    made_up = {use.name for use in calls if use.is_made_up}
    findings = finalize(await judge_all(evaluation.questions, judge, result.case, made_up))
    unjudged = Decision(Verdict(evaluation.unjudged_verdict), evaluation.unjudged_reason)
    decision = worst([unjudged, decide(findings, settings)])
    if decision is not unjudged or result.verdict is not unjudged.verdict:
        result.verdict, result.reason, _ = decision
    record_scores(result, evaluation.questions)
    evaluation.awaits_the_judge = False
    return findings
