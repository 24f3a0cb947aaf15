"""The command that shows a finding again."""

import shlex
from collections.abc import Iterator

from mcprig.core.evals import BUILTIN, NO_MODEL, UNKNOWN_MODEL, RecordMode
from mcprig.core.finding import Finding
from mcprig.core.jsonvalue import compact
from mcprig.core.limits import LIMIT_FLAGS, Limits
from mcprig.core.plan import FuzzCase, Plan, PlannedCase, ProbeCase, SessionPlan
from mcprig.core.templates import fill
from mcprig.engine.context import RunContext
from mcprig.probes import ProbeTrial


def command_for_probe(
    run: RunContext, session: SessionPlan, case: PlannedCase, trial: ProbeTrial, finding: Finding
) -> str:
    plan, server = run.plan, run.servers[session.server]
    spoken = _flag("--protocol", finding.protocol or session.revision)
    if trial.command:
        words = [*trial.command, *spoken]
    elif finding.steps and len(finding.steps) == 1:
        call = fill(finding.steps[0], str)
        words = ["call", call["call"], "--args", compact(call.get("with", {})), *spoken]
    elif isinstance(case, FuzzCase):
        only = (word for glob in case.only for word in ("--tool", glob))
        words = [
            "fuzz",
            *only,
            "--seed",
            str(case.seed),
            "--examples",
            str(case.examples),
            *spoken,
            *_check_flags(plan),
        ]
    else:
        assert isinstance(case, ProbeCase)
        words = ["check", "--probe", case.probe, *_flag("--protocol", session.revision), *_check_flags(plan)]
    return f"mcprig {shlex.join([*words, *_limit_flags(plan.settings.limits)])} {server.words}"


def command_for_test(plan: Plan, session: SessionPlan, case: str) -> str:
    words = ["run", case, *_flag("--protocol", session.revision), *_limit_flags(plan.settings.limits)]
    words += plan.settings.tools.flags()
    if session.variant:
        words += [
            *_flag(
                "--models",
                None if session.variant.model in (NO_MODEL, UNKNOWN_MODEL) else session.variant.model,
            ),
            *_flag("--agents", None if session.variant.agent == BUILTIN else session.variant.agent),
            *(() if plan.sandboxes_agents else ("--no-sandbox",)),
        ]
        words += ["--replay"] if plan.record_mode is RecordMode.REPLAY else []
    return f"mcprig {shlex.join(words)} {plan.rerun_words}".rstrip()


def _limit_flags(limits: Limits) -> Iterator[str]:
    for field, flag in LIMIT_FLAGS.items():
        if (value := getattr(limits, field)) != getattr(Limits(), field):
            yield from (flag, str(value).removesuffix(".0"))


def _check_flags(plan: Plan) -> Iterator[str]:
    yield from plan.settings.tools.flags()
    for flag, values in (("--host", plan.hosts), ("--app-host", plan.app_hosts)):
        for value in values:
            yield from (flag, value)


def _flag(name: str, value: str | None) -> tuple[str, ...]:
    return (name, value) if value else ()
