"""The form that starts a load, and the plan that comes of it."""

import glob
import re

import msgspec
from starlette.concurrency import run_in_threadpool

from mcprig.actions.playground import Playground
from mcprig.actions.run import PreparedRun
from mcprig.core.catalog import ListKind
from mcprig.core.errors import UsageError
from mcprig.core.flags import SHARED_FLAGS
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.load import DEFAULT_SESSIONS, MAX_SESSIONS, LoadSettings
from mcprig.core.policy import ALL_TOOLS, ToolPolicy
from mcprig.core.settings import RunSettings
from mcprig.engine.reproduce import command_for_test
from mcprig.planning.run_options import RunOptions
from mcprig.planning.selection import TestSelection
from mcprig.system import shell
from mcprig.web.routing import PageRequest
from mcprig.web.runs.form import settings_in
from mcprig.web.server.lookups import seen_playground
from mcprig.web.suites.pages import suite_named

# By the name of each field, which is also its flag's.
LABELS = {
    "sessions": "Sessions",
    "duration": "Duration",
    "calls": "Calls",
    "arrival_rate": "Arrival rate",
    "churn": "Calls in one session",
    "max_p95": "Highest p95",
    "max_errors": "Calls that may fail",
    "allow_remote": "Allow a remote server",
}
_FLAG = re.compile(r"(add )?--([a-z][a-z0-9-]*)(?: SECONDS| N)?")
_MAX_NUMBER = 10**9


def tools_of(playground: Playground) -> dict[str, JsonObject]:
    return {ListKind.TOOLS.name_of(tool): tool for tool in playground.inspection.tools}


async def prepared_load(request: PageRequest) -> PreparedRun:
    state, settings, name = request.state, settings_in(request), request.raw("file")
    paths = [suite_named(state, name).name] if name else []
    playground = None if name else seen_playground(request)
    settings = playground.settings_for(settings) if playground else settings
    options = RunOptions(
        server=playground.server if playground else None,
        selection=TestSelection(keyword=request["keyword"] or None),
        settings=settings,
        restricts_named_calls=bool(request["tools"]),
        sandbox=state.sandbox,
        variables=state.variables,
        load=_load_in(request, _chosen_tool(request, playground, settings) if playground else ()),
    )
    try:
        prepared = await run_in_threadpool(PreparedRun, paths, options)
    except UsageError as error:
        if (reworded := _FLAG.sub(_control_for, str(error))) == str(error):
            raise
        raise UsageError(reworded) from error
    if not prepared.plan.sessions:
        words = options.selection.keyword
        raise UsageError(f"No test of this suite fits “{words}”." if words else "This suite has no test.")
    return prepared


def command_of(prepared: PreparedRun) -> str:
    """The command that reproduces a load's findings, with what only selects tests and accepts findings."""
    plan, keyword = prepared.plan, prepared.options.selection.keyword
    words = ["-k", keyword] if keyword else []
    for shared in SHARED_FLAGS:
        flag, value = f"--{shared.name.replace('_', '-')}", getattr(plan.settings, shared.name)
        words += [f"{flag}={item}" for item in value] if shared.metavar else [flag] * bool(value)
    start = ["mcprig", "load"]
    rest = command_for_test(plan, plan.sessions[0], "").removeprefix(shell.join(start))
    return shell.join([*start, *words]) + rest


def _chosen_tool(request: PageRequest, playground: Playground, settings: RunSettings) -> tuple[str, ...]:
    if not (name := request.raw("tool")):
        if request["arguments"]:
            raise UsageError("Choose the tool that the arguments are for, or leave them empty.")
        return ()
    if (tool := tools_of(playground).get(name)) is None:
        raise UsageError(f"The server no longer lists {name}. Reload the page.")
    if denial := ToolPolicy(deny=settings.tools.deny).over(ALL_TOOLS).refusal(tool):
        raise UsageError(f"{name} cannot be loaded: {denial}")
    if settings.tools.refusal(tool):
        raise UsageError(f"{name} is not among the “Tools that really run”. Choose “All” there to load it.")
    return (glob.escape(name),)


def _load_in(request: PageRequest, tool_globs: tuple[str, ...]) -> LoadSettings:
    return LoadSettings(
        sessions=_whole(request, "sessions", MAX_SESSIONS) or DEFAULT_SESSIONS,
        duration=_number(request, "duration"),
        calls=_whole(request, "calls"),
        arrival_rate=_number(request, "arrival_rate"),
        churn=_whole(request, "churn"),
        max_p95=_number(request, "max_p95"),
        max_errors=round((_number(request, "max_errors", 0, 100) or 0) / 100, 12),
        has_spec=bool(request.raw("file")),
        tool_globs=tool_globs,
        arguments=_arguments(request["arguments"]),
        allows_remote=bool(request["allow_remote"]),
    )


def _number(
    request: PageRequest, name: str, minimum: float = 0.001, maximum: int = _MAX_NUMBER
) -> float | None:
    try:
        return request.number(name, float, minimum, maximum)
    except UsageError:
        raise UsageError(f"“{LABELS[name]}” takes a number from {minimum:g} to {maximum:,}.") from None


def _whole(request: PageRequest, name: str, maximum: int = _MAX_NUMBER) -> int | None:
    try:
        return request.number(name, int, 1, maximum)
    except UsageError:
        raise UsageError(f"“{LABELS[name]}” takes a whole number from 1 to {maximum:,}.") from None


def _arguments(text: str) -> JsonObject | None:
    try:
        value = msgspec.json.decode(text) if text else None
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"“Arguments” is not valid JSON: {error}") from None
    if text and not isinstance(value, dict):
        raise UsageError('“Arguments” takes a JSON object, such as {"query": "a"}.')
    return value


def _control_for(flag: re.Match[str]) -> str:
    label = LABELS.get(flag[2].replace("-", "_"))
    return f"{'tick ' * bool(flag[1])}“{label}”" if label else flag[0]
