"""Turns calls that were tried in a row into one test, whose later steps use the ids that earlier ones get."""

import re
from collections.abc import Sequence
from itertools import count
from typing import Any

from mcprig.actions.new_tests import regression_test
from mcprig.actions.tried_calls import TriedCall
from mcprig.core.credentials import words_in
from mcprig.core.jsonvalue import JsonObject, Path, is_integer, json_path, leaves_of, replaced, same
from mcprig.core.secrets import MASK, Redactor
from mcprig.core.target import Server
from mcprig.core.templates import escaped
from mcprig.drafting.references import VariableReferences
from mcprig.drafting.stability import StableExpectations

_TOKEN = re.compile(r"(?=.*\d)\S{8,200}")  # long enough that it recurs by no coincidence


def test_repeating(calls: Sequence[TriedCall], server: Server, references: VariableReferences) -> JsonObject:
    """It expects the last reply. Of values that look unstable, it expects only the shape."""
    stable, steps = StableExpectations.for_server(server), []
    for call in calls:
        reply, expect = call.reply, stable.for_result(call.observed)
        is_checked = call is calls[-1] or "error" in expect
        steps.append(regression_test(reply.kind, reply.subject, reply.arguments, is_checked and expect))
        if call.arguments != reply.arguments:
            steps[-1]["with"] = _with_references(escaped(call.arguments), server, references)
    if len(steps) == 1:
        return steps[0]
    name = [step.pop("name") for step in steps][-1]
    for index in reversed(range(len(steps) - 1)):  # the latest call that gave a value is its source
        given = [value for _, value in leaves_of(calls[index].reply.arguments)]
        for path, value in leaves_of(calls[index].observed.data):
            if _is_an_id(path, value) and not any(same(value, each) for each in given):
                _pass_on(steps, index, path, value)
    return {"name": name, "steps": steps}


def _with_references(arguments: JsonObject, server: Server, references: VariableReferences) -> JsonObject:
    """A secret that the server was given is sent from its variable. Any other is masked."""
    redactor = Redactor(server.secrets)
    for path, leaf in list(leaves_of(arguments)):
        if isinstance(leaf, str):
            own = {value: name for value, name in redactor.found_in(leaf).items() if value in server.secrets}
            arguments = replaced(arguments, path, references.in_text(leaf, own))
    masked: JsonObject = redactor.data(arguments)
    return masked


def _is_named_an_id(path: Path) -> bool:
    keys = [part for part in path if isinstance(part, str)]
    return bool(keys) and words_in(keys[-1])[-1:] in (["id"], ["ids"])


def _is_an_id(path: Path, value: Any) -> bool:
    if isinstance(value, str):
        is_plain = bool(value) and MASK not in value and "$" not in value + json_path(path)[1:]
        return is_plain and (_is_named_an_id(path) or bool(_TOKEN.fullmatch(value)))
    return is_integer(value) and _is_named_an_id(path)


def _pass_on(steps: list[JsonObject], index: int, path: Path, value: Any) -> None:
    """If a later step sends `value`, the step at `index` saves it, and the later ones refer to that."""
    is_token = isinstance(value, str) and _TOKEN.fullmatch(value)
    uses = [
        (later, place, leaf)
        for later in range(index + 1, len(steps))
        for place, leaf in leaves_of(steps[later])
        if place[0] in ("with", "read", "expect")
        and (
            isinstance(leaf, str) and value in leaf
            if is_token
            else same(leaf, value) and _is_named_an_id(place)
        )
    ]
    if all(place[0] == "expect" for _, place, _ in uses):
        return
    taken = {name for step in steps for name in step.get("save", ())}
    name = next(each for number in count(1) if (each := f"id{number if number > 1 else ''}") not in taken)
    steps[index].setdefault("save", {})[name] = json_path(path)
    for later, place, leaf in uses:
        reference = f"${{{name}}}"
        steps[later] = replaced(
            steps[later], place, leaf.replace(value, reference) if is_token else reference
        )
