"""A model's judgement of an answer, a result or any text."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack

from mcprig.core.errors import UsageError
from mcprig.core.evals import THRESHOLD
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.secrets import Redactor
from mcprig.core.steps import Expect, Step
from mcprig.core.transcript import Judgement
from mcprig.judge import judge, question_for
from mcprig.judge.criteria import record_of_result
from mcprig.models.chat import ModelError
from mcprig.specs.step_checks import step_faults
from mcprig.testing.errors import NoVerdict
from mcprig.testing.jsonable import as_json
from mcprig.testing.models import ModelName, checked, model_for, raised_for
from mcprig.testing.portal import CallerLoop, wait_for
from mcprig.testing.results import Result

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
        return wait_for(self._judged(_record_of(output, input), rubric, judging))

    async def aevaluate(
        self, output: Any, rubric: str | None = None, *, input: Any = None, **judging: Unpack[JudgeOptions]
    ) -> Judgement:
        return await CallerLoop().wait_for(self._judged(_record_of(output, input), rubric, judging))

    async def _judged(self, record: JsonObject, rubric: str | None, judging: JudgeOptions) -> Judgement:
        given = {"judge_prompt" if key == "prompt" else key: value for key, value in judging.items()}
        expect = checked(as_json(given | ({"rubric": rubric} if rubric else {})), Expect, "judgement")
        if not expect.needs_a_judge:
            raise UsageError("a judge needs a rubric, criteria= or prompt=")
        for _, fault in step_faults(Step(ask="any", expect=expect)):
            raise UsageError(fault)
        try:
            judgement = await judge(question_for(expect, record, THRESHOLD), self._model)
        except ModelError as failure:
            raise raised_for(failure, self._model) from None
        if judgement.unusable:
            raise NoVerdict(f"the judge's reply is no verdict: {judgement.unusable}")
        if unknown := next((score for score in judgement.scores if score.score is None), None):
            raise NoVerdict(f"the record cannot show {unknown.name}: {unknown.explanation}")
        return judgement


def _record_of(output: Any, asked: Any) -> JsonObject:
    if not isinstance(output, Result):
        return dict(Redactor({}).data(as_json({"input": asked, "output": output})))
    observed = output._observed
    record = output._record or record_of_result(
        asked or output._asked, observed.text, observed.data, output.is_error
    )
    return dict(output._redactor.data(record))
