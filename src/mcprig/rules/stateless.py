"""What 2026-07-28 asks in place of an opening: discovery, `_meta`, result types and cache hints."""

from collections.abc import Iterator

from mcprig.core.catalog import ListKind
from mcprig.core.evidence import Exchange, Frame, Intent, Listing, Opened
from mcprig.core.jsonvalue import as_list, as_object, is_integer
from mcprig.core.protocol import META_SERVER, MODERN, SUBJECT_PARAM, UNKNOWN_REVISION, ErrorCode
from mcprig.core.text import quote
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.lifecycle import refusal_to_open
from mcprig.rules.refusals import unless_code
from mcprig.rules.rule import ERROR, INFO, WARNING, ProtocolRule, Violation
from mcprig.wire import shapes

_CACHEABLE = frozenset({"server/discover", "resources/read", *(kind.method for kind in ListKind)})
_DEFINED_CODES = (ErrorCode.HEADER_MISMATCH, ErrorCode.MISSING_CAPABILITY, ErrorCode.UNSUPPORTED_VERSION)


def _unless_400(exchange: Exchange) -> Iterator[Violation]:
    if exchange.status not in (None, 400):
        message = f"{exchange.asked} got HTTP {exchange.status}, not 400"
        yield Violation(message, exchange, cause="status", level=WARNING)


DISCOVER_RESULT = ProtocolRule(
    "discover-result",
    "server/discover gives the capabilities, and lists the revision in use.",
    ERROR,
    'Answer server/discover with {"supportedVersions": […], "capabilities": {…}}.',
    spec="server/discover",
    revisions=MODERN,
)
DISCOVER_RESULT.on(topics.NOT_OPENED)(refusal_to_open)


@DISCOVER_RESULT.on(Opened)
def _discover_result(opened: Opened, context: RuleContext) -> Iterator[Violation]:
    result = opened.exchange.result or {}
    if mismatch := shapes.mismatch(result, shapes.DiscoverResult):
        yield Violation(f"the result of server/discover is malformed: {mismatch}", opened.exchange)
    elif context.revision not in result["supportedVersions"]:
        message = f"the server answers {context.revision}, but supportedVersions does not list it"
        yield Violation(message, opened.exchange, cause="unlisted")


RESULT_TYPE = ProtocolRule(
    "result-type",
    "Every result has a known resultType.",
    ERROR,
    'Add "resultType": "complete" to every result that is final.',
    spec="basic#resulttype",
    revisions=MODERN,
)


@RESULT_TYPE.on(topics.ANY_RESULT)
def _result_type(exchange: Exchange, context: RuleContext) -> Iterator[Violation]:
    given = (exchange.result or {}).get("resultType")
    if given not in ("complete", "input_required") and _was_modern(exchange):
        fault = "no resultType" if given is None else f"the unknown resultType {quote(given)}"
        yield Violation(f"the result of {exchange.method} has {fault}", exchange, cause=fault)


def _was_modern(exchange: Exchange) -> bool:
    """A server of both eras may take an odd request for a legacy one."""
    plain = (None, Intent.ERA, Intent.UNDECLARED_LIST, Intent.BAD_ARGUMENTS)
    return exchange.intent in plain and exchange.revision in MODERN


SERVER_INFO = ProtocolRule(
    "server-info",
    "Every result carries serverInfo in its _meta.",
    WARNING,
    f'Put {{"name", "version"}} under _meta["{META_SERVER}"] in every result.',
    spec="basic#meta",
    revisions=MODERN,
    exceptions="An empty version, the default of the Python SDK 2.x, is info.",
)


@SERVER_INFO.on(topics.ANY_RESULT)
def _server_info(exchange: Exchange, context: RuleContext) -> Iterator[Violation]:
    info = as_object(as_object((exchange.result or {}).get("_meta")).get(META_SERVER))
    if not (isinstance(info.get("name"), str) and isinstance(info.get("version"), str)):
        if _was_modern(exchange):
            message = f"the result of {exchange.method} has no serverInfo with a name and a version"
            yield Violation(message, exchange.response)
    elif not info["version"] and exchange.method == "server/discover":
        fix = "Give the server a version, so that users can tell you which one they run."
        yield Violation("serverInfo.version is empty", exchange, cause="version", level=INFO, fix=fix)


META_REQUIRED = ProtocolRule(
    "meta-required",
    "A request whose _meta lacks the version or the capabilities gets -32602; clientInfo is optional.",
    WARNING,
    "Require protocolVersion and clientCapabilities in _meta, and no more. Refuse with -32602 and 400.",
    spec="basic#meta",
    revisions=MODERN,
    exceptions="Requiring clientInfo is an error. Taking the request for a legacy one is info.",
)


@META_REQUIRED.on(topics.provoked(Intent.MISSING_META))
def _meta_required(exchange: Exchange, context: RuleContext) -> Iterator[Violation]:
    level = INFO if exchange.code == ErrorCode.METHOD_NOT_FOUND else WARNING
    yield from list(unless_code(exchange, ErrorCode.INVALID_PARAMS, level)) or _unless_400(exchange)


@META_REQUIRED.on(topics.provoked(Intent.MINIMAL_META))
def _client_info_optional(exchange: Exchange, context: RuleContext) -> Iterator[Violation]:
    if exchange.result is None:
        yield Violation(f"{exchange.asked} got {exchange.outcome}", exchange, cause="clientInfo", level=ERROR)


UNSUPPORTED_VERSION = ProtocolRule(
    "unsupported-version",
    "An unknown revision gets error -32022, with the supported revisions and the requested one.",
    ERROR,
    'Refuse with -32022 (HTTP 400) and data {"supported": […], "requested": …}, so that the host can retry.',
    spec="basic/versioning#protocol-version-negotiation",
    revisions=MODERN,
    exceptions="Serving it over stdio, as the TypeScript SDK 2.x does on an open connection, is info.",
)


@UNSUPPORTED_VERSION.on(topics.provoked(Intent.UNKNOWN_REVISION))
def _unsupported_version(exchange: Exchange, context: RuleContext) -> Iterator[Violation]:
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


REMOVED_METHODS = ProtocolRule(
    "removed-methods",
    "ping and logging/setLevel, which 2026-07-28 removed, get error -32601.",
    WARNING,
    "Serve these methods only to clients that opened with initialize.",
    spec="changelog",
    revisions=MODERN,
)


@REMOVED_METHODS.on(topics.provoked(Intent.REMOVED_METHOD))
def _removed_methods(exchange: Exchange, context: RuleContext) -> Iterator[Violation]:
    yield from unless_code(exchange, ErrorCode.METHOD_NOT_FOUND)


RESERVED_ERROR_CODES = ProtocolRule(
    "reserved-error-codes",
    "No error uses -32002, or a code from -32020 to -32099 that the revision does not define.",
    WARNING,
    "Use -32602 for an unknown resource, and codes outside -32768 to -32000 for errors of your own.",
    spec="basic#error-codes",
    revisions=MODERN,
)


@RESERVED_ERROR_CODES.on(topics.ANY_ERROR)
def _reserved_error_codes(exchange: Exchange, context: RuleContext) -> Iterator[Violation]:
    code = exchange.code or 0
    if code == ErrorCode.RESOURCE_NOT_FOUND or (-32099 <= code <= -32020 and code not in _DEFINED_CODES):
        yield Violation(f"{exchange.asked} got the reserved code {code}", exchange, cause=str(code))


CACHE_HINTS = ProtocolRule(
    "cache-hints",
    "Discovery, lists and reads carry ttlMs and cacheScope, with one scope for all pages of a list.",
    ERROR,
    'Add both to the result. "ttlMs": 0 and "cacheScope": "private" are always safe.',
    spec="server/utilities/caching",
    revisions=MODERN,
)


@CACHE_HINTS.on(topics.ANY_RESULT)
def _cache_hints(exchange: Exchange, context: RuleContext) -> Iterator[Violation]:
    result = exchange.result or {}
    if (
        exchange.method in _CACHEABLE
        and result.get("resultType") != "input_required"
        and _was_modern(exchange)
    ):
        if not (is_integer(result.get("ttlMs")) and result["ttlMs"] >= 0):
            yield Violation(f"the result of {exchange.method} has no ttlMs of 0 or more", exchange)
        elif result.get("cacheScope") not in ("public", "private"):
            yield Violation(
                f'the result of {exchange.method} has no cacheScope "public" or "private"', exchange
            )


@CACHE_HINTS.on(topics.LISTING)
def _one_scope(listing: Listing, context: RuleContext) -> Iterator[Violation]:
    scopes = [(page.result or {}).get("cacheScope") for page in listing.pages]
    if "public" in scopes and "private" in scopes:
        yield Violation(
            f"the pages of {listing.kind.method} differ in cacheScope", listing.pages[-1], cause="pages"
        )


NO_SERVER_REQUESTS = ProtocolRule(
    "no-server-requests",
    "The server sends no JSON-RPC request.",
    ERROR,
    'To ask the client for something, return a result with "resultType": "input_required".',
    spec="basic/patterns/mrtr",
    revisions=MODERN,
)


@NO_SERVER_REQUESTS.on(topics.SERVER_REQUEST)
def _no_server_requests(frame: Frame, context: RuleContext) -> Iterator[Violation]:
    yield Violation(
        f"the server sent the request {frame.method}, which no host of this revision answers", frame
    )


INPUT_REQUIRED_VALID = ProtocolRule(
    "input-required-valid",
    "input_required answers only tools/call, prompts/get or resources/read, and says what it needs.",
    ERROR,
    "Give inputRequests, requestState or both, and only for those three methods.",
    spec="basic/patterns/mrtr",
    revisions=MODERN,
)


@INPUT_REQUIRED_VALID.on(topics.ANY_RESULT)
def _input_required_valid(exchange: Exchange, context: RuleContext) -> Iterator[Violation]:
    result = exchange.result or {}
    if result.get("resultType") != "input_required":
        return
    if exchange.method not in SUBJECT_PARAM:
        yield Violation(f"{exchange.method} may not answer with input_required", exchange, cause="method")
    elif mismatch := shapes.mismatch(result, shapes.InputRequired):
        yield Violation(f"an input_required result is malformed: {mismatch}", exchange, cause="shape")
    elif not result.get("inputRequests") and "requestState" not in result:
        yield Violation("an input_required result has neither inputRequests nor requestState", exchange)
