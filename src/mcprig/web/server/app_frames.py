"""Shows a called tool's app in a frame. Its host runs in this process, and the page relays messages."""

import json
import secrets

from starlette.responses import HTMLResponse, JSONResponse, Response

from mcprig.apps.host import MAX_HEIGHT
from mcprig.apps.sandbox import allow_attribute, policy_for, proxy_page
from mcprig.apps.serving import AppBackend
from mcprig.core.apps import UnusableView, profile_for
from mcprig.core.errors import UsageError
from mcprig.web.guard import SANDBOX_PATH, apps_origin, own_origin
from mcprig.web.routing import NotFound, PageRequest, action, page
from mcprig.web.server.frame_host import AppFrame
from mcprig.web.server.pages import items_of, require_playground, saved_call
from mcprig.web.server.schema_form import json_in
from mcprig.wire.errors import WireError

_MAX_FRAMES = 20


@action("/calls/{call}/app")
async def open_app(request: PageRequest) -> Response:
    playground, state, reply = require_playground(request), request.state, saved_call(request)
    tool = items_of(playground, "tools")[reply.subject].definition
    backend = AppBackend(playground.live.session)
    backend.redact = state.redactor.data
    dimensions = {"width": request.number("width", int), "maxHeight": MAX_HEIGHT}
    context = {"theme": request["theme"], "containerDimensions": dimensions}
    try:
        host = await backend.host_for(tool, profile_for(tool), context)
    except (UnusableView, WireError) as error:
        raise UsageError(f"its app cannot be shown: {error}") from None
    host.send_outcome(reply.arguments or {}, reply.result, reply.reason or "")
    key = secrets.token_hex(16)
    state.server.app_frames = dict(list(state.server.app_frames.items())[-_MAX_FRAMES:]) | {
        key: AppFrame(host, backend)
    }
    frame = {
        "url": f"{apps_origin(state.port)}{SANDBOX_PATH}{key}",
        "allow": allow_attribute(host.view),
        "tallest": MAX_HEIGHT,
    }
    return JSONResponse(frame | {"title": "The tool's app", "messages": f"/apps/{key}"})


@action("/apps/{key}")
async def relay_message(request: PageRequest) -> Response:
    frame = _frame_of(request)
    sent = await frame.exchange(json_in(request["message"], "the message"))
    problems = [f"{each.kind.replace('_', ' ')}: {each.detail}" for each in frame.host.incidents]
    return Response(json.dumps(request.state.redactor.data({"messages": sent, "problems": problems})))


@page(SANDBOX_PATH + "{key}")
def sandbox(request: PageRequest) -> Response:
    view, origin = _frame_of(request).host.view, own_origin(request.state.port)
    policy = f"{policy_for(view)}; frame-ancestors {origin}"
    return HTMLResponse(proxy_page(origin, view), headers={"Content-Security-Policy": policy})


def _frame_of(request: PageRequest) -> AppFrame:
    if (frame := request.state.server.app_frames.get(request["key"])) is None:
        raise NotFound("that app has been closed")
    return frame
