"""Checks steps whose types are valid, above all for expectations that could never fail."""

import shlex
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from msgspec import UNSET, Struct, structs

from mcprig.core.errors import did_you_mean
from mcprig.core.regexes import compile_regex
from mcprig.core.steps import (
    ACTION_KEYS,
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
from mcprig.matchers.paths import is_singular
from mcprig.schemas.validate import Schema
from mcprig.schemas.walk import KEYWORDS, subschemas
from mcprig.specs.eval_keys import SpecProblem, eval_expectation_problems

_ACTION_NAMES = f"{', '.join(ACTION_KEYS[:-1])} or {ACTION_KEYS[-1]}"
_MATCH_ALL_PATTERNS = (".*", "^.*", ".*$", "^", "$", "(.*)")
_actions_of = attrgetter(*ACTIONS)
_NEVER_EMPTY = (TextMatch, Comparison, MessagesMatch, Readiness)


def step_problems(step: Step) -> Iterator[SpecProblem]:
    if _actions_of(step).count(None) != len(ACTIONS) - 1:
        yield (), f"a step does exactly one thing: {_ACTION_NAMES}"
    if step.arguments is not None and not (step.call or step.prompt or step.request or step.app):
        yield ("with",), "`with` goes with call, prompt, request or app"
    if isinstance(step.arguments, str) and not step.arguments.startswith("${"):
        yield ("with",), "`with` takes a mapping"
    if step.complete and bool(step.complete.prompt) == bool(step.complete.resource):
        yield ("complete",), "`complete` needs either `prompt` or `resource`"
    if step.exec is not None:
        yield from command_problems(step.exec, ("exec",))
    for name, path in (step.save or {}).items():
        if not name.isidentifier():
            yield ("save", name), f"{name!r} cannot name a value. Use letters, digits and _."
        yield from _path_problems(path, ("save", name))
    if step.expect is not UNSET:
        yield from _expect_problems(step)


def service_problems(service: Service) -> Iterator[SpecProblem]:
    yield from command_problems(service.command, ("command",))
    yield from _nested_problems(service.ready, ("ready",))
    if service.ready.log:
        yield from regex_problems(service.ready.log, ("ready", "log"))


def command_problems(command: CommandLine, place: tuple[str, ...]) -> Iterator[SpecProblem]:
    try:
        if isinstance(command, str) and not shlex.split(command):
            yield place, "the command is empty"
    except ValueError:
        yield place, "the command has an unclosed quote. A list of words needs no quoting."


def _expect_problems(step: Step) -> Iterator[SpecProblem]:
    expect = step.expect or SUCCESS
    if type(expect.text) is str and expect == Expect(text=expect.text):
        return  # plain text is by far the most common expectation, and is always valid
    yield from eval_expectation_problems(step)
    if expect.data == {}:
        message = "`data: {}` fits any object, so it checks nothing. Did you mean `exact: {}`?"
        yield ("expect", "data"), message
    if expect.snapshot is False and expect == structs.replace(SUCCESS, snapshot=False):
        yield ("expect", "snapshot"), "`snapshot: false` checks nothing"
    if isinstance(expect.error, ErrorMatch) and expect.error.kind == "tool" and expect.error.code is not None:
        yield ("expect", "error", "code"), "only a protocol error has a code"
    for field in ("paths", "result"):
        for path, check in (getattr(expect, field) or {}).items():
            yield from _path_problems(path, ("expect", field, path))
            unwanted = check.not_equals if isinstance(check, Comparison) else UNSET
            if unwanted is not UNSET and not isinstance(unwanted, list) and _gives_a_list(path):
                message = "this path gives a list, which never equals that. Write each: {not_equals: …}."
                yield ("expect", field, path), message
    yield from _nested_problems(expect, ("expect",))


def _nested_problems(value: Any, place: tuple[str | int, ...]) -> Iterator[SpecProblem]:
    if isinstance(value, list | dict):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(member, Struct):
                yield from _nested_problems(member, (*place, key))
    if not isinstance(value, Struct):
        return
    if isinstance(value, _NEVER_EMPTY) and value == type(value)():
        yield place, f"`{place[-1]}` is empty, so it checks nothing"
    if isinstance(value, Comparison) and value.contains in ("", {}):
        yield (*place, "contains"), "everything contains that, so it checks nothing"
    if isinstance(value, SnapshotMatch):
        if "$" in value.mask or {*_MATCH_ALL_PATTERNS, ".+"} & set(value.mask_text):
            yield place, "that mask hides everything, so the snapshot checks nothing"
        for index, path in enumerate(value.mask):
            yield from _path_problems(path, (*place, "mask", index))
        for index, mask in enumerate(value.mask_text):
            yield from regex_problems(mask, (*place, "mask_text", index))
    for field, member in structs.asdict(value).items():
        if field == "matches" and member in _MATCH_ALL_PATTERNS:
            yield (*place, field), "everything matches that, so it checks nothing"
        elif field == "matches" and member:
            yield from regex_problems(member, (*place, field))
        elif field == "schema" and member:
            yield from schema_problems(member, (*place, field))
        elif member:
            yield from _nested_problems(member, (*place, field))


def regex_problems(pattern: str, place: tuple[str | int, ...]) -> Iterator[SpecProblem]:
    import regex

    try:
        compile_regex(pattern.replace("${", "x{"))
    except regex.error as error:
        yield place, f"the regular expression is not valid: {error}. A plain ( [ . * + ? needs a backslash."


def schema_problems(source: dict[str, Any], place: tuple[str | int, ...]) -> Iterator[SpecProblem]:
    if problem := Schema(source).problem:
        yield place, f"the schema is not valid: {problem.message}"
    for inner, node in subschemas(source):
        for keyword in node.keys() - KEYWORDS:
            if hint := did_you_mean(keyword, KEYWORDS, closeness=0.8):
                message = f"{keyword!r} is no JSON Schema keyword, so it checks nothing.{hint}"
                yield (*place, *inner, keyword), message


def _gives_a_list(path: str) -> bool:
    return "${" not in path and not is_singular(path)


def _path_problems(path: str, place: tuple[str | int, ...]) -> Iterator[SpecProblem]:
    try:
        if "${" not in path:
            is_singular(path)
    except ValueError as error:
        hint = "" if path.startswith("$") else f" Did you mean '$.{path}'?"
        yield place, f"{path!r} is not a valid JSONPath: {error}.{hint}"
