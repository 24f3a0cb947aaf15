"""Has the connected server checked, fuzzed or reviewed."""

from functools import partial

from msgspec import structs
from starlette.responses import Response

from mcprig.actions.check import CheckOptions, check
from mcprig.actions.evals.review import review
from mcprig.actions.fuzz import FuzzOptions, fuzz
from mcprig.actions.playground import Playground
from mcprig.core.errors import UsageError
from mcprig.core.evals import EvalOptions
from mcprig.core.policy import ToolMode, ToolPolicy
from mcprig.core.settings import RunSettings
from mcprig.core.upstream import UpstreamMode
from mcprig.web.routing import PageRequest, action, stay, url
from mcprig.web.runs.form import models_in, settings_in
from mcprig.web.server.connecting import openapi_in
from mcprig.web.server.lookups import seen_playground


@action("/examine")
async def check_or_fuzz(request: PageRequest) -> str:
    playground, deep = seen_playground(request), bool(request["deep"])
    settings = _as_connected(settings_in(request), playground, request.state.settings)
    upstream = structs.replace(settings.upstream, openapi=openapi_in(request) or settings.upstream.openapi)
    settings = structs.replace(settings, upstream=upstream)
    if deep:  # it chooses the upstream, and the tools too unless the form asks for more or for none
        mode = None if settings.tools.mode is ToolMode.READ_ONLY else settings.tools.mode
        tools, upstream = structs.replace(settings.tools, mode=mode), structs.replace(upstream, mode=None)
        settings = structs.replace(settings, tools=tools, upstream=upstream)
    if request["with"] == "fuzz":
        run = partial(fuzz, playground.flags, playground.server, FuzzOptions(deep=deep, settings=settings))
    else:
        options = CheckOptions(shows_apps=bool(request["apps"]), deep=deep, settings=settings)
        run = partial(check, playground.server, options)
    await playground.disconnect()  # the server may hold a lock or a port that its next process needs
    return f"/runs/{await request.state.start_run(run)}"


@action("/review")
async def review_with_a_model(request: PageRequest) -> Response:
    playground = seen_playground(request)
    options = EvalOptions(models=models_in(request))
    request.announce("Rating the tools' descriptions")
    await playground.disconnect()
    with playground.in_use():
        settings = _as_connected(playground.settings, playground)
        result = await review(playground.server, settings, options, lambda event: None)
    if result.score is None:
        raise UsageError(result.reason or "the model gave no rating")
    playground.review = result
    return stay(url("/server/tools", name=request.raw("name"), call=request["call"]) + "#review")


def _as_connected(
    settings: RunSettings, playground: Playground, inherited: RunSettings | None = None
) -> RunSettings:
    """With what the server's spec says of its API, its client and the tools that must never run.

    What the form has changed from the `inherited` flags of `mcprig ui` wins.
    """
    own, asked, inherited = playground.settings, settings.upstream, inherited or settings
    mode = own.upstream.mode if asked.mode in (None, inherited.upstream.mode) else asked.mode
    upstream = structs.replace(
        asked,
        mode=None if mode is UpstreamMode.RECORD else mode,  # only single calls are recorded
        openapi=own.upstream.openapi if asked.openapi == inherited.upstream.openapi else asked.openapi,
        spec=own.upstream.spec,
    )
    protocol = own.protocol if settings.protocol == inherited.protocol else settings.protocol
    settings = structs.replace(settings, upstream=upstream, client=own.client, protocol=protocol)
    return settings.over(ToolPolicy(deny=own.tools.deny))
