"""Does the server start, answer, stay up and stop?"""

from collections.abc import Iterator

from mcprig.core.evidence import (
    MALFORMED,
    Exchange,
    Frame,
    Intent,
    LimitExceeded,
    NoResponseReason,
    NotOpened,
    Opened,
    OpenFailure,
    ProcessEnded,
    StderrDropped,
    StopMethod,
    is_crash,
)
from mcprig.core.jsonvalue import as_text
from mcprig.core.limits import MEGABYTE, STDERR_BYTES
from mcprig.core.protocol import SUBJECT_PARAM
from mcprig.core.target import TransportKind
from mcprig.core.text import count, seconds, some_of
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, INFO, STDIO_ONLY, WARNING, ProtocolRule, Violation

FAIR_EXIT_PATIENCE = 5.0  # Python SDK servers take up to 2.5 s on a busy machine
_HOST_START_LIMIT = 10.0
_CHATTY = 1000
_IN_A_SANDBOX = (
    "Read its stderr. In the sandbox it has no network and an empty home. Behind npx or uvx, start it once "
    "without --sandbox, so that it is downloaded; that takes bubblewrap 0.11, or else name the "
    "installed program."
)
_IN_PROCESS = "Read its traceback. It runs in mcprig's own Python, so install the two in one environment."
_UNLIKELY = MALFORMED | {Intent.BAD_CURSOR, Intent.FOREIGN_ORIGIN}

SERVER_STARTS = ProtocolRule(
    "server-starts",
    "The server starts, and answers its first request.",
    ERROR,
    "Run the command by hand and read its stderr. It gets a minimal environment, as in a host: "
    "pass what it needs with --env NAME.",
    spec="basic/transports/stdio",
    legacy_spec="basic/lifecycle#initialization",
)


@SERVER_STARTS.on(topics.NOT_OPENED)
def _server_starts(record: NotOpened, context: RuleContext) -> Iterator[Violation]:
    exchange = record.exchange
    if record.obstacle is not OpenFailure.NO_ANSWER:
        return
    is_stdio = not context.transport.is_over_http
    if exchange.failure is NoResponseReason.CLOSED:
        fix = _IN_A_SANDBOX if context.is_sandboxed else None
        fix = _IN_PROCESS if context.transport is TransportKind.IN_PROCESS else fix
        yield Violation(
            f"{exchange.detail} before it answered", cause="exit", fix=fix, stderr=context.stderr_tail()
        )
    elif exchange.failure is NoResponseReason.TIMEOUT and not _frames_explain_silence(context):
        fix = (
            "Check that this command serves MCP over stdio, reads its stdin line by line and flushes stdout. "
            "If it is only slow to start, raise --startup-timeout."
            if is_stdio
            else "Check that this URL is the MCP endpoint. If the server is only slow, raise --timeout."
        )
        message = f"the first request got {exchange.outcome}{_meanwhile(exchange, context)}"
        yield Violation(message, exchange, cause="silence", fix=fix, stderr=context.stderr_tail())


def _frames_explain_silence(context: RuleContext) -> bool:
    frames = (record for record in context.records if isinstance(record, Frame) and not record.sent)
    return any(frame.stray or (frame.flaw and b'"result"' in frame.raw) for frame in frames)


def _meanwhile(exchange: Exchange, context: RuleContext) -> str:
    frames = (record for record in context.records if isinstance(record, Frame) and not record.sent)
    notified = sum(1 for frame in frames if frame.at > exchange.request.at and frame.method)
    return f", only {count(notified, 'notification')}" if notified else ""


STARTS_IN_TIME = ProtocolRule(
    "starts-in-time",
    "The first answer comes within 10 s, which is how long Codex waits by default.",
    WARNING,
    "Answer first, and load models, indexes and connections when they are first needed.",
    spec="https://developers.openai.com/codex/config-reference",
    exceptions="An error with --host codex. Info behind npx, uvx and the like, which may be downloading.",
)


@STARTS_IN_TIME.on(Opened)
def _starts_in_time(opened: Opened, context: RuleContext) -> Iterator[Violation]:
    if opened.waited > _HOST_START_LIMIT:
        level = INFO if context.may_download else ERROR if "codex" in context.server.hosts else WARNING
        yield Violation(f"the first answer took {seconds(opened.waited)}", level=level)


REQUEST_ANSWERED = ProtocolRule(
    "request-answered",
    "A well-formed request gets a whole response before the timeout.",
    ERROR,
    "Answer on every path, with an error if need be. If the work is only slow, raise --timeout.",
    spec="basic#responses",
)


@REQUEST_ANSWERED.on(topics.UNANSWERED)
def _request_answered(exchange: Exchange, context: RuleContext) -> Iterator[Violation]:
    failure = exchange.failure
    has_own_rule = exchange.method in ("ping", "subscriptions/listen") or exchange.method.startswith("notif")
    if (
        exchange.intent is Intent.HEARTBEAT
        and failure is NoResponseReason.TIMEOUT
        and not context.provocation
    ):
        if not any(other.failure and other.intent is None for other in context.exchanges()):
            yield _after_last_request("the server stopped answering", context)
    elif exchange.intent not in (None, Intent.SURVEY) or has_own_rule or not context.is_open:
        return
    elif failure is NoResponseReason.TIMEOUT and not any(is_crash(record) for record in context.records):
        message = f"{exchange.asked} got {exchange.outcome}{_meanwhile(exchange, context)}"
        yield Violation(message, exchange, cause="timeout", stderr=context.stderr_tail())
    elif failure is NoResponseReason.CUT:
        yield _cut(exchange)
    elif failure is NoResponseReason.HTTP_STATUS:
        fix = "Report a failure as a JSON-RPC error or an isError result, not as a bare HTTP status."
        yield Violation(f"{exchange.asked} got {exchange.outcome}", exchange, cause="status", fix=fix)


@REQUEST_ANSWERED.on(topics.NOT_OPENED)
def _opening_cut(record: NotOpened, context: RuleContext) -> Iterator[Violation]:
    if record.exchange.failure is NoResponseReason.CUT:
        yield _cut(record.exchange)


def _cut(exchange: Exchange) -> Violation:
    fix = "Keep the connection open until the whole response is written; an event ends with a blank line."
    return Violation(f"{exchange.method} got {exchange.outcome}", exchange, cause="cut", fix=fix)


SERVER_STAYS_UP = ProtocolRule(
    "server-stays-up",
    "The server does not exit, or drop the session, during ordinary use.",
    ERROR,
    "Catch the failure where it happens, and answer with an error. One bad call must not end the session.",
    spec="server/tools#error-handling",
)


@SERVER_STAYS_UP.on(ProcessEnded)
def _process_stays_up(ended: ProcessEnded, context: RuleContext) -> Iterator[Violation]:
    if (
        ended.stop is StopMethod.ITSELF
        and context.is_open
        and not (context.provocation or _overflowed(context))
    ):
        yield _after_last_request(f"the server {ended.how}", context)
    elif context.transport is TransportKind.IN_PROCESS and ended.stop is StopMethod.EOF and ended.status:
        fix = "Mend the end of its lifespan. The traceback shows where it fails."
        yield Violation(f"the server {ended.how}", cause="shutdown", fix=fix, stderr=context.stderr_tail())


@SERVER_STAYS_UP.on(topics.UNANSWERED, topics.TURNED_AWAY)
def _endpoint_stays_up(exchange: Exchange, context: RuleContext) -> Iterator[Violation]:
    is_dropped = _is_dropped(exchange, context)
    is_aftermath = exchange.intent and any(
        other.failure and not other.intent for other in context.exchanges()
    )
    if is_dropped and context.is_open and not (context.provocation or is_aftermath):
        yield _after_last_request(exchange.detail, context)


def _is_dropped(exchange: Exchange, context: RuleContext) -> bool:
    """The end of a connection with no process whose exit tells it."""
    is_closed = exchange.failure is NoResponseReason.CLOSED and context.transport.is_over_http
    return is_closed and not any(map(is_crash, context.records))


def _overflowed(context: RuleContext) -> bool:
    return any(isinstance(record, LimitExceeded) for record in context.records)


def _after_last_request(what: str, context: RuleContext) -> Violation:
    request = context.last_request
    method = request.method if request else ""
    subject = as_text(request.params.get(SUBJECT_PARAM.get(method, ""))) if request else ""
    return Violation(
        f"{what} after {method}", request, subject or None, cause=method, stderr=context.stderr_tail()
    )


SURVIVES_BAD_INPUT = ProtocolRule(
    "survives-bad-input",
    "The server still answers after unknown, wrong or malformed input.",
    ERROR,
    "Catch errors around reading and dispatching each message, answer with an error, and go on. "
    "If the crash is inside the SDK, upgrade it.",
    spec="basic#error-responses",
    exceptions="A warning if the input is malformed or outlandish, since no correct host sends it.",
)


@SURVIVES_BAD_INPUT.on(ProcessEnded)
def _process_survives(ended: ProcessEnded, context: RuleContext) -> Iterator[Violation]:
    if ended.stop is StopMethod.ITSELF and context.will_open and not _overflowed(context):
        yield from _after_provocation(f"the server {ended.how}", context)


@SURVIVES_BAD_INPUT.on(topics.UNANSWERED, topics.TURNED_AWAY)
def _still_answers(exchange: Exchange, context: RuleContext) -> Iterator[Violation]:
    if exchange.intent is not Intent.HEARTBEAT:
        return
    is_gone = _is_dropped(exchange, context)
    if is_gone or exchange.failure in (
        NoResponseReason.TIMEOUT,
        NoResponseReason.UNREACHABLE,
        NoResponseReason.CUT,
    ):
        yield from _after_provocation("the server stopped answering", context)


def _after_provocation(what: str, context: RuleContext) -> Iterator[Violation]:
    if (frame := context.provocation) is None:
        return
    level = WARNING if frame.intent in _UNLIKELY else ERROR
    asked = frame.label or f"{frame.method}, which newer hosts send first"
    named = frame.params.get("name") if frame.intent is Intent.BAD_ARGUMENTS else None
    yield Violation(
        f"{what} after {asked}", frame, named, cause=level, level=level, stderr=context.stderr_tail()
    )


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
def _exits_on_eof(ended: ProcessEnded, context: RuleContext) -> Iterator[Violation]:
    if ended.patience < FAIR_EXIT_PATIENCE or ended.stop is StopMethod.ITSELF:
        return
    if ended.stop is not StopMethod.EOF:
        ignored = ", and it ignored SIGTERM" if ended.stop is StopMethod.SIGKILL else ""
        yield Violation(
            f"the server was still running {seconds(ended.patience)} after its stdin closed{ignored}"
        )
    elif ended.status:
        yield Violation(
            f"when its stdin closed, the server {ended.how}", cause="status", stderr=context.stderr_tail()
        )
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
def _within_limits(overflow: LimitExceeded, context: RuleContext) -> Iterator[Violation]:
    fix = f"{WITHIN_LIMITS.fix} If this is intended, raise {overflow.flag}."
    breach = _after_last_request(f"the server sent {overflow.what}", context)
    yield Violation(breach.message, overflow.frame, breach.subject, cause=overflow.flag, fix=fix)


class _NotificationCount:
    notifications = 0
    is_reported = False


@WITHIN_LIMITS.on(topics.NOTIFICATION)
def _not_chatty(frame: Frame, context: RuleContext) -> Iterator[Violation]:
    chatter = context.state(_NotificationCount)
    chatter.notifications += 1
    if chatter.notifications > max(_CHATTY, 100 * context.sent_requests) and not chatter.is_reported:
        chatter.is_reported = True
        if not _overflowed(context):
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
def _stderr_volume(dropped: StderrDropped, context: RuleContext) -> Iterator[Violation]:
    size = (dropped.size + STDERR_BYTES) / MEGABYTE
    yield Violation(f"the server flooded stderr with about {size:,.0f} MB", stderr=context.stderr_tail())
