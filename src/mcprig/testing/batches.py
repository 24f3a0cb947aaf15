"""Many prompts for an evaluator, with a summary in place of an exception."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from time import perf_counter
from typing import Any

from mcprig.core.errors import UsageError
from mcprig.core.results import Verdict
from mcprig.core.steps import JUDGE_KEYS
from mcprig.core.text import printable, seconds
from mcprig.core.transcript import Judgement, Usage
from mcprig.engine.scheduling import run_in_pool
from mcprig.engine.verdicts import Decision
from mcprig.report.figures import usage_text
from mcprig.testing.errors import CASE_ERRORS, ExpectationFailed, error_for, verdict_of
from mcprig.testing.eval_result import EvalResult
from mcprig.testing.expectation import expect
from mcprig.testing.judging import evidence_of
from mcprig.testing.scope import MustBeRead, PassCount


@dataclass(frozen=True)
class EvalCase:
    name: str
    prompt: str
    expect: Mapping[str, Any]  # the keys of an `ask:` test's
    _: KW_ONLY
    inject: Mapping[str, Any] | None = None
    skip: bool | str = False

    def __post_init__(self) -> None:
        if not self.expect and not self.skip:
            raise UsageError(f"the case {self.name!r} expects nothing, so it would check nothing")


@dataclass
class EvalCaseResult:
    case: EvalCase
    verdict: Verdict = Verdict.PASSED
    reason: str | None = None
    result: EvalResult | None = None
    judgement: Judgement | None = None


@dataclass(frozen=True)
class BatchResult(MustBeRead):
    """True if a case passed, and none failed or was left undecided."""

    cases: list[EvalCaseResult]
    duration: float

    def _with(self, *verdicts: Verdict) -> list[EvalCaseResult]:
        return [each for each in self.cases if each.verdict in verdicts]

    @property
    def total(self) -> int:
        return len(self.cases)

    @property
    def passed(self) -> int:
        return PassCount(len(self._with(Verdict.PASSED)), bool(self.failures))

    @property
    def failed(self) -> int:
        return len(self._with(Verdict.FAILED))

    @property
    def undecided(self) -> int:
        return len(self._with(Verdict.ERROR, Verdict.INCONCLUSIVE))

    @property
    def skipped(self) -> int:
        return len(self._with(Verdict.SKIPPED))

    @property
    def failures(self) -> list[EvalCaseResult]:
        """The undecided too."""
        return self._with(Verdict.FAILED, Verdict.ERROR, Verdict.INCONCLUSIVE)

    @property
    def usage(self) -> Usage | None:
        return Usage.of(
            part.usage for each in self.cases for part in (each.result, each.judgement) if part is not None
        )

    def __bool__(self) -> bool:
        return bool(self.passed)

    def __repr__(self) -> str:
        counts = (
            f"{self.passed} passed, {self.failed} failed, {self.undecided} undecided, {self.skipped} skipped"
        )
        failures = (f"{each.verdict} {each.case.name}: {each.reason}" for each in self.failures)
        return printable(
            "\n".join([f"{counts} · {usage_text(self.usage)} · {seconds(self.duration)}", *failures])
        )


async def run_cases(
    cases: list[EvalCase], run: Callable[[EvalCase], Awaitable[EvalResult]], concurrency: int
) -> BatchResult:
    began, outcomes = perf_counter(), list(map(EvalCaseResult, cases))

    async def work(outcome: EvalCaseResult) -> None:
        if skip := outcome.case.skip:
            outcome.verdict, outcome.reason = Verdict.SKIPPED, None if skip is True else skip
            return
        try:
            outcome.result = await run(outcome.case)
            await _check(outcome, outcome.result)
        except CASE_ERRORS as error:
            outcome.verdict, outcome.reason = verdict_of(error), str(error)

    await run_in_pool(outcomes, work, concurrency)
    return BatchResult(outcomes, perf_counter() - began)


async def _check(outcome: EvalCaseResult, result: EvalResult) -> None:
    plain = dict(outcome.case.expect)
    judged = {key: plain.pop(key) for key in JUDGE_KEYS if key in plain}
    expect(result).to_meet(**plain)
    if judged:
        outcome.judgement, low_scores = await result._judge._ask(evidence_of(result), judged)
        if low_scores:
            result._session.report(low_scores, result._operation)
            raise ExpectationFailed(low_scores[0].message, low_scores)
    if shared := list(filter(result._session.settings.counts, result._operation.shared_findings)):
        raise error_for(Decision(Verdict.INCONCLUSIVE, None, shared))  # the fault may be this case's
