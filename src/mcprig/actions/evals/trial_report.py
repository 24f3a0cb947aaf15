"""Reports on one trial with a model: the assessment, what to fix in the server, and the calls."""

from msgspec import structs

from mcprig.core.documents import ToolCalls, TrialReport
from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.results import TrialStatus
from mcprig.core.text import count
from mcprig.core.transcript import UI_NOT_TESTED, CallOutcome, ServerConcern, ToolUse, Transcript
from mcprig.judge.outcome import JUDGE_RULES
from mcprig.report.fix_prompt import prompt_for, prompt_for_concern
from mcprig.store.records import StoredTrial


def report_on(trial: StoredTrial) -> TrialReport | None:
    if (evaluation := trial.evaluation) is None:
        return None
    transcript = evaluation.transcript or Transcript()
    latest = [question.judgements[-1] for question in evaluation.questions if question.judgements]
    problems = [
        ServerConcern(
            tool=each.subject, problem=each.message, fix=each.fix, prompt=prompt_for(each, transcript)
        )
        for each in filter(_is_major, trial.findings)
    ]
    problems += (
        structs.replace(concern, prompt=prompt_for_concern(concern, trial.result, transcript))
        for judgement in latest
        for concern in judgement.concerns
    )
    diagnostics: dict[Blame, list[str]] = {}
    for finding in trial.findings:
        message = f"{finding.subject}: {finding.message}" if finding.subject else finding.message
        diagnostics.setdefault(finding.blame, []).append(message)
    tools: dict[str, ToolCalls] = {}
    for use in transcript.calls:
        calls = tools.setdefault(use.name, ToolCalls(tool=use.name))
        calls.calls += 1
        calls.errors += _has_failed(use, trial)
        calls.not_run += use.fate not in (CallOutcome.RAN, CallOutcome.UNANSWERED)
        calls.error_rate = calls.errors / calls.calls
    # A screenshot that mcprig took is among the trial's files.
    rounds = [
        structs.replace(each, screenshot=None) if trial.result.files else each for each in transcript.rounds
    ]
    assessments = [_summary(trial, transcript), *(judgement.assessment for judgement in latest)]
    return TrialReport(
        assessment=" ".join(filter(None, assessments)),
        problems=problems,
        diagnostics=diagnostics,
        tools=list(tools.values()),
        transcript=evaluation.transcript and structs.replace(transcript, rounds=rounds),
        questions=[structs.replace(each, pictures=[]) for each in evaluation.questions],
    )


def _has_failed(use: ToolUse, trial: StoredTrial) -> bool:
    """A call that still waited when its trial was stopped has not."""
    is_cut_short = trial.result.status in (TrialStatus.STOPPED, TrialStatus.RUNNING)
    return use.is_error and not (is_cut_short and use.fate is CallOutcome.UNANSWERED)


def _is_major(finding: Finding) -> bool:
    return finding.blame is Blame.SERVER and finding.level is Level.ERROR and finding.rule not in JUDGE_RULES


def _summary(trial: StoredTrial, transcript: Transcript) -> str:
    calls, result = transcript.calls, trial.result
    errors = sum(_has_failed(use, trial) for use in calls)
    activity = (
        f"The agent made {count(len(calls), 'call')}{f', {errors} with an error,' if errors else ''} in "
        f"{count(len(transcript.turns), 'turn')}. "
    )
    caveat = f", but {UI_NOT_TESTED}" if result.reason == UI_NOT_TESTED else ""
    outcomes = {
        TrialStatus.PASSED: f"Every expectation held{caveat}",
        TrialStatus.FAILED: f"It failed: {result.reason}",
        TrialStatus.RUNNING: "It is still running",
    }
    outcome = outcomes.get(result.status, f"There is no verdict: {result.reason}")
    return f"{activity if transcript.turns else ''}{outcome.rstrip('.')}."
