"""Does the server go on serving while a call runs?"""

from mcprig.core.client_evidence import CallsTimed, HeldUpUnderLoad
from mcprig.core.evidence import Exchange, NoResponseReason
from mcprig.core.intents import Intent
from mcprig.core.text import seconds
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.liveness import REQUEST_ANSWERED
from mcprig.rules.rule import ERROR, STDIO_ONLY, WARNING, ProtocolRule, Violation, Violations

SLOW_CALL = 1.0  # seconds
_HELD_UP = 0.75  # less than a slow call, since the other request is sent once that has begun
_TOLERANCE = 0.15

CALLS_OVERLAP = ProtocolRule(
    "calls-overlap",
    "A call of a second or more does not hold up other requests.",
    WARNING,
    "Do not block the event loop, or hold a lock that other requests need. Await slow work, or move it to a "
    "thread: asyncio.to_thread() in Python, and in Node the async form of execSync() and its like.",
)


class _RoundTrip:
    """The quickest answer to a request that needs no work, which is what the network takes."""

    seconds: float | None = None


@CALLS_OVERLAP.on(
    topics.response_to("ping"),
    topics.response_to("server/discover"),
    topics.reaction_to(Intent.HEARTBEAT),
)
def _note_round_trip(exchange: Exchange, context: RuleContext) -> tuple[()]:
    usual = context.state(_RoundTrip)
    if exchange.response and (usual.seconds is None or exchange.duration < usual.seconds):
        usual.seconds = exchange.duration
    return ()


def holds_up(call: Exchange, beside: Exchange, round_trip: float = 0.0) -> bool:
    """Whether `beside` went unanswered for long while a slow `call` ran."""
    is_slow = call.response is not None and call.duration >= SLOW_CALL
    head_start = beside.request.at - call.request.at
    waited = min(call.duration - head_start, beside.duration - round_trip)
    return is_slow and beside.response is not None and head_start >= 0 and waited >= _HELD_UP


@CALLS_OVERLAP.on(topics.reaction_to(Intent.BESIDE_A_CALL))
def _is_not_held_up(beside: Exchange, context: RuleContext) -> Violations:
    if beside.duration < _HELD_UP:
        return
    round_trip = context.state(_RoundTrip).seconds or 0.0
    calls = (each for each in context.exchanges() if each.subject and each.intent is not beside.intent)
    if call := next((each for each in calls if holds_up(each, beside, round_trip)), None):
        yield _had_to_wait(beside, call)


@CALLS_OVERLAP.on(HeldUpUnderLoad)
def _is_not_held_up_under_load(held: HeldUpUnderLoad, context: RuleContext) -> Violations:
    if holds_up(held.call_beside, held.ping):
        yield _had_to_wait(held.ping, held.call_beside)


def _had_to_wait(beside: Exchange, call: Exchange) -> Violation:
    asked = f"a call of {beside.subject}" if beside.subject else beside.method
    return Violation(
        f"{asked} had to wait for a {call.method} that took {seconds(round(call.duration))}", call
    )


def is_queued(timed: CallsTimed) -> bool:
    """The later call took the time of both. Calls that only share a processor would both be slower."""
    alone, earlier, later = timed.alone.duration, timed.earlier.duration, timed.later.duration
    is_as_before = abs(earlier - alone) <= _TOLERANCE * alone
    has_waited = abs(later - 2 * earlier) <= 2 * _TOLERANCE * earlier
    return earlier >= SLOW_CALL and is_as_before and has_waited and later - earlier >= _HELD_UP


@CALLS_OVERLAP.on(CallsTimed)
def _calls_run_side_by_side(timed: CallsTimed, context: RuleContext) -> Violations:
    if is_queued(timed):
        took = seconds(round(timed.earlier.duration))
        yield Violation(f"a second {timed.later.method} had to wait for one that took {took}", timed.earlier)


STDIN_KEPT = ProtocolRule(
    "stdin-kept",
    "A request that is sent while a call runs reaches the server, and not a child process.",
    ERROR,
    "Give each child process a stdin of its own: stdin=subprocess.DEVNULL in Python, "
    "stdio: [\"ignore\", …] in Node. One that inherits the server's reads the host's requests. "
    "If the tool starts none, see that nothing else in it reads stdin.",
    spec="basic/transports/stdio",
    legacy_spec="basic/transports#stdio",
    transports=STDIO_ONLY,
)


def _call_around(beside: Exchange, context: RuleContext) -> Exchange | None:
    calls = (each for each in context.exchanges() if each.subject and each.intent is not beside.intent)
    return next((each for each in reversed(list(calls)) if each.request.at <= beside.request.at), None)


@STDIN_KEPT.on(topics.reaction_to(Intent.BESIDE_A_CALL))
def _reaches_the_server(beside: Exchange, context: RuleContext) -> Violations:
    if beside.failure is NoResponseReason.IGNORED and (call := _call_around(beside, context)):
        message = f"a {beside.method} sent during {call.method} was never answered, though a later one was"
        yield Violation(message, beside, call.subject)


@REQUEST_ANSWERED.on(topics.reaction_to(Intent.BESIDE_A_CALL))
def _is_answered_in_the_end(beside: Exchange, context: RuleContext) -> Violations:
    call = _call_around(beside, context) if beside.failure is NoResponseReason.TIMEOUT else None
    if call and call.response:
        fix = "Keep each request's reply apart, so that one which comes during a call is answered too."
        message = f"{beside.method} got {beside.outcome}. It was sent during {call.method}"
        yield Violation(message, beside, call.subject, cause="beside", fix=fix)
