"""Obstacles between mcprig and the server. They are not the server's fault, and they leave no verdict."""

from collections.abc import Iterator

from mcprig.core.evidence import Exchange, Intent, NotOpened, OpenFailure
from mcprig.core.finding import Blame
from mcprig.core.jsonvalue import as_object
from mcprig.core.protocol import ErrorCode
from mcprig.core.text import clip, quote
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, OVER_HTTP, ProtocolRule, Violation
from mcprig.wire.auth import challenge_of

_DENIED = (401, 403)
_NEEDED = (
    None,
    Intent.ERA,
    Intent.UNKNOWN_REVISION,
    Intent.HEARTBEAT,
    Intent.SURVEY,
)  # a gateway may refuse odd input

SERVER_REACHABLE = ProtocolRule(
    "server-reachable",
    "The URL leads to an MCP endpoint that takes requests.",
    ERROR,
    "Check that the server is running, and the URL's host and port. "
    "Name a proxy with --proxy, and a private CA with --ca-cert.",
    transports=OVER_HTTP,
    blame=Blame.ENVIRONMENT,
)


@SERVER_REACHABLE.on(topics.TURNED_AWAY)
def _reachable(exchange: Exchange, context: RuleContext) -> Iterator[Violation]:
    is_aftermath = exchange.intent is Intent.HEARTBEAT and context.provocation and exchange.status is None
    if exchange.status in _DENIED or _is_superseded(context) or is_aftermath:
        return
    if exchange.status is None:
        yield Violation(exchange.detail)
    elif exchange.status == 429:
        fix = "Wait, then slow mcprig down with --rate, or call fewer tools."
        yield Violation("the server is limiting requests (HTTP 429)", exchange, cause="rate", fix=fix)
    elif exchange.intent in _NEEDED:
        yield Violation(f"a proxy or a gateway answered HTTP {exchange.status}", exchange, cause="gateway")


def is_wrong_address(exchange: Exchange) -> bool:
    status = exchange.status or 0
    return exchange.response is None and (300 <= status < 400 or status in (404, 405, 410))


@SERVER_REACHABLE.on(topics.NOT_OPENED)
def _is_an_endpoint(record: NotOpened, context: RuleContext) -> Iterator[Violation]:
    exchange = record.exchange
    if not (exchange.http and is_wrong_address(exchange)):
        return
    if location := exchange.http.headers.get("location"):
        fix = (
            "Give that URL instead. mcprig follows only a 307 or 308 within the origin, to guard credentials."
        )
        yield Violation(
            f"the URL redirects (HTTP {exchange.status}) to {clip(location)}", cause="address", fix=fix
        )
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


@ACCESS_GRANTED.on(topics.TURNED_AWAY)
def _access_granted(exchange: Exchange, context: RuleContext) -> Iterator[Violation]:
    reply = exchange.http
    if not reply or reply.status not in _DENIED or exchange.intent not in _NEEDED:
        return
    if _is_superseded(context):
        return
    header = reply.headers.get("www-authenticate")
    if reply.no_token_because:
        fix = "Check the client's id, secret and scopes, or log in again."
        yield Violation(
            f"HTTP {reply.status}, and no token could be had: {reply.no_token_because}", exchange, fix=fix
        )
        return
    if not header:
        yield Violation(
            f"HTTP {reply.status}: access is refused, with no WWW-Authenticate to say why", exchange
        )
        return
    details = "".join(f", {name} {quote(value, 200)}" for name, value in challenge_of(reply).items())
    scheme = clip(header.split(" ")[0].rstrip(","), 40)
    yield Violation(f"HTTP {reply.status}: the server asks for {scheme} authorization{details}", exchange)


def _is_superseded(context: RuleContext) -> bool:
    """An attempt to open that a later one made good."""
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


def refuses_the_pin(record: NotOpened, context: RuleContext) -> bool:
    is_refusal = record.obstacle is OpenFailure.REFUSED and not is_wrong_address(record.exchange)
    is_broken = (record.exchange.status or 0) >= 500 or record.exchange.code == ErrorCode.INTERNAL_ERROR
    return record.obstacle is OpenFailure.OTHER_REVISION or (
        context.is_pinned and is_refusal and not is_broken
    )


@REVISION_SPOKEN.on(topics.NOT_OPENED)
def _revision_spoken(record: NotOpened, context: RuleContext) -> Iterator[Violation]:
    if refuses_the_pin(record, context):
        offered = as_object((record.exchange.error or {}).get("data")).get("supported")
        message = f"the server does not speak {context.revision}: {record.reason}"
        yield Violation(f"{message}; it offers {quote(offered)}" if offered else message, record.exchange)
