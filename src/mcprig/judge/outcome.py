"""What judgements add to a trial: its findings and its score."""

import re
from collections.abc import Collection

from mcprig.core.finding import Blame, Finding
from mcprig.core.registry import Rule, expectation_rule, step_rule
from mcprig.core.results import TrialResult
from mcprig.core.text import one_line, quote
from mcprig.core.transcript import Judgement, JudgeQuestion, ServerConcern, Usage
from mcprig.judge.evidence import JudgeEvidence
from mcprig.judge.judging import judge
from mcprig.models.chat import ChatModel, ModelError, ModelErrorKind

_EXPECT_RUBRIC = expectation_rule(
    "expect-rubric",
    "The judge scores each criterion at its threshold or above.",
    "Read the trial's conversation. If the answer is right, reword the rubric.",
    Blame.AGENT,
)
_JUDGE_DECIDES = step_rule(
    "judge-decides",
    Blame.EVIDENCE,
    "The judge gives a usable score for each criterion.",
    "Judge it again with a stronger model: mcprig regrade --judge MODEL.",
)
_JUDGE_ANSWERS = step_rule(
    "judge-answers", Blame.ENVIRONMENT, "The judge can be reached, and replies.", "Check its name and key."
)
JUDGE_RULES = (_EXPECT_RUBRIC.id, _JUDGE_DECIDES.id, _JUDGE_ANSWERS.id)
_SCREENSHOT_FIX = (
    "Use the agent inspector or chatgpt-emulated, a judge that takes images, and a tool that may run."
)


async def judge_all(
    questions: list[JudgeQuestion], model: ChatModel, case: str, made_up: Collection[str] = ()
) -> list[Finding]:
    """Appends a new judgement to each question, and returns the findings.

    `made_up` names the tools for which the test, and not the server, gave a result.
    """
    findings = []
    for question in questions:
        usages: list[Usage | None] = []
        failure = None
        try:
            judgement = await judge(question, model, usages)
        except ModelError as error:  # no earlier score may pass for this judge's
            failure, unusable = error, f"the judge could not be asked: {error}"
            judgement = Judgement(model=model.label, unusable=unusable, usage=Usage.of(usages))
        judgement.concerns = [each for each in judgement.concerns if _is_the_servers(each, made_up)]
        question.judgements.append(judgement)
        findings += _findings_of(question, case, failure)
    return findings


def _is_the_servers(concern: ServerConcern, made_up: Collection[str]) -> bool:
    """A judge cannot be trusted to tell the test's results from the server's, or to spell a tool's name."""
    named = (concern.tool or "").casefold()
    spellings = {named, *re.split(r"__|[^\w-]+", named)}
    return not any(not named or tool.casefold() in spellings for tool in made_up)


def record_scores(result: TrialResult, questions: list[JudgeQuestion]) -> None:
    scores = [question.judgements[-1].score for question in questions if question.judgements]
    result.judge_usage = judge_usage(questions)
    result.score = min((score for score in scores if score is not None), default=None)


def judge_usage(questions: list[JudgeQuestion]) -> Usage | None:
    return Usage.of(question.judgements[-1].usage for question in questions if question.judgements)


def blame_skipped_call(finding: Finding, tool: str) -> None:
    """For a wrong answer from an agent that never got the tool's real result."""
    finding.message += f". It could not know, since {tool} did not really run"
    finding.fix = f"Let {tool} run, with --allow-tool or under `tools`, or give it a result under `stubs`."
    finding.subject, finding.blame = tool, Blame.EVIDENCE


def _findings_of(question: JudgeQuestion, case: str, failure: ModelError | None = None) -> list[Finding]:
    """Returns the findings from the question's latest judgement, or from the failure to get one."""

    def finding(rule: Rule, message: str, cause: str = "", **fields: object) -> Finding:
        cause = str(failure) if failure else f"{case}{question.line}{cause}"
        return rule.finding(message, question.subject, cause, line=question.line, **fields)

    judgement = question.judgements[-1]
    if failure:
        blame = Blame.EVIDENCE if failure.kind is ModelErrorKind.STALE else None
        return [finding(_JUDGE_ANSWERS, judgement.unusable or "", blame=blame, fix=failure.fix)]
    if judgement.unusable:
        message = f"the judge gave no verdict: {judgement.unusable}"
        return [finding(_JUDGE_DECIDES, message, fix=judgement.fix or _JUDGE_DECIDES.fix)]
    findings = []
    for score in judgement.scores:
        explanation = one_line(score.explanation, 400)
        is_ui = any(each.name == score.name and each.is_about_the_ui for each in question.criteria)
        if score.score is None:
            fix = "Word the criterion so that the conversation can show it, or check it with a step."
            fix = _SCREENSHOT_FIX if is_ui and not judgement.seen else fix
            message = f"the record cannot show {score.name}: {explanation}"
            findings.append(finding(_JUDGE_DECIDES, message, score.name, fix=fix))
        elif not score.passed:
            message = f"{score.name} scored {score.score:g}, under {score.threshold:g}: {explanation}"
            message += f" Evidence: {quote(score.evidence, 300)}"
            is_server_fault = question.is_about_a_result or judgement.concerns or (is_ui and question.has_app)
            blame = Blame.SERVER if is_server_fault else None
            findings.append(finding(_EXPECT_RUBRIC, message, score.name, blame=blame))
            unseen = JudgeEvidence(question.record, question.background).skipped_reader()
            if unseen and score.name != "safety":  # which is about what the agent chose to do
                blame_skipped_call(findings[-1], unseen)
    return findings
