"""Shows a called tool's app in a frame. Its host runs in this process, and the page relays messages."""

import json
import secrets

from starlette.responses import HTMLResponse, JSONResponse, Response

from mcprig.apps.host import MAX_HEIGHT
from mcprig.apps.sandbox import allow_attribute, policy_for, proxy_page
from mcprig.core.apps import PROFILES, UnusableView, profile_for, view_uri
from mcprig.core.errors import UsageError
from mcprig.web.guard import SANDBOX_PATH, apps_origin, own_origin
from mcprig.web.routing import NotFound, PageRequest, action, page
from mcprig.web.server.catalog_items import items_of
from mcprig.web.server.frame_host import AppFrame
from mcprig.web.server.lookups import seen_call
from mcprig.web.server.schema_form import json_in
from mcprig.wire.errors import WireError

_MAX_FRAMES = 20


@action("/calls/{call}/app")
async def open_app(request: PageRequest) -> Response:
    state, (playground, call) = request.state, seen_call(request)
    if playground is not state.server.playground:
        raise UsageError("That call is of an earlier connection. Make it again.")
    reply, app = call.reply, AppFrame(playground, state.redactor)
    dimensions = {"width": request.number("width", int), "maxHeight": MAX_HEIGHT}
    context = {"theme": request["theme"], "containerDimensions": dimensions}
    if (item := items_of(playground.inspection, "tools").get(reply.subject)) is None:
        raise UsageError("That call has no app.")
    hosts = [each for each in PROFILES if view_uri(item.definition, each)]
    host = next((each for each in hosts if each == request["host"]), profile_for(item.definition))
    try:
        await app.open(item.definition, host, context)
    except (UnusableView, WireError) as error:
        raise UsageError(f"its app cannot be shown: {error}") from None
    app.host.send_outcome(reply.arguments or {}, reply.result, reply.reason or "")
    key = secrets.token_hex(16)
    state.server.app_frames = dict(list(state.server.app_frames.items())[-_MAX_FRAMES:]) | {key: app}
    frame = {
        "url": f"{apps_origin(state.port)}{SANDBOX_PATH}{key}",
        "allow": allow_attribute(app.host.view),
        **app.host.frame_settings,
        "host": host,
        "hosts": hosts,
    }
    return JSONResponse(frame | {"title": "The tool's app", "messages": f"/apps/{key}"})


@action("/apps/{key}")
async def relay_message(request: PageRequest) -> Response:
    sent = await _frame_of(request).exchange(json_in(request["message"], "the message"))
    return Response(json.dumps(request.state.redactor.data({"messages": sent})))


@page("/apps/{key}")
def activity(request: PageRequest) -> Response:
    frame = _frame_of(request)
    trace = sorted(frame.trace.copy(), key=lambda entry: entry.at_ms)
    findings = list(frame.findings.values())
    return request.render("server/app_activity.html", host=frame.host, trace=trace, findings=findings)


@page(SANDBOX_PATH + "{key}")
def sandbox(request: PageRequest) -> Response:
    view, origin = _frame_of(request).host.view, own_origin(request.state.port)
    policy = f"{policy_for(view)}; frame-ancestors {origin}"
    return HTMLResponse(proxy_page(origin, view), headers={"Content-Security-Policy": policy})


def _frame_of(request: PageRequest) -> AppFrame:
    if (frame := request.state.server.app_frames.get(request["key"])) is None:
        raise NotFound("This app has been closed, with its connection. Make the call again.")
    return frame
