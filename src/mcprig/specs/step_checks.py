"""Checks steps and services whose types are valid."""

import re
from collections.abc import Iterator
from operator import attrgetter

from msgspec import UNSET

from mcprig.core.command_text import split_command, without_quoted
from mcprig.core.steps import ACTION_KEYS, ACTIONS, CommandLine, Service, Step
from mcprig.core.target import Readiness
from mcprig.specs.eval_keys import SpecProblem
from mcprig.specs.expect_checks import expect_problems, path_problems, regex_problems
from mcprig.system.shell import THROUGH_A_SHELL

_ACTION_NAMES = f"{', '.join(ACTION_KEYS[:-1])} or {ACTION_KEYS[-1]}"
_actions_of = attrgetter(*ACTIONS)
_REFERENCE = re.compile(r"\$\{[^}]*\}")
_SHELL_OPERATOR = re.compile(r"&&|\|\||(?<!\S)(?:[|&](?!\S)|\d?[<>]+)|;(?!\S)")
_SHELL_EXPANSION = re.compile(r"\$(?:[A-Za-z_]\w*|\()|`|\*|(?<!\S)~/")


def step_problems(step: Step) -> Iterator[SpecProblem]:
    actions = len(ACTIONS) - _actions_of(step).count(None)
    if actions > 1 or not (actions or step.uses_open_app):
        yield (), f"a step does exactly one thing: {_ACTION_NAMES}"
    if step.arguments is not None and not (step.call or step.prompt or step.request or step.app):
        yield ("with",), "`with` goes with call, prompt, request or app"
    if step.task and not step.call:
        yield ("task",), "`task` goes with `call`"
    if step.expect and step.expect.task is not UNSET and not (step.call or step.request):
        yield ("expect", "task"), "`task` goes with `call`"
    if isinstance(step.arguments, str) and not step.arguments.startswith("${"):
        yield ("with",), "`with` takes a mapping"
    if step.complete and bool(step.complete.prompt) == bool(step.complete.resource):
        yield ("complete",), "`complete` needs either `prompt` or `resource`"
    if step.exec is not None:
        yield from command_problems(step.exec, ("exec",))
        yield from _shell_problems(_SHELL_EXPANSION, step.exec, ("exec",))
    for name, path in (step.save or {}).items():
        if not name.isidentifier():
            yield ("save", name), f"{name!r} cannot name a value. Use letters, digits and _."
        yield from path_problems(path, ("save", name))
    if step.expect is not UNSET:
        yield from expect_problems(step)


def service_problems(service: Service) -> Iterator[SpecProblem]:
    yield from command_problems(service.command, ("command",))
    if service.ready == Readiness():
        yield ("ready",), "`ready` is empty, so it checks nothing"
    if service.ready.log:
        yield from regex_problems(service.ready.log, ("ready", "log"))


def command_problems(command: CommandLine, place: tuple[str, ...]) -> Iterator[SpecProblem]:
    try:
        if isinstance(command, str) and not split_command(command):
            yield place, "the command is empty"
    except ValueError:
        yield place, "the command has an unclosed quote. A list of words needs no quoting."
    yield from _shell_problems(_SHELL_OPERATOR, command, place)


def _shell_problems(
    syntax: re.Pattern[str], command: CommandLine, place: tuple[str, ...]
) -> Iterator[SpecProblem]:
    """The program would get it as an argument, so that `echo a | grep b` would succeed."""
    try:
        plain = without_quoted(_REFERENCE.sub("-", command)) if isinstance(command, str) else ""
    except ValueError:  # `command_problems` reports it
        return
    if found := syntax.search(plain):
        fix = f"Write [{THROUGH_A_SHELL}, 'COMMAND'], or put it in quotes to pass it on as it is."
        yield place, f"no shell runs this command, so {found[0]} does nothing. {fix}"
