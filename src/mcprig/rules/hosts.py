"""Will hosts accept these tools? Warnings, unless the user named the host."""

from collections.abc import Callable
from functools import partial

from mcprig.core.catalog import ListKind
from mcprig.core.evidence import Exchange, ListEnd, Listing, Opened
from mcprig.core.finding import Level
from mcprig.core.hosts import CLAUDE_CODE_DOCS, DECLARED_RESULT_SIZE, HOSTS, VS_CODE_DOCS, HostLimits
from mcprig.core.jsonvalue import (
    JsonObject,
    as_list,
    as_object,
    as_text,
    compact,
    is_number,
    json_path,
    objects_in,
)
from mcprig.core.text import quote
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, INFO, WARNING, ProtocolRule, Violation, Violations
from mcprig.rules.tool_definitions import NAME_FORMAT, TOOL_NAME_FORMAT
from mcprig.rules.tool_results import CALLED, texts_of
from mcprig.schemas.tokens import estimate_tokens
from mcprig.schemas.validate import DRAFT_7, meta_violation
from mcprig.schemas.walk import declared_types

_WHEN_NAMED = "An error for a host named with --host."


def _for_hosts(
    fault: str,
    cause: str,
    rejects: Callable[[HostLimits], object],
    context: RuleContext,
    level: Level = WARNING,
) -> Violations:
    """Yields one violation that names every host that rejects the fault, if any does."""
    named = context.server.hosts
    hosts = [key for key, host in HOSTS.items() if (host.by_default or key in named) and rejects(host)]
    if hosts:
        titles = ", ".join(HOSTS[key].title for key in hosts)
        yield Violation(f"{fault} ({titles})", cause=cause, level=ERROR if set(hosts) & set(named) else level)


def _over(size: int, limit: int | None) -> bool:
    return limit is not None and size > limit


HOST_TOOL_NAME = ProtocolRule(
    "host-tool-name",
    "A tool's name is one that hosts pass on unchanged, with room for their prefix.",
    WARNING,
    "Use at most 46 of A-Z, a-z, 0-9, _ and -, and start with a letter.",
    spec="server/tools#tool-names",
    exceptions=_WHEN_NAMED,
)


@HOST_TOOL_NAME.on(topics.TOOL)
def _host_tool_name(tool: JsonObject, context: RuleContext) -> Violations:
    if not (name := ListKind.TOOLS.name_of(tool)):
        return
    is_reported = context.revision in TOOL_NAME_FORMAT.revisions and not NAME_FORMAT.fullmatch(name)

    def refuses_characters(host: HostLimits) -> object:
        return host.name_pattern and not host.name_pattern.fullmatch(name)

    fault = "hosts refuse or rewrite a name with these characters"
    violations = list(_for_hosts(fault, "characters", refuses_characters, context))
    fault = f"hosts refuse or shorten a name of {len(name)} characters"
    violations += _for_hosts(fault, "length", lambda host: _over(len(name), host.name_length), context)
    yield from (violation for violation in violations if violation.level is ERROR or not is_reported)


HOST_TOOL_COUNT = ProtocolRule(
    "host-tool-count",
    "The server has no more tools than hosts take.",
    WARNING,
    "Merge tools, or let users switch on groups of them. The limit covers all of a user's servers together.",
    spec=VS_CODE_DOCS,
    exceptions=_WHEN_NAMED,
)


@HOST_TOOL_COUNT.on(topics.REVIEWED_LISTING)
def _host_tool_count(listing: Listing, context: RuleContext) -> Violations:
    if listing.kind is ListKind.TOOLS and listing.end is ListEnd.COMPLETE:
        size = len(listing.items)
        yield from _for_hosts(
            f"{size:,} tools are too many", "", lambda host: _over(size, host.tools), context
        )


HOST_SCHEMA_SHAPE = ProtocolRule(
    "host-schema-shape",
    "An inputSchema has no combinator at its root, gives its arrays items, and has portable property names "
    "and enums.",
    WARNING,
    "Keep the root a plain object, say what each array holds, and name properties with A-Z, a-z, 0-9 and _.",
    spec=CLAUDE_CODE_DOCS,
    exceptions=f"{_WHEN_NAMED} A tuple with only prefixItems, as the Python SDKs write it, is info. "
    "So is an enum of numbers, which some hosts rewrite for Gemini.",
)


@HOST_SCHEMA_SHAPE.on(topics.TOOL)
def _host_schema_shape(tool: JsonObject, context: RuleContext) -> Violations:
    schema = context.server.schemas.get(as_object(tool.get("inputSchema")), context.revision)
    for keyword in schema.source:
        yield from _root_keyword(keyword, context)
    if "properties" not in schema.source:
        yield from _no_properties(context)
    for location, node in schema.nodes:
        if "array" in declared_types(node) and "items" not in node:
            level = INFO if "prefixItems" in node else WARNING
            fault = f"hosts refuse the array at {json_path(location)}, which has no items"
            yield from _for_hosts(
                fault, f"items {level}", lambda host: host.needs_array_items, context, level
            )
        if "enum" in node:
            yield from _enum_members(as_list(node["enum"]), json_path(location), context)
    for name in as_object(schema.source.get("properties")):
        if not (name.isidentifier() and name.isascii() and len(name) <= 64):
            yield from _property_name(name, context)
    if context.server.hosts and not schema.problem and (violation := meta_violation(schema.source, DRAFT_7)):
        fault = f"inputSchema is not valid as draft-07: {violation}"
        yield from _for_hosts(fault, "draft-07", lambda host: host.needs_draft_7, context)


def _root_keyword(keyword: str, context: RuleContext) -> Violations:
    fault = f"hosts refuse or flatten {keyword} at the root of inputSchema"
    return _for_hosts(fault, "root", lambda host: keyword in host.refused_at_root, context)


def _no_properties(context: RuleContext) -> Violations:
    """The specification allows it, and many hosts add the key, so only a host that is named counts."""
    fault = "hosts refuse an inputSchema without properties"
    for violation in _for_hosts(fault, "properties", lambda host: host.needs_properties, context):
        if violation.level is ERROR:
            violation.fix = 'Add "properties": {}, even if the tool takes nothing.'
            yield violation


def _enum_members(members: list[object], place: str, context: RuleContext) -> Violations:
    for member in members:
        if member == "" or not isinstance(member, str | None):
            fault = f"hosts refuse the enum at {place}, which has {quote(member)}"
            level = WARNING if member == "" else INFO
            for violation in _for_hosts(
                fault, f"enum {level}", lambda host: host.needs_text_enums, context, level
            ):
                violation.fix = (
                    "List only strings that are not empty, or give a range or a description instead."
                )
                yield violation
            return


def _property_name(name: str, context: RuleContext) -> Violations:
    def refuses_name(host: HostLimits) -> object:
        return host.property_pattern and not host.property_pattern.fullmatch(name)

    return _for_hosts(f"hosts refuse the property name {quote(name)}", "property", refuses_name, context)


HOST_TEXT_SIZE = ProtocolRule(
    "host-text-size",
    "Descriptions and instructions fit in 4,096 characters, and results in 40,000 and in 25,000 tokens.",
    WARNING,
    "Put what matters first and cut the rest. Page or filter a large result.",
    spec=CLAUDE_CODE_DOCS,
    exceptions=_WHEN_NAMED,
)


def _characters_in(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2


def _text_too_long(what: str, text: str, context: RuleContext) -> Violations:
    size = _characters_in(text)
    fault = f"hosts cut {what} of {size:,} characters"
    return _for_hosts(fault, what, lambda host: _over(size, host.description_characters), context)


@HOST_TEXT_SIZE.on(topics.TOOL)
def _description_size(tool: JsonObject, context: RuleContext) -> Violations:
    return _text_too_long("a description", as_text(tool.get("description")), context)


@HOST_TEXT_SIZE.on(topics.REVIEWED_SERVER)
def _instructions_size(opened: Opened, context: RuleContext) -> Violations:
    return _text_too_long("instructions", opened.identity.instructions or "", context)


_MIN_RESULT_TOKENS = min(host.result_tokens for host in HOSTS.values() if host.result_tokens)


def _shown_by(host: HostLimits, result: JsonObject) -> tuple[str, ...]:
    """The texts of a result that count against this host's limits."""
    if not host.shows_data_as_text:
        return tuple(texts_of(result))
    embedded = (as_object(block.get("resource")).get("text") for block in objects_in(result.get("content")))
    data = None if result.get("isError") else result.get("structuredContent")
    return (*(texts_of(result) if data is None else [compact(data)]), *filter(None, map(as_text, embedded)))


@HOST_TEXT_SIZE.on(CALLED)
def _result_size(exchange: Exchange, context: RuleContext) -> Violations:
    if not exchange.response or len(exchange.response.raw) <= _MIN_RESULT_TOKENS:  # a token is a byte or more
        return
    result = exchange.result or {}
    is_single = len(as_list(result.get("content"))) == 1
    tool = context.catalog.named(ListKind.TOOLS).get(exchange.subject or "", {})
    declared = as_object(tool.get("_meta")).get(DECLARED_RESULT_SIZE, 0)
    named = [HOSTS[name] for name in context.server.hosts]
    hosts_showing: dict[tuple[str, ...], list[HostLimits]] = {}
    for host in HOSTS.values():
        hosts_showing.setdefault(_shown_by(host, result), []).append(host)

    def cuts(characters: int, tokens: int, hosts: list[HostLimits], host: HostLimits) -> bool:
        if host not in hosts:
            return False
        if declared and not host.declared_result_characters and host not in named:
            return False  # the author has chosen this size for the hosts that take it
        if host.declared_result_characters and is_number(declared) and declared > 0:
            return _over(characters, min(declared, host.declared_result_characters))
        limit = host.result_characters or (host.single_text_characters if is_single else None)
        return _over(characters, limit) or _over(tokens, host.result_tokens)

    for texts, hosts in hosts_showing.items():
        characters, tokens = sum(map(_characters_in, texts)), sum(map(estimate_tokens, texts))
        fault = f"hosts cut a result of {characters:,} characters, about {tokens:,} tokens"
        for violation in _for_hosts(fault, "result", partial(cuts, characters, tokens, hosts), context):
            violation.evidence = exchange
            yield violation
