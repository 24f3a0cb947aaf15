"""Probes that are two clients of an HTTP server."""

from contextlib import suppress

from mcprig.core.client_evidence import CrossedFrame, Crossing, Interference, ReplyLost, SecondClientRefused
from mcprig.core.evidence import Exchange, NoResponseReason
from mcprig.core.intents import Intent
from mcprig.core.protocol import LEGACY
from mcprig.probes.callers import (
    KnownMixUps,
    NoSecondClient,
    ProbeClient,
    first_client,
    other_client,
    require_alive,
    until,
)
from mcprig.probes.context import NotApplicable, ProbeContext
from mcprig.probes.crossing import Overlap
from mcprig.probes.probe import probe
from mcprig.probes.samples import remark_on, samples_of, some
from mcprig.rules.access import GATEWAY_STATUSES
from mcprig.rules.interruptions import is_served
from mcprig.rules.overlap import SLOW_CALL
from mcprig.rules.rule import OVER_HTTP
from mcprig.wire.errors import CannotOpen

_REQUESTS_WHEN_ALONE = 5  # more than a session is sent while another comes and goes


@probe("second-client", LEGACY, OVER_HTTP, needs_lists=True)
async def second_client(context: ProbeContext) -> None:
    """A server may end a session at any time, so a loss must come twice, and not with no other client."""
    fault = await _come_and_go(context)
    if isinstance(fault, ReplyLost) and fault.exchange.failure is not NoResponseReason.TIMEOUT:
        await context.session.close(0)
        with suppress(CannotOpen):  # then the whole server has gone down
            if (fault := await _come_and_go(context)) and not await _lasts_alone(context):
                raise NotApplicable("the server ends a session even when it has no other client")
    if fault:
        context.session.recorder.add(fault)
        context.server.state(KnownMixUps).of_sessions = True
        if not isinstance(fault, SecondClientRefused) or fault.ended_the_first:
            await context.session.close(0)


async def _come_and_go(context: ProbeContext) -> ReplyLost | CrossedFrame | SecondClientRefused | None:
    first = await first_client(context)
    await require_alive(context, first)
    for may_try_again in (True, False):
        try:
            async with other_client(context) as other:
                if fault := await _take_turns(context, first, other):
                    return fault
            after = await _in_its_session(context, first)
            return ReplyLost(after, Interference.LEFT) if _is_refused(after) else None
        except NoSecondClient as error:
            opening = error.exchange
            if opening.status in GATEWAY_STATUSES or opening.failure is NoResponseReason.UNREACHABLE:
                raise
            has_ended = _is_refused(await _in_its_session(context, first))
            if has_ended or opening.failure is NoResponseReason.TIMEOUT or not may_try_again:
                return SecondClientRefused(opening, has_ended)
    return None


async def _take_turns(
    context: ProbeContext, first: ProbeClient, other: ProbeClient
) -> ReplyLost | CrossedFrame | None:
    for own, idle in ((other, first), (first, other)):
        position = idle.position
        exchange = await _in_its_session(context, own, idle)
        if _is_refused(exchange):
            astray = next(filter(exchange.is_answered_by, idle.frames_since(position)), None)
            return (
                CrossedFrame(astray, None, Crossing.REPLY)
                if astray
                else ReplyLost(exchange, Interference.JOINED)
            )
    return None


async def _in_its_session(
    context: ProbeContext, caller: ProbeClient, idle: ProbeClient | None = None
) -> Exchange:
    """A cheap request, for which no new session is opened if this one has ended."""
    peer, position = caller.peer, idle.position if idle else 0
    label = "another client had come"
    pending = peer.start(context.heartbeat.method(peer), intent=Intent.KEPT_SESSION, label=label)

    def is_over() -> bool:
        went_elsewhere = idle and any(map(pending.exchange.is_answered_by, idle.frames_since(position)))
        return pending.done.done() or bool(went_elsewhere and peer.connection.transport.has_named_endpoint)

    await until(is_over, context.settings.limits.request_seconds, pending)
    await until(pending.done.done, 1.0 if is_over() else 0, pending)
    peer.connection.settle(pending, NoResponseReason.TIMEOUT)
    return pending.exchange


def _is_refused(exchange: Exchange) -> bool:
    return not is_served(exchange) and exchange.status not in GATEWAY_STATUSES


async def _lasts_alone(context: ProbeContext) -> bool:
    await context.session.close(0)
    first = await first_client(context)
    for _ in range(_REQUESTS_WHEN_ALONE):
        if not is_served(await _in_its_session(context, first)):
            await context.session.close(0)
            return False
    return True


@probe("two-clients", transports=OVER_HTTP, needs_lists=True)
async def two_clients(context: ProbeContext) -> str | None:
    known = context.server.state(KnownMixUps)
    if known.of_sessions or known.of_calls:
        raise NotApplicable("an earlier trial has shown that the server mixes up its clients")
    samples = [sample for sample in await samples_of(context) if sample.seconds < SLOW_CALL]
    if not samples:
        raise NotApplicable("each call takes a second or more, and is left to slow-call")
    first, tried = await first_client(context), []
    async with other_client(context) as other:
        await ask_for_logs(context, first, other)
        for sample in some(context, samples):
            overlap = Overlap(context, sample, first, other)
            if await overlap.finds_a_fault() or await overlap.finds_a_fault(
                head_start=sample.seconds / 4, same_token=True
            ):
                return None
            tried.append(sample)
        await require_alive(context, first)
    return remark_on(context, tried)


async def ask_for_logs(context: ProbeContext, *callers: ProbeClient) -> None:
    """A server may send a client's log to all who have asked for one."""
    identity = context.session.identity
    for caller in callers if identity and identity.declares("logging") else ():
        if not caller.peer.is_modern:
            pending = caller.peer.start("logging/setLevel", {"level": "debug"}, intent=Intent.ALONE)
            await caller.peer.connection.wait(pending, context.ping_timeout)
