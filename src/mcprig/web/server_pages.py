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
from mcprig.actions.playground import Playground, as_test, observed_in
from mcprig.actions.suites import SuiteFile, inside_the_project, name_for_a_new_suite, suite_names
from mcprig.core.apps import view_uri
from mcprig.core.catalog import ListKind
from mcprig.core.errors import UsageError
from mcprig.core.evals import EvalOptions
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, objects_in
from mcprig.core.steps import words_of
from mcprig.core.target import ServerFlags
from mcprig.planning.spec_servers import is_server_of
from mcprig.schemas.tokens import tool_tokens
from mcprig.specs.discover import read_spec
from mcprig.web.routing import NotFound, PageRequest, action, page, url
from mcprig.web.run_form import models_in, settings_in
from mcprig.web.schema_form import arguments_from, fields_of, json_in
from mcprig.web.state import UiState

_VERBS = {"tools": "call", "resources": "read", "prompts": "prompt"}
_PLACEHOLDER = re.compile(r"\{([+#]?)(\w+)\*?\}")
_MOST_LISTED = 300


class CatalogItem(Struct):
    name: str
    listed: JsonObject
    schema: JsonObject  # of its arguments

    @property
    def description(self) -> str:
        return as_text(self.listed.get("description"))

    @property
    def tokens(self) -> int:
        return tool_tokens(self.listed)

    @property
    def has_app(self) -> bool:
        return view_uri(self.listed) is not None

    @property
    def is_read_only(self) -> bool:
        return as_object(self.listed.get("annotations")).get("readOnlyHint") is True


def connection(asked: PageRequest) -> Playground:
    if asked.state.connected is None:
        raise NotFound("No server is connected.")
    return asked.state.connected


def items_of(connected: Playground, kind: str) -> dict[str, CatalogItem]:
    listed = connected.listed
    if kind == "tools":
        items = [
            CatalogItem(ListKind.TOOLS.name_of(each), each, as_object(each.get("inputSchema")))
            for each in listed.tools
        ]
    elif kind == "prompts":
        items = [
            CatalogItem(as_text(each.get("name")), each, _of_words(objects_in(each.get("arguments"))))
            for each in listed.prompts
        ]
    elif kind == "resources":
        items = [CatalogItem(as_text(each.get("uri")), each, {}) for each in listed.resources]
        for each in listed.resource_templates:
            names = _PLACEHOLDER.findall(template := as_text(each.get("uriTemplate")))
            items.append(
                CatalogItem(
                    template, each, _of_words([{"name": name, "required": True} for _, name in names])
                )
            )
    else:
        raise NotFound("There is no such page.")
    return {item.name: item for item in items}


def _of_words(arguments: list[JsonObject]) -> JsonObject:
    return {
        "properties": {as_text(each.get("name")): each | {"type": "string"} for each in arguments},
        "required": [each.get("name") for each in arguments if each.get("required")],
    }


@page("/")
def start(asked: PageRequest) -> Response:
    return RedirectResponse("/suites" if suite_names() and not asked.state.connected else "/server")


@page("/server")
def overview(asked: PageRequest) -> Response:
    connected = asked.state.connected
    return (
        RedirectResponse("/server/tools")
        if connected and connected.listed.server
        else asked.page("connect.html")
    )


@page("/server/{kind}")
def browse(asked: PageRequest) -> Response:
    connected, kind = asked.state.connected, asked["kind"]
    if connected is None or connected.listed.server is None:
        return RedirectResponse("/server")
    items = items_of(connected, kind)
    item = items.get(asked.raw("name")) or next(iter(items.values()), None)
    reply = asked.state.calls.get(asked.number("call", int) or 0)
    found = [each for each in items.values() if asked["find"].casefold() in each.name.casefold()]
    return asked.page(
        "server.html",
        kind=kind,
        sizes={each: len(items_of(connected, each)) for each in _VERBS},
        items=found[:_MOST_LISTED],
        more=len(found) > _MOST_LISTED,
        item=item,
        fields=fields_of(item.schema) if item else [],
        reviews={each.tool: each for each in connected.review.tools} if kind == "tools" else {},
        reply=reply,
        observed=reply and observed_in(reply),
        suites=[name for name in suite_names() if _is_for(asked.state, name)] if reply else [],
        new_suite="calls" if Path("mcprig.yaml").exists() else "mcprig.yaml",
    )


@action("/connect")
async def connect(asked: PageRequest) -> str:
    if asked["how"] == "again":
        naming = connection(asked).naming
    elif asked["how"] == "url":
        naming = ServerFlags(url=asked["url"], header=tuple(asked.lines("headers")))
    elif asked["how"] == "config":
        inside_the_project(
            asked["config"].replace("~", "/", 1) if asked["config"].startswith("~") else asked["config"]
        )
        naming = ServerFlags(config=asked["config"], server=asked["server"] or None)
    else:
        try:
            command = words_of(asked["command"])
        except ValueError:
            raise UsageError("the command has an unclosed quote") from None
        naming = ServerFlags(command=command, env=tuple(asked.lines("env")), sandbox=bool(asked["sandbox"]))
    await asked.state.connect(naming)
    return "/server"


@action("/disconnect")
async def disconnect(asked: PageRequest) -> str:
    await asked.state.disconnect()
    return "/server"


@action("/server/{kind}")
async def try_it(asked: PageRequest) -> str:
    connected, kind, name = connection(asked), asked["kind"], asked.raw("name")
    if (item := items_of(connected, kind).get(name)) is None:
        raise UsageError(f"the server no longer lists {name!r}. Reload the page.")
    texts = [asked.raw(f"field-{number}") for number in range(len(fields_of(item.schema)))]
    more = json_in(asked["more"] or "{}", "further arguments")
    if not isinstance(more, dict):
        raise UsageError("further arguments are a JSON object")
    arguments, subject = arguments_from(item.schema, texts) | more, name
    if kind == "resources" and arguments:
        subject = _PLACEHOLDER.sub(
            lambda found: quote(arguments[found[2]], safe="/" if found[1] else ""), name
        )
        arguments = {}
    reply = await connected.request(_VERBS[kind], subject, arguments)
    return url(f"/server/{kind}", name=name, call=asked.state.keep(reply)) + "#result"


@action("/calls/{call}/save")
async def save_as_a_test(asked: PageRequest) -> str:
    connected, reply = connection(asked), asked.state.calls.get(asked.number("call", int) or 0)
    if reply is None:
        raise UsageError("that call is no longer kept. Make it again.")
    name = asked["suite"] if asked["suite"] in suite_names() else name_for_a_new_suite(asked["suite"])
    new = NewTestWriter(connected.naming, connected.server, Path(name))
    suite = SuiteFile(name, {"server": new.entry.native(connected.settings.protocol)})
    if not (suite.draft or _is_for(asked.state, name)):
        raise UsageError("it is not a native spec for this server. Name a new suite.", name)
    test = new.native(as_test(reply, connected.server), None if suite.draft else suite.spec)
    suite.add_tried(test | {"name": suite.unused(test["name"])})
    asked.state.variables |= new.entry.references.values
    return url("/suite", file=name)


def _is_for(state: UiState, name: str) -> bool:
    """Whether the suite's server is the one that is connected."""
    with suppress(UsageError):
        spec = read_spec(Path(name))
        is_native = not spec.is_workbench and not name.endswith("moka.json")
        if state.connected and is_native:
            return is_server_of(spec, state.connected.server, state.variables)
    return False


@action("/examine")
async def examine(asked: PageRequest) -> str:
    connected = connection(asked)
    settings = settings_in(asked)
    await connected.disconnect()  # it may hold a lock or a port that a second process would want
    fuzzing = partial(fuzz, connected.naming, connected.server, FuzzOptions(settings=settings))
    checking = partial(
        check, connected.server, CheckOptions(shows_apps=bool(asked["apps"]), settings=settings)
    )
    return f"/runs/{await asked.state.start_run(fuzzing if asked['with'] == 'fuzz' else checking)}"


@action("/review")
async def review_with_a_model(asked: PageRequest) -> str:
    connected = connection(asked)
    await connected.disconnect()
    found = await review(
        connected.server, connected.settings, EvalOptions(models=models_in(asked)), lambda event: None
    )
    if found.score is None:
        raise UsageError(found.reason or "the model gave no rating")
    connected.review = found
    return url("/server/tools", name=asked.raw("name"))
