"""The form that starts a run: the choices that it shows, and the flags that it stands for."""

from collections.abc import Iterable

from msgspec import Struct

from mcprig.actions.doctor import usable_agents
from mcprig.actions.suites import require_inside_project
from mcprig.core.errors import UsageError
from mcprig.core.evals import BUILTIN
from mcprig.core.flags import SHARED_FLAGS
from mcprig.core.settings import RunSettings
from mcprig.core.steps import words_of
from mcprig.models.providers import SCRIPTED, SET_UP, access_for, detected_model, entry_named
from mcprig.specs.spec import Spec
from mcprig.web.routing import ErrorWithLink, PageRequest

_RUN_FIELDS = ("runs", "tool_search", "concurrency", "max_cost", "temporal", "store")


class RunChoices(Struct):
    agents: dict[str, str | None]  # each name with its setup problem, if any
    chosen_agents: list[str]
    models: list[str]
    chosen_models: list[str]
    model_problems: dict[str, str]
    runs: int
    has_agent: bool
    needs_a_model: bool


def run_choices(spec: Spec) -> RunChoices:
    chosen = spec.matrix.models or list(filter(None, [detected_model()]))
    set_up = (each.label for each in SET_UP.values())
    return RunChoices(
        dict.fromkeys(spec.matrix.agents) | usable_agents(),
        spec.matrix.agents or [BUILTIN],
        list(dict.fromkeys((*chosen, *spec.models, *set_up))),
        chosen,
        {name: problem for name in chosen if (problem := _problem_of(name, spec))},
        spec.matrix.runs,
        any(case.has_agent for case in spec.tests),
        any(case.needs_a_model for case in spec.tests),
    )


def _problem_of(model: str, spec: Spec) -> str | None:
    try:
        return access_for(model, entry_named(model, spec.models)).setup_problem
    except UsageError as error:
        return str(error)


def settings_in(request: PageRequest) -> RunSettings:
    return request.state.flags.settings(setting_flags(request))


def setting_flags(request: PageRequest, is_for_a_run: bool = False) -> list[str]:
    """Those of `mcprig ui` come first, so that the form's win. With no tool mode, the suite decides."""
    given = request.state.settings
    inherited = {
        "protocol": given.protocol,
        "upstream": None if given.upstream.spec else given.upstream.mode,  # --spec is not for other suites
        "openapi": given.upstream.openapi,
    }
    words = [*given.limits.flags(), *_flags(inherited.items()), *_flags([("tools", request["tools"])])]
    for flag in SHARED_FLAGS:
        words += _flags((flag.name, line if flag.metavar else True) for line in request.lines(flag.name))
    return [*words, *typed_flags(request, is_for_a_run)]


def typed_flags(request: PageRequest, is_for_a_run: bool) -> tuple[str, ...]:
    typed = words_in(request, "flags", "the other flags have an unclosed quote")
    request.state.flags.check(typed, is_for_a_run)
    return typed


def words_in(request: PageRequest, field: str, if_unclosed: str) -> tuple[str, ...]:
    try:
        return words_of(request[field]) if request[field] else ()
    except ValueError:
        raise UsageError(if_unclosed) from None


def environment_in(request: PageRequest) -> tuple[str, ...]:
    known = request.state.variables
    return tuple(f"{line}={known[line]}" if line in known else line for line in request.lines("env"))


def run_flags(request: PageRequest, has_agent: bool) -> list[str]:
    """`has_agent` says whether one of the chosen tests has."""
    agents, models = request.names("agents"), models_in(request)
    if has_agent and request["has_choices"]:  # where none is named, those of the suite would run
        if not agents:
            raise UsageError("tick an agent, or select only tests that need none")
        if not models:
            problem = "no model is chosen. Tick or name one, or select only tests that need none."
            raise ErrorWithLink(problem, "Set up a model", "/setup")
    values = [("agents", ",".join(agents)), ("models", ",".join(models))]
    values += ((name, request[name]) for name in _RUN_FIELDS if request[name] != "off")
    return [*_flags(values), *setting_flags(request, is_for_a_run=True)]


def models_in(request: PageRequest, field: str = "models") -> tuple[str, ...]:
    require_scripts_in_project(request.names(field))
    return tuple(request.names(field))


def require_scripts_in_project(models: Iterable[str]) -> None:
    for provider, _, script in (name.partition(":") for name in models):
        if provider == SCRIPTED:
            require_inside_project(script)


def _flags(values: Iterable[tuple[str, object]]) -> list[str]:
    pairs = ((f"--{name.replace('_', '-')}", value) for name, value in values if value)
    return [word for flag, value in pairs for word in ([flag] if value is True else [flag, str(value)])]
