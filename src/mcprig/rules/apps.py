"""The rules about apps that need no browser."""

from mcprig.core.apps import MEDIA_TYPE, OLD_KEY, PROFILES, UnusableView, meta_of, ui_of, view_in, view_uri
from mcprig.core.catalog import ListKind
from mcprig.core.evidence import Exchange
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.text import quote
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, WARNING, ProtocolRule, Violation, Violations

SPECIFICATION = "https://github.com/modelcontextprotocol/ext-apps/blob/main/specification/2026-01-26/apps.mdx"

METADATA = ProtocolRule(
    "app-metadata",
    "A tool's _meta.ui names a ui:// resource, and its visibility is a list of model and app.",
    ERROR,
    'Write _meta: {ui: {resourceUri: "ui://…", visibility: ["model", "app"]}}.',
    spec=SPECIFICATION,
    exceptions=(
        "Only the deprecated key, an empty visibility, or csp or permissions on the tool, is a warning."
    ),
)
RESOURCE = ProtocolRule(
    "app-resource",
    "An app's view can be read, has the right type and a body, and declares a well-formed csp and "
    "permissions.",
    ERROR,
    f"Serve the HTML at that URI as {MEDIA_TYPE}, with lists of origins in _meta.ui.csp.",
    spec=SPECIFICATION,
)
FALLBACK = ProtocolRule(
    "app-has-text",
    "A tool with an app also returns content.",
    ERROR,
    "Return a text block too. The model reads it, and hosts with no UI show nothing else.",
    spec=SPECIFICATION,
)


@METADATA.on(topics.TOOL)
def _metadata(tool: JsonObject, context: RuleContext) -> Violations:
    if "_meta" not in tool:
        return
    meta, ui = meta_of(tool), ui_of(tool)
    if not isinstance(meta.get("ui"), dict | None):
        yield Violation(f"its _meta.ui is {quote(meta['ui'])}, and not an object", cause="shape")
    for uri in (ui.get("resourceUri"), *(view_uri(tool, profile) for profile in PROFILES)):
        if uri is not None and not (isinstance(uri, str) and uri.startswith("ui://")):
            yield Violation(f"its view {quote(uri)} is no ui:// URI", cause="scheme")
    visibility = ui.get("visibility")
    is_valid = isinstance(visibility, list) and all(each in ("model", "app") for each in visibility)
    if visibility == []:
        yield Violation("its visibility is empty, so nobody can call it", cause="empty", level=WARNING)
    elif visibility is not None and not is_valid:
        yield Violation(f"its visibility is {quote(visibility)}", cause="visibility")
    if OLD_KEY in meta and "resourceUri" not in ui:
        yield Violation(f"it names its view only in the deprecated {OLD_KEY}", cause="old", level=WARNING)
    for key in sorted(ui.keys() & {"csp", "permissions"}):
        fix = "Move it to the _meta.ui of the view's resource."
        yield Violation(f"its {key} has no effect on a tool", cause="misplaced", level=WARNING, fix=fix)


@RESOURCE.on(topics.response_to("resources/read"))
def _resource(exchange: Exchange, context: RuleContext) -> Violations:
    if not (uri := exchange.subject or "").startswith("ui://"):
        return
    tools = context.catalog.items(ListKind.TOOLS)
    profile = next((each for each in PROFILES for tool in tools if view_uri(tool, each) == uri), None)
    if profile and exchange.result is None:
        yield Violation(f"a tool names it as its view, and reading it got {exchange.outcome}", exchange)
    elif profile and exchange.result is not None:
        try:
            view_in(uri, exchange.result, context.catalog.named(ListKind.RESOURCES).get(uri, {}), profile)
        except UnusableView as fault:
            yield Violation(str(fault), exchange, cause="view")


@FALLBACK.on(topics.response_to("tools/call"))
def _fallback(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.result and exchange.result.get("content") == [] and exchange.succeeded:
        tool = context.catalog.named(ListKind.TOOLS).get(exchange.subject or "", {})
        if view_uri(tool, "inspector"):
            yield Violation("its result's content is empty", exchange)
