"""What a test asks of an app, as the step that a spec would have. What a spec is refused for, so is this."""

from collections.abc import Mapping
from itertools import chain
from typing import Any, TypedDict

import msgspec

from mcprig.core.apps import PROFILES
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.steps import VIEW_KEYS, Step
from mcprig.specs.app_keys import view_problems
from mcprig.specs.step_checks import step_problems
from mcprig.testing.jsonable import arguments_of, as_json

__tracebackhide__ = True
ViewportOption = int | Mapping[str, int]
AppInjections = Mapping[str, str | Mapping[str, Any]]


class ElementOptions(TypedDict, total=False):
    role: str
    name: str
    label: str
    nth: int


class InjectionOptions(TypedDict, total=False):
    delay: float
    times: int
    code: int


def checked_step(**keys: Any) -> Step:
    try:
        step = msgspec.convert(as_json(without_none(keys)), Step)
    except msgspec.ValidationError as error:
        raise UsageError(f"that is not valid for an app: {error}") from None
    if step.expect is not msgspec.UNSET and not step.uses_open_app:
        raise UsageError(f"an app's expectation takes one or more of {', '.join(VIEW_KEYS)}")
    if problem := next(chain(step_problems(step), view_problems(step)), None):
        raise UsageError(f"that is not valid for an app: {problem[1]}")
    return step


def opening_step(
    name: str,
    arguments: Mapping[str, Any] | None,
    host: str | None,
    viewport: ViewportOption | None,
    inject: AppInjections | None,
) -> Step:
    if host not in (None, *PROFILES):
        raise UsageError(f"a host is one of {', '.join(PROFILES)}, not {host!r}")
    step = checked_step(app=name, host=host, viewport=viewport, inject=inject)
    step.arguments = arguments_of(arguments, {})
    return step


def gesture_step(gesture: str, timeout: float | None, element: Mapping[str, Any], **keys: Any) -> Step:
    return checked_step(**{gesture: without_none({**element, **keys})}, timeout=timeout)


def without_none(keys: Mapping[str, Any]) -> JsonObject:
    return {name: value for name, value in keys.items() if value is not None}
