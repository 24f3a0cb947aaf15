"""Checks the steps of a test that use an app."""

from collections.abc import Iterator, Sequence

from msgspec import to_builtins

from mcprig.core.steps import AGENT_KEYS, GESTURES, VIEW_KEYS, ElementQuery, Step
from mcprig.specs.eval_keys import SpecProblem

APP_KEYS = ("app", "host", "visible", "message", "screenshot", *GESTURES)


def view_problems(step: Step) -> Iterator[SpecProblem]:
    if step.host and not step.app:
        yield ("host",), "`host` goes with `app`"
    if step.is_gesture and step.save:
        yield ("save",), "only a step that gets a result can save from it"
    if step.expect:
        for key in to_builtins(step.expect):
            if step.is_gesture and key not in VIEW_KEYS:
                yield ("expect", key), f"after a gesture, a step can expect only {', '.join(VIEW_KEYS)}"
            if key in VIEW_KEYS and key not in AGENT_KEYS and not (step.app or step.is_gesture):
                yield ("expect", key), f"`{key}` is about an app, and goes with `app` or a step after it"
        if step.expect.screenshot is False:
            yield ("expect", "screenshot"), "`screenshot: false` checks nothing"
    for key in GESTURES:
        query = getattr(step, key)
        if isinstance(query, ElementQuery) and [query.role, query.label, query.text].count(None) != 2:
            yield (key,), f"`{key}` takes exactly one of `role`, `label` and `text`"
        elif isinstance(query, ElementQuery) and query.name is not None and not query.role:
            yield (key, "name"), "`name` goes with `role`"


def order_problems(steps: Sequence[Step], is_inline: bool) -> Iterator[SpecProblem]:
    for index, step in enumerate(steps):
        place = () if is_inline else ("steps", index)
        if step.is_gesture and not any(each.app for each in steps[:index]):
            yield place, "no app is open yet. Put an `app` step before this one."
        if step.app and any(each.ask for each in steps):
            yield place, "`app` cannot go with `ask`. The agent `inspector` shows apps in a conversation."
