"""The form that starts a run: the choices that it shows, and the options parsed from it."""

from collections.abc import Iterable

from msgspec import Struct, structs

from mcprig.actions.doctor import usable_agents
from mcprig.actions.suites import require_inside_project
from mcprig.core.client_script import ClientScript
from mcprig.core.errors import UsageError
from mcprig.core.evals import BUILTIN, EvalOptions
from mcprig.core.flags import SHARED_FLAGS
from mcprig.core.policy import ToolMode, ToolPolicy
from mcprig.core.settings import RunSettings
from mcprig.models.providers import SCRIPTED, detected_model
from mcprig.planning.settings import settings_from
from mcprig.specs.spec import Spec
from mcprig.web.routing import PageRequest


class RunChoices(Struct):
    agents: dict[str, str | None]  # each name with its setup problem, if any
    chosen_agents: list[str]
    models: list[str]
    chosen_models: list[str]
    runs: int
    has_agent: bool


def run_choices(spec: Spec) -> RunChoices:
    models = spec.matrix.models or list(filter(None, [detected_model()]))
    return RunChoices(
        dict.fromkeys(spec.matrix.agents) | usable_agents(),
        spec.matrix.agents or [BUILTIN],
        list(dict.fromkeys((*models, *spec.models))),
        models,
        spec.matrix.runs,
        any(case.has_agent for case in spec.tests),
    )


def settings_in(request: PageRequest) -> RunSettings:
    """Applies the form over `mcprig ui`'s settings. With no tool mode in the form, the suite decides."""
    tools = ToolPolicy(mode=ToolMode(_one_of(request, "tools", ToolMode)) if request["tools"] else None)
    flags = {flag.name: request.lines(flag.name) for flag in SHARED_FLAGS}
    given = request.state.settings
    upstream = structs.replace(given.upstream, spec=None)  # what --spec gave is not for the other suites
    return settings_from(flags, structs.replace(given, tools=tools, upstream=upstream, client=ClientScript()))


def models_in(request: PageRequest, field: str = "models") -> tuple[str, ...]:
    for provider, _, script in (name.partition(":") for name in request.names(field)):
        if provider == SCRIPTED:
            require_inside_project(script)
    return tuple(request.names(field))


def evals_in(request: PageRequest) -> EvalOptions:
    return EvalOptions(
        agents=tuple(request.names("agents")),
        models=models_in(request),
        runs=request.number("runs", int, 1, 1000),
        tool_search=_one_of(request, "tool_search", ("off", "on", "both")),  # type: ignore[arg-type]
        concurrency=request.number("concurrency", int, 1, 10_000) or EvalOptions().concurrency,
        max_cost=request.number("max_cost", float),
    )


def argv_for(
    paths: list[str], options: EvalOptions, settings: RunSettings, temporal: str, store: str | None
) -> list[str]:
    """Returns the arguments of the equivalent command line, which `--resume` reads."""
    flags = {
        "--agents": ",".join(options.agents),
        "--models": ",".join(options.models),
        "--runs": options.runs,
        "--tools": settings.tools.mode,
        "--protocol": settings.protocol,
        "--tool-search": options.tool_search,
        "--concurrency": options.concurrency,
        "--temporal": temporal,
        "--store": store,
        "--max-cost": options.max_cost,
    }
    argv = [*paths, *(str(word) for flag, value in flags.items() if value for word in (flag, value))]
    for shared in SHARED_FLAGS:
        flag, value = f"--{shared.name.replace('_', '-')}", getattr(settings, shared.name)
        if shared.metavar:
            argv += [f"{flag}={item}" for item in value]
        elif value:
            argv.append(flag)
    return argv


def _one_of(request: PageRequest, name: str, choices: Iterable[str]) -> str:
    """The first choice is the default."""
    known = list(choices)
    if request[name] not in ("", *known):
        raise UsageError(f"{name} is one of {', '.join(known)}")
    return request[name] or known[0]
