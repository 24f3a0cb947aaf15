"""Connecting to a server, and leaving it."""

import re

from msgspec import structs
from starlette.responses import RedirectResponse, Response

from mcprig.actions.suites import require_inside_project, suite_names
from mcprig.core.client_script import ClientScript
from mcprig.core.errors import UsageError
from mcprig.core.target import ServerFlags
from mcprig.core.upstream import UpstreamMode, UpstreamSettings
from mcprig.planning.project_servers import config_flags, project_servers
from mcprig.planning.spec_flag import NamedSpec
from mcprig.web.routing import PageRequest, action, page, stay
from mcprig.web.runs.form import environment_in, words_in
from mcprig.web.server.lookups import seen_playground
from mcprig.web.server.state import ConnectChoice

_MAX_OFFERED = 30


@page("/")
def start(request: PageRequest) -> Response:
    return RedirectResponse("/suites" if suite_names() and not request.state.server.playground else "/server")


@page("/server")
def connect_form(request: PageRequest) -> Response:
    playground = request.state.server.playground
    if playground and playground.inspection.server and not request["change"]:
        return RedirectResponse("/server/tools")
    offered = list(project_servers(suite_names()[:_MAX_OFFERED]))
    return request.render("server/connect.html", playground=playground, offered=offered[:_MAX_OFFERED])


@action("/connect")
async def connect(request: PageRequest) -> str | Response:
    connected = request.state.server
    if request["how"] == "again":
        request.announce(f"Connecting to {seen_playground(request).server.label}")
        assert connected.choice is not None
        choice = connected.choice
    else:
        choice = _choice_in(request)
        request.announce(f"Connecting to {_title_of(choice.flags)}")
    await connected.connect_to(choice)
    has_opened = connected.playground and connected.playground.inspection.server
    return "/server" if has_opened else stay("/server#failure")


@action("/disconnect")
async def disconnect(request: PageRequest) -> str:
    if request.state.server.playground:
        seen_playground(request)
        await request.state.server.disconnect()
    return "/server"


def openapi_in(request: PageRequest) -> str | None:
    if request["openapi"]:
        require_inside_project(request["openapi"])
    return request["openapi"] or None


def _choice_in(request: PageRequest) -> ConnectChoice:
    if request["upstream"] not in ("", *UpstreamMode):
        raise UsageError(f"upstream is one of {', '.join(UpstreamMode)}")
    given, mode = request.state.settings, UpstreamMode(request["upstream"]) if request["upstream"] else None
    upstream = UpstreamSettings(
        mode=mode or given.upstream.mode,
        openapi=openapi_in(request) or given.upstream.openapi,
        max_requests=given.upstream.max_requests,
    )
    settings = structs.replace(given, upstream=upstream, client=ClientScript())
    # The button of one of the project's servers names it as HOW, FILE and NAME, on a line each.
    how, file, name = [*request.raw("offered").split("\n", 2), "", ""][:3]
    sandbox = bool(request["sandbox"])
    if how == "spec":
        require_inside_project(file)
        spec = NamedSpec(file, name or None, upstream.mode, request.state.variables)
        return ConnectChoice(spec.server_flags(ServerFlags(sandbox=sandbox)), spec.settings(settings), spec)
    if (how or request["how"]) == "config":
        file, name = (file, name) if how else (_required(request, "config", "a file"), request["server"])
        require_inside_project(re.sub("^~", "/", file))
        flags = structs.replace(config_flags(file, name or None, request.state.variables), sandbox=sandbox)
    elif request["how"] == "url":
        flags = ServerFlags(url=_required(request, "url", "a URL"), header=_headers_in(request))
        settings = structs.replace(settings, upstream=UpstreamSettings())  # its requests cannot be seen
    else:
        flags = ServerFlags(command=_command_in(request), env=environment_in(request), sandbox=sandbox)
    return ConnectChoice(flags, settings)


def _required(request: PageRequest, name: str, what: str) -> str:
    if not request[name]:
        raise UsageError(f"Give {what} to connect to.")
    return request[name]


def _command_in(request: PageRequest) -> tuple[str, ...]:
    _required(request, "command", "a command")
    return words_in(request, "command", "the command has an unclosed quote")


def _headers_in(request: PageRequest) -> tuple[str, ...]:
    for number, line in enumerate(request.lines("headers"), 1):
        if line.find(":") < 1:
            raise UsageError(f"line {number} of Headers is not Name: value")  # its text may be a secret
    return tuple(request.lines("headers"))


def _title_of(flags: ServerFlags) -> str:
    """The page masks the secrets in it, which are known by the time it is shown."""
    return (
        flags.server or flags.config or " ".join(flags.command) or flags.url or flags.object or "the server"
    )
