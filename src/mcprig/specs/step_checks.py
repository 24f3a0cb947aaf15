"""What is wrong with a step that has the right types: above all, an expectation that could never fail."""

import shlex
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from msgspec import UNSET, Struct, structs

from mcprig.core.errors import did_you_mean
from mcprig.core.regexes import compile_regex
from mcprig.core.steps import (
    ACTIONS,
    SUCCESS,
    CommandLine,
    Comparison,
    ErrorMatch,
    Expect,
    MessagesMatch,
    Service,
    SnapshotMatch,
    Step,
    TextMatch,
)
from mcprig.core.target import Readiness
from mcprig.matchers.paths import is_plain
from mcprig.schemas.validate import Schema
from mcprig.schemas.walk import KEYWORDS, subschemas
from mcprig.specs.eval_keys import Fault, expectation_faults

_ONE_OF = "call, read, prompt, complete, list, request, exec, ask, app, click, fill, select or theme"
_ANYTHING = (".*", "^.*", ".*$", "^", "$", "(.*)")
_actions_of = attrgetter(*ACTIONS)
_NEVER_EMPTY = (TextMatch, Comparison, MessagesMatch, Readiness)


def step_faults(step: Step) -> Iterator[Fault]:
    if _actions_of(step).count(None) != len(ACTIONS) - 1:
        yield (), f"a step does exactly one thing: {_ONE_OF}"
    if step.arguments is not None and not (step.call or step.prompt or step.request or step.app):
        yield ("with",), "`with` goes with call, prompt, request or app"
    if isinstance(step.arguments, str) and not step.arguments.startswith("${"):
        yield ("with",), "`with` takes a mapping"
    if step.complete and bool(step.complete.prompt) == bool(step.complete.resource):
        yield ("complete",), "`complete` needs either `prompt` or `resource`"
    if step.exec is not None:
        yield from command_faults(step.exec, ("exec",))
    for name, path in (step.save or {}).items():
        if not name.isidentifier():
            yield ("save", name), f"{name!r} cannot name a value. Use letters, digits and _."
        yield from _path_faults(path, ("save", name))
    if step.expect is not UNSET:
        yield from _expect_faults(step)


def service_faults(service: Service) -> Iterator[Fault]:
    yield from command_faults(service.command, ("command",))
    yield from _nested_faults(service.ready, ("ready",))
    if service.ready.log:
        yield from regex_faults(service.ready.log, ("ready", "log"))


def command_faults(command: CommandLine, place: tuple[str, ...]) -> Iterator[Fault]:
    try:
        if isinstance(command, str) and not shlex.split(command):
            yield place, "the command is empty"
    except ValueError:
        yield place, "the command has an unclosed quote. A list of words needs no quoting."


def _expect_faults(step: Step) -> Iterator[Fault]:
    expect = step.expect or SUCCESS
    if type(expect.text) is str and expect == Expect(text=expect.text):
        return  # by far the most common, and always sound
    yield from expectation_faults(step)
    if expect.data == {}:
        yield (
            ("expect", "data"),
            "`data: {}` fits any object, so it checks nothing. Did you mean `exact: {}`?",
        )
    if expect.snapshot is False and expect == structs.replace(SUCCESS, snapshot=False):
        yield ("expect", "snapshot"), "`snapshot: false` checks nothing"
    if isinstance(expect.error, ErrorMatch) and expect.error.kind == "tool" and expect.error.code is not None:
        yield ("expect", "error", "code"), "only a protocol error has a code"
    for field in ("paths", "result"):
        for path, check in (getattr(expect, field) or {}).items():
            yield from _path_faults(path, ("expect", field, path))
            unwanted = check.not_equals if isinstance(check, Comparison) else UNSET
            if unwanted is not UNSET and not isinstance(unwanted, list) and _gives_a_list(path):
                message = "this path gives a list, which never equals that. Write each: {not_equals: …}."
                yield ("expect", field, path), message
    yield from _nested_faults(expect, ("expect",))


def _nested_faults(value: Any, place: tuple[str | int, ...]) -> Iterator[Fault]:
    if isinstance(value, list | dict):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _nested_faults(member, (*place, key)) if isinstance(member, Struct) else ()
    if not isinstance(value, Struct):
        return
    if isinstance(value, _NEVER_EMPTY) and value == type(value)():
        yield place, f"`{place[-1]}` is empty, so it checks nothing"
    if isinstance(value, Comparison) and value.contains in ("", {}):
        yield (*place, "contains"), "everything contains that, so it checks nothing"
    if isinstance(value, SnapshotMatch):
        if "$" in value.mask or {*_ANYTHING, ".+"} & set(value.mask_text):
            yield place, "that mask hides everything, so the snapshot checks nothing"
        yield from (
            fault for at, path in enumerate(value.mask) for fault in _path_faults(path, (*place, "mask", at))
        )
        yield from (
            fault
            for at, mask in enumerate(value.mask_text)
            for fault in regex_faults(mask, (*place, "mask_text", at))
        )
    for field, member in structs.asdict(value).items():
        if field == "matches" and member in _ANYTHING:
            yield (*place, field), "everything matches that, so it checks nothing"
        elif field == "matches" and member:
            yield from regex_faults(member, (*place, field))
        elif field == "schema" and member:
            yield from schema_faults(member, (*place, field))
        elif member:
            yield from _nested_faults(member, (*place, field))


def regex_faults(pattern: str, place: tuple[str | int, ...]) -> Iterator[Fault]:
    import regex

    try:
        compile_regex(pattern.replace("${", "x{"))
    except regex.error as error:
        yield (
            place,
            f"the regular expression is not valid: {error}. A plain ( [ . * + ? needs a backslash.",
        )


def schema_faults(source: dict[str, Any], place: tuple[str | int, ...]) -> Iterator[Fault]:
    if problem := Schema(source).problem:
        yield place, f"the schema is not valid: {problem.message}"
    for inner, node in subschemas(source):
        for keyword in node.keys() - KEYWORDS:
            if hint := did_you_mean(keyword, KEYWORDS, closeness=0.8):
                yield (
                    (*place, *inner, keyword),
                    f"{keyword!r} is no JSON Schema keyword, so it checks nothing.{hint}",
                )


def _gives_a_list(path: str) -> bool:
    return "${" not in path and not is_plain(path)


def _path_faults(path: str, place: tuple[str | int, ...]) -> Iterator[Fault]:
    try:
        if "${" not in path:
            is_plain(path)
    except ValueError as error:
        hint = "" if path.startswith("$") else f" Did you mean '$.{path}'?"
        yield place, f"{path!r} is not a valid JSONPath: {error}.{hint}"
