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
from mcprig.core.policy import ToolMode
from mcprig.core.settings import RunSettings
from mcprig.web.routing import PageRequest, action, stay, url
from mcprig.web.runs.form import models_in, settings_in
from mcprig.web.server.connecting import openapi_in
from mcprig.web.server.lookups import seen_playground


def settings_for_probes(request: PageRequest, playground: Playground | None) -> RunSettings:
    settings = settings_in(request)
    settings = playground.settings_for(settings, request.state.settings) if playground else settings
    upstream = structs.replace(settings.upstream, openapi=openapi_in(request) or settings.upstream.openapi)
    settings = structs.replace(settings, upstream=upstream)
    if request[
        "deep"
    ]:  # it chooses the upstream, and the tools too unless the form asks for more or for none
        mode = None if settings.tools.mode is ToolMode.READ_ONLY else settings.tools.mode
        tools, upstream = structs.replace(settings.tools, mode=mode), structs.replace(upstream, mode=None)
        settings = structs.replace(settings, tools=tools, upstream=upstream)
    return settings


@action("/examine")
async def check_or_fuzz(request: PageRequest) -> str:
    playground, deep = seen_playground(request), bool(request["deep"])
    settings = settings_for_probes(request, playground)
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
        settings = playground.settings_for(playground.settings)
        result = await review(playground.server, settings, options, lambda event: None)
    if result.score is None:
        raise UsageError(result.reason or "the model gave no rating")
    playground.review = result
    return stay(url("/server/tools", name=request.raw("name"), call=request["call"]) + "#review")
