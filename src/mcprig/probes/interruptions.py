"""Probes that cancel a call while it runs, or hang up on it."""

import math
from itertools import islice

from mcprig.core.client_evidence import (
    CallsStuck,
    Interference,
    ReplyLost,
)
from mcprig.core.evidence import NoResponseReason
from mcprig.core.intents import Intent
from mcprig.core.protocol import LEGACY
from mcprig.core.text import seconds
from mcprig.probes.callers import (
    KnownMixUps,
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
from mcprig.probes.context import NotApplicable, ProbeContext
from mcprig.probes.probe import probe
from mcprig.probes.samples import LONGEST_REPEATED, Sample, remark_on, samples_of, some
from mcprig.rules.access import GATEWAY_STATUSES
from mcprig.rules.interruptions import CANCELLED, HUNG_UP
from mcprig.rules.rule import OVER_HTTP

_SHORTEST = 0.08  # seconds of work, within which an interruption can be made to arrive
_COMFORTABLE = 0.2
_LONGEST_CANCELLED = 15.0
_LATEST_INTERRUPTION = 0.25
_MAX_INTERRUPTED = 3
_ROUND_TRIPS = 3  # one may be slow by chance, which would rule every call out


@probe("cancel", needs_lists=True)
async def cancel(context: ProbeContext) -> str | None:
    return await _interrupt_some(context, CANCELLED, _LONGEST_CANCELLED)


@probe("hang-up", LEGACY, OVER_HTTP, needs_lists=True)  # from 2026-07-28, that is how a call is cancelled
async def hang_up(context: ProbeContext) -> str | None:
    if not (await first_client(context)).peer.is_http:
        return await _leave_a_call(context)
    return await _interrupt_some(context, HUNG_UP, LONGEST_REPEATED)


async def long_enough(context: ProbeContext, caller: ProbeClient, longest: float) -> list[Sample]:
    """The quickest of those that leave enough time come first."""
    samples = [each for each in await samples_of(context) if _SHORTEST <= each.seconds <= longest]
    round_trip = math.inf
    for _ in range(1 if context.is_remote else _ROUND_TRIPS):
        if any(each.seconds - round_trip < _SHORTEST for each in samples):
            round_trip = min(round_trip, (await require_alive(context, caller)).duration)
    samples = [each for each in samples if each.seconds - round_trip >= _SHORTEST]
    return sorted(samples, key=lambda each: (each.seconds - round_trip < _COMFORTABLE, each.seconds))


def _none_lasts(longest: float) -> NotApplicable:
    return NotApplicable(f"no call that may be repeated runs for {seconds(_SHORTEST)} to {seconds(longest)}")


async def _interrupt_some(context: ProbeContext, how: str, longest: float) -> str | None:
    await samples_of(context)
    first, tried, known = await first_client(context), [], context.server.state(KnownMixUps)
    if not (samples := await long_enough(context, first, longest)):
        raise _none_lasts(longest)
    short = [sample for sample in samples[1:] if sample.seconds < 1 and not context.is_remote]
    async with other_client_if_any(context, first) as other:
        for sample in islice(some(context, [samples[0], *short]), _MAX_INTERRUPTED):
            can_overlap = not (known.of_calls or sample.name in context.repeats.hold_others_up)
            beside = (other or first) if can_overlap else None
            was_running, others_call = await _interrupt(context, sample, how, first, beside)
            tried += [sample] if was_running else []
            if was_running and others_call and await _has_hit(context, how, first, others_call):
                return None
    if not tried:
        raise _none_lasts(longest)
    return remark_on(context, tried)


async def _interrupt(
    context: ProbeContext, sample: Sample, how: str, first: ProbeClient, other: ProbeClient | None
) -> tuple[bool, MarkedCall | None]:
    """Returns whether the call was still running, and the other call, which must come to no harm."""
    peer, others_call = first.peer, None
    request_id = same_id(first, other) if other and other is not first else peer.connection.next_id()
    step = min(sample.seconds / 3, _LATEST_INTERRUPTION) / 2
    call = await start_call(context, first, sample, Intent.INTERRUPTED, label=how, request_id=request_id)
    await until(lambda: call.is_over, step, call.pending)
    if other:  # later, so that a table by id alone holds this one
        others_id = None if other is first else request_id
        others_call = await start_call(context, other, sample, label=how, request_id=others_id)
    await until(lambda: call.is_over, step, call.pending)
    if was_running := not call.is_over:
        if how == HUNG_UP or peer.is_modern_http:
            peer.connection.hang_up(call.pending)
        else:  # its stream stays open, so that every answer to it is seen
            peer.notify("notifications/cancelled", {"requestId": request_id, "reason": "no longer needed"})
        await wait_out(call)
    if others_call:
        await finish(context, [others_call])
    try:
        await require_alive(context, first)
    finally:
        peer.connection.settle(call.pending, NoResponseReason.CANCELLED)
    return was_running, others_call


async def wait_out(call: MarkedCall) -> None:
    """Until its work would have ended, which is when a server trips over a call that it has let go."""
    await until(lambda: call.caller.peer.connection.lost, 1.1 * call.sample.seconds + 0.1 - call.age)


def _has_failed(call: MarkedCall) -> bool:
    exchange = call.exchange
    is_worse = not call.has_reply or exchange.standing < call.sample.first.standing
    return is_worse and exchange.status not in GATEWAY_STATUSES


async def _has_hit(context: ProbeContext, how: str, first: ProbeClient, others_call: MarkedCall) -> bool:
    """Whether the other call fails with the interruption, and only with it."""
    if not _has_failed(others_call):
        return False
    sample, other = others_call.sample, others_call.caller
    has_timed_out = others_call.exchange.failure is NoResponseReason.TIMEOUT
    # Unless it has cost a timeout, the other call runs too, since a server may be too busy for two.
    calls = [
        await start_call(context, each, sample, Intent.ALONE)
        for each in ([other] if has_timed_out else [first, other])
    ]
    await finish(context, calls, timeout=sample.patience)
    if any(map(_has_failed, calls)):
        if has_timed_out:
            context.session.recorder.add(CallsStuck(others_call.exchange))
        return has_timed_out
    if not has_timed_out:
        _, again = await _interrupt(context, sample, how, first, other)
        if not (again and _has_failed(again)):
            return False
    is_by_id = how == CANCELLED and not first.peer.is_modern_http
    beside = Interference.CANCELLED if is_by_id else Interference.HUNG_UP
    context.session.recorder.add(ReplyLost(others_call.exchange, beside, other is first))
    context.server.state(KnownMixUps).of_calls = True
    return True


async def _leave_a_call(context: ProbeContext) -> str:
    """Over HTTP+SSE, hanging up ends the session. So it is the other client that does it."""
    first = await first_client(context)
    if not (samples := await long_enough(context, first, LONGEST_REPEATED)):
        raise _none_lasts(LONGEST_REPEATED)
    sample = samples[0]
    async with other_client_if_any(context, first) as other:
        if other is None:
            raise NotApplicable("the server does not hold a second client, which would have hung up")
        own = await start_call(context, first, sample, Intent.INTERRUPTED, label=HUNG_UP)
        call = await start_call(context, other, sample, Intent.INTERRUPTED, label=HUNG_UP)
        await until(lambda: call.is_over, min(sample.seconds / 3, _LATEST_INTERRUPTION), call.pending)
    await finish(context, [own])
    await wait_out(own)
    await require_alive(context, first)
    if own.exchange.failure is NoResponseReason.TIMEOUT:
        context.session.recorder.add(ReplyLost(own.exchange, Interference.HUNG_UP))
    return f"tried with {sample.name}"
