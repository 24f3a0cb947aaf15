"""The command that shows a finding again."""

from collections.abc import Sequence

from msgspec import structs

from mcprig.core.evals import BUILTIN, NO_MODEL, UNKNOWN_MODEL, RecordMode
from mcprig.core.finding import Finding, Level
from mcprig.core.jsonvalue import compact
from mcprig.core.plan import FuzzCase, Plan, PlannedCase, ProbeCase, SessionPlan
from mcprig.core.target import Endpoint
from mcprig.core.templates import fill
from mcprig.engine.context import RunContext
from mcprig.probes import ProbeTrial
from mcprig.probes.auth import AUTHORIZATION
from mcprig.probes.elicitation import ELICITATION
from mcprig.probes.task_access import TASK_ACCESS
from mcprig.system import shell

# What these find often comes of more than the last request.
_STATEFUL_RULES = ("server-stays-up", "request-answered", "progress-valid")
_NOT_IN_A_CALL = (
    "no-internal-error",
    "documented-values-work",
    "arguments-validated",
    "argument-error-kind",
    "survives-bad-input",
    "task-id-random",
)


def command_for_probe(
    run: RunContext,
    session: SessionPlan,
    case: PlannedCase,
    trial: ProbeTrial,
    finding: Finding,
    earlier_calls: Sequence[ProbeTrial],
) -> str:
    """The shortest command that can show it. `earlier_calls` are the session's calls before this trial."""
    plan, server = run.plan, run.servers[session.server]
    protocol = _flags("--protocol", finding.protocol or session.revision)
    needs_calls = any(not call.is_repeatable or finding.rule in _STATEFUL_RULES for call in earlier_calls)
    fits_a_call = finding.rule not in _NOT_IN_A_CALL and not (plan.hosts and finding.rule.startswith("host-"))
    if finding.level is Level.INFO and isinstance(case, ProbeCase):
        fits_a_call = False  # which does not show it
    needs_everything = bool(earlier_calls) and finding.rule in _STATEFUL_RULES and finding.subject is None
    upstream, command = (
        plan.settings.upstream.flags(),
        trial.commands.get(finding.subject or "", trial.command),
    )
    if "--fault" in command:
        words, upstream = [*command, *protocol], structs.replace(plan.settings.upstream, mode=None).flags()
    elif trial.command and (not isinstance(case, ProbeCase) or (fits_a_call and not needs_calls)):
        words = [*trial.command, *protocol, *_answer_flags(session)]
    elif finding.steps and len(finding.steps) == 1 and fits_a_call:
        call = fill(finding.steps[0], str)
        words = ["call", call["call"], "--args", compact(call.get("with", {})), *protocol]
    elif isinstance(case, FuzzCase):
        words = [
            "fuzz",
            *_flags("--tool", *case.only),
            "--seed",
            str(case.seed),
            "--examples",
            str(case.examples),
        ]
        words += [*protocol, *_check_flags(plan)]
    else:
        assert isinstance(case, ProbeCase)
        if case.probe == ELICITATION:  # ordinary use shows which requests ask
            probes = dict.fromkeys(["tools", "resources", "prompts", case.probe])
        else:
            probes = dict.fromkeys(["tools", case.probe] if needs_calls else [case.probe])
        # Any call may have left what shows at the end, such as buffered output or a running task.
        if needs_everything or (earlier_calls and case.probe == "shutdown"):
            probes.clear()
        words = [
            "check",
            *_flags("--probe", *probes),
            *_flags("--protocol", session.revision),
            *_check_flags(plan),
        ]
        tries_another_user = case.probe in (AUTHORIZATION, TASK_ACCESS)
        if tries_another_user and isinstance(server.target, Endpoint) and server.target.other_user:
            words += ["--other-bearer-env", server.target.other_user.variable]
    return f"mcprig {shell.join([*words, *upstream, *plan.settings.limits.flags()])} {server.words}"


def command_for_test(plan: Plan, session: SessionPlan, case: str) -> str:
    words = ["run", case]
    if plan.load and session.suite:  # what a test meets there may come of the others
        words = ["load", *filter(None, [session.suite.file]), *plan.load.flags()]
    words += [*_flags("--protocol", session.revision), *plan.settings.limits.flags()]
    words += [*plan.settings.tools.flags(), *plan.settings.upstream.flags(), *plan.eval_flags]
    if variant := session.variant:
        if variant.model not in (NO_MODEL, UNKNOWN_MODEL):
            words += ["--models", variant.model]
        if variant.agent != BUILTIN:
            words += ["--agents", variant.agent]
        if not plan.sandboxes_agents:
            words.append("--no-sandbox")
        if plan.record_mode is RecordMode.REPLAY:
            words.append("--replay")
    return f"mcprig {shell.join(words)} {plan.rerun_words}".rstrip()


def _answer_flags(session: SessionPlan) -> list[str]:
    """What the client answers and asks for decides which way a handler goes."""
    script = session.script
    words = _flags("--root", *(_folder_of(root["uri"]) for root in script.roots or ()))
    if script.sampling:
        words += ["--sampling", script.sampling["content"]["text"]]
    if answer := script.elicitation:
        words += ["--elicit", compact(answer["content"]) if "content" in answer else answer["action"]]
    return [*words, *_flags("--log-level", session.log_level)]


def _folder_of(uri: str) -> str:
    from urllib.request import url2pathname

    return url2pathname(uri.removeprefix("file://"))


def _check_flags(plan: Plan) -> list[str]:
    return [
        *plan.settings.tools.flags(),
        *_flags("--host", *plan.hosts),
        *_flags("--app-host", *plan.app_hosts),
    ]


def _flags(name: str, *values: str | None) -> list[str]:
    return [word for value in values if value for word in (name, value)]
