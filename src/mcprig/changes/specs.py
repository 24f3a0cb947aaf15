"""Two specs. A spec is a promise, so taking a test away or changing it is a break, and adding one is not."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec

from mcprig.core.documents import Change
from mcprig.core.jsonvalue import same
from mcprig.core.plan import TestCase
from mcprig.core.steps import STEP_KEYS
from mcprig.matchers.matcher import value_diff
from mcprig.specs.spec import Spec

_PROMISED = (*STEP_KEYS, "assertions")


def spec_changes(old: Spec, new: Spec) -> Iterator[Change]:
    if old.is_workbench != new.is_workbench:
        yield Change(
            breaking=False,
            what="server",
            subject=None,
            message="the specs are in different formats, so only their tests' ids are compared",
        )
    olds, news = ({case.id: case for case in spec.tests} for spec in (old, new))
    for name in olds | news:
        change = partial(Change, what="test", subject=name)
        if name not in olds or name not in news:
            yield change(breaking=name in olds, message="it was removed" if name in olds else "it was added")
            continue
        before, after = olds[name], news[name]
        if old.is_workbench == new.is_workbench and not same(_promise(before), _promise(after)):
            yield change(
                breaking=not (before.skip or _only_expects_more(_promise(before), _promise(after))),
                message="it does or expects something else",
                diff=value_diff(_promise(before), _promise(after)),
            )
        for field in ("skip", "xfail"):
            if bool(getattr(before, field)) != (is_marked := bool(getattr(after, field))):
                yield change(
                    breaking=is_marked, message=f"it is {'now' if is_marked else 'no longer'} marked {field}"
                )


def _only_expects_more(old: list[Any], new: list[Any]) -> bool:
    def less_the_new(before: Any, after: Any) -> Any:
        kept = {
            key: value
            for key, value in after.get("expect", {}).items()
            if key in (*before.get("expect", ()), "error")
        }
        return after | {"expect": kept}

    return len(old) == len(new) and all(
        same({"expect": {}} | before, less_the_new(before, after))
        for before, after in zip(old, new, strict=True)
    )


def _promise(case: TestCase) -> list[Any]:
    return [
        {key: value for key, value in msgspec.to_builtins(step).items() if key in _PROMISED}
        for step in case.steps
    ]
