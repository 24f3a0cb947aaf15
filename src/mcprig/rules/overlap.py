"""Does the server go on serving while a call runs?"""

from mcprig.core.evidence import Exchange, Intent
from mcprig.core.text import seconds
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import WARNING, ProtocolRule, Violation, Violations

SLOW_CALL = 1.0  # seconds
_HELD_UP = 0.75  # less than a slow call, since the other request is sent once that has begun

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


def wait_behind(call: Exchange, beside: Exchange) -> float:
    """For how long `beside`, sent after `call`, went unanswered while that ran."""
    if beside.request.at < call.request.at:
        return 0.0
    return min(beside.duration, call.request.at + call.duration - beside.request.at)


def holds_up(call: Exchange, beside: Exchange, round_trip: float = 0.0) -> bool:
    is_slow = call.response is not None and call.duration >= SLOW_CALL
    waited = min(wait_behind(call, beside), beside.duration - round_trip)
    return is_slow and beside.response is not None and waited >= _HELD_UP


@CALLS_OVERLAP.on(topics.reaction_to(Intent.BESIDE_A_CALL))
def _is_not_held_up(beside: Exchange, context: RuleContext) -> Violations:
    if beside.duration < _HELD_UP:
        return
    round_trip = context.state(_RoundTrip).seconds or 0.0
    calls = (each for each in context.exchanges() if each.subject and each.intent is not beside.intent)
    if call := next((each for each in calls if holds_up(each, beside, round_trip)), None):
        asked = f"a call of {beside.subject}" if beside.subject else beside.method
        message = f"{asked} had to wait for a {call.method} that took {seconds(round(call.duration))}"
        yield Violation(message, call)
