"""A model's judgement of an answer, a result or any text."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack

from mcprig.core.errors import UsageError
from mcprig.core.evals import THRESHOLD
from mcprig.core.finding import Finding
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.results import Verdict
from mcprig.core.secrets import Redactor
from mcprig.core.settings import RunSettings
from mcprig.core.steps import Expect, Step
from mcprig.core.transcript import Judgement
from mcprig.engine.findings import finalize
from mcprig.engine.verdicts import decide
from mcprig.judge import question_for
from mcprig.judge.evidence import JudgeEvidence
from mcprig.judge.outcome import judge_all
from mcprig.specs.step_checks import step_problems
from mcprig.testing.errors import error_for
from mcprig.testing.jsonable import as_json
from mcprig.testing.models import ModelName, model_for, validated
from mcprig.testing.portal import CallerLoop, wait_for
from mcprig.testing.results import Result
from mcprig.testing.scope import awaited

__tracebackhide__ = True


class JudgeOptions(TypedDict, total=False):
    criteria: Sequence[str] | Mapping[str, Any]
    prompt: str
    threshold: float


class Judge:
    """A verdict that cannot be used raises `NoVerdict`, so that it never reads as a pass or as a failure."""

    def __init__(self, model: ModelName = None, **settings: Any) -> None:
        self._model = model_for(model, settings, self)

    def evaluate(
        self, output: Any, rubric: str | None = None, *, input: Any = None, **judging: Unpack[JudgeOptions]
    ) -> Judgement:
        """`output` is a result, a text or any data. `input` is what it answers."""
        return wait_for(self._judgement(evidence_of(output, input), rubric, judging))

    @awaited
    async def aevaluate(
        self, output: Any, rubric: str | None = None, *, input: Any = None, **judging: Unpack[JudgeOptions]
    ) -> Judgement:
        return await CallerLoop().wait_for(self._judgement(evidence_of(output, input), rubric, judging))

    async def _judgement(
        self, evidence: JudgeEvidence, rubric: str | None, judging: JudgeOptions
    ) -> Judgement:
        given = {"judge_prompt" if key == "prompt" else key: value for key, value in judging.items()}
        return (await self._ask(evidence, given | ({"rubric": rubric} if rubric else {})))[0]

    async def _ask(self, evidence: JudgeEvidence, keys: JsonObject) -> tuple[Judgement, list[Finding]]:
        """`keys` are those of a spec's `expect`. The findings are the scores under their threshold."""
        expect = validated(as_json(keys), Expect, "judgement")
        if not expect.needs_a_judge:
            raise UsageError("a judge needs a rubric, criteria= or prompt=")
        if fault := next(step_problems(Step(ask="any", expect=expect)), None):
            raise UsageError(fault[1])
        question = question_for(expect, evidence, THRESHOLD)
        findings = finalize(await judge_all([question], self._model, ""), Redactor({}), RunSettings())
        if (decision := decide(findings, RunSettings())).verdict in (Verdict.ERROR, Verdict.INCONCLUSIVE):
            raise error_for(decision)
        return question.judgements[-1], findings


def evidence_of(output: Any, prompt: Any = None) -> JudgeEvidence:
    if not isinstance(output, Result):
        return JudgeEvidence(as_json({"input": prompt, "output": output}), {}).redacted(Redactor({}))
    record, background = output._evidence()
    given = {} if prompt is None else {"input": as_json(prompt)}
    return JudgeEvidence(given | record, background).redacted(output._redactor)
