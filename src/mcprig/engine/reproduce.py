"""The command that shows a finding again."""

import shlex
from collections.abc import Iterator

from mcprig.core.limits import LIMIT_FLAGS, Limits
from mcprig.core.plan import Case, Plan, ProbeCase, Session
from mcprig.core.policy import ToolMode
from mcprig.core.target import Server
from mcprig.probes import Step


def reproduction(
    plan: Plan, session: Session, case: Case, step: Step, server: Server, spoken: str | None
) -> str:
    if step.command:
        words = [*step.command, *_flag("--protocol", spoken or session.revision)]
    else:
        assert isinstance(case, ProbeCase)
        words = ["check", "--probe", case.probe, *_flag("--protocol", session.revision), *_check_flags(plan)]
    return f"mcprig {shlex.join([*words, *_limit_flags(plan.limits)])} {server.words}"


def rerun(plan: Plan, session: Session, case: str) -> str:
    words = ["run", case, *_flag("--protocol", session.revision), *_limit_flags(plan.limits)]
    return f"mcprig {shlex.join(words)} {plan.rerun_words}".rstrip()


def _limit_flags(limits: Limits) -> Iterator[str]:
    for field, flag in LIMIT_FLAGS.items():
        if (value := getattr(limits, field)) != getattr(Limits(), field):
            yield from (flag, str(value).removesuffix(".0"))


def _check_flags(plan: Plan) -> Iterator[str]:
    yield from _flag("--tools", None if plan.tools.mode is ToolMode.READ_ONLY else plan.tools.mode)
    for flag, values in (
        ("--allow-tool", plan.tools.allow),
        ("--deny-tool", plan.tools.deny),
        ("--host", plan.hosts),
    ):
        for value in values:
            yield from (flag, value)


def _flag(name: str, value: str | None) -> tuple[str, ...]:
    return (name, value) if value else ()
