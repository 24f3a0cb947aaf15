"""What a matcher is, and how a failure is told."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from msgspec import UNSET, Struct, structs

from mcprig.core.finding import Blame
from mcprig.core.regexes import CannotMatch, sharing_one_limit
from mcprig.core.registry import REGISTRY, Matcher, expectation_rule
from mcprig.core.steps import FOR_THE_JUDGE, Expect
from mcprig.core.text import clip
from mcprig.matchers.observed import Observed

_MOST_COMPARED_LINES = 2000
_MOST_DIFF_LINES = 60
_CONTEXT = 3
_BASELINES = ("screenshot", "snapshot")


class Mismatch(Struct):
    message: str
    diff: str | None = None
    place: tuple[str | int, ...] = ()  # under `expect`, in the spec
    fix: str | None = None
    subject: str | None = None  # the tool, where the step itself names none
    blame: Blame = Blame.SERVER


M = TypeVar("M", bound=Callable[[Any, Observed], Iterable[Mismatch]])


def matcher(field: str, summary: str) -> Callable[[M], M]:
    """Registers the check of one key of `expect`, and the rule that its findings carry."""

    def register(check: M) -> M:
        rule = expectation_rule(f"expect-{field.replace('_', '-')}", summary)
        REGISTRY.matchers.add(field, Matcher(rule, check))
        return check

    return register


def match(expect: Expect, observed: Observed) -> list[Mismatch]:
    """Every way in which `observed` misses `expect`. A wrong outcome is the only one: the rest follows."""
    mismatches: list[Mismatch] = []
    with sharing_one_limit():
        for field, wanted in structs.asdict(expect).items():  # `error` is the first
            # A baseline must never be written from a result that is wrong. Those come last.
            if (
                wanted is not UNSET
                and field not in FOR_THE_JUDGE
                and not (mismatches and field in _BASELINES)
            ):
                for mismatch in _mismatches(field, wanted, observed):
                    mismatch.place = (field, *mismatch.place)
                    mismatches.append(mismatch)
                if mismatches and (field == "error" or mismatches[-1].blame is Blame.TEST):
                    break
    return mismatches


def _mismatches(field: str, wanted: Any, observed: Observed) -> Iterator[Mismatch]:
    try:
        yield from REGISTRY.matchers[field].check(wanted, observed)
    except CannotMatch as error:
        yield Mismatch(error.message, fix=error.fix, blame=Blame.TEST)


def text_diff(expected: str, actual: str) -> str:
    """Lines marked `-` were expected, and those marked `+` came."""
    from difflib import unified_diff

    old, new = expected.split("\n"), actual.split("\n")
    first = next(
        (at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]),
        min(len(old), len(new)),
    )
    window = slice(max(0, first - _CONTEXT), first + _MOST_COMPARED_LINES)
    lines = list(unified_diff(old[window], new[window], lineterm="", n=_CONTEXT))[3:]  # less the headers
    shown = [
        "…" if line.startswith("@@") else clip(f"{line[0]} {line[1:]}", 400)
        for line in lines[:_MOST_DIFF_LINES]
    ]
    return "\n".join(shown + (["…"] if len(lines) > _MOST_DIFF_LINES else []))


def value_diff(expected: Any, actual: Any) -> str:
    return text_diff(
        *(json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False) for value in (expected, actual))
    )
