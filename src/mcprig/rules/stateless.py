"""What 2026-07-28 asks in place of an opening: discovery, `_meta`, result types and cache hints."""

from functools import partial

from mcprig.core.catalog import ListKind
from mcprig.core.evidence import Exchange, Frame, Listing, Opened
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import as_list, as_object, fits, is_integer
from mcprig.core.protocol import (
    META_CAPABILITIES,
    META_SERVER,
    MODERN,
    SUBJECT_PARAM,
    UNKNOWN_REVISION,
    ErrorCode,
)
from mcprig.core.text import quote
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.lifecycle import empty_version, refusal_to_open
from mcprig.rules.refusals import unless_code, unless_status
from mcprig.rules.rule import ERROR, INFO, WARNING, ProtocolRule, Violation, Violations
from mcprig.wire import shapes

_CACHEABLE = frozenset({"server/discover", "resources/read", *(kind.method for kind in ListKind)})
_DEFINED_CODES = (ErrorCode.HEADER_MISMATCH, ErrorCode.MISSING_CAPABILITY, ErrorCode.UNSUPPORTED_VERSION)
_PLAIN = (None, Intent.ERA, Intent.UNDECLARED_LIST, Intent.BAD_ARGUMENTS, Intent.TASK_STEP)
_modern_rule = partial(ProtocolRule, revisions=MODERN)
_unless_400 = partial(unless_status, status=400, cause="status", level=WARNING)
DISCOVER_RESULT = _modern_rule(
    "discover-result",
    "server/discover gives the capabilities, and lists the revision in use.",
    ERROR,
    'Answer server/discover with {"supportedVersions": […], "capabilities": {…}}.',
    spec="server/discover",
)
DISCOVER_RESULT.on(topics.NOT_OPENED)(refusal_to_open)


@DISCOVER_RESULT.on(Opened)
def _discover_result(opened: Opened, context: RuleContext) -> Violations:
    result = opened.exchange.result or {}
    if mismatch := shapes.mismatch(result, shapes.DiscoverResult):
        yield Violation(f"the result of server/discover is malformed: {mismatch}", opened.exchange)
    elif context.revision not in result["supportedVersions"]:
        message = f"the server answers {context.revision}, but supportedVersions does not list it"
        yield Violation(message, opened.exchange, cause="unlisted")


RESULT_TYPE = _modern_rule(
    "result-type",
    "Every result has a known resultType.",
    ERROR,
    'Add "resultType": "complete" to every result that is final.',
    spec="basic#resulttype",
)


@RESULT_TYPE.on(topics.ANY_RESULT)
def _result_type(exchange: Exchange, context: RuleContext) -> Violations:
    result_type = (exchange.result or {}).get("resultType")
    if result_type not in ("complete", "input_required", "task") and _was_modern(exchange):
        fault = "no resultType" if result_type is None else f"the unknown resultType {quote(result_type)}"
        yield Violation(f"the result of {exchange.method} has {fault}", exchange, cause=fault)


def _was_modern(exchange: Exchange) -> bool:
    """A server of both eras may take an odd request for a legacy one. A task's result is inside another."""
    return exchange.intent in _PLAIN and exchange.revision in MODERN and exchange.task is None


SERVER_INFO = _modern_rule(
    "server-info",
    "Every result carries serverInfo in its _meta.",
    WARNING,
    f'Put {{"name", "version"}} under _meta["{META_SERVER}"] in every result.',
    spec="basic#meta",
    exceptions="An empty version, the default of the Python SDK 2.x, is info.",
)


@SERVER_INFO.on(topics.ANY_RESULT)
def _server_info(exchange: Exchange, context: RuleContext) -> Violations:
    info = as_object(as_object((exchange.result or {}).get("_meta")).get(META_SERVER))
    if not (isinstance(info.get("name"), str) and isinstance(info.get("version"), str)):
        if _was_modern(exchange):
            message = f"the result of {exchange.method} has no serverInfo with a name and a version"
            yield Violation(message, exchange.response)
    elif not info["version"] and exchange.method == "server/discover":
        yield empty_version(exchange)


META_REQUIRED = _modern_rule(
    "meta-required",
    "A request whose _meta lacks the version or the capabilities gets -32602; clientInfo is optional.",
    WARNING,
    "Require protocolVersion and clientCapabilities in _meta, and no more. Refuse with -32602 and 400.",
    spec="basic#meta",
    exceptions="Requiring clientInfo is an error. Taking the request for a legacy one is info.",
)


@META_REQUIRED.on(topics.reaction_to(Intent.MISSING_META))
def _meta_required(exchange: Exchange, context: RuleContext) -> Violations:
    level = INFO if exchange.code == ErrorCode.METHOD_NOT_FOUND else WARNING
    yield from list(unless_code(exchange, ErrorCode.INVALID_PARAMS, level)) or _unless_400(exchange)


@META_REQUIRED.on(topics.reaction_to(Intent.MINIMAL_META))
def _client_info_optional(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.result is None:
        yield Violation(exchange.summary, exchange, cause="clientInfo", level=ERROR)


UNSUPPORTED_VERSION = _modern_rule(
    "unsupported-version",
    "An unknown revision gets error -32022, with the supported revisions and the requested one.",
    ERROR,
    'Refuse with -32022 (HTTP 400) and data {"supported": […], "requested": …}, so that the host can retry.',
    spec="basic/versioning#protocol-version-negotiation",
    exceptions="Serving it over stdio, as the TypeScript SDK 2.x does on an open connection, is info.",
)


@UNSUPPORTED_VERSION.on(topics.reaction_to(Intent.UNKNOWN_REVISION))
def _unsupported_version(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.method == "initialize":
        return
    data = as_object((exchange.error or {}).get("data"))
    if exchange.code != ErrorCode.UNSUPPORTED_VERSION:
        is_default = exchange.result is not None and not context.transport.is_over_http
        yield from unless_code(exchange, ErrorCode.UNSUPPORTED_VERSION, INFO if is_default else ERROR)
    elif not as_list(data.get("supported")) or data.get("requested") != UNKNOWN_REVISION:
        yield Violation("error -32022 lacks data.supported or data.requested", exchange, cause="data")
    else:
        yield from _unless_400(exchange)


REMOVED_METHODS = _modern_rule(
    "removed-methods",
    "ping and logging/setLevel, which 2026-07-28 removed, get error -32601.",
    WARNING,
    "Serve these methods only to clients that opened with initialize.",
    spec="changelog",
)


@REMOVED_METHODS.on(topics.reaction_to(Intent.REMOVED_METHOD))
def _removed_methods(exchange: Exchange, context: RuleContext) -> Violations:
    yield from unless_code(exchange, ErrorCode.METHOD_NOT_FOUND)


RESERVED_ERROR_CODES = _modern_rule(
    "reserved-error-codes",
    "No error uses -32002, or a code from -32020 to -32099 that the revision does not define.",
    WARNING,
    "Use -32602 for an unknown resource, and codes outside -32768 to -32000 for errors of your own.",
    spec="basic#error-codes",
)


@RESERVED_ERROR_CODES.on(topics.ANY_ERROR)
def _reserved_error_codes(exchange: Exchange, context: RuleContext) -> Violations:
    code = exchange.code or 0
    if code == ErrorCode.RESOURCE_NOT_FOUND or (-32099 <= code <= -32020 and code not in _DEFINED_CODES):
        yield Violation(f"{exchange.asked} got the reserved code {code}", exchange, cause=str(code))


MISSING_CAPABILITY_ERROR = _modern_rule(
    "missing-capability-error",
    "Error -32021 names the capabilities that the client lacks, and comes with HTTP 400.",
    ERROR,
    'Send -32021 with data such as {"requiredCapabilities": {"elicitation": {}}}, and with status 400.',
    spec="basic#meta",
    exceptions="Another status is a warning. It is not judged once an event stream has begun.",
)


@MISSING_CAPABILITY_ERROR.on(topics.ANY_ERROR)
def _missing_capability_error(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.code != ErrorCode.MISSING_CAPABILITY or exchange.revision not in MODERN:
        return
    declared = as_object(exchange.params.get("_meta")).get(META_CAPABILITIES)
    if not (required := exchange.missing_capabilities):
        yield Violation("error -32021 has no object as data.requiredCapabilities", exchange, cause="data")
    elif fits(declared, required):
        message = f"error -32021 asks for {quote(required)}, which the request had declared"
        fix = "Read the client's capabilities from the _meta of each request."
        yield Violation(message, exchange, cause="declared", fix=fix)
    elif not (
        exchange.is_streamed and any(_came_before(each, exchange) for each in context.received_frames())
    ):
        yield from _unless_400(exchange)


def _came_before(frame: Frame, exchange: Exchange) -> bool:
    return frame.call == exchange.call and frame is not exchange.response


CACHE_HINTS = _modern_rule(
    "cache-hints",
    "Discovery, lists and reads carry ttlMs and cacheScope, with one scope for all pages of a list.",
    ERROR,
    'Add both to the result. "ttlMs": 0 and "cacheScope": "private" are always safe.',
    spec="server/utilities/caching",
)


@CACHE_HINTS.on(topics.ANY_RESULT)
def _cache_hints(exchange: Exchange, context: RuleContext) -> Violations:
    result = exchange.result or {}
    if exchange.method not in _CACHEABLE or not _was_modern(exchange):
        return
    if result.get("resultType") == "input_required":
        return
    if not (is_integer(result.get("ttlMs")) and result["ttlMs"] >= 0):
        yield Violation(f"the result of {exchange.method} has no ttlMs of 0 or more", exchange)
    elif result.get("cacheScope") not in ("public", "private"):
        yield Violation(f'the result of {exchange.method} has no cacheScope "public" or "private"', exchange)


@CACHE_HINTS.on(topics.LISTING)
def _one_scope(listing: Listing, context: RuleContext) -> Violations:
    scopes = [(page.result or {}).get("cacheScope") for page in listing.pages]
    if "public" in scopes and "private" in scopes:
        message = f"the pages of {listing.kind.method} differ in cacheScope"
        yield Violation(message, listing.pages[-1], cause="pages")


NO_SERVER_REQUESTS = _modern_rule(
    "no-server-requests",
    "The server sends no JSON-RPC request.",
    ERROR,
    'To ask the client for something, return a result with "resultType": "input_required".',
    spec="basic/patterns/mrtr",
)


@NO_SERVER_REQUESTS.on(topics.SERVER_REQUEST)
def _no_server_requests(frame: Frame, context: RuleContext) -> Violations:
    message = f"the server sent the request {frame.method}, which no host of this revision answers"
    yield Violation(message, frame)


INPUT_REQUIRED_VALID = _modern_rule(
    "input-required-valid",
    "input_required answers only tools/call, prompts/get or resources/read, and says what it needs.",
    ERROR,
    "Give inputRequests, requestState or both, and only for those three methods.",
    spec="basic/patterns/mrtr",
)


@INPUT_REQUIRED_VALID.on(topics.ANY_RESULT, only_with=topics.INPUT_REQUESTS)
def _input_required_valid(exchange: Exchange, context: RuleContext) -> Violations:
    result = exchange.result or {}
    if result.get("resultType") != "input_required":
        return
    if exchange.method not in SUBJECT_PARAM:
        yield Violation(f"{exchange.method} may not answer with input_required", exchange, cause="method")
    elif mismatch := shapes.mismatch(result, shapes.InputRequired):
        yield Violation(f"an input_required result is malformed: {mismatch}", exchange, cause="shape")
    elif not result.get("inputRequests") and "requestState" not in result:
        yield Violation("an input_required result has neither inputRequests nor requestState", exchange)
