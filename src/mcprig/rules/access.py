"""Obstacles between mcprig and the server. They are not the server's fault, and they leave no verdict."""

from urllib.parse import urlsplit

from mcprig.core.evidence import Exchange, NotOpened, OpenFailure
from mcprig.core.finding import Blame
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import as_object
from mcprig.core.protocol import ErrorCode
from mcprig.core.target import TransportKind
from mcprig.core.text import clip, quote
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, OVER_HTTP, ProtocolRule, Violation, Violations
from mcprig.wire.auth import challenge_of
from mcprig.wire.http.failures import OWN_SHORTAGE

_DENIED = (401, 403)
GATEWAY_STATUSES = (*_DENIED, 407, 429, 502, 503, 504)
# A gateway may refuse odd input, so only a refusal of these counts.
_ESSENTIAL_INTENTS = (
    None,
    Intent.ERA,
    Intent.UNKNOWN_REVISION,
    Intent.HEARTBEAT,
    Intent.SURVEY,
    Intent.TASK_STEP,
)
_OVERLOADED = (
    "Raise the limits of the server, or of the gateway before it. If they are as meant, send less with "
    "--sessions or --arrival-rate, or allow for the refusals with --max-errors."
)

SERVER_REACHABLE = ProtocolRule(
    "server-reachable",
    "The URL leads to an MCP endpoint that takes requests.",
    ERROR,
    "Check that the server is running, and the URL's host and port. "
    "Name a proxy with --proxy, and a private CA with --ca-cert.",
    transports=OVER_HTTP,
    blame=Blame.ENVIRONMENT,
    exceptions="Under a load, a server that took one session is itself at fault for what it refuses.",
)


@SERVER_REACHABLE.on(topics.BLOCKED)
def _reachable(exchange: Exchange, context: RuleContext) -> Violations:
    is_side_effect = exchange.intent is Intent.HEARTBEAT and context.odd_request and exchange.status is None
    if exchange.status in _DENIED or _is_superseded(context) or is_side_effect:
        return
    if context.server.is_under_load and not exchange.detail.startswith(OWN_SHORTAGE):
        if exchange.intent in _ESSENTIAL_INTENTS:
            message = f"under the load, {exchange.method} got {exchange.outcome}"
            yield Violation(message, exchange, cause="load", fix=_OVERLOADED, blame=Blame.SERVER)
    elif exchange.status is None:
        yield Violation(exchange.detail)
    elif exchange.status == 429:
        fix = "Wait, then slow mcprig down with --rate, or call fewer tools."
        yield Violation("the server is limiting requests (HTTP 429)", exchange, cause="rate", fix=fix)
    elif exchange.intent in _ESSENTIAL_INTENTS:
        yield Violation(f"a proxy or a gateway answered HTTP {exchange.status}", exchange, cause="gateway")


def is_wrong_address(exchange: Exchange) -> bool:
    status = exchange.status or 0
    is_elsewhere = 300 <= status < 400 or status in (404, 405, 410)
    return (exchange.response is None and is_elsewhere) or _has_no_event_stream(exchange)


def _has_no_event_stream(exchange: Exchange) -> bool:
    """HTTP+SSE opens with a GET, which a healthy Streamable HTTP server refuses in one of these ways."""
    return exchange.http is not None and exchange.http.verb == "GET" and exchange.status in (400, 404, 405)


@SERVER_REACHABLE.on(topics.NOT_OPENED)
def _is_an_endpoint(record: NotOpened, context: RuleContext) -> Violations:
    exchange = record.exchange
    if not (exchange.http and is_wrong_address(exchange)):
        return
    # After a vain try at HTTP+SSE, the refusal is that of the connection before.
    is_over_sse = context.transport is TransportKind.SSE and exchange.connection == record.connection
    if is_over_sse and exchange.http.verb == "POST":
        fix = "Serve POST at that path, or name the right one in the endpoint event, with any prefix."
        path = clip(urlsplit(exchange.http.url).path)
        message = f"the event stream names {path} for messages, which answers HTTP {exchange.status}"
        yield Violation(message, exchange, cause="endpoint", fix=fix, blame=Blame.SERVER)
    elif location := exchange.http.headers.get("location"):
        fix = (
            "Give that URL instead. mcprig follows only a 307 or 308 within the origin, to guard credentials."
        )
        message = f"the URL redirects (HTTP {exchange.status}) to {clip(location)}"
        yield Violation(message, cause="address", fix=fix)
    elif _has_no_event_stream(exchange):
        fix = (
            'For Streamable HTTP, leave out --transport sse, or write "http" in place of "sse" in the file. '
            "Else check the URL's path: HTTP+SSE is most often on /sse."
        )
        message = f"HTTP+SSE was asked for, and this URL has no event stream: GET got HTTP {exchange.status}"
        yield Violation(message, cause="address", fix=fix)
    else:
        fix = "Check the URL's path. Most servers listen on /mcp, and older ones on /sse."
        message = f"there is no MCP endpoint at this URL: it answers HTTP {exchange.status}"
        yield Violation(message, exchange, cause="address", fix=fix)


ACCESS_GRANTED = ProtocolRule(
    "access-granted",
    "The server accepts the credentials that it was given, or needs none.",
    ERROR,
    'Run `mcprig login URL`, or pass a token with --bearer-env NAME or a key with --header "Name: value".',
    spec="basic/authorization#error-handling",
    transports=OVER_HTTP,
    blame=Blame.ENVIRONMENT,
)


class AccessRefusals:
    """Whether any session was refused, which tells the probe of tokens that there is something to try."""

    were_met = False


@ACCESS_GRANTED.on(topics.BLOCKED)
def _access_granted(exchange: Exchange, context: RuleContext) -> Violations:
    reply = exchange.http
    context.server.state(AccessRefusals).were_met |= exchange.status in _DENIED
    if not reply or reply.status not in _DENIED or _is_superseded(context):
        return
    if exchange.intent not in _ESSENTIAL_INTENTS:
        return
    header = reply.headers.get("www-authenticate")
    details = "".join(f", {name} {quote(value, 200)}" for name, value in challenge_of(reply).items())
    if reply.no_token_because:
        fix = "If the authorization server is up, check the client's id, secret and scopes, or log in again."
        message = f"HTTP {reply.status}, and no token could be had: {reply.no_token_because}"
        yield Violation(message, exchange, fix=fix)
    elif reply.was_authorized:
        if challenge_of(reply).get("error") == "insufficient_scope":
            fix = "Get a token with the scope that the server names: add --scope, and let the client have it."
        else:
            fix = "Compare the token's audience, issuer and expiry with what the server accepts, or renew it."
        message = f"HTTP {reply.status}: the server refused the credentials that were sent{details}"
        yield Violation(message, exchange, fix=fix)
    elif not header:
        message = f"HTTP {reply.status}: access is refused, with no WWW-Authenticate to say why"
        yield Violation(message, exchange)
    else:
        scheme = clip(header.split(" ")[0].rstrip(","), 40)
        yield Violation(f"HTTP {reply.status}: the server asks for {scheme} authorization{details}", exchange)


def _is_superseded(context: RuleContext) -> bool:
    """Whether this attempt to open is followed by one that succeeds."""
    return context.will_open and not context.is_open


REVISION_SPOKEN = ProtocolRule(
    "revision-spoken",
    "The server speaks the revision that --protocol asks for, or else one that mcprig knows.",
    ERROR,
    "Leave out --protocol, or pick a revision from `mcprig inspect --revisions`.",
    spec="basic/versioning",
    legacy_spec="basic/lifecycle#version-negotiation",
    blame=Blame.TEST,
)


def refuses_pinned_revision(record: NotOpened, context: RuleContext) -> bool:
    is_refusal = record.kind is OpenFailure.REFUSED and not is_wrong_address(record.exchange)
    is_broken = (record.exchange.status or 0) >= 500 or record.exchange.code == ErrorCode.INTERNAL_ERROR
    rejects_pin = context.is_pinned and is_refusal and not is_broken
    return rejects_pin or record.kind is OpenFailure.OTHER_REVISION


@REVISION_SPOKEN.on(topics.NOT_OPENED)
def _revision_supported(record: NotOpened, context: RuleContext) -> Violations:
    if refuses_pinned_revision(record, context):
        offered = as_object((record.exchange.error or {}).get("data")).get("supported")
        message = f"the server does not speak {context.revision}: {record.reason}"
        yield Violation(f"{message}; it offers {quote(offered)}" if offered else message, record.exchange)
