"""Does a server that asks for a token check it, and on every request?"""

import re

from mcprig.core.auth_evidence import MadeUpTokenTried, SessionServed
from mcprig.core.evidence import Exchange, NoResponseReason
from mcprig.core.intents import Intent
from mcprig.core.protocol import LEGACY
from mcprig.core.text import one_line
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, INFO, WARNING, ProtocolRule, Violation, Violations
from mcprig.rules.tool_results import error_text_of

_ABOUT_CREDENTIALS = (
    r"(?i)unauthori[sz]ed|unauthenticated|not (?:authori[sz]ed|authenticated|logged in)|forbidden|\b40[13]\b"
    r"|authenticat|authori[sz]ation|access denied|credential|(?:api|access)[ _-]?(?:key|token)|bearer"
    r"|(?:invalid|missing|no|bad|expired|a)[ _]token|token (?:is )?(?:required|missing|invalid)"
    r"|\b(?:log|sign) ?in\b"
)
_VERIFY = (
    "Verify the token on every request, and answer 401 if that fails: look a key up, or check a JWT's "
    "signature, algorithm, issuer, audience and expiry. That a header is there proves nothing."
)
_BIND = "Keep the user's id with the session when it opens, and answer 403 or 404 if a token names another."
_WHAT_WAS_SERVED = {"GET": "GET opened its event stream", "DELETE": "DELETE ended it"}


def is_denied(exchange: Exchange) -> bool:
    """Some servers refuse with a JSON-RPC error or an isError result, and only its words tell why."""
    if exchange.status in (401, 403):
        return True
    is_a_page = exchange.http is not None and exchange.http.media_type == "text/html"
    if exchange.succeeded or is_a_page or (exchange.status or 0) >= 500:
        return False
    body = exchange.http.body if exchange.http and exchange.response is None else None
    return bool(re.search(_ABOUT_CREDENTIALS, body.excerpt() if body else error_text_of(exchange)))


TOKEN_VERIFIED = ProtocolRule(
    "token-verified",
    "A made-up token is refused wherever a missing one is.",
    ERROR,
    _VERIFY,
    spec="basic/authorization#token-handling",
    exceptions="A warning if the token opens a connection and a tool then refuses it, or if it gets no "
    "answer. Info if it gets HTTP 500.",
)


@TOKEN_VERIFIED.on(MadeUpTokenTried)
def _token_verified(tried: MadeUpTokenTried, context: RuleContext) -> Violations:
    exchange, later = tried.exchange, tried.later_call
    if exchange.succeeded:
        message = f"{_named(exchange)} is served with {tried.token}, though with none it gets "
        message += _refusal(tried.without)
        if later and is_denied(later):
            yield Violation(f"{message}. Only {_named(later)} refused it", exchange, level=WARNING)
        else:
            yield Violation(
                message + (f". So is {_named(later)}" if later and later.succeeded else ""), exchange
            )
    elif exchange.failure in (NoResponseReason.CUT, NoResponseReason.CLOSED):
        fix = "Catch what the verifier raises, and answer 401. If the process ended, anyone can end it."
        yield Violation(f"with {tried.token}, {exchange.summary}", cause="dropped", level=WARNING, fix=fix)
    elif exchange.status == 500:
        fix = "Have the verifier raise the SDK's error for a bad token. A host logs in again only on a 401."
        yield Violation(
            "a made-up token gets HTTP 500, not 401", exchange, cause="status", level=INFO, fix=fix
        )


SESSION_NEEDS_TOKEN = ProtocolRule(
    "session-needs-token",
    "A session is served only with a token of the user who opened it.",
    ERROR,
    "Check the token before the session id is looked up, for POST, GET and DELETE alike. A session id is no "
    "credential: it turns up in logs and proxies.",
    spec="basic/security_best_practices#session-hijacking",
    revisions=LEGACY,
    exceptions="A warning for DELETE, which ends the session and shows nothing of it.",
)


@SESSION_NEEDS_TOKEN.on(SessionServed)
def _session_needs_token(served: SessionServed, context: RuleContext) -> Violations:
    exchange = served.exchange
    verb = exchange.http.verb if exchange.http else "POST"
    what = _WHAT_WAS_SERVED.get(verb) or f"{_named(exchange)} got a normal result"
    message = f"a session that your token had opened was served with {served.credentials}: {what}"
    is_of_another = exchange.intent is Intent.SESSION_WITH_OTHER_TOKEN
    level, fix = WARNING if verb == "DELETE" else ERROR, _BIND if is_of_another else None
    shown = (
        None if exchange.subject else exchange
    )  # the fault is not that tool's, nor its result ours to show
    yield Violation(message, shown, cause=str(exchange.intent), level=level, fix=fix)


def _named(exchange: Exchange) -> str:
    return f"{exchange.method} of {one_line(exchange.subject, 80)}" if exchange.subject else exchange.method


def _refusal(exchange: Exchange) -> str:
    return f"HTTP {exchange.status}" if exchange.status in (401, 403) else exchange.outcome
