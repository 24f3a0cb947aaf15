"""Does the server live through calls that overlap, are cancelled or lose their client?"""

from msgspec import structs

from mcprig.core.client_evidence import StreamResumed
from mcprig.core.evidence import (
    Exchange,
    LimitExceeded,
    NoResponseReason,
    ProcessEnded,
    SessionRenewed,
    is_crash,
)
from mcprig.core.intents import Intent
from mcprig.core.protocol import LEGACY, ErrorCode
from mcprig.rules import topics
from mcprig.rules.access import GATEWAY_STATUSES
from mcprig.rules.context import RuleContext
from mcprig.rules.liveness import RARE_USE, SERVER_STAYS_UP
from mcprig.rules.rule import ERROR, HTTP_ONLY, WARNING, ProtocolRule, Violation, Violations
from mcprig.rules.startup import with_reason

# The labels of the calls, which say what was done to them.
OVERLAPPED = "two calls overlapped"
CANCELLED = "a running call was cancelled"
HUNG_UP = "a client hung up on a running call"
_FIXES = {
    OVERLAPPED: "Look for what two calls share, such as a file, or one server for all transports.",
    CANCELLED: "When a call is cancelled, stop its work or drop its result, and answer it once at most. "
    "If the crash is inside the SDK, upgrade it.",
    HUNG_UP: "Catch the error of writing to a closed connection, and keep the session. "
    "If the crash is inside the SDK, upgrade it.",
}


def _after_rare_use(what: str, context: RuleContext) -> Violations:
    frame = context.odd_request
    if (
        frame
        and frame.intent in RARE_USE
        and not any(type(each) is LimitExceeded for each in context.records)
    ):
        message, fix = f"{what} after {frame.label}", _FIXES.get(frame.label)
        yield Violation(message, frame, frame.subject, frame.label, fix=fix, stderr=context.stderr_tail())


@SERVER_STAYS_UP.on(ProcessEnded)
def _process_lives_on(ended: ProcessEnded, context: RuleContext) -> Violations:
    for violation in _after_rare_use(f"the server {ended.how}", context) if is_crash(ended) else ():
        yield structs.replace(violation, message=with_reason(violation.message, context))


def is_served(heartbeat: Exchange) -> bool:
    """A server that lacks the method may say so with any status."""
    is_taken = heartbeat.http is None or heartbeat.http.ok or heartbeat.code == ErrorCode.METHOD_NOT_FOUND
    return heartbeat.response is not None and is_taken


@SERVER_STAYS_UP.on(topics.reaction_to(Intent.HEARTBEAT), topics.UNANSWERED, topics.BLOCKED)
def _goes_on_answering(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.intent is not Intent.HEARTBEAT or is_served(exchange) or exchange.status in GATEWAY_STATUSES:
        return
    if exchange.failure is not NoResponseReason.CANCELLED and not any(map(is_crash, context.records)):
        what = f"answers HTTP {exchange.status}" if (exchange.status or 0) >= 400 else "stopped answering"
        yield from _after_rare_use(f"the server {what}", context)


@SERVER_STAYS_UP.on(SessionRenewed)
def _session_lives_on(renewed: SessionRenewed, context: RuleContext) -> Violations:
    is_interrupted = context.odd_request and context.odd_request.intent is Intent.INTERRUPTED
    if is_interrupted and renewed.request.intent is Intent.HEARTBEAT:
        for violation in _after_rare_use("the server ended its session", context):
            yield structs.replace(violation, level=WARNING)  # it may have been about to


HTTP_RESUME = ProtocolRule(
    "http-resume",
    "A stream that is resumed with Last-Event-ID brings the rest of its own events, and no others.",
    ERROR,
    "Store each event under its session and its stream, and replay only the later ones of that stream.",
    spec="basic/transports#resumability-and-redelivery",
    revisions=LEGACY,
    transports=HTTP_ONLY,
    exceptions="A response that does not come on the resumed stream is a warning.",
)


@HTTP_RESUME.on(StreamResumed)
def _resumes_its_own_stream(resumed: StreamResumed, context: RuleContext) -> Violations:
    call = resumed.exchange
    if stray := next((frame for frame in resumed.frames if frame.stray and frame.status == 200), None):
        yield Violation("a resumed stream brought a response that was not due on it", stray, call.subject)
    elif call.response is None and not any(call.is_answered_by(frame) for frame in resumed.frames):
        fix = "Go on with a call whose connection drops, store its events, and replay them. Or send no ids."
        message = "a call's stream has event ids, but its response did not come when it was resumed"
        yield Violation(message, call, cause="response", level=WARNING, fix=fix)
