"""The choices for a run: what a form offers, and what it gives."""

from collections.abc import Iterable

from msgspec import Struct, structs

from mcprig.actions.doctor import usable_agents
from mcprig.actions.suites import inside_the_project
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
    agents: dict[str, str | None]  # each with what it lacks
    chosen_agents: list[str]
    models: list[str]
    chosen_models: list[str]
    runs: int
    has_agent: bool


def offer_for(spec: Spec) -> RunChoices:
    chosen = spec.matrix.models or list(filter(None, [detected_model()]))
    return RunChoices(
        dict.fromkeys(spec.matrix.agents) | usable_agents(),
        spec.matrix.agents or [BUILTIN],
        list(dict.fromkeys((*chosen, *spec.models))),
        chosen,
        spec.matrix.runs,
        any(case.has_agent for case in spec.tests),
    )


def settings_in(asked: PageRequest) -> RunSettings:
    """Over those that `mcprig ui` was given. A form with no choice of tools leaves it to the suite."""
    tools = ToolPolicy(mode=ToolMode(_one_of(asked, "tools", ToolMode)) if asked["tools"] else None)
    given = {flag.name: asked.lines(flag.name) for flag in SHARED_FLAGS}
    return settings_from(given, structs.replace(asked.state.settings, tools=tools))


def models_in(asked: PageRequest, field: str = "models") -> tuple[str, ...]:
    for provider, _, script in (name.partition(":") for name in asked.names(field)):
        if provider == SCRIPTED:
            inside_the_project(script)
    return tuple(asked.names(field))


def evals_in(asked: PageRequest) -> EvalOptions:
    return EvalOptions(
        agents=tuple(asked.names("agents")),
        models=models_in(asked),
        runs=asked.number("runs", int, 1, 1000),
        tool_search=_one_of(asked, "tool_search", ("off", "on", "both")),  # type: ignore[arg-type]
        concurrency=asked.number("concurrency", int, 1, 10_000) or EvalOptions().concurrency,
        max_cost=asked.number("max_cost", float),
    )


def words_for(
    paths: list[str], options: EvalOptions, settings: RunSettings, temporal: str, store: str | None
) -> list[str]:
    """The command line that does the same, which `--resume` reads."""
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
    words = [*paths, *(str(word) for flag, value in flags.items() if value for word in (flag, value))]
    for shared in SHARED_FLAGS:
        flag, value = f"--{shared.name.replace('_', '-')}", getattr(settings, shared.name)
        words += [f"{flag}={each}" for each in value] if shared.metavar else [flag] * value
    return words


def _one_of(asked: PageRequest, name: str, choices: Iterable[str]) -> str:
    """The first is the default."""
    known = list(choices)
    if asked[name] not in ("", *known):
        raise UsageError(f"{name} is one of {', '.join(known)}")
    return asked[name] or known[0]
