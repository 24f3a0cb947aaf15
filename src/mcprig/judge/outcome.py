"""What judgements add to a trial: its findings, and its verdict."""

from mcprig.core.finding import Blame, Finding, Level, fingerprint
from mcprig.core.results import TrialResult, Verdict
from mcprig.core.text import one_line, quote
from mcprig.core.transcript import JudgeQuestion, Usage
from mcprig.judge.judging import judge
from mcprig.models.chat import ChatModel, ModelError, ModelErrorKind

JUDGE_RULES = ("expect-rubric", "judge-decides", "judge-answers")
_TO_SEE = "Use the agent inspector or chatgpt-emulated, a judge that takes images, and a tool that may run."
_WORST_FIRST = (Verdict.FAILED, Verdict.ERROR, Verdict.INCONCLUSIVE, Verdict.SKIPPED, Verdict.PASSED)
_VERDICTS = {Blame.ENVIRONMENT: Verdict.ERROR, Blame.EVIDENCE: Verdict.INCONCLUSIVE}


async def judge_all(questions: list[JudgeQuestion], model: ChatModel, case: str) -> list[Finding]:
    """Each question gets one more judgement."""
    findings = []
    for question in questions:
        try:
            question.judgements.append(await judge(question, model))
            findings += _findings_of(question, case)
        except ModelError as failure:
            findings += _findings_of(question, case, failure)
    return findings


def note_scores(result: TrialResult, questions: list[JudgeQuestion]) -> None:
    latest = [question.judgements[-1] for question in questions if question.judgements]
    result.judge_usage = Usage.of(each.usage for each in latest)
    result.score = min((each.score for each in latest if each.score is not None), default=None)


def _findings_of(question: JudgeQuestion, case: str, failure: ModelError | None = None) -> list[Finding]:
    """From its latest judgement, or from the failure to get one."""

    def finding(rule: str, blame: Blame, message: str, fix: str, cause: str = "") -> Finding:
        return Finding(
            rule=rule,
            level=Level.ERROR,
            blame=blame,
            subject=question.subject,
            message=message,
            fix=fix,
            line=question.line,
            fingerprint=fingerprint(rule, str(failure) if failure else f"{case}{question.line}{cause}"),
        )

    if failure:
        blame = Blame.EVIDENCE if failure.trouble is ModelErrorKind.STALE else Blame.ENVIRONMENT
        return [finding("judge-answers", blame, f"the judge could not be asked: {failure}", failure.fix)]
    judgement = question.judgements[-1]
    if judgement.unusable:
        fix = "Judge it again with a stronger model: mcprig regrade --judge MODEL."
        return [
            finding(
                "judge-decides", Blame.EVIDENCE, f"the judge's reply is no verdict: {judgement.unusable}", fix
            )
        ]
    findings = []
    for score in judgement.scores:
        why = one_line(score.explanation, 400)
        is_ui = any(each.name == score.name and each.is_about_the_ui for each in question.criteria)
        if score.score is None:
            fix = "Word the criterion so that the conversation can show it, or check it with a step."
            fix = _TO_SEE if is_ui and not judgement.seen else fix
            findings.append(
                finding(
                    "judge-decides",
                    Blame.EVIDENCE,
                    f"the record cannot show {score.name}: {why}",
                    fix,
                    score.name,
                )
            )
        elif not score.passed:
            message = (
                f"{score.name} scored {score.score:g}, under {score.threshold:g}: {why} Evidence: "
                f"{quote(score.evidence, 300)}"
            )
            blame = (
                Blame.SERVER
                if question.is_about_a_result or judgement.concerns or (is_ui and question.has_app)
                else Blame.AGENT
            )
            fix = "Read the trial with `mcprig show`. If the answer is right, reword the rubric."
            findings.append(finding("expect-rubric", blame, message, fix, score.name))
    return findings


def with_judgements(
    verdict: Verdict, reason: str | None, findings: list[Finding]
) -> tuple[Verdict, str | None]:
    """A trial passes only if its assertions and its judge both say so."""
    judged = [
        (_VERDICTS.get(each.blame, Verdict.SKIPPED if each.suppressed else Verdict.FAILED), each.message)
        for each in findings
    ]
    outcomes: list[tuple[Verdict, str | None]] = [(verdict, reason), *judged]
    return min(outcomes, key=lambda outcome: _WORST_FIRST.index(outcome[0]))
