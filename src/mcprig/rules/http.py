"""The duties of a Streamable HTTP server."""

import re
from functools import partial

from mcprig.core.evidence import Exchange, NoResponseReason, Opened
from mcprig.core.intents import Intent
from mcprig.core.protocol import EVENT_STREAM, LEGACY, MODERN, ErrorCode, since
from mcprig.core.text import quote
from mcprig.rules import topics
from mcprig.rules.access import GATEWAY_STATUSES
from mcprig.rules.context import RuleContext
from mcprig.rules.refusals import unless_status
from mcprig.rules.rule import ERROR, HTTP_ONLY, INFO, WARNING, ProtocolRule, Violation, Violations

_PAGE = "basic/transports/streamable-http"
_LEGACY_PAGE = "basic/transports"
_MEDIA_TYPES = ("application/json", EVENT_STREAM)
_ORDINARY = (None, Intent.ERA, Intent.UNKNOWN_REVISION)
_http_rule = partial(ProtocolRule, transports=HTTP_ONLY)

HTTP_CONTENT_TYPE = _http_rule(
    "http-content-type",
    "A request is answered with JSON or an event stream.",
    ERROR,
    "Answer with Content-Type application/json or text/event-stream. If this is a web page or a login form, "
    "the URL is not the MCP endpoint, or something in front of it is answering.",
    spec=f"{_PAGE}#sending-messages",
    legacy_spec=f"{_LEGACY_PAGE}#sending-messages-to-the-server",
)


@HTTP_CONTENT_TYPE.on(topics.EXCHANGE)
def _http_content_type(exchange: Exchange, context: RuleContext) -> Violations:
    reply, request = exchange.http, exchange.request.message
    if not (reply and exchange.method and "id" in request and exchange.intent in _ORDINARY):
        return
    if exchange.intent is Intent.ERA and not context.is_modern:
        return  # unknown-method judges how a legacy server takes it
    if not reply.ok:
        if exchange.result is not None:
            fix = "Send a result with status 200. Hosts take any other for a failure."
            message = f"the result of {exchange.method} came with HTTP {reply.status}"
            yield Violation(message, exchange, cause="status", fix=fix)
    elif reply.media_type == "text/html":
        yield Violation(f"{exchange.method} got an HTML page instead of JSON", exchange)
    elif reply.body is None and exchange.failure is NoResponseReason.GARBLED:
        yield Violation(f"{exchange.method} got HTTP {reply.status} with no body", exchange)
    elif reply.media_type not in _MEDIA_TYPES:
        message = f"{exchange.method} was answered with Content-Type {quote(reply.media_type)}"
        yield Violation(message, exchange)


HTTP_NOTIFICATION_202 = _http_rule(
    "http-notification-202",
    "A notification gets HTTP 202 with no body.",
    ERROR,
    "Answer a POST that holds only a notification with status 202 and an empty body.",
    spec=f"{_LEGACY_PAGE}#sending-messages-to-the-server",
    revisions=LEGACY,
    exceptions="204, or a body with the 202, is a warning.",
)


@HTTP_NOTIFICATION_202.on(topics.EXCHANGE, only_with=topics.NO_SUBJECT)
def _http_notification_202(exchange: Exchange, context: RuleContext) -> Violations:
    reply = exchange.http
    if exchange.method != "notifications/initialized" or (exchange.response and reply and reply.ok):
        return  # notification-unanswered reports a JSON-RPC reply
    if reply is None or reply.status != 202:
        if exchange.failure is not NoResponseReason.CANCELLED:
            level = WARNING if exchange.status == 204 else ERROR
            message = f"notifications/initialized got {exchange.outcome}, not HTTP 202"
            yield Violation(message, exchange, level=level)
    elif reply.body:
        yield Violation("notifications/initialized got HTTP 202 with a body", exchange, level=WARNING)


HTTP_ORIGIN = _http_rule(
    "http-origin",
    "A server on loopback refuses a foreign Origin, with 403 from 2025-11-25.",
    WARNING,
    "Refuse an Origin that is not yours with 403. Else any web page can reach you by DNS rebinding.",
    spec=f"{_PAGE}#security--endpoint",
    legacy_spec=f"{_LEGACY_PAGE}#security-warning",
    exceptions="Only a warning, since the TypeScript SDKs do not check it by default.",
)


@HTTP_ORIGIN.on(topics.reaction_to(Intent.FOREIGN_ORIGIN))
def _http_origin(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.http and exchange.http.ok:
        yield Violation(f"{exchange.asked} was served", exchange)
    elif context.revision >= "2025-11-25":
        yield from unless_status(exchange, 403, cause="status")


HTTP_GET = _http_rule(
    "http-get",
    "GET gives an event stream or 405. A server that speaks only 2026-07-28 gives 405.",
    WARNING,
    "Answer GET on the endpoint with 405, unless you offer the stream of earlier revisions.",
    spec=f"{_PAGE}#earlier-streamable-http-revisions",
    legacy_spec=f"{_LEGACY_PAGE}#listening-for-messages-from-the-server",
)


@HTTP_GET.on(topics.reaction_to(Intent.OPEN_STREAM))
def _http_get(exchange: Exchange, context: RuleContext) -> Violations:
    reply = exchange.http
    if reply is None or reply.status == 405:
        return
    if context.is_modern or not reply.opens_a_stream:
        yield Violation(f"GET got HTTP {reply.status} with Content-Type {quote(reply.media_type)}", exchange)


HTTP_VERSION_HEADER = _http_rule(
    "http-version-header",
    "An unsupported MCP-Protocol-Version header gets HTTP 400.",
    WARNING,
    "Check the MCP-Protocol-Version header, and answer 400 to a revision that you do not support.",
    spec=f"{_PAGE}#protocol-version-header",
    legacy_spec=f"{_LEGACY_PAGE}#protocol-version-header",
    revisions=since("2025-06-18"),
)


@HTTP_VERSION_HEADER.on(topics.reaction_to(Intent.BAD_VERSION_HEADER))
def _http_version_header(exchange: Exchange, context: RuleContext) -> Violations:
    return unless_status(exchange, 400)


HTTP_SESSION = _http_rule(
    "http-session",
    "A session id is visible ASCII, gets 404 once it has ended, and is required with 400. "
    "DELETE ends it or gets 405.",
    ERROR,
    "Answer 404 to a session id that has ended or is unknown. Only that tells a host to start a new session.",
    spec=f"{_LEGACY_PAGE}#session-management",
    revisions=LEGACY,
    exceptions="Another answer than 400 to a request without the id is a warning, "
    "and so is a wrong answer to DELETE.",
)


@HTTP_SESSION.on(Opened)
def _session_id_is_visible(opened: Opened, context: RuleContext) -> Violations:
    session_id = opened.exchange.http.headers.get("mcp-session-id") if opened.exchange.http else None
    if session_id is not None and not re.fullmatch(r"[!-~]+", session_id):
        fix = "Use only the characters from ! to ~ in a session id. A UUID will do."
        yield Violation("the session id is not visible ASCII", opened.exchange, cause="id", fix=fix)


@HTTP_SESSION.on(topics.reaction_to(Intent.ENDED_SESSION))
def _ended_session_is_404(exchange: Exchange, context: RuleContext) -> Violations:
    return unless_status(exchange, 404)


@HTTP_SESSION.on(topics.reaction_to(Intent.KEPT_SESSION))
def _delete_ends_it_or_is_405(exchange: Exchange, context: RuleContext) -> Violations:
    for delete in context.exchanges():
        had_ended = delete.status == exchange.status == 404
        if delete.intent is Intent.END_SESSION and not had_ended and delete.status not in GATEWAY_STATUSES:
            message = f"DELETE of a live session got HTTP {delete.status}, not a success or 405"
            fix = "End the session on DELETE, or answer 405. Otherwise each client leaves one behind."
            yield Violation(message, delete, cause="delete", level=WARNING, fix=fix)


@HTTP_SESSION.on(topics.reaction_to(Intent.NO_SESSION))
def _session_is_required(exchange: Exchange, context: RuleContext) -> Violations:
    fix = "Answer 400 to a request without the session id, or issue none."
    return unless_status(exchange, 400, cause="missing", level=WARNING, fix=fix)


HTTP_HEADER_MISMATCH = _http_rule(
    "http-header-mismatch",
    "A missing or wrong version, method or name header gets 400 and -32020, and a base64 name is decoded.",
    WARNING,
    "Compare the headers with the body, after decoding =?base64?…?=. Gateways route on the headers alone.",
    spec=f"{_PAGE}#server-validation",
    revisions=MODERN,
    exceptions="Not decoding a name is an error. 400 with another code for the version header, "
    "as from the Python SDK 2.x, is info.",
)


@HTTP_HEADER_MISMATCH.on(
    topics.reaction_to(Intent.HEADER_MISMATCH), topics.reaction_to(Intent.VERSION_MISMATCH)
)
def _http_header_mismatch(exchange: Exchange, context: RuleContext) -> Violations:
    if (exchange.status, exchange.code) != (400, ErrorCode.HEADER_MISMATCH):
        level = INFO if exchange.intent is Intent.VERSION_MISMATCH and exchange.status == 400 else WARNING
        message = f"{exchange.summary}, not HTTP 400 with error -32020"
        yield Violation(message, exchange, cause=level, level=level)


@HTTP_HEADER_MISMATCH.on(topics.reaction_to(Intent.ENCODED_NAME))
def _encoded_name_decodes(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.code == ErrorCode.HEADER_MISMATCH:
        yield Violation(exchange.summary, exchange, cause="base64", level=ERROR)


HTTP_PARAM_HEADERS = _http_rule(
    "http-param-headers",
    "An Mcp-Param header gets 400 and -32020 if it is missing or differs from its argument, and only then.",
    WARNING,
    "Compare each x-mcp-header argument with its header, after decoding =?base64?…?=. Expect no header for "
    "an absent argument. A gateway that routes or authorizes by the header is otherwise deceived.",
    spec=f"{_PAGE}#server-behavior-for-custom-headers",
    revisions=MODERN,
    exceptions="Refusing a header that is right is an error.",
)


@HTTP_PARAM_HEADERS.on(topics.reaction_to(Intent.PARAM_MISMATCH))
def _wrong_param_header_is_refused(exchange: Exchange, context: RuleContext) -> Violations:
    if (exchange.status, exchange.code) != (400, ErrorCode.HEADER_MISMATCH):
        yield Violation(f"{exchange.summary}, not HTTP 400 with error -32020", exchange)


@HTTP_PARAM_HEADERS.on(topics.reaction_to(Intent.PARAM_HEADER))
def _right_param_header_is_taken(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.code == ErrorCode.HEADER_MISMATCH:
        yield Violation(exchange.summary, exchange, cause="refused", level=ERROR)


HTTP_UNKNOWN_METHOD_404 = _http_rule(
    "http-unknown-method-404",
    "An unknown method gets HTTP 404 with its error -32601.",
    WARNING,
    "Send error -32601 with status 404.",
    spec=f"{_PAGE}#protocol-version-header",
    revisions=MODERN,
)


@HTTP_UNKNOWN_METHOD_404.on(topics.reaction_to(Intent.UNKNOWN_METHOD))
def _http_unknown_method_404(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.code == ErrorCode.METHOD_NOT_FOUND and exchange.status != 404:
        yield Violation(f"{exchange.asked} got its error with HTTP {exchange.status}, not 404", exchange)
