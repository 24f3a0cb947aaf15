"""Connecting to a server, browsing what it lists, and trying it."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote

from msgspec import Struct
from starlette.responses import RedirectResponse, Response

from mcprig.actions.check import CheckOptions, check
from mcprig.actions.evals.review import review
from mcprig.actions.fuzz import FuzzOptions, fuzz
from mcprig.actions.new_tests import NewTestWriter
from mcprig.actions.playground import Playground, as_test, observed_from
from mcprig.actions.suites import EditableSpec, new_suite_name, require_inside_project, suite_names
from mcprig.core.apps import view_uri
from mcprig.core.catalog import ListKind, is_read_only
from mcprig.core.documents import RequestResult
from mcprig.core.errors import UsageError
from mcprig.core.evals import EvalOptions
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, objects_in
from mcprig.core.steps import words_of
from mcprig.core.target import ServerFlags
from mcprig.planning.spec_servers import is_server_of
from mcprig.schemas.tokens import tool_tokens
from mcprig.specs.discover import read_spec
from mcprig.web.routing import NotFound, PageRequest, action, page, url
from mcprig.web.runs.form import models_in, settings_in
from mcprig.web.server.schema_form import arguments_from, fields_of, json_in
from mcprig.web.state import UiState

_VERBS = {"tools": "call", "resources": "read", "prompts": "prompt"}
_PLACEHOLDER = re.compile(r"\{([+#]?)(\w+)\*?\}")
_MAX_LISTED = 300


class CatalogItem(Struct):
    name: str
    definition: JsonObject
    schema: JsonObject  # of its arguments

    @property
    def description(self) -> str:
        return as_text(self.definition.get("description"))

    @property
    def tokens(self) -> int:
        return tool_tokens(self.definition)

    @property
    def has_app(self) -> bool:
        return view_uri(self.definition) is not None

    @property
    def is_read_only(self) -> bool:
        return is_read_only(self.definition)


def require_playground(request: PageRequest) -> Playground:
    if request.state.server.playground is None:
        raise NotFound("No server is connected.")
    return request.state.server.playground


def saved_call(request: PageRequest) -> RequestResult:
    if (reply := request.state.server.calls.get(request.number("call", int) or 0)) is None:
        raise UsageError("that call is no longer kept. Make it again.")
    return reply


def items_of(playground: Playground, kind: str) -> dict[str, CatalogItem]:
    catalog, items = playground.inspection, []
    if kind == "tools":
        for tool in catalog.tools:
            items.append(CatalogItem(ListKind.TOOLS.name_of(tool), tool, as_object(tool.get("inputSchema"))))
    elif kind == "prompts":
        for prompt in catalog.prompts:
            schema = _string_schema(objects_in(prompt.get("arguments")))
            items.append(CatalogItem(as_text(prompt.get("name")), prompt, schema))
    elif kind == "resources":
        items = [CatalogItem(as_text(resource.get("uri")), resource, {}) for resource in catalog.resources]
        for template in catalog.resource_templates:
            uri = as_text(template.get("uriTemplate"))
            arguments = [{"name": name, "required": True} for _, name in _PLACEHOLDER.findall(uri)]
            items.append(CatalogItem(uri, template, _string_schema(arguments)))
    else:
        raise NotFound("There is no such page.")
    return {item.name: item for item in items}


def _string_schema(arguments: list[JsonObject]) -> JsonObject:
    return {
        "properties": {as_text(each.get("name")): each | {"type": "string"} for each in arguments},
        "required": [each.get("name") for each in arguments if each.get("required")],
    }


@page("/")
def start(request: PageRequest) -> Response:
    return RedirectResponse("/suites" if suite_names() and not request.state.server.playground else "/server")


@page("/server")
def overview(request: PageRequest) -> Response:
    playground = request.state.server.playground
    if playground and playground.inspection.server:
        return RedirectResponse("/server/tools")
    return request.render("server/connect.html")


@page("/server/{kind}")
def browse(request: PageRequest) -> Response:
    playground, kind = request.state.server.playground, request["kind"]
    if playground is None or playground.inspection.server is None:
        return RedirectResponse("/server")
    items = items_of(playground, kind)
    item = items.get(request.raw("name")) or next(iter(items.values()), None)
    reply = request.state.server.calls.get(request.number("call", int) or 0)
    matching = [each for each in items.values() if request["find"].casefold() in each.name.casefold()]
    return request.render(
        "server/server.html",
        kind=kind,
        sizes={each: len(items_of(playground, each)) for each in _VERBS},
        items=matching[:_MAX_LISTED],
        more=len(matching) > _MAX_LISTED,
        item=item,
        fields=fields_of(item.schema) if item else [],
        reviews={each.tool: each for each in playground.review.tools} if kind == "tools" else {},
        reply=reply,
        observed=reply and observed_from(reply),
        suites=[name for name in suite_names() if _uses_connected_server(request.state, name)]
        if reply
        else [],
        new_suite="calls" if Path("mcprig.yaml").exists() else "mcprig.yaml",
    )


@action("/connect")
async def connect(request: PageRequest) -> str:
    if request["how"] == "again":
        flags = require_playground(request).flags
    elif request["how"] == "url":
        flags = ServerFlags(url=request["url"], header=tuple(request.lines("headers")))
    elif request["how"] == "config":
        require_inside_project(re.sub("^~", "/", request["config"]))
        flags = ServerFlags(config=request["config"], server=request["server"] or None)
    else:
        try:
            command = words_of(request["command"])
        except ValueError:
            raise UsageError("the command has an unclosed quote") from None
        flags = ServerFlags(
            command=command, env=tuple(request.lines("env")), sandbox=bool(request["sandbox"])
        )
    await request.state.server.connect(flags)
    return "/server"


@action("/disconnect")
async def disconnect(request: PageRequest) -> str:
    await request.state.server.disconnect()
    return "/server"


@action("/server/{kind}")
async def send_request(request: PageRequest) -> str:
    playground, kind, name = require_playground(request), request["kind"], request.raw("name")
    if (item := items_of(playground, kind).get(name)) is None:
        raise UsageError(f"the server no longer lists {name!r}. Reload the page.")
    texts = [request.raw(f"field-{number}") for number in range(len(fields_of(item.schema)))]
    more = json_in(request["more"] or "{}", "further arguments")
    if not isinstance(more, dict):
        raise UsageError("further arguments are a JSON object")
    arguments, subject = arguments_from(item.schema, texts) | more, name
    if kind == "resources" and arguments:
        subject = _PLACEHOLDER.sub(lambda hit: quote(arguments[hit[2]], safe="/" if hit[1] else ""), name)
        arguments = {}
    reply = await playground.request(_VERBS[kind], subject, arguments)
    return url(f"/server/{kind}", name=name, call=request.state.server.save_call(reply)) + "#result"


@action("/calls/{call}/save")
async def save_as_a_test(request: PageRequest) -> str:
    playground, reply = require_playground(request), saved_call(request)
    name = request["suite"] if request["suite"] in suite_names() else new_suite_name(request["suite"])
    writer = NewTestWriter(playground.flags, playground.server, Path(name), playground.settings)
    suite = EditableSpec(name, writer.entry.header(playground.settings))
    if not (suite.draft or _uses_connected_server(request.state, name)):
        raise UsageError("it is not a native spec for this server. Name a new suite.", name)
    test = writer.native(as_test(reply, playground.server), None if suite.draft else suite.spec)
    suite.add_redacted(test | {"name": suite.unused_name(test["name"])})
    request.state.variables |= writer.entry.references.values
    return url("/suite", file=name)


def _uses_connected_server(state: UiState, name: str) -> bool:
    """Whether the suite's server is the one that is connected."""
    with suppress(UsageError):
        spec = read_spec(Path(name))
        is_native = not spec.is_workbench and not name.endswith("moka.json")
        if state.server.playground and is_native:
            return is_server_of(spec, state.server.playground.server, state.variables)
    return False


@action("/examine")
async def check_or_fuzz(request: PageRequest) -> str:
    playground = require_playground(request)
    settings = settings_in(request)
    await playground.disconnect()  # the server may hold a lock or a port that its next process needs
    if request["with"] == "fuzz":
        run = partial(fuzz, playground.flags, playground.server, FuzzOptions(settings=settings))
    else:
        options = CheckOptions(shows_apps=bool(request["apps"]), settings=settings)
        run = partial(check, playground.server, options)
    return f"/runs/{await request.state.start_run(run)}"


@action("/review")
async def review_with_a_model(request: PageRequest) -> str:
    playground = require_playground(request)
    await playground.disconnect()
    options = EvalOptions(models=models_in(request))
    result = await review(playground.server, playground.settings, options, lambda event: None)
    if result.score is None:
        raise UsageError(result.reason or "the model gave no rating")
    playground.review = result
    return url("/server/tools", name=request.raw("name"))
