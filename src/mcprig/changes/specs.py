"""Compares two specs. Removing or changing a test breaks what the spec promises, and adding one does not."""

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

_COMPARED_KEYS = (*STEP_KEYS, "assertions")


def spec_changes(old: Spec, new: Spec) -> Iterator[Change]:
    if old.is_workbench != new.is_workbench:
        yield Change(
            breaking=False,
            what="server",
            subject=None,
            message="the specs are in different formats, so only their tests' ids are compared",
        )
    old_tests, new_tests = ({case.id: case for case in spec.tests} for spec in (old, new))
    for name in old_tests | new_tests:
        change = partial(Change, what="test", subject=name)
        if name not in old_tests or name not in new_tests:
            yield change(
                breaking=name in old_tests, message="it was removed" if name in old_tests else "it was added"
            )
            continue
        before, after = old_tests[name], new_tests[name]
        if old.is_workbench == new.is_workbench and not same(_compared_steps(before), _compared_steps(after)):
            yield change(
                breaking=not (
                    before.skip or _only_expects_more(_compared_steps(before), _compared_steps(after))
                ),
                message="it does or expects something else",
                diff=value_diff(_compared_steps(before), _compared_steps(after)),
            )
        for field in ("skip", "xfail"):
            if bool(getattr(before, field)) != (is_marked := bool(getattr(after, field))):
                yield change(
                    breaking=is_marked, message=f"it is {'now' if is_marked else 'no longer'} marked {field}"
                )


def _only_expects_more(old: list[Any], new: list[Any]) -> bool:
    def without_new_expectations(before: Any, after: Any) -> Any:
        kept = {
            key: value
            for key, value in after.get("expect", {}).items()
            if key in (*before.get("expect", ()), "error")
        }
        return after | {"expect": kept}

    return len(old) == len(new) and all(
        same({"expect": {}} | before, without_new_expectations(before, after))
        for before, after in zip(old, new, strict=True)
    )


def _compared_steps(case: TestCase) -> list[Any]:
    return [
        {key: value for key, value in msgspec.to_builtins(step).items() if key in _COMPARED_KEYS}
        for step in case.steps
    ]
