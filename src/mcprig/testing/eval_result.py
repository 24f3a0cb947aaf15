"""What an evaluator gives back."""

from collections.abc import Sequence
from io import StringIO
from typing import Unpack

from mcprig.core.steps import Expect, Step
from mcprig.core.text import quote
from mcprig.core.transcript import Judgement, PromptRound, ToolUse, Transcript, Usage
from mcprig.engine.evals.drivers import BuiltinDriver
from mcprig.engine.evals.turn import expectation_problems, require_tools
from mcprig.engine.failures import StepFailure, StepProblem
from mcprig.engine.live_session import LiveSession, Operation
from mcprig.judge.evidence import JudgeEvidence, evidence_of_conversation
from mcprig.matchers import Observed
from mcprig.matchers.agent import observed_in
from mcprig.report.console import Console
from mcprig.report.github_log import for_log
from mcprig.report.trial import show_conversation
from mcprig.testing.errors import error_for
from mcprig.testing.judging import Judge, JudgeOptions
from mcprig.testing.results import Items, Result
from mcprig.testing.scope import awaited

__tracebackhide__ = True


def conversation_text(rounds: list[PromptRound]) -> str:
    show_conversation(Console(shown := StringIO()), Transcript(rounds=rounds))
    text: str = for_log(shown.getvalue())
    return text


class EvalResult(Result):
    """What an agent did about one prompt. Its `text` is the answer."""

    def __init__(
        self, driver: BuiltinDriver, judge: Judge, session: LiveSession, operation: Operation[None]
    ) -> None:
        self._session, self._operation = session, operation
        self._rounds, self._messages = list(driver.transcript.rounds), list(driver.agent.messages)
        super().__init__(
            observed_in(self._rounds[-1]),
            f"ask {quote(self._rounds[-1].prompt)}",
            operation.redactor,
            session.settings,
        )
        self._system, self._toolbox, self._judge = driver.transcript.system, driver.toolbox, judge

    @property
    def calls(self) -> list[ToolUse]:
        return Items(self._rounds[-1].calls)

    @property
    def usage(self) -> Usage:
        return Usage.of(turn.usage for turn in self._rounds[-1].turns) or Usage()

    def judge(self, rubric: str | None = None, **judging: Unpack[JudgeOptions]) -> Judgement:
        return self._judge.evaluate(self, rubric, **judging)

    @awaited
    async def ajudge(self, rubric: str | None = None, **judging: Unpack[JudgeOptions]) -> Judgement:
        return await self._judge.aevaluate(self, rubric, **judging)

    def _evidence(self) -> JudgeEvidence:
        return evidence_of_conversation(self._rounds, self._system, self._toolbox.definitions())

    def _step_expecting(self, expect: Expect) -> Step:
        return Step(ask="any", expect=expect)

    def _problems(self, expect: Expect, observed: Observed) -> Sequence[StepProblem]:
        try:
            require_tools(expect, self._toolbox)
        except StepFailure as failure:
            raise error_for(self._decide(failure.problems)) from None
        return expectation_problems(expect, observed, self._rounds, self._toolbox.definitions())
