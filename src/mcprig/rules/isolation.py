"""Does each client, and each call, get its own replies, notifications and data, and only those?"""

from mcprig.core.client_evidence import (
    CallsStuck,
    CrossedFrame,
    Crossing,
    Interference,
    ReplyLost,
    SecondClientRefused,
    SessionsEnded,
)
from mcprig.core.evidence import NotOpened, OpenFailure
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.liveness import REQUEST_ANSWERED
from mcprig.rules.rule import ERROR, WARNING, ProtocolRule, Violation, Violations

_OWN_TRANSPORT = (
    "Make a server and a transport for each session, or for each request if there are no sessions."
)
_FOR_EACH_INITIALIZE = (
    "Make a new transport and server for each initialize. One for all serves only the first client."
)
_LOCAL_STATE = (
    "Keep what belongs to one request in local variables. One at module level, or on a shared object, "
    "is overwritten by the next request while this one waits."
)
_BY_SESSION = "Clients choose ids and progress tokens by themselves, so look a request up by its session too."
_BY_STREAM = (
    "Give each session an event store of its own, and replay only the stream that the event id belongs to. "
    "The Python SDK names a stream by its request's id alone, so put the session before that."
)

SESSIONS_ISOLATED = ProtocolRule(
    "sessions-isolated",
    "A client gets no other client's reply, notification or data, and loses none of its own to another.",
    ERROR,
    f"{_OWN_TRANSPORT} {_LOCAL_STATE}",
    spec="basic/transports/streamable-http",
    legacy_spec="basic/transports#session-management",
    exceptions="A replay that takes another session's event id, which no correct host sends, is a warning.",
)
CALLS_ISOLATED = ProtocolRule(
    "calls-isolated",
    "Two calls of one client that overlap each get their own, whole reply.",
    ERROR,
    f"{_LOCAL_STATE} Hosts make a model's calls side by side.",
    spec="basic#responses",
)

_CROSSED = {
    Crossing.DATA: ("{frame} with another client's data", SESSIONS_ISOLATED.fix),
    Crossing.REPLY: ("the reply to another client's request", f"{_OWN_TRANSPORT} {_BY_SESSION}"),
    Crossing.PROGRESS: (
        "the progress of another client's request",
        f"Send progress through the request's own context. {_BY_SESSION}",
    ),
    Crossing.IDENTITY: (
        "a reply with another client's name or session id in place of its own",
        "Keep who the client is with its session or its request, and not in one variable for all.",
    ),
    Crossing.TENANT: (
        "the answer that another tenant gets, in place of its own",
        f"Put the tenant in the key of each cache. {_LOCAL_STATE}",
    ),
    Crossing.REPLAY: ("another client's events when it resumed a stream", _BY_STREAM),
    Crossing.BORROWED_REPLAY: ("another client's events by naming that client's event id", _BY_STREAM),
}
_LOST = {
    Interference.SAME_ID: (
        "while another client had a request of the same id",
        f"{_OWN_TRANSPORT} {_BY_SESSION}",
    ),
    Interference.CANCELLED: ("when another client cancelled its own request of that id", _BY_SESSION),
    Interference.HUNG_UP: (
        "when another client hung up",
        f"When a connection closes, end only its own work. {_OWN_TRANSPORT}",
    ),
    Interference.JOINED: (
        "once a second client had connected",
        f"{_OWN_TRANSPORT} Keep each under its session id: a shared one serves only the newest client.",
    ),
    Interference.LEFT: (
        "once another client had ended its own session",
        "Give each session an id and a server of its own, and when it ends close only those.",
    ),
}


@SESSIONS_ISOLATED.on(CrossedFrame)
def _frames_stay_with_their_client(crossed: CrossedFrame, context: RuleContext) -> Violations:
    if not crossed.is_one_client:
        frame, (what, fix) = crossed.frame, _CROSSED[crossed.what]
        message = f"a client got {what.format(frame=frame.method or 'a reply')}"
        level = WARNING if crossed.what is Crossing.BORROWED_REPLAY else None
        yield Violation(message, frame, crossed.subject, crossed.what, level, fix)


@SESSIONS_ISOLATED.on(ReplyLost)
def _no_client_loses_its_reply(lost: ReplyLost, context: RuleContext) -> Violations:
    if not lost.is_one_client:
        when, fix = _LOST.get(lost.beside, ("while another client was served", None))
        message = f"{lost.exchange.method} got {lost.exchange.outcome} {when}"
        yield Violation(message, lost.exchange, cause=lost.beside, fix=fix, stderr=context.stderr_tail())


@SESSIONS_ISOLATED.on(SessionsEnded)
def _sessions_in_use_stay(ended: SessionsEnded, context: RuleContext) -> Violations:
    fix = (
        "Keep each session under its id, where every replica finds it. If there is no room for one more, "
        "refuse the new client."
    )
    message = "while it serves other clients, the server keeps ending sessions that have only just opened"
    yield Violation(message, ended.request, cause="ended", fix=fix)


class _KnownRefusal:
    refusal: Violation | None = None
    outcome = ""


@SESSIONS_ISOLATED.on(SecondClientRefused)
def _takes_a_second_client(refused: SecondClientRefused, context: RuleContext) -> Violations:
    exchange = refused.exchange
    message = f"while one client was connected, a second one's {exchange.method} got {exchange.outcome}"
    if refused.ended_the_first:
        message += ", and then the first was not served either"
    fix = _FOR_EACH_INITIALIZE
    if exchange.failure and not (exchange.http or refused.ended_the_first):
        fix = "Serve several connections at once. A client keeps one open for as long as its session lasts."
    known = context.server.state(_KnownRefusal)
    known.refusal = Violation(message, exchange, cause="second", fix=fix, stderr=context.stderr_tail())
    known.outcome = exchange.outcome
    yield known.refusal


def is_one_client_too_many(record: NotOpened, context: RuleContext) -> bool:
    """Whether a session is refused just as the second client was, or because an earlier client has come."""
    exchange = record.exchange
    is_taken = (exchange.status or 0) >= 400 and "already initialized" in exchange.outcome.lower()
    is_as_before = exchange.outcome == context.server.state(_KnownRefusal).outcome
    return record.kind is OpenFailure.REFUSED and (is_taken or is_as_before)


@SESSIONS_ISOLATED.on(topics.NOT_OPENED)
def _takes_a_later_client(record: NotOpened, context: RuleContext) -> Violations:
    if is_one_client_too_many(record, context):
        message = f"the server serves only a client that came earlier: {record.reason}"
        own = Violation(message, record.exchange, cause="second", fix=_FOR_EACH_INITIALIZE)
        yield context.server.state(_KnownRefusal).refusal or own


@CALLS_ISOLATED.on(CrossedFrame)
def _frames_stay_with_their_call(crossed: CrossedFrame, context: RuleContext) -> Violations:
    if crossed.is_one_client:
        message = f"of two calls that overlapped, one got the other's {crossed.what}"
        yield Violation(message, crossed.frame, crossed.subject)


@CALLS_ISOLATED.on(ReplyLost)
def _no_call_loses_its_reply(lost: ReplyLost, context: RuleContext) -> Violations:
    if lost.is_one_client and lost.beside is Interference.MIXED_OUTPUT:
        fix = "Write each message with its newline in one write, or under a lock."
        message = "the replies to two calls that overlapped were written into each other"
        yield Violation(message, lost.exchange, cause="mixed", fix=fix)
    elif lost.is_one_client and lost.beside in (Interference.CANCELLED, Interference.HUNG_UP):
        fix = "Keep what cancels a call with its request's id, and stop only that one."
        message = f"when one of two calls was given up, the other got {lost.exchange.outcome}"
        yield Violation(message, lost.exchange, cause="cancelled", fix=fix)
    elif lost.is_one_client:
        message = f"of two calls that overlapped, one got {lost.exchange.outcome}. By itself it is answered"
        yield Violation(message, lost.exchange, cause="lost", stderr=context.stderr_tail())


@REQUEST_ANSWERED.on(CallsStuck)
def _overlapping_calls_end(stuck: CallsStuck, context: RuleContext) -> Violations:
    message = f"{stuck.exchange.method} got {stuck.exchange.outcome} when other requests came beside it"
    fix = "Look for a deadlock, or a lock or connection that is not given back. Or its arguments hang it."
    yield Violation(message, stuck.exchange, cause="stuck", fix=fix, stderr=context.stderr_tail())
