"""The one or two clients of a trial, and the marked calls that they make."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from msgspec import Struct

from mcprig.core.evidence import Exchange, Frame, FrameFlaw, NoResponseReason
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.protocol import META_LOG_LEVEL
from mcprig.probes.context import NotApplicable, ProbeContext, ServerUnresponsive
from mcprig.probes.samples import Sample, new_mark
from mcprig.rules.interruptions import OVERLAPPED, is_served
from mcprig.wire.errors import CannotOpen
from mcprig.wire.headers import SESSION
from mcprig.wire.peer import Peer
from mcprig.wire.transport import PendingExchange

_POLL = 0.02
_DISTINCT_ID = 8  # characters
_AFTER_A_MIX_UP = 1.0  # seconds that a reply may still take, once it seems to have gone elsewhere


class KnownMixUps:
    """What a server has been seen to get wrong. Trying it again would cost a timeout, and add nothing."""

    of_sessions = False
    of_calls = False


class NoSecondClient(NotApplicable):
    def __init__(self, exchange: Exchange) -> None:
        super().__init__(f"no second client could connect: {exchange.summary}")
        self.exchange = exchange


class ProbeClient(Struct, eq=False):
    peer: Peer
    name: str  # in its clientInfo

    @property
    def identifiers(self) -> list[bytes]:
        """What a server knows it by. A short session id could turn up in a reply by chance."""
        session = self.peer.connection.transport.default_headers.get(SESSION, "")
        return [self.name.encode(), *([session.encode()] if len(session) >= _DISTINCT_ID else [])]

    @property
    def position(self) -> int:
        return len(self.peer.connection.recorder.records)

    def frames_since(self, position: int) -> list[Frame]:
        records = self.peer.connection.recorder.records[position:]
        return [record for record in records if type(record) is Frame and not record.sent]


class MarkedCall(Struct, eq=False):
    caller: ProbeClient
    sample: Sample
    pending: PendingExchange
    mark: str
    token: str
    position: int  # in its caller's records, when it was sent
    is_second: bool

    @property
    def exchange(self) -> Exchange:
        return self.pending.exchange

    @property
    def is_over(self) -> bool:
        return self.pending.done.done()

    @property
    def age(self) -> float:
        return self.caller.peer.connection.recorder.now() - self.exchange.request.at

    @property
    def frames(self) -> list[Frame]:
        """All that its client has received since."""
        return self.caller.frames_since(self.position)

    @property
    def progress(self) -> list[Frame]:
        return [frame for frame in self.frames if frame.params.get("progressToken") == self.token]

    @property
    def has_reply(self) -> bool:
        return self.exchange.response is not None and not self.exchange.response.stray


async def first_client(context: ProbeContext) -> ProbeClient:
    peer = await context.prepare()
    return ProbeClient(peer, str(peer.answers.info.get("name")))


@asynccontextmanager
async def other_client(context: ProbeContext) -> AsyncIterator[ProbeClient]:
    """A second client of an HTTP server. Its session ends with the block, and its evidence is kept."""
    name = f"mcprig-{new_mark()}"
    session = context.client_named(name)
    try:
        try:
            peer = (await session.client()).peer
        except CannotOpen as error:
            raise NoSecondClient(error.exchange) from None
        finally:
            opening, _ = session.grade()  # the first client's opening has been judged
        yield ProbeClient(peer, name)
    finally:
        await session.close(0)
        rest, findings = session.grade()
        records = opening + rest
        later_by = context.session.recorder.now() - session.recorder.now()
        for record in records:
            if type(record) is Frame:
                record.at += later_by  # one clock for the trial's trace
        context.of_other_clients.append((records, findings))


@asynccontextmanager
async def other_client_if_any(context: ProbeContext, first: ProbeClient) -> AsyncIterator[ProbeClient | None]:
    known = context.server.state(KnownMixUps)
    async with AsyncExitStack() as stack:
        other = None
        if first.peer.connection.transport.kind.is_over_http and not (known.of_sessions or known.of_calls):
            with suppress(NoSecondClient):
                other = await stack.enter_async_context(other_client(context))
        yield other


def same_id(*callers: ProbeClient) -> int:
    """An id that none of them has used. Each goes on from there."""
    connections = [caller.peer.connection for caller in callers]
    drawn = [connection.next_id() for connection in connections]
    for connection, own in zip(connections, drawn, strict=True):
        for _ in range(max(drawn) - own):
            connection.next_id()
    return max(drawn)


async def start_call(
    context: ProbeContext,
    caller: ProbeClient,
    sample: Sample,
    intent: Intent = Intent.OVERLAPPING,
    *,
    label: str = OVERLAPPED,
    is_second: bool = False,
    request_id: int | None = None,
    token: str | None = None,
    mark: str | None = None,
) -> MarkedCall:
    peer, method = caller.peer, sample.first.method
    if method == "tools/call":
        await context.session.before_call()
    mark, token = mark or new_mark(), token or new_mark()
    meta: JsonObject = {"progressToken": token}
    if peer.is_modern and context.session.identity and context.session.identity.declares("logging"):
        meta[META_LOG_LEVEL] = "debug"
    params, position = sample.params(mark, is_second) | {"_meta": meta}, caller.position
    peer.connection.recorder.unprompted = 0  # --max-notifications is for one request
    label = "" if intent is Intent.ALONE else label
    pending = peer.start(method, params, intent=intent, label=label, request_id=request_id)
    return MarkedCall(caller, sample, pending, mark, token, position, is_second)


async def until(holds: Callable[[], object], timeout: float, *pendings: PendingExchange) -> None:
    """Waits for a condition, which is looked at often, and at once when one of `pendings` ends."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + timeout
    while not holds() and (left := deadline - loop.time()) > 0:
        if running := [pending.done for pending in pendings if not pending.done.done()]:
            await asyncio.wait(running, timeout=min(left, _POLL), return_when=asyncio.FIRST_COMPLETED)
        else:
            await asyncio.sleep(min(left, _POLL))


def is_garbled(frame: Frame) -> bool:
    return frame.flaw is FrameFlaw.NOT_JSON and b'"jsonrpc"' in frame.raw


async def finish(
    context: ProbeContext,
    calls: Sequence[MarkedCall],
    seems_mixed_up: Callable[[], object] = lambda: False,
    timeout: float | None = None,
) -> None:
    """Only a sign of where a reply went cuts the timeout short: without one, it may just be slow."""

    def are_over() -> bool:
        return all(call.is_over for call in calls)

    pendings, work = [call.pending for call in calls], sum(call.sample.seconds for call in calls)
    timeout = timeout or context.settings.limits.request_seconds + work  # they may be served in turn
    await until(lambda: are_over() or seems_mixed_up(), timeout, *pendings)
    failure = NoResponseReason.TIMEOUT
    if not are_over() and seems_mixed_up():
        await until(are_over, _AFTER_A_MIX_UP + 2 * work, *pendings)
        failure = NoResponseReason.IGNORED
    for call in calls:
        call.caller.peer.connection.settle(call.pending, failure)
        if call.has_reply and not call.pending.last_event_id:
            context.repeats.lack_event_ids.add(call.sample.name)


async def require_alive(context: ProbeContext, caller: ProbeClient) -> Exchange:
    if not is_served(heartbeat := await context.heartbeat.send(caller.peer)):
        raise ServerUnresponsive(heartbeat)
    return heartbeat
