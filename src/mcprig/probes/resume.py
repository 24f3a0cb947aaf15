"""Cuts off a call's event stream, and asks for the rest of it."""

from collections.abc import Callable

from mcprig.core.client_evidence import (
    CrossedFrame,
    Crossing,
    StreamResumed,
    has_mark,
)
from mcprig.core.evidence import Frame
from mcprig.core.intents import Intent
from mcprig.core.protocol import CHANGE_FILTERS, LEGACY
from mcprig.probes.callers import (
    MarkedCall,
    ProbeClient,
    finish,
    first_client,
    other_client_if_any,
    require_alive,
    same_id,
    start_call,
    until,
)
from mcprig.probes.context import SHORT_GRACE, NotApplicable, ProbeContext
from mcprig.probes.interruptions import long_enough, wait_out
from mcprig.probes.probe import probe
from mcprig.probes.samples import LONGEST_REPEATED, Sample, samples_of
from mcprig.rules.interruptions import HUNG_UP
from mcprig.rules.rule import HTTP_ONLY
from mcprig.wire.transport import HttpOptions

_HEADERS_WAIT = 0.5


@probe("resume", LEGACY, HTTP_ONLY, needs_lists=True)
async def resume(context: ProbeContext) -> str:
    def is_streamed(sample: Sample) -> bool:
        return sample.first.is_streamed and sample.name not in context.repeats.lack_event_ids

    no_ids = NotApplicable("no call's event stream has ids, from which it could be resumed")
    streamed = [each for each in await samples_of(context) if each.seconds <= LONGEST_REPEATED]
    if not (streamed := list(filter(is_streamed, streamed))):
        raise no_ids
    first = await first_client(context)
    slow = list(filter(is_streamed, await long_enough(context, first, LONGEST_REPEATED)))
    sample, connection = (slow or streamed)[0], first.peer.connection
    async with other_client_if_any(context, first) as other:
        request_id = same_id(first, other) if other else None
        call = await start_call(
            context, first, sample, Intent.INTERRUPTED, label=HUNG_UP, request_id=request_id
        )
        await until(
            lambda: call.is_over or (slow and call.pending.last_event_id), sample.seconds, call.pending
        )
        if is_dropped := bool(call.pending.last_event_id) and not call.is_over:
            connection.hang_up(call.pending)
        await finish(context, [call])
        if not call.pending.last_event_id:
            raise no_ids
        others_call = None
        if other:
            others_call = await start_call(context, other, sample, Intent.ALONE, request_id=request_id)
            await finish(context, [others_call])
        if is_dropped:
            await wait_out(call)
        await _resume(context, call, others_call)
    return f"tried with {sample.name}" + (
        "" if is_dropped else ", which had ended before it could be cut off"
    )


async def _resume(context: ProbeContext, call: MarkedCall, others_call: MarkedCall | None) -> None:
    def is_whole(frames: list[Frame]) -> bool:
        return call.has_reply or any(map(call.exchange.is_answered_by, frames))

    add = context.session.recorder.add
    await require_alive(context, call.caller)  # which also puts the events of another stream in the store
    if (frames := await _replay(context, call.caller, call, is_whole)) is None:
        raise NotApplicable("the server gives its events ids, but refuses to resume a stream")
    add(StreamResumed(call.exchange, frames))
    if others_call is None:
        return
    # A stream that was cut off has one response to come, so a second is the other client's of that id.
    surplus = [] if call.has_reply else list(filter(call.exchange.is_answered_by, frames))[1:]
    if frame := _first_of(others_call, frames) or next(iter(surplus), None):
        add(CrossedFrame(frame, call.exchange, Crossing.REPLAY))
    elif not call.has_reply:
        frames = await _replay(context, others_call.caller, call, lambda frames: True) or []
        if frame := _first_of(call, frames):
            add(CrossedFrame(frame, call.exchange, Crossing.BORROWED_REPLAY))


def _first_of(call: MarkedCall, frames: list[Frame]) -> Frame | None:
    marks = (call.mark, call.token)
    return next(
        (f for f in frames if any(has_mark(f, mark) for mark in marks) and f.method not in CHANGE_FILTERS),
        None,
    )


async def _replay(
    context: ProbeContext, caller: ProbeClient, call: MarkedCall, is_whole: Callable[[list[Frame]], bool]
) -> list[Frame] | None:
    """What `caller` gets when it asks for the rest of the call's stream, or None if that is refused."""
    connection, position = caller.peer.connection, caller.position
    options = HttpOptions(verb="GET", headers={"Last-Event-ID": call.pending.last_event_id})
    stream = connection.send_bodiless(Intent.RESUME_STREAM, options)
    try:
        # Some servers send a stream's headers only with its first event.
        await until(stream.done.done, _HEADERS_WAIT, stream)
        if (reply := stream.exchange.http) and not reply.opens_a_stream:
            return None
        await until(lambda: is_whole(caller.frames_since(position)), SHORT_GRACE + 2 * call.sample.seconds)
        for _ in range(2):  # nothing says when a replay is over
            await context.heartbeat.send(caller.peer)
        return caller.frames_since(position)
    finally:
        connection.hang_up(stream)
