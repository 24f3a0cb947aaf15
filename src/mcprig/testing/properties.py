"""Property tests: a Hypothesis strategy for a tool's arguments, and a way to run one outside `@given`."""

import random
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from inspect import isawaitable, iscoroutinefunction
from typing import Any, TypeVar, overload

import hypothesis
from hypothesis import strategies as st

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.schemas.mistakes import mistakes
from mcprig.testing.portal import CallerLoop
from mcprig.testing.results import Tool
from mcprig.testing.scope import must_be_awaited
from mcprig.testing.tool_arguments import maker_for

T = TypeVar("T")


class _HypothesisChoices:
    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw

    def below(self, count: int) -> int:
        return self._draw(st.integers(0, count - 1))

    def integer(self, low: int, high: int) -> int:
        return self._draw(st.integers(low, high))

    def number(self, low: float, high: float) -> float:
        return self._draw(st.floats(low, high, allow_subnormal=False if low < 0 < high else None))

    def text(self, least: int, most: int | None) -> str:
        if most is not None and most < least:
            return ""
        return self._draw(
            st.text(st.characters(codec="utf-8"), min_size=min(least, 50), max_size=most)
        ).ljust(least, "x")


def arguments_for(tool: Tool | Mapping[str, Any], *, valid: bool = True) -> st.SearchStrategy[JsonObject]:
    """Arguments that fit a tool's inputSchema, or with `valid=False`, that break it in one place.

    `tool` may also be the schema. Raises `UsageError` for one that cannot be served.
    """
    source = tool.input_schema if isinstance(tool, Tool) else as_object(tool.get("inputSchema", tool))
    name = tool.name if isinstance(tool, Tool) else tool.get("name", "this tool")
    maker, sample = maker_for(name, source, valid=valid)

    @st.composite
    def arguments(draw: st.DrawFn) -> JsonObject:
        made = maker.arguments(_HypothesisChoices(draw))
        made = sample if made is None else made
        return (
            made
            if valid
            else draw(st.sampled_from(list(mistakes(maker, made)) or hypothesis.reject())).apply_to(made)
        )

    return arguments()


@overload
def for_all(  # type: ignore[overload-overlap]
    strategy: st.SearchStrategy[T],
    predicate: Callable[[T], Awaitable[object]],
    *,
    runs: int = 100,
    seed: int | None = None,
) -> Coroutine[Any, Any, None]: ...
@overload
def for_all(
    strategy: st.SearchStrategy[T],
    predicate: Callable[[T], object],
    *,
    runs: int = 100,
    seed: int | None = None,
) -> None: ...
def for_all(
    strategy: st.SearchStrategy[T],
    predicate: Callable[[T], object],
    *,
    runs: int = 100,
    seed: int | None = None,
) -> Coroutine[Any, Any, None] | None:
    """Raises for the smallest value on which `predicate` raises, or returns anything false but None.

    With an `async def` predicate it must be awaited.
    """
    __tracebackhide__ = True
    if runs < 1:
        raise UsageError("runs is at least 1")
    seed = random.SystemRandom().randrange(10**6) if seed is None else seed
    if not iscoroutinefunction(predicate):
        _search(strategy, predicate, runs, seed)
        return None

    async def in_a_thread() -> None:
        caller = CallerLoop()
        await caller.in_thread(
            lambda: _search(strategy, lambda value: caller.run(predicate(value)), runs, seed)
        )

    return must_be_awaited(in_a_thread(), "for_all() with an async predicate")


def _search(strategy: st.SearchStrategy[T], predicate: Callable[[T], object], runs: int, seed: int) -> None:
    __tracebackhide__ = True

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=runs,
        database=None,
        deadline=None,
        derandomize=False,
        print_blob=False,
        report_multiple_bugs=False,
        phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def predicate_holds(value: T) -> None:
        __tracebackhide__ = True
        outcome = predicate(value)
        if isawaitable(outcome):
            getattr(outcome, "close", lambda: None)()
            raise UsageError("the predicate gave something to await. Write it with `async def`.")
        if outcome is not None and not outcome:
            raise AssertionError(f"the predicate gave {outcome!r} for {value!r}")

    try:
        predicate_holds()
    except Exception as error:
        error.add_note(f"To see it again: for_all(..., seed={seed})")
        raise
