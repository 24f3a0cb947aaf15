"""Are the lists finite, stable, and made of distinct, well-formed names?"""

from collections import Counter

from mcprig.core.catalog import ListKind
from mcprig.core.evidence import ListEnd, Listing, Opened
from mcprig.core.jsonvalue import JsonObject, objects_in
from mcprig.core.protocol import MODERN
from mcprig.core.text import count, quote, some_of
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, WARNING, ProtocolRule, Violation, Violations
from mcprig.schemas.validate import fits_format

PAGINATION_ENDS = ProtocolRule(
    "pagination-ends",
    "A list reaches its last page, and no cursor or item comes twice.",
    ERROR,
    "Move on with each cursor, and leave nextCursor out of the last page.",
    spec="server/utilities/pagination",
    exceptions="An item on two pages of a list that does end is a warning.",
)


@PAGINATION_ENDS.on(topics.LISTING)
def _pagination_ends(listing: Listing, context: RuleContext) -> Violations:
    kind, last = listing.kind, listing.pages[-1]
    if listing.end is ListEnd.CURSOR_REPEATS:
        cursor = quote((last.result or {}).get("nextCursor"))
        yield Violation(f"{kind.method} gave the cursor {cursor} twice, so it never ends", last)
    elif listing.end is ListEnd.TOO_LONG:
        size = f"{count(len(listing.pages), 'page')} and {count(listing.size, kind.noun)}"
        fix = f"{PAGINATION_ENDS.fix} If the list is that long, raise --max-items or --timeout."
        yield Violation(f"{kind.method} still had a nextCursor after {size}", last, fix=fix)
    elif len(listing.pages) > 1:
        for name in _on_several_pages(listing):
            message = f"{kind.method} has it on more than one page"
            yield Violation(message, last, name, cause="item", level=WARNING)


def _on_several_pages(listing: Listing) -> list[str]:
    kind = listing.kind
    pages = (objects_in((page.result or {}).get(kind.field)) for page in listing.pages)
    seen = Counter(name for page in pages for name in dict.fromkeys(map(kind.name_of, page)))
    return [name for name, times in seen.items() if name and times > 1]


OFFERS_SOMETHING = ProtocolRule(
    "offers-something",
    "The server lists a tool, a resource or a prompt.",
    WARNING,
    "Register them on the object that is served, before it starts, and check what switches them on.",
    spec="server",
    exceptions="Such a check has no verdict, since nothing of use was tested, unless the rule is ignored.",
)


class _EmptyLists(set[ListKind]):
    """The lists that have no item."""


@OFFERS_SOMETHING.on(topics.REVIEWED_SERVER)
def _declares_something(opened: Opened, context: RuleContext) -> Violations:
    if not any(context.declares(kind.capability) for kind in ListKind):
        yield Violation("the server declares no tools, resources or prompts", opened.exchange)


@OFFERS_SOMETHING.on(topics.REVIEWED_LISTING)
def _lists_something(listing: Listing, context: RuleContext) -> Violations:
    is_optional = listing.kind is ListKind.TEMPLATES
    if listing.items or not (listing.end is ListEnd.COMPLETE or is_optional):
        return
    (empty := context.state(_EmptyLists)).add(listing.kind)
    if all(kind in empty for kind in ListKind if context.declares(kind.capability)):
        yield Violation("every list of the server is empty", listing.pages[-1])


NAMES_UNIQUE = ProtocolRule(
    "names-unique",
    "No two tools or prompts share a name, and no two resources a URI.",
    WARNING,
    "Rename or remove one of them. Hosts keep only one, and model APIs refuse the whole list.",
    spec="server/tools#tool-names",
)


@NAMES_UNIQUE.on(topics.REVIEWED_LISTING)
def _names_unique(listing: Listing, context: RuleContext) -> Violations:
    if listing.end is not ListEnd.COMPLETE:
        return
    kind, paged = listing.kind, set(_on_several_pages(listing))
    for name, times in Counter(map(kind.name_of, listing.items)).items():
        if name and times > 1 and name not in paged:
            yield Violation(f"{times} {kind.noun}s have this {kind.key}", subject=name, cause=kind.noun)


LIST_STABLE = ProtocolRule(
    "list-stable",
    "Two connections see the same tools and prompts, and the tools in the same order.",
    ERROR,
    "Build the list from the credentials alone, and sort it. Hosts cache it across connections.",
    spec="server/tools#capabilities",
    revisions=MODERN,
    exceptions="Another order alone is a warning.",
)


class _FirstLists(dict[ListKind, list[str]]):
    """The names that each list had on the first connection."""


@LIST_STABLE.on(topics.LISTING)
def _list_stable(listing: Listing, context: RuleContext) -> Violations:
    kind = listing.kind
    # Resources may mirror a world that changes between the two connections.
    if listing.end is not ListEnd.COMPLETE or kind not in (ListKind.TOOLS, ListKind.PROMPTS):
        return
    if context.has_used_server:
        return  # a call may rightly have changed the list
    names = list(map(kind.name_of, listing.items))
    first = context.server.state(_FirstLists).setdefault(kind, names)
    if differing := sorted(set(first) ^ set(names)):
        message = f"{kind.method} differs between two connections, in {some_of(differing)}"
        yield Violation(message, cause=kind.noun)
    elif first != names and kind is ListKind.TOOLS:
        yield Violation("tools/list is in another order on another connection", cause="order", level=WARNING)


RESOURCE_URIS_VALID = ProtocolRule(
    "resource-uris-valid",
    "Resource URIs fit RFC 3986, and templates RFC 6570.",
    ERROR,
    "Give each URI a scheme, and percent-encode spaces and other special characters.",
    spec="server/resources#resource",
    exceptions="A URI that has a scheme but unencoded characters, and a template that only bends the syntax, "
    "are warnings: hosts accept them.",
)


@RESOURCE_URIS_VALID.on(topics.listed(ListKind.RESOURCES))
def _uri_valid(resource: JsonObject, context: RuleContext) -> Violations:
    uri = resource.get("uri")
    if isinstance(uri, str) and not fits_format(uri, "uri"):
        scheme, colon, _ = uri.partition(":")
        if colon and fits_format(f"{scheme}:x", "uri"):
            message = "the URI has characters that must be percent-encoded"
            yield Violation(message, cause="encoding", level=WARNING)
        else:
            yield Violation("the URI has no scheme", cause="scheme")


@RESOURCE_URIS_VALID.on(topics.listed(ListKind.TEMPLATES))
def _template_valid(template: JsonObject, context: RuleContext) -> Violations:
    text = template.get("uriTemplate")
    if isinstance(text, str) and not fits_format(text, "uri-template"):
        level = WARNING if text.count("{") == text.count("}") else ERROR
        fix = "Write each variable as {name}, with letters, digits and underscores, and encode the rest."
        yield Violation("it is not a valid URI template", cause=f"template {level}", level=level, fix=fix)
