"""What judgements add to a trial: its findings and its score."""

from mcprig.core.finding import Blame, Finding
from mcprig.core.registry import Rule, expectation_rule, step_rule
from mcprig.core.results import TrialResult
from mcprig.core.text import one_line, quote
from mcprig.core.transcript import JudgeQuestion, Usage
from mcprig.judge.evidence import JudgeEvidence
from mcprig.judge.judging import judge
from mcprig.models.chat import ChatModel, ModelError, ModelErrorKind

_EXPECT_RUBRIC = expectation_rule(
    "expect-rubric",
    "The judge scores each criterion at its threshold or above.",
    "Read the trial with `mcprig show`. If the answer is right, reword the rubric.",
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


async def judge_all(questions: list[JudgeQuestion], model: ChatModel, case: str) -> list[Finding]:
    """Appends a new judgement to each question, and returns the findings."""
    findings = []
    for question in questions:
        try:
            question.judgements.append(await judge(question, model))
            findings += _findings_of(question, case)
        except ModelError as failure:
            findings += _findings_of(question, case, failure)
    return findings


def record_scores(result: TrialResult, questions: list[JudgeQuestion]) -> None:
    latest = [question.judgements[-1] for question in questions if question.judgements]
    result.judge_usage = Usage.of(each.usage for each in latest)
    result.score = min((each.score for each in latest if each.score is not None), default=None)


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

    if failure:
        blame = Blame.EVIDENCE if failure.kind is ModelErrorKind.STALE else None
        message = f"the judge could not be asked: {failure}"
        return [finding(_JUDGE_ANSWERS, message, blame=blame, fix=failure.fix)]
    judgement = question.judgements[-1]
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
