"""Sending a call from its form, and saving it as a test."""

from starlette.responses import Response

from mcprig.actions.saved_calls import save_call
from mcprig.actions.suites import new_suite_name, suite_names
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import compact
from mcprig.core.secrets import MASK
from mcprig.core.text import printable
from mcprig.web.routing import PageRequest, action, say, stay, url
from mcprig.web.server.catalog_items import VERBS, items_of
from mcprig.web.server.form_fields import FormField, fields_of
from mcprig.web.server.lookups import seen_call, seen_playground
from mcprig.web.server.pages import ITEM, address_of
from mcprig.web.server.schema_form import FURTHER, arguments_from, control_names

_DOING = {"tools": "Calling", "resources": "Reading", "prompts": "Getting"}


@action("/server/{kind}")
async def send_request(request: PageRequest) -> Response:
    playground, kind, name = seen_playground(request), request["kind"], request.raw("name")
    if (item := items_of(playground.inspection, kind).get(name)) is None:
        raise UsageError(f"the server no longer lists {name!r}. Reload the page.")
    fields = fields_of(item.schema)
    typed = _typed_in(request, fields)
    arguments, subject = arguments_from(fields, typed), name
    if masked := [key for key, value in arguments.items() if MASK in compact([key, value])]:
        raise UsageError(f"{masked[0]} has {MASK} in place of a secret, so nothing was sent. Type it again.")
    if kind == "resources":
        subject, arguments = item.uri_with(arguments), {}
    request.announce(f"{_DOING[kind]} {name}")
    return stay(address_of(await playground.request(VERBS[kind], subject, arguments, typed | {ITEM: name})))


def _typed_in(request: PageRequest, fields: list[FormField]) -> dict[str, str]:
    """A form that was filled in from an earlier call masks its secrets. Unchanged, they are sent again."""
    found = request.state.server.find_call(request["filled_from"])
    typed = {name: text for name in (*control_names(fields), FURTHER) if (text := request.raw(name))}
    for name, earlier in found[1].typed.items() if found else ():
        if typed.get(name) == printable(request.state.redactor.text(earlier)):
            typed[name] = earlier
    return typed


@action("/calls/{call}/save")
async def save_as_a_test(request: PageRequest) -> Response:
    playground, call = seen_call(request)
    if not call.is_answered:
        raise UsageError("That call got no answer, so a test has nothing to expect.")
    wanted = set(request.all("earlier"))
    earlier = [each for each in playground.calls_before(call) if each.id in wanted]
    if len(earlier) < len(wanted):
        raise UsageError("One of the earlier calls is no longer kept, so nothing was saved. Reload the page.")
    name = request["suite"] if request["suite"] in suite_names() else new_suite_name(request["suite"])
    warnings = save_call(playground, [*earlier, call], name, request.state.variables)
    return say(" ".join(["Saved.", *warnings]), url("/suite", file=name))
