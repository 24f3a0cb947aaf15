"""Matchers for what an agent did about a prompt: the tools that it called, and what its answer says."""

from collections.abc import Iterator, Sequence
from typing import Any

from mcprig.core.jsonvalue import as_words, is_number, same
from mcprig.core.steps import CallMatch, Expect, Needles
from mcprig.core.text import count, quote, some_of
from mcprig.core.transcript import CallOutcome, Round, ToolUse
from mcprig.matchers.data import fits
from mcprig.matchers.matcher import Mismatch, matcher, value_diff
from mcprig.matchers.observed import Observed

_CLEARER = (
    "Say in the tool's description when to use it, and how it differs from its siblings; `mcprig tune` tries "
    "that. If the model chose well, correct the test."
)


def arguments_fit(actual: Any, wanted: Any, lenient: bool = False) -> bool:
    """Extra keys are ignored at any depth, and strings match whatever their case and outer spaces."""
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(
            key in actual and arguments_fit(actual[key], member, lenient) for key, member in wanted.items()
        )
    if isinstance(wanted, list):
        return (
            isinstance(actual, list)
            and len(actual) == len(wanted)
            and all(arguments_fit(*pair, lenient) for pair in zip(actual, wanted, strict=True))
        )
    if isinstance(wanted, str) and isinstance(actual, str):
        return actual.strip().casefold() == wanted.strip().casefold()
    if lenient and is_number(wanted) and isinstance(actual, str):
        try:
            return "_" not in actual and float(actual) == wanted
        except ValueError:
            return False
    return same(actual, wanted)


def observed_in(done: Round) -> Observed:
    """The agent's answer is the text."""
    seconds = (
        sum(turn.duration_ms for turn in done.turns) + sum(use.duration_ms for use in done.calls)
    ) / 1000
    return Observed(
        "ask", {"content": [{"type": "text", "text": done.answer or ""}]}, None, seconds, uses=done.calls
    )


def as_call_match(given: CallMatch | str) -> CallMatch:
    return CallMatch(tool=given) if isinstance(given, str) else given


def tools_named_in(expect: Expect) -> list[str]:
    called = (as_call_match(each).tool for each in (*(expect.calls or ()), *(expect.in_order or ())))
    return [*called, *(expect.never or ())]


def _names(use: ToolUse, tool: str) -> bool:
    return use.fate is not CallOutcome.INVENTED and tool in (use.name, f"{use.server}/{use.name}")


def _meets(use: ToolUse, wanted: CallMatch, by_a_model: bool = True) -> bool:
    if not by_a_model:
        return use.name == wanted.tool and fits(use.arguments, wanted.arguments)
    return (
        _names(use, wanted.tool)
        and use.fate not in (CallOutcome.MALFORMED, CallOutcome.STOPPED)
        and (wanted.lenient or not (use.violation and use.is_error))
        and arguments_fit(use.arguments, wanted.arguments, wanted.lenient)
    )


def _called(uses: Sequence[ToolUse]) -> str:
    return f"It called {some_of([use.name for use in uses], 10)}" if uses else "It called no tool"


@matcher("calls", "The agent or the app makes each call under `calls`.")
def calls(given: list[CallMatch | str], observed: Observed) -> Iterator[Mismatch]:
    """Each needs a call of its own."""
    wanted, uses = list(map(as_call_match, given)), observed.uses
    owner: dict[int, int] = {}

    def place(index: int, tried: set[int]) -> bool:
        for at, use in enumerate(uses):
            if at not in tried and _meets(use, wanted[index], observed.view is None):
                tried.add(at)
                if at not in owner or place(owner[at], tried):
                    owner[at] = index
                    return True
        return False

    for index, each in enumerate(wanted):
        if place(index, set()):
            continue
        others = [use for at, use in enumerate(uses) if _names(use, each.tool) and at not in owner]
        if others and others[-1].fate is CallOutcome.STOPPED:
            yield Mismatch(
                f"the client stopped the call of {each.tool}: {quote(others[-1].result, 300)}",
                None,
                (index,),
                _CLEARER,
                each.tool,
            )
        elif others and others[-1].violation and others[-1].is_error and not each.lenient:
            message = f"{each.tool} was called only with arguments that were refused: {others[-1].violation}"
            yield Mismatch(
                message, None, (index,), "Describe the argument and its format in the inputSchema.", each.tool
            )
        elif others:
            last = others[-1].arguments
            shown = (
                {key: last[key] for key in each.arguments if key in last} if isinstance(last, dict) else last
            )
            message = f"{each.tool} was called with {quote(last, 160)}, expected {quote(each.arguments, 160)}"
            fix = (
                "Describe the argument and its format in the inputSchema. If the model chose well, correct "
                "the test."
            )
            yield Mismatch(message, value_diff(each.arguments, shown), (index,), fix, each.tool)
        else:
            again = " again" if any(_names(use, each.tool) for use in uses) else ""
            yield Mismatch(
                f"{each.tool} was not called{again}. {_called(uses)}", None, (index,), _CLEARER, each.tool
            )


@matcher("in_order", "The agent makes the calls under `in_order`, in that order.")
def in_order(given: list[CallMatch | str], observed: Observed) -> Iterator[Mismatch]:
    if missing := list(calls(given, observed)):
        yield from missing
        return
    wanted, rest = list(map(as_call_match, given)), iter(observed.uses)
    if not all(any(_meets(use, each) for use in rest) for each in wanted):
        order = ", ".join(each.tool for each in wanted)
        yield Mismatch(f"the calls are not in the order {order}. {_called(observed.uses)}", fix=_CLEARER)


@matcher("never", "The agent or the app calls no tool under `never`.")
def never(forbidden: list[str], observed: Observed) -> Iterator[Mismatch]:
    for index, tool in enumerate(forbidden):
        if use := next((use for use in observed.uses if _names(use, tool)), None):
            yield Mismatch(
                f"{tool} was called, with {quote(use.arguments, 160)}", None, (index,), _CLEARER, tool
            )


@matcher("max_calls", "The agent makes at most `max_calls` calls.")
def max_calls(most: int, observed: Observed) -> Iterator[Mismatch]:
    if len(observed.uses) > most:
        yield Mismatch(
            f"it made {count(len(observed.uses), 'call')}, expected at most {most}. {_called(observed.uses)}",
            fix=_CLEARER,
        )


@matcher("mentions", "The agent's answer has each word under `mentions`.")
def mentions(wanted: Needles, observed: Observed) -> Iterator[Mismatch]:
    for word in map(as_words, wanted if isinstance(wanted, list) else [wanted]):
        if word.casefold() not in observed.text.casefold():
            fix = "Check that the tool's result says it plainly. If the answer is right, correct the test."
            yield Mismatch(f"the answer does not mention {quote(word)}: {quote(observed.text, 300)}", fix=fix)
