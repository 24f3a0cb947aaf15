"""Does each client get its own replies, notifications and data, and only those?"""

from mcprig.core.client_evidence import CrossedFrame
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, ProtocolRule, Violation, Violations

SESSIONS_ISOLATED = ProtocolRule(
    "sessions-isolated",
    "A client gets no other client's reply, notification or data, and loses none of its own to another.",
    ERROR,
    "Make a server and a transport for each session, or for each request if there are no sessions. "
    "Keep what belongs to one request out of module-level variables.",
    spec="basic/transports/streamable-http",
    legacy_spec="basic/transports#session-management",
)


@SESSIONS_ISOLATED.on(CrossedFrame)
def _frames_stay(crossed: CrossedFrame, context: RuleContext) -> Violations:
    frame, exchange = crossed.frame, crossed.exchange
    message = f"a client got {frame.method or 'a reply'} with what another client had sent"
    yield Violation(message, frame, exchange.subject if exchange else None)
