"""Probes that send a server more while a call is running."""

import asyncio

from mcprig.core.client_evidence import CallsStuck, CallsTimed
from mcprig.core.evidence import Exchange, NoResponseReason
from mcprig.core.target import TransportKind
from mcprig.core.text import seconds
from mcprig.probes.callers import (
    KnownMixUps,
    ProbeClient,
    finish,
    first_client,
    other_client_if_any,
    require_alive,
    same_id,
    start_call,
    until,
)
from mcprig.probes.clients import ask_for_logs
from mcprig.probes.context import NotApplicable, ProbeContext
from mcprig.probes.crossing import Overlap
from mcprig.probes.probe import probe
from mcprig.probes.samples import LONGEST_REPEATED, QUICK, Sample, new_mark, remark_on, samples_of, some
from mcprig.probes.watch import CallWatch
from mcprig.rules.overlap import SLOW_CALL, holds_up, is_queued
from mcprig.wire.errors import NoAnswer

_TIME_FOR_A_CHILD = 0.004  # seconds. A quicker call has started no process
_LOOKS_AT_STDIN = 12
_LOOKS_AT_A_SLOW_CALL = 6
_FIRST_LOOK = 0.1  # seconds
_SLOW_BUDGET = 8.0  # seconds


def _skip_if_calls_cross(context: ProbeContext) -> None:
    if context.server.state(KnownMixUps).of_calls:
        raise NotApplicable("an earlier trial has shown that the server mixes up calls that overlap")


@probe("overlapping-calls", needs_lists=True)
async def overlapping_calls(context: ProbeContext) -> str | None:
    _skip_if_calls_cross(context)
    samples = [sample for sample in await samples_of(context) if sample.seconds < SLOW_CALL]
    if not samples:
        raise NotApplicable("each call takes a second or more, and is left to slow-call")
    caller, tried = await first_client(context), []
    kind = caller.peer.connection.transport.kind
    for sample in some(context, samples):
        if kind is TransportKind.STDIO and await _loses_a_request(context, caller, sample):
            return None
        overlap = Overlap(context, sample, caller, caller)
        has_second_round = sample.seconds < QUICK and not kind.is_over_http
        if await overlap.finds_a_fault() or (
            has_second_round and await overlap.finds_a_fault(head_start=sample.seconds / 4)
        ):
            return None
        tried.append(sample)
    await require_alive(context, caller)
    return remark_on(context, tried)


async def _loses_a_request(context: ProbeContext, caller: ProbeClient, sample: Sample) -> bool:
    """A child process that has the server's stdin gets only some of the lines, and only while it lives."""
    if sample.seconds < _TIME_FOR_A_CHILD or not context.has_cheap_heartbeat(caller.peer):
        return False
    gap = max(sample.seconds / _LOOKS_AT_STDIN, _TIME_FOR_A_CHILD / 2)
    call = await start_call(context, caller, sample)
    async with CallWatch(context, caller.peer, (gap * (at + 1) for at in range(_LOOKS_AT_STDIN))) as watch:
        await finish(context, [call])
    return await _stops_after(context, watch, call.exchange)


async def _stops_after(context: ProbeContext, watch: CallWatch, call: Exchange) -> bool:
    if watch.has_lost_one:
        context.server.state(KnownMixUps).of_calls = True
        await context.session.close(0)  # what took the request may live on
    elif call.failure is NoResponseReason.TIMEOUT:
        context.session.recorder.add(CallsStuck(call))
        raise NoAnswer(call)
    return watch.has_lost_one


@probe("slow-call", needs_lists=True)
async def slow_call(context: ProbeContext) -> str | None:
    _skip_if_calls_cross(context)
    samples = await samples_of(context)
    slow = [sample for sample in samples if SLOW_CALL <= sample.seconds <= LONGEST_REPEATED]
    if not slow:
        raise NotApplicable(f"no call that may be repeated took from 1 to {seconds(LONGEST_REPEATED)}")
    tools = (sample for sample in samples if sample.first.method == "tools/call" and sample.seconds < QUICK)
    quick, first, tried = next(tools, None), await first_client(context), []
    # A host of functions starts a second instance for the second request, which is slow only once.
    await asyncio.gather(*(context.heartbeat.send(first.peer) for _ in range(2)))
    async with other_client_if_any(context, first) as other:
        if other:
            await ask_for_logs(context, first, other)
        for sample in some(context, sorted(slow, key=lambda sample: sample.seconds), _SLOW_BUDGET):
            if (call := await _beside_a_slow_call(context, sample, quick, first, other or first)) is None:
                return None
            tried += [sample] if call.duration >= SLOW_CALL else []
        await require_alive(context, first)
    if not tried:
        raise NotApplicable("no call took a second or more when it was made again")
    return remark_on(context, tried)


async def _beside_a_slow_call(
    context: ProbeContext, sample: Sample, quick: Sample | None, first: ProbeClient, second: ProbeClient
) -> Exchange | None:
    """A cheap request, a quick call and then the slow call again, each once the one before has got through.

    Returns the slow call, or None if a fault ends the trial.
    """
    overlap, later = Overlap(context, sample, first, second), None
    request_id, token = (None, None) if first is second else (same_id(first, second), new_mark())
    gap = sample.seconds / _LOOKS_AT_A_SLOW_CALL
    times = (_FIRST_LOOK + gap * at for at in range(_LOOKS_AT_A_SLOW_CALL))
    call = await start_call(context, first, sample, request_id=request_id, token=token)
    async with CallWatch(context, first.peer, times) as watch:
        await until(lambda: call.is_over or watch.has_an_answer, sample.seconds, call.pending)
        has_got_through = watch.has_an_answer
        if quick and has_got_through:
            await context.session.before_call()
            beside = watch.also_send(quick.first.method, quick.plain)
            await until(lambda: call.is_over or beside.done.done(), sample.seconds, call.pending, beside)
            has_got_through = beside.done.done()
        if has_got_through and call.age < sample.seconds / 2 and not call.is_over:
            later = await start_call(
                context, second, sample, is_second=True, request_id=request_id, token=token
            )
            await overlap.finish((call, later))
        else:
            await finish(context, [call])
    if any(holds_up(call.exchange, beside) for beside in watch.exchanges):
        context.repeats.hold_others_up.add(sample.name)
    if watch.has_lost_one or not later:
        return None if await _stops_after(context, watch, call.exchange) else call.exchange
    if call.has_reply and later.has_reply:
        context.session.recorder.add(timed := CallsTimed(sample.first, call.exchange, later.exchange))
        if is_queued(timed):
            context.repeats.hold_others_up.add(sample.name)
    return None if await overlap.judge((call, later)) else call.exchange
