"""Tests as data, for a program that builds its cases and wants a result and not an exception."""

from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from inspect import isawaitable
from time import perf_counter
from typing import Any, overload

from msgspec import UNSET

from mcprig.core.errors import UsageError
from mcprig.core.results import Verdict
from mcprig.testing.client import AsyncClient, Client
from mcprig.testing.errors import CASE_ERRORS, verdict_of
from mcprig.testing.expectation import expect
from mcprig.testing.portal import CallerLoop
from mcprig.testing.results import ToolResult
from mcprig.testing.scope import MustBeRead, PassCount, must_be_awaited


@dataclass(frozen=True)
class Case:
    """One call. With neither `expected` nor `expected_error`, it must only succeed."""

    name: str
    input: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    expected: Any = UNSET  # a string is the text, and anything else is part of the data
    expected_error: bool | int | str | None = None  # any, a JSON-RPC code, or part of its text
    skip: bool | str = False
    tool: str | None = None  # in place of the suite's

    def check(self, result: ToolResult) -> None:
        __tracebackhide__ = True
        expectation = expect(result)
        if self.expected_error is None or self.expected_error is False:
            expectation.to_have_no_error()
        else:
            expectation.to_have_error(None if self.expected_error is True else self.expected_error)
        if self.expected is not UNSET:
            (expectation.to_have_text if isinstance(self.expected, str) else expectation.to_match_object)(
                self.expected
            )


@dataclass(frozen=True)
class CaseResult:
    case: Case
    verdict: Verdict
    reason: str | None = None
    result: ToolResult | None = None
    duration: float = 0.0


@dataclass(frozen=True)
class SuiteResult(MustBeRead):
    """True if a case passed and none failed. `failed` counts those that could not be carried out too."""

    name: str
    cases: list[CaseResult]
    duration: float

    @property
    def total(self) -> int:
        return len(self.cases)

    @property
    def passed(self) -> int:
        return PassCount(sum(case.verdict is Verdict.PASSED for case in self.cases), self.failed > 0)

    @property
    def skipped(self) -> int:
        return sum(case.verdict is Verdict.SKIPPED for case in self.cases)

    @property
    def failed(self) -> int:
        return sum(case.verdict not in (Verdict.PASSED, Verdict.SKIPPED) for case in self.cases)

    def __bool__(self) -> bool:
        return bool(self.passed)

    def __str__(self) -> str:
        failures = (each for each in self.cases if each.verdict in (Verdict.FAILED, Verdict.ERROR))
        return "\n".join(
            [repr(self)[1:-1], *(f"{each.verdict} {each.case.name}: {each.reason}" for each in failures)]
        )

    def __repr__(self) -> str:
        return f"<{self.name}: {self.failed} failed, {self.passed} passed, {self.skipped} skipped>"


@dataclass(frozen=True)
class Suite:
    """Each hook takes the case. `after_each` runs whatever became of it."""

    name: str
    cases: Sequence[Case]
    _: KW_ONLY
    tool: str | None = None
    before_each: Callable[[Case], object] | None = None
    after_each: Callable[[Case], object] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "cases", list(self.cases))  # a generator would serve only once
        for case in self.cases:
            if not (case.tool or self.tool):
                raise UsageError(f"the case {case.name!r} has no tool, and nor has its suite")

    @overload
    def run(self, server: Client) -> SuiteResult: ...
    @overload
    def run(self, server: AsyncClient) -> Coroutine[Any, Any, SuiteResult]: ...
    def run(self, server: Client | AsyncClient) -> SuiteResult | Coroutine[Any, Any, SuiteResult]:
        if isinstance(server, Client):
            return self._run(server, _refuse_awaitable)
        return must_be_awaited(self._run_async(server), "Suite.run() with an async client")

    async def _run_async(self, server: AsyncClient) -> SuiteResult:
        caller = CallerLoop()
        return await caller.in_thread(lambda: self._run(server, caller.run))

    def _run(self, server: Client | AsyncClient, wait: Callable[[Awaitable[Any]], Any]) -> SuiteResult:
        def finished(value: Any) -> Any:
            return wait(value) if isawaitable(value) else value

        began = perf_counter()
        return SuiteResult(
            self.name, [self._case(case, server, finished) for case in self.cases], perf_counter() - began
        )

    def _case(self, case: Case, server: Client | AsyncClient, finished: Callable[[Any], Any]) -> CaseResult:
        if case.skip:
            return CaseResult(case, Verdict.SKIPPED, None if case.skip is True else case.skip)
        began, result = perf_counter(), None
        problems: list[tuple[Verdict, str]] = []

        def hook(name: str) -> None:
            try:
                if function := getattr(self, name):
                    finished(function(case))
            except Exception as error:
                problems.append((Verdict.ERROR, f"{name} raised {error!r}"))

        try:
            hook("before_each")
            if not problems:
                result = finished(server.call(case.tool or self.tool or "", case.input))
                case.check(result)
        except CASE_ERRORS as error:
            problems.append((verdict_of(error), str(error)))
        finally:
            hook("after_each")
        verdict, reason = problems[0] if problems else (Verdict.PASSED, None)
        return CaseResult(case, verdict, reason, result, perf_counter() - began)


def _refuse_awaitable(value: Awaitable[Any]) -> None:
    getattr(value, "close", lambda: None)()
    raise UsageError("an async hook needs an async client")
