"""A called tool's app, in the page. Its host stays here, and the page carries the messages."""

import json
import secrets

from starlette.responses import HTMLResponse, JSONResponse, Response

from mcprig.apps.host import MAX_HEIGHT
from mcprig.apps.sandbox import allow_attribute, policy_for, proxy_page
from mcprig.apps.serving import AppBackend
from mcprig.core.apps import UnusableView, profile_for
from mcprig.core.errors import UsageError
from mcprig.web.frame_host import AppFrame
from mcprig.web.guard import SANDBOX_PATH, apps_origin, own_origin
from mcprig.web.routing import NotFound, PageRequest, action, page
from mcprig.web.schema_form import json_in
from mcprig.web.server_pages import connection, items_of
from mcprig.wire.errors import WireError

_MOST_FRAMED = 20


@action("/calls/{call}/app")
async def open_app(asked: PageRequest) -> Response:
    connected, state = connection(asked), asked.state
    if (reply := state.calls.get(asked.number("call", int) or 0)) is None:
        raise UsageError("that call is no longer kept. Make it again.")
    tool, server = items_of(connected, "tools")[reply.subject].listed, AppBackend(connected.live.session)
    server.censor = state.redactor.data
    context = {
        "theme": asked["theme"],
        "containerDimensions": {"width": asked.number("width", int), "maxHeight": MAX_HEIGHT},
    }
    try:
        host = await server.host_for(tool, profile_for(tool), context)
    except (UnusableView, WireError) as fault:
        raise UsageError(f"its app cannot be shown: {fault}") from None
    host.send_outcome(reply.arguments or {}, reply.result, reply.reason or "")
    state.framed = dict(list(state.framed.items())[-_MOST_FRAMED:]) | {
        (key := secrets.token_hex(16)): AppFrame(host, server)
    }
    frame = {
        "url": f"{apps_origin(state.port)}{SANDBOX_PATH}{key}",
        "allow": allow_attribute(host.view),
        "tallest": MAX_HEIGHT,
    }
    return JSONResponse(frame | {"title": "The tool's app", "messages": f"/apps/{key}"})


@action("/apps/{key}")
async def pass_message(asked: PageRequest) -> Response:
    framed = _framed(asked)
    sent = await framed.exchange(json_in(asked["message"], "the message"))
    problems = [f"{each.kind.replace('_', ' ')}: {each.detail}" for each in framed.host.incidents]
    return Response(json.dumps(asked.state.redactor.data({"messages": sent, "problems": problems})))


@page(SANDBOX_PATH + "{key}")
def sandbox(asked: PageRequest) -> Response:
    view, ours = _framed(asked).host.view, own_origin(asked.state.port)
    policy = f"{policy_for(view)}; frame-ancestors {ours}"
    return HTMLResponse(proxy_page(ours, view), headers={"Content-Security-Policy": policy})


def _framed(asked: PageRequest) -> AppFrame:
    if (framed := asked.state.framed.get(asked["key"])) is None:
        raise NotFound("that app has been closed")
    return framed
