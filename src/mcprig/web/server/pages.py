"""Browsing what a server lists, with the form of a call and its result."""

import re
from pathlib import Path

from starlette.responses import RedirectResponse, Response

from mcprig.actions.playground import Playground
from mcprig.actions.saved_calls import why_unfit
from mcprig.actions.suites import suite_names
from mcprig.actions.tried_calls import TriedCall
from mcprig.core.target import command_of
from mcprig.matchers import Observed
from mcprig.schemas.examples import example_for
from mcprig.schemas.validate import Schema
from mcprig.web.routing import PageRequest, page, url
from mcprig.web.server.catalog_items import VERBS, CatalogItem, items_of
from mcprig.web.server.form_fields import FormField, fields_of
from mcprig.web.server.schema_form import typed_for

ITEM = "item"  # among what was typed for a call: the name in the list, which for a template is not the URI
_KINDS = {verb: kind for kind, verb in VERBS.items()}
_MAX_LISTED = 300
# A heading, a fence, a table, bold text or a link. Lists and underscores are common in plain text too.
_MARKDOWN = re.compile(
    r"^#{1,6} \S|^```|^\|[ :|-]*--[ :|-]*$|\*\*\w[^*\n]{0,200}\*\*|\]\(https?://", re.MULTILINE
)


def address_of(call: TriedCall) -> str:
    return url(f"/server/{_KINDS[call.reply.kind]}", name=_item_name_of(call), call=call.id) + "#result"


@page("/server/{kind}")
def browse(request: PageRequest) -> Response:
    playground, kind = request.state.server.playground, request["kind"]
    if playground is None or playground.inspection.server is None:
        return RedirectResponse("/server")
    items = items_of(playground.inspection, kind)
    item = items.get(request.raw("name")) or next(iter(items.values()), None)
    call = next((each for each in playground.calls if each.id == request["call"]), None)
    if call and not (item and item.name == _item_name_of(call)):
        call = None
    fields = fields_of(item.schema) if item else []
    matching = [each for each in items.values() if request["find"].casefold() in each.name.casefold()]
    return request.render(
        "server/server.html",
        playground=playground,
        is_started_here=command_of(playground.server.target) is not None,
        kind=kind,
        sizes={each: len(items_of(playground.inspection, each)) for each in VERBS},
        items=matching[:_MAX_LISTED],
        more=len(matching) > _MAX_LISTED,
        item=item,
        fields=fields,
        typed=_typed_for(request, item, fields, call),
        reviews={each.tool: each for each in playground.review.tools} if kind == "tools" else {},
        call=call,
        address_of=address_of,
        is_markdown=call and _is_markdown(call.observed),
        suites=_suites_for(request, playground) if call else [],
        new_suite=_new_suite_name(),
    )


def _item_name_of(call: TriedCall) -> str:
    return call.typed.get(ITEM, call.reply.subject)


def _typed_for(
    request: PageRequest, item: CatalogItem | None, fields: list[FormField], call: TriedCall | None
) -> dict[str, str]:
    if call:
        return call.typed or typed_for(fields, call.reply.arguments or {})
    return typed_for(fields, example_for(Schema(item.schema)) or {}) if item and request["example"] else {}


def _is_markdown(observed: Observed) -> bool:
    types = {str(block["mimeType"]) for block in observed.blocks if "text" in block and "mimeType" in block}
    if types:
        return types == {"text/markdown"}
    return observed.text.lstrip()[:1] not in ("{", "[", "<") and bool(
        _MARKDOWN.search(observed.text[:20_000])
    )


def _suites_for(request: PageRequest, playground: Playground) -> list[str]:
    return [name for name in suite_names() if not why_unfit(name, playground, request.state.variables)]


def _new_suite_name() -> str:
    names = ("mcprig.yaml", "calls.rig.yaml", *(f"calls-{number}.rig.yaml" for number in range(2, 100)))
    return next((name for name in names if not Path(name).exists()), "")
