"""Looks for what crossed between two calls that overlapped.

Whatever could also be a server's ordinary way is held against the same calls made one after the other.
"""

from collections.abc import Sequence

from mcprig.core.client_evidence import (
    CallsStuck,
    CrossedFrame,
    Crossing,
    Interference,
    ReplyLost,
    foreign_mark,
    has_mark,
)
from mcprig.core.evidence import Frame, NoResponseReason
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import compact
from mcprig.core.protocol import CHANGE_FILTERS
from mcprig.core.record import EvidenceRecord
from mcprig.probes.callers import (
    KnownMixUps,
    MarkedCall,
    ProbeClient,
    finish,
    is_garbled,
    require_alive,
    same_id,
    start_call,
    until,
)
from mcprig.probes.context import ProbeContext
from mcprig.probes.samples import QUICK, Sample, new_mark
from mcprig.rules.access import GATEWAY_STATUSES

Pair = tuple[MarkedCall, MarkedCall]
_IN_TURN = (0, 1, 1, 0, 0, 0, 1, 0, 1, 1, 1, 0)  # uneven, since a result may alternate or be random
_NOT_THE_SERVERS = (NoResponseReason.LIMIT, NoResponseReason.UNREACHABLE)


class Overlap:
    """One sample, called by two clients at once, or twice at once by one."""

    def __init__(
        self, context: ProbeContext, sample: Sample, first: ProbeClient, second: ProbeClient
    ) -> None:
        self._context, self._sample, self._callers = context, sample, (first, second)
        self._is_one_client = first is second
        self._has_compared_results = False
        self._pairs: list[Pair] = []  # a notification may come after its call has ended

    async def finds_a_fault(self, *, head_start: float = 0.0, same_token: bool = False) -> bool:
        return await self.judge(await self._both(head_start, same_token))

    async def judge(self, pair: Pair) -> bool:
        """Records the first fault that the pair shows, if there is one."""
        self._pairs.append(pair)
        checks = (self._misdelivered, self._lost, self._marks, self._progress, self._refused, self._results)
        for check in checks:
            if record := await check(pair):
                self._context.session.recorder.add(record)
                self._context.server.state(KnownMixUps).of_calls = True
                return True
        return False

    async def finish(self, pair: Pair) -> None:
        def seems_mixed_up() -> bool:
            replies = ((own.exchange.response, own, other) for own, other in _each_way(pair))
            has_crossed = any(
                reply and foreign_mark(reply, own.mark, [other.mark]) for reply, own, other in replies
            )
            return has_crossed or any(_is_astray(frame) for call in pair for frame in call.frames)

        await finish(self._context, pair, seems_mixed_up)

    async def _both(self, head_start: float, same_token: bool, has_same_id: bool = True) -> Pair:
        context, sample, (first, second) = self._context, self._sample, self._callers
        ids: Sequence[int | None] = [None, None]
        if not self._is_one_client:
            ids = [same_id(first, second)] * 2 if has_same_id else [same_id(first, second) for _ in "12"]
        token = new_mark() if same_token and not self._is_one_client else None
        earlier = await start_call(context, first, sample, request_id=ids[0], token=token)
        await until(lambda: earlier.is_over, head_start, earlier.pending)
        later = await start_call(context, second, sample, is_second=True, request_id=ids[1], token=token)
        await self.finish((earlier, later))
        return earlier, later

    async def _again(self, pair: Pair, has_same_id: bool = True) -> Pair:
        return await self._both(
            max(0, pair[0].age - pair[1].age), pair[0].token == pair[1].token, has_same_id
        )

    async def _alone(
        self, like: MarkedCall, mark: str | None = None, timeout: float | None = None
    ) -> MarkedCall:
        call = await start_call(
            self._context, like.caller, self._sample, Intent.ALONE, is_second=like.is_second, mark=mark
        )
        await finish(self._context, [call], timeout=timeout)
        return call

    def _crossed(self, frame: Frame, own: MarkedCall, what: Crossing) -> CrossedFrame:
        return CrossedFrame(frame, own.exchange, what, self._is_one_client)

    def _frames_for(self, call: MarkedCall) -> list[Frame]:
        """One client may get a log of either call anywhere."""
        frames = (
            [*call.progress, *filter(None, [call.exchange.response])] if self._is_one_client else call.frames
        )
        return [frame for frame in frames if frame.method not in CHANGE_FILTERS]

    async def _misdelivered(self, pair: Pair) -> EvidenceRecord | None:
        """What needs no second look."""
        for own, other in _each_way(pair):
            for frame in own.frames:
                if frame.stray and _is_astray(frame) and not other.has_reply:
                    return self._crossed(frame, own if not self._is_one_client else other, Crossing.REPLY)
                is_others = frame.params.get("progressToken") == other.token != own.token
                if is_others and not self._is_one_client:
                    return self._crossed(frame, own, Crossing.PROGRESS)
            if (
                (reply := own.exchange.response)
                and not self._is_one_client
                and _is_misnamed(reply, own, other)
            ):
                return self._crossed(reply, own, Crossing.IDENTITY)
        return None

    async def _lost(self, pair: Pair) -> EvidenceRecord | None:
        if not (lost := next(filter(_is_lost, pair), None)):
            return None
        failure = lost.exchange.failure
        await require_alive(self._context, self._callers[0])
        if any(map(is_garbled, lost.frames)):
            is_sound = (await self._alone(lost)).has_reply
            return (
                ReplyLost(lost.exchange, Interference.MIXED_OUTPUT, self._is_one_client) if is_sound else None
            )
        for own, other in _each_way(pair):
            reply = own.exchange.response
            if other is lost and reply and foreign_mark(reply, own.mark, [other.mark]):
                return self._crossed(reply, own, Crossing.REPLY)
        has_timed_out = failure is NoResponseReason.TIMEOUT
        patience = self._sample.patience if has_timed_out else None
        if not (await self._alone(lost, lost.mark, patience)).has_reply:
            return CallsStuck(lost.exchange) if has_timed_out else None
        if has_timed_out or any(map(_is_lost, await self._again(pair))):  # a connection may drop by chance
            beside = (
                Interference.OVERLAP if self._is_one_client or not has_timed_out else Interference.SAME_ID
            )
            return ReplyLost(lost.exchange, beside, self._is_one_client)
        return None

    async def _marks(self, pair: Pair) -> EvidenceRecord | None:
        """A tool may list what others have asked. It then does so too when the calls come in turn."""
        leaks = (
            (frame, own)
            for each in self._pairs
            for own, other in _each_way(each)
            for frame in self._frames_for(own)
            if has_mark(frame, other.mark)
        )
        if not (leak := next(leaks, None)):
            return None
        earlier = list(pair)
        for own, other in _each_way(pair):
            position = other.caller.position
            alone = await self._alone(own)
            if not self._is_one_client:
                await self._context.heartbeat.send(other.caller.peer)
                for frame in other.caller.frames_since(position):
                    if frame.method and foreign_mark(frame, other.mark, [alone.mark]):
                        return self._crossed(frame, other, Crossing.DATA)  # it had asked for nothing
            marks = [each.mark for each in earlier if self._is_one_client or each.caller is other.caller]
            if not alone.has_reply or any(
                has_mark(f, mark) for f in self._frames_for(alone) for mark in marks
            ):
                return None
            earlier.append(alone)
        return self._crossed(*leak, Crossing.DATA)

    async def _progress(self, pair: Pair) -> EvidenceRecord | None:
        """Under one token, the progress of two calls shows as values that come twice."""
        if not (doubled := next(filter(_repeats_progress, pair), None)):
            return None
        alone = await self._alone(doubled)
        if _repeats_progress(alone) or len(alone.progress) >= len(doubled.progress):
            return None
        is_repeatable = any(map(_repeats_progress, await self._again(pair)))
        return self._crossed(doubled.progress[-1], doubled, Crossing.PROGRESS) if is_repeatable else None

    async def _refused(self, pair: Pair) -> EvidenceRecord | None:
        """A server may be too busy for a second call, but not only when the ids are equal."""

        def is_refused(call: MarkedCall) -> bool:
            return call.exchange.error is not None and call.exchange.status not in GATEWAY_STATUSES

        refused = next(filter(is_refused, pair), None)
        if not refused or self._is_one_client or self._sample.first.error or all(map(is_refused, pair)):
            return None
        for has_same_id in (False, True, True, False):
            if any(map(is_refused, await self._again(pair, has_same_id))) != has_same_id:
                return None
        return ReplyLost(refused.exchange, Interference.SAME_ID)

    async def _results(self, pair: Pair) -> EvidenceRecord | None:
        """Where no mark comes back, a result may still be the one that the other arguments give."""
        arguments = [self._sample.params(call.mark, call.is_second) for call in pair]
        results = [_result_of(call) for call in pair]
        is_echoed = any(call.mark in result.lower() for call, result in zip(pair, results, strict=True))
        if is_echoed or arguments[0] == arguments[1] or not all(call.exchange.succeeded for call in pair):
            return None
        if self._sample.seconds > QUICK or (self._has_compared_results and results[0] != results[1]):
            return None
        self._has_compared_results = True
        usual = [_result_of(await self._alone(call, call.mark)) for call in pair]
        wrong = next((at for at in (0, 1) if results[at] == usual[1 - at] != usual[at]), None)
        if wrong is None:
            return None
        for at in _IN_TURN:
            if _result_of(await self._alone(pair[at], pair[at].mark)) != usual[at]:
                return None
        own, other = _each_way(pair)[wrong]
        reply = own.exchange.response
        is_identity = reply and _replaced_identifiers(reply, own, other)
        return reply and self._crossed(reply, own, Crossing.IDENTITY if is_identity else Crossing.DATA)


def _each_way(pair: Pair) -> tuple[Pair, Pair]:
    return pair, (pair[1], pair[0])


def _is_astray(frame: Frame) -> bool:
    return is_garbled(frame) or (frame.stray is not None and (frame.status or 0) < 400)


def _is_lost(call: MarkedCall) -> bool:
    exchange = call.exchange
    is_blocked = exchange.status in GATEWAY_STATUSES or exchange.failure in _NOT_THE_SERVERS
    return not (call.has_reply or is_blocked)


def _is_misnamed(reply: Frame, own: MarkedCall, other: MarkedCall) -> bool:
    """The first client was told who it is before the second came, and now only who that one is."""
    if own.is_second or (before := own.sample.first.response) is None:
        return False
    return any(ours in before.raw for ours in _replaced_identifiers(reply, own, other))


def _replaced_identifiers(reply: Frame, own: MarkedCall, other: MarkedCall) -> list[bytes]:
    """Those of a client that its reply lacks, while it has the other client's."""
    return [
        ours
        for ours, theirs in zip(own.caller.identifiers, other.caller.identifiers, strict=False)
        if ours != theirs and theirs in reply.raw and ours not in reply.raw.replace(theirs, b"")
    ]


def _repeats_progress(call: MarkedCall) -> bool:
    values = [compact(frame.params.get("progress")) for frame in call.progress]
    return len(set(values)) < len(values)


def _result_of(call: MarkedCall) -> str:
    return compact({key: value for key, value in (call.exchange.result or {}).items() if key != "_meta"})
