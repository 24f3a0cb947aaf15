"""The opening of a legacy connection, and ping."""

import re

from mcprig.core.evidence import Exchange, Frame, NoResponseReason, NotOpened, Opened, OpenFailure
from mcprig.core.intents import Intent
from mcprig.core.protocol import LEGACY, UNKNOWN_REVISION, ErrorCode
from mcprig.core.text import quote
from mcprig.rules import topics
from mcprig.rules.access import is_wrong_address, refuses_pinned_revision
from mcprig.rules.context import RuleContext
from mcprig.rules.isolation import is_one_client_too_many
from mcprig.rules.rule import ERROR, INFO, WARNING, ProtocolRule, Violation, Violations
from mcprig.wire import shapes

_PING_FAILURES = (NoResponseReason.TIMEOUT, NoResponseReason.HTTP_STATUS, NoResponseReason.CUT)
_LOST_SESSION = r"(?i)server not initialized|no valid session id"
_HTTP_REFUSALS = {
    r"(?i)already (?:initialized|connected)|session not found": (
        "Make a new transport and server for each initialize. One for all serves only the first client."
    ),
    r"stream is not readable|Parse error: Invalid JSON\b(?!-)": (
        "A body parser such as express.json() has read the request. Pass req.body on to the transport."
    ),
}

INITIALIZE_RESULT = ProtocolRule(
    "initialize-result",
    "initialize gives a real protocolVersion, the capabilities, and serverInfo with a name and a version.",
    ERROR,
    'Answer initialize with {"protocolVersion", "capabilities", "serverInfo": {"name", "version"}}.',
    spec="basic/lifecycle#initialization",
    revisions=LEGACY,
    exceptions="An empty version, the default of the Python SDK 2.x, is info.",
)


@INITIALIZE_RESULT.on(Opened)
def _initialize_result(opened: Opened, context: RuleContext) -> Violations:
    if mismatch := shapes.mismatch(opened.exchange.result, shapes.InitializeResult):
        yield Violation(f"the result of initialize is malformed: {mismatch}", opened.exchange)
    elif not opened.identity.version:
        yield empty_version(opened.exchange)


def empty_version(exchange: Exchange) -> Violation:
    fix = "Give the server a version, so that users can tell you which one they run."
    return Violation("serverInfo.version is empty", exchange, cause="version", level=INFO, fix=fix)


@INITIALIZE_RESULT.on(topics.NOT_OPENED)
def refusal_to_open(record: NotOpened, context: RuleContext) -> Violations:
    is_explained = is_wrong_address(record.exchange) or refuses_pinned_revision(record, context)
    is_explained |= is_one_client_too_many(record, context)
    if record.kind is not OpenFailure.NO_ANSWER and not is_explained:
        fix = _fix_for_http_refusal(record.exchange)
        yield Violation(
            record.reason, record.exchange, cause="refused", fix=fix, stderr=context.stderr_tail()
        )


def _fix_for_http_refusal(exchange: Exchange) -> str | None:
    """The request never reached the handler of initialize, so the rule's own fix would mislead."""
    if exchange.http is None or exchange.http.ok:
        return None
    body = exchange.response or exchange.http.body
    said = body.excerpt(2000) if body else ""
    known = (fix for pattern, fix in _HTTP_REFUSALS.items() if re.search(pattern, said))
    return next(
        known, None if exchange.error else "Read the server's log: its HTTP layer refused the request."
    )


def fix_for_lost_session(exchange: Exchange) -> str | None:
    """Every request after initialize is refused before its handler, whichever rule reports that."""
    if exchange.status != 400 or not re.search(_LOST_SESSION, exchange.outcome):
        return None
    return (
        "The server lost the session that initialize opened. Keep each transport under its session id and "
        "use it again, or turn sessions off, as with sessionIdGenerator: undefined."
    )


VERSION_NEGOTIATION = ProtocolRule(
    "version-negotiation",
    "Asked for an unknown revision, initialize answers with a real one, or with an error.",
    ERROR,
    "Echo the client's protocolVersion only if you support it. Otherwise answer with the newest that you do.",
    spec="basic/lifecycle#version-negotiation",
    revisions=LEGACY,
)


@VERSION_NEGOTIATION.on(topics.reaction_to(Intent.UNKNOWN_REVISION))
def _version_negotiation(exchange: Exchange, context: RuleContext) -> Violations:
    if (exchange.result or {}).get("protocolVersion") == UNKNOWN_REVISION:
        message = f"the server claims to speak {UNKNOWN_REVISION}, a revision that does not exist"
        yield Violation(message, exchange)
    elif exchange.failure is NoResponseReason.TIMEOUT and context.will_open:
        yield Violation(exchange.summary, exchange, cause="silence")


QUIET_BEFORE_INITIALIZED = ProtocolRule(
    "quiet-before-initialized",
    "The server sends no request but ping before notifications/initialized.",
    WARNING,
    "Wait for notifications/initialized before you ask the client for anything.",
    spec="basic/lifecycle#initialization",
    revisions=LEGACY,
)


@QUIET_BEFORE_INITIALIZED.on(topics.SERVER_REQUEST)
def _quiet_before_initialized(frame: Frame, context: RuleContext) -> Violations:
    if frame.method != "ping" and not context.sent_initialized:
        yield Violation(f"the server sent {frame.method} before notifications/initialized", frame)


PING = ProtocolRule(
    "ping",
    "ping gets an empty result.",
    ERROR,
    "Answer ping with {}. Hosts drop a server that fails it.",
    spec="basic/utilities/ping",
    revisions=LEGACY,
)


@PING.on(topics.EXCHANGE, only_with=topics.NO_SUBJECT)
def _ping(exchange: Exchange, context: RuleContext) -> Violations:
    is_about_session = exchange.status == 404 and exchange.code != ErrorCode.METHOD_NOT_FOUND
    if exchange.method != "ping" or exchange.intent or is_about_session:
        return
    if (result := exchange.result) is not None:
        if extra := result.keys() - {"_meta", "resultType"}:
            yield Violation(f"the result of ping is not empty: it has {quote(sorted(extra))}", exchange)
    elif exchange.error or exchange.failure in _PING_FAILURES:
        yield Violation(f"ping got {exchange.outcome}", exchange)
