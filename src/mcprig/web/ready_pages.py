"""Starting `ready`, on the project's package or on the connected server."""

from functools import partial
from pathlib import Path

from msgspec import structs
from starlette.responses import Response

from mcprig.actions.check import CheckOptions
from mcprig.actions.ready import ready
from mcprig.actions.ready.targets import implied_targets, request_for
from mcprig.actions.suites import require_inside_project
from mcprig.core.checklist import Destination
from mcprig.core.errors import UsageError
from mcprig.core.target import ServerFlags
from mcprig.web.routing import PageRequest, action, page
from mcprig.web.runs.form import environment_in, words_in
from mcprig.web.server.examining import settings_for_probes
from mcprig.web.server.lookups import seen_playground


@page("/ready")
def ready_form(request: PageRequest) -> Response:
    playground = request.state.server.playground
    ticked = implied_targets(Path(), playground.server if playground else None)
    return request.render("ready.html", playground=playground, ticked=ticked)


@action("/ready")
async def start_ready(request: PageRequest) -> str:
    if not (targets := [target for target in Destination if target in request.all("for")]):
        raise UsageError("Tick where the server will be published.")
    playground = seen_playground(request) if request["server"] == "connected" else None
    launch = ServerFlags(
        env=environment_in(request), sandbox=request.state.sandbox or bool(request["sandbox"])
    )
    asked = structs.replace(
        request_for(
            targets, require_inside_project(request["path"] or "."), playground.server if playground else None
        ),
        check=CheckOptions(
            settings=settings_for_probes(request, playground),
            shows_apps=bool(request["apps"]),
            deep=bool(request["deep"]),
        ),
        submission=require_inside_project(request["submission"]) if request["submission"] else None,
        launch=launch,
        program=request["bin"] or None,
        arguments=words_in(request, "arguments", "the arguments have an unclosed quote"),
    )
    if playground:
        await playground.disconnect()  # the server may hold a lock or a port that its next process needs
    return f"/runs/{await request.state.start_run(partial(ready, asked))}"
