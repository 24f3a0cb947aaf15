"""Does the server answer, stay up and stop?"""

from msgspec import structs

from mcprig.core.evidence import (
    Exchange,
    Frame,
    LimitExceeded,
    NoResponseReason,
    NotOpened,
    ProcessEnded,
    SessionRenewed,
    StderrDropped,
    StopMethod,
    is_crash,
)
from mcprig.core.intents import MALFORMED, Intent
from mcprig.core.limits import MEGABYTE, STDERR_BYTES
from mcprig.core.target import TransportKind
from mcprig.core.text import seconds, some_of
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, INFO, STDIO_ONLY, WARNING, ProtocolRule, Violation, Violations
from mcprig.rules.startup import notifications_note, with_reason
from mcprig.wire.http.failures import RESET_AFTER_REUSE

FAIR_EXIT_GRACE = 5.0  # Python SDK servers take up to 2.5 s on a busy machine
_FLOOD_SIZE = 1000
_MANY_SESSION_ENDS = 3
_GONE = (NoResponseReason.TIMEOUT, NoResponseReason.UNREACHABLE, NoResponseReason.CUT)
_UNREALISTIC_INTENTS = MALFORMED | {Intent.BAD_CURSOR, Intent.FOREIGN_ORIGIN}
RARE_USE = (Intent.OVERLAPPING, Intent.INTERRUPTED)  # not bad input: `interruptions.py` judges what follows


REQUEST_ANSWERED = ProtocolRule(
    "request-answered",
    "A well-formed request gets a whole response before the timeout.",
    ERROR,
    "Answer on every path, with an error if need be. If the work is only slow, raise --timeout, "
    "or the test's own `timeout` if it has one.",
    spec="basic#responses",
)


@REQUEST_ANSWERED.on(topics.UNANSWERED)
def _request_answered(exchange: Exchange, context: RuleContext) -> Violations:
    failure = exchange.failure
    has_own_rule = exchange.method in ("ping", "subscriptions/listen") or exchange.method.startswith("notif")
    is_missed_heartbeat = exchange.intent is Intent.HEARTBEAT and failure is NoResponseReason.TIMEOUT
    if is_missed_heartbeat and not context.odd_request:
        if not _has_failed_request(context):
            yield _after_last_request("the server stopped answering", context)
    elif exchange.intent not in (None, Intent.SURVEY, Intent.PLAIN) or has_own_rule or not context.is_open:
        return
    elif failure is NoResponseReason.TIMEOUT and not any(is_crash(record) for record in context.records):
        message = f"{exchange.summary}{notifications_note(exchange, context)}"
        fix = _fix_for_timeout(context)
        yield Violation(message, exchange, cause="timeout", fix=fix, stderr=context.stderr_tail())
    elif failure is NoResponseReason.CUT:
        yield _cut_response(exchange)
    elif failure is NoResponseReason.HTTP_STATUS:
        fix = "Report a failure as a JSON-RPC error or an isError result, not as a bare HTTP status."
        yield Violation(exchange.summary, exchange, cause="status", fix=fix)


def _fix_for_timeout(context: RuleContext) -> str | None:
    """What became of the requests beside the call may point to a cause."""
    beside = [each for each in context.exchanges() if each.intent is Intent.BESIDE_A_CALL]
    if any(each.http and each.response for each in beside):
        return (
            f"{REQUEST_ANSWERED.fix} If it is answered when no other request comes meanwhile, "
            "make a server for each transport: a shared one replies on the newest."
        )
    if context.transport is TransportKind.STDIO and not all(each.response for each in beside):
        return (
            f"{REQUEST_ANSWERED.fix} If it starts a process, see that this does not wait on the same stdin."
        )
    return None


@REQUEST_ANSWERED.on(topics.NOT_OPENED)
def _opening_cut(record: NotOpened, context: RuleContext) -> Violations:
    if record.exchange.failure is NoResponseReason.CUT:
        yield _cut_response(record.exchange)


def _cut_response(exchange: Exchange) -> Violation:
    if exchange.detail == RESET_AFTER_REUSE:
        fix = "Keep an idle connection open for 5 s or more, or name your limit in a Keep-Alive header."
        return Violation(exchange.summary, exchange, cause="idle", fix=fix)
    fix = "Keep the connection open until the whole response is written; an event ends with a blank line."
    return Violation(f"{exchange.method} got {exchange.outcome}", exchange, cause="cut", fix=fix)


SERVER_STAYS_UP = ProtocolRule(
    "server-stays-up",
    "The server does not exit, or drop the session, during ordinary use.",
    ERROR,
    "Catch the failure where it happens, and answer with an error. One bad call must not end the session.",
    spec="server/tools#error-handling",
    exceptions="A server may end an HTTP session if it serves a new one. That is info, and a warning from "
    "the third time on.",
)


@SERVER_STAYS_UP.on(ProcessEnded)
def _process_stays_up(ended: ProcessEnded, context: RuleContext) -> Violations:
    if is_crash(ended) and context.is_open and not (context.odd_request or _exceeded_limit(context)):
        violation = _after_last_request(f"the server {ended.how}", context)
        yield structs.replace(violation, message=with_reason(violation.message, context))
    elif context.transport is TransportKind.IN_PROCESS and ended.stop is StopMethod.EOF and ended.status:
        fix = "Mend the end of its lifespan. The traceback shows where it fails."
        yield Violation(f"the server {ended.how}", cause="shutdown", fix=fix, stderr=context.stderr_tail())


@SERVER_STAYS_UP.on(topics.UNANSWERED, topics.BLOCKED)
def _endpoint_stays_up(exchange: Exchange, context: RuleContext) -> Violations:
    is_dropped = _is_dropped(exchange, context)
    follows_failure = exchange.intent and _has_failed_request(context)
    if is_dropped and context.is_open and not (context.odd_request or follows_failure):
        yield _after_last_request(exchange.detail, context)


class _SessionEnds:
    times = 0


@SERVER_STAYS_UP.on(SessionRenewed)
def _sessions_last(renewed: SessionRenewed, context: RuleContext) -> Violations:
    ends = context.state(_SessionEnds)
    ends.times += 1
    fix = "Keep sessions longer, and where every replica finds them. Not every host opens a new one."
    if ends.times >= _MANY_SESSION_ENDS:
        message = "the server keeps ending its session, so that new ones had to be opened"
        yield Violation(message, renewed.request, cause="renewals", level=WARNING, fix=fix)
    else:
        message = f"the server ended its session, so {renewed.request.method} was sent again in a new one"
        yield Violation(message, renewed.request, cause="renewal", level=INFO, fix=fix)


def _is_dropped(exchange: Exchange, context: RuleContext) -> bool:
    """Whether an HTTP connection ended with no process exit to explain it."""
    is_closed = exchange.failure is NoResponseReason.CLOSED and context.transport.is_over_http
    return is_closed and not any(map(is_crash, context.records))


def _has_failed_request(context: RuleContext) -> bool:
    return any(exchange.failure and not exchange.intent for exchange in context.exchanges())


def _exceeded_limit(context: RuleContext) -> bool:
    return any(isinstance(record, LimitExceeded) for record in context.records)


def _after_last_request(what: str, context: RuleContext) -> Violation:
    request = context.last_request
    method = request.method if request else ""
    subject = (request.subject or None) if request else None
    return Violation(f"{what} after {method}", request, subject, cause=method, stderr=context.stderr_tail())


SURVIVES_BAD_INPUT = ProtocolRule(
    "survives-bad-input",
    "The server still answers after unknown, wrong or malformed input.",
    ERROR,
    "Catch errors around reading and dispatching each message, answer with an error, and go on. "
    "If the crash is inside the SDK, upgrade it.",
    spec="basic#error-responses",
    exceptions="A warning if the input is malformed or outlandish, since no correct host sends it, "
    "or if only an HTTP session ends.",
)


@SURVIVES_BAD_INPUT.on(ProcessEnded)
def _process_survives(ended: ProcessEnded, context: RuleContext) -> Violations:
    if ended.stop is StopMethod.ITSELF and context.will_open and not _exceeded_limit(context):
        for violation in _after_odd_request(f"the server {ended.how}", context):
            yield structs.replace(violation, message=with_reason(violation.message, context))


@SURVIVES_BAD_INPUT.on(topics.UNANSWERED, topics.BLOCKED)
def _still_answers(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.intent is Intent.HEARTBEAT and (exchange.failure in _GONE or _is_dropped(exchange, context)):
        yield from _after_odd_request("the server stopped answering", context)


@SURVIVES_BAD_INPUT.on(SessionRenewed)
def _session_survives(renewed: SessionRenewed, context: RuleContext) -> Violations:
    is_first_end = context.state(_SessionEnds).times == 1  # else it ends them whatever it is sent
    if renewed.request.intent is Intent.HEARTBEAT and is_first_end:
        for violation in _after_odd_request("the server ended its session", context):
            yield structs.replace(violation, level=WARNING, cause="session")  # it may have been about to


def _after_odd_request(what: str, context: RuleContext) -> Violations:
    if (frame := context.odd_request) is None or frame.intent in RARE_USE:
        return
    level = WARNING if frame.intent in _UNREALISTIC_INTENTS else ERROR
    asked = frame.label or f"{frame.method}, which newer hosts send first"
    named = frame.params.get("name") if frame.intent is Intent.BAD_ARGUMENTS else None
    message = f"{what} after {asked}"
    yield Violation(message, frame, named, cause=level, level=level, stderr=context.stderr_tail())


EXITS_ON_EOF = ProtocolRule(
    "exits-on-eof",
    "When its stdin closes, the process exits cleanly and leaves no children.",
    WARNING,
    "When stdin ends, stop timers, threads and child processes, and exit with status 0.",
    spec="basic/transports/stdio#shutdown",
    legacy_spec="basic/lifecycle#shutdown",
    transports=STDIO_ONLY,
)


@EXITS_ON_EOF.on(ProcessEnded)
def _exits_on_eof(ended: ProcessEnded, context: RuleContext) -> Violations:
    if ended.grace and ended.stop is StopMethod.EOF and ended.status:  # often work that a call left running
        message = f"when its stdin closed, the server {ended.how}"
        fix = f"Read its stderr: work that a call left running may have failed. {EXITS_ON_EOF.fix}"
        yield Violation(message, cause="status", fix=fix, stderr=context.stderr_tail())
    if ended.grace < FAIR_EXIT_GRACE or ended.stop is StopMethod.ITSELF:
        return
    if ended.stop is not StopMethod.EOF:
        ignored = ", and it ignored SIGTERM" if ended.stop is StopMethod.SIGKILL else ""
        message = f"the server was still running {seconds(ended.grace)} after its stdin closed{ignored}"
        yield Violation(message)
    if ended.survivors:
        yield Violation(f"the server exited, and left running: {some_of(ended.survivors)}", cause="children")


WITHIN_LIMITS = ProtocolRule(
    "within-limits",
    "The server's messages stay within mcprig's limits on size, depth and number.",
    ERROR,
    "Send less: page long lists, link to large content, and rate-limit notifications.",
    exceptions="Over 1,000 notifications, at more than 100 a request, is a warning.",
)


@WITHIN_LIMITS.on(LimitExceeded)
def _within_limits(overflow: LimitExceeded, context: RuleContext) -> Violations:
    fix = f"{WITHIN_LIMITS.fix} If this is intended, raise {overflow.flag}."
    violation = _after_last_request(f"the server sent {overflow.what}", context)
    yield Violation(violation.message, overflow.frame, violation.subject, cause=overflow.flag, fix=fix)


class _NotificationCount:
    notifications = 0
    is_reported = False


@WITHIN_LIMITS.on(topics.NOTIFICATION)
def _no_notification_flood(frame: Frame, context: RuleContext) -> Violations:
    counter = context.state(_NotificationCount)
    counter.notifications += 1
    if counter.notifications > max(_FLOOD_SIZE, 100 * context.sent_requests) and not counter.is_reported:
        counter.is_reported = True
        if not _exceeded_limit(context):
            message = f"the server floods its client with notifications, such as {frame.method}"
            yield Violation(message, frame, cause="--max-notifications", level=WARNING)


STDERR_VOLUME = ProtocolRule(
    "stderr-volume",
    f"The server writes at most {STDERR_BYTES // MEGABYTE} MB to stderr in one trial.",
    WARNING,
    "Log less by default. Hosts keep stderr in files, and one that does not read it blocks the server.",
    transports=STDIO_ONLY,
)


@STDERR_VOLUME.on(StderrDropped)
def _stderr_volume(dropped: StderrDropped, context: RuleContext) -> Violations:
    size = (dropped.size + STDERR_BYTES) / MEGABYTE
    yield Violation(f"the server flooded stderr with about {size:,.0f} MB", stderr=context.stderr_tail())
