"""Starting a load, of a suite or of the connected server."""

from starlette.responses import JSONResponse, Response

from mcprig.actions.suites import suite_names
from mcprig.core.catalog import is_read_only
from mcprig.core.errors import UsageError
from mcprig.core.load import DEFAULT_SESSIONS
from mcprig.web.load.form import LABELS, command_of, prepared_load, tools_of
from mcprig.web.routing import PageRequest, action, page
from mcprig.web.suites.pages import suite_named
from mcprig.wire.objects.loading import forget_project_modules


@page("/load")
def load_form(request: PageRequest) -> Response:
    file = request.raw("file") and suite_named(request.state, request.raw("file")).name
    playground = None if file else request.state.server.playground
    if not (file or playground):
        return request.render("load/nothing_to_load.html", suites=suite_names())
    tools = tools_of(playground) if playground else {}
    return request.render(
        "load/start.html",
        file=file,
        label=playground.server.label if playground else file,
        connection=playground.id if playground else "",
        tools={name: is_read_only(tool) for name, tool in tools.items()},
        labels=LABELS,
        sessions=DEFAULT_SESSIONS,
    )


@action("/load")
async def start_load(request: PageRequest) -> str:
    forget_project_modules()
    prepared, playground = await prepared_load(request), request.state.server.playground
    if playground and prepared.options.server is playground.server:
        await playground.disconnect()  # the server may hold a lock or a port that its next process needs
    return f"/runs/{await request.state.start_run(prepared.execute)}"


@action("/load/command")
async def equivalent_command(request: PageRequest) -> Response:
    """Plans the load and sends nothing. A problem is no error here, since the form is being filled in."""
    redact = request.state.redactor.text
    try:
        prepared = await prepared_load(request)
    except UsageError as error:
        return JSONResponse({"problem": redact(str(error))})
    left_out = (case for session in prepared.plan.sessions for case in session.tests if case.skip)
    notes = [*filter(None, [prepared.notice]), *(f"Left out: {each.name} ({each.skip})" for each in left_out)]
    return JSONResponse({"command": redact(command_of(prepared)), "notes": list(map(redact, notes))})
