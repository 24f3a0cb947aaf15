"""When a token lacks a scope, does the refusal let a host ask the user for it?"""

from mcprig.core.evidence import Exchange
from mcprig.core.protocol import since
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, INFO, OVER_HTTP, WARNING, ProtocolRule, Violation, Violations
from mcprig.rules.tool_results import error_text_of
from mcprig.wire.auth import challenge_of

_ERROR = "insufficient_scope"

SCOPE_CHALLENGE = ProtocolRule(
    "scope-challenge",
    "A token that lacks a scope gets HTTP 403, with a challenge that names the scopes and the metadata.",
    ERROR,
    f'Answer 403 with WWW-Authenticate: Bearer error="{_ERROR}", scope="…", resource_metadata="…". '
    "Only then does a host ask the user for more.",
    spec="basic/authorization#scope-challenge-handling",
    revisions=since("2025-03-26"),
    transports=OVER_HTTP,
    exceptions="Only HTTP 401 is an error. A challenge that lacks a parameter, as from the SDKs, is "
    "info. It is judged when your token meets such a refusal.",
)


@SCOPE_CHALLENGE.on(topics.BLOCKED)
def _refusal_is_a_challenge(exchange: Exchange, context: RuleContext) -> Violations:
    reply = exchange.http
    if not (reply and reply.was_authorized and reply.status in (401, 403)):
        return
    challenge = challenge_of(reply)
    if challenge.get("error") != _ERROR and not (reply.body and _ERROR in reply.body.excerpt()):
        return
    if reply.status == 401:
        yield Violation(f"{_ERROR} came with HTTP 401, not 403", exchange, cause="status")
    elif challenge.get("error") != _ERROR:
        message = f"HTTP 403 tells of {_ERROR} in its body, but not in WWW-Authenticate"
        yield Violation(message, exchange, cause="header", level=WARNING)
    elif missing := [name for name in ("scope", "resource_metadata") if not challenge.get(name)]:
        message = f"the challenge for {_ERROR} has no {' and no '.join(missing)}"
        yield Violation(message, exchange, cause="parameters", level=INFO)


@SCOPE_CHALLENGE.on(topics.EXCHANGE, only_with=topics.FAILURE)
def _refusal_is_not_a_result(exchange: Exchange, context: RuleContext) -> Violations:
    """A tool's own error is left alone: it may tell of the token for the server's API."""
    if exchange.http and exchange.http.was_authorized and exchange.error and exchange.intent is None:
        is_named = _ERROR in challenge_of(exchange.http).values() or error_text_of(exchange).startswith(
            _ERROR
        )
        if is_named:
            message = f"{_ERROR} came as a JSON-RPC error with HTTP {exchange.status}, not 403"
            yield Violation(message, exchange, cause="body", level=WARNING)
