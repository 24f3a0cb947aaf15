"""Pairs responses with requests, on any transport, whatever the server sends."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from itertools import count
from math import inf
from time import monotonic
from typing import Any

from mcprig.core.evidence import (
    Connected,
    Exchange,
    FilesChanged,
    Frame,
    FrameFlaw,
    LimitExceeded,
    NoResponseReason,
    StrayReason,
)
from mcprig.core.intents import MALFORMED, Intent
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.limits import Limits
from mcprig.core.protocol import LEGACY
from mcprig.core.record import NO_CALL
from mcprig.core.text import seconds
from mcprig.wire import codec
from mcprig.wire.recorder import Recorder
from mcprig.wire.transport import PLAIN, Expiry, HttpOptions, PendingExchange, RequestId, Transport

# Seconds that the real response may still take after a frame that looks like a garbled one.
_GARBLED_GRACE = 1.0
QUICK = 0.001  # after an answer this fast, the next one is read without yielding to the event loop
_MAX_LOOP_BLOCK = 0.005  # how long a series of such reads may block the event loop
_SMALL_MESSAGE_BYTES = 2048  # messages up to this size are bounded by their number alone
_MAX_ABANDONED = 1000  # how many unanswered requests are remembered, in case they are answered late
_ID_TYPES = (int, str, float)
_ABANDONED = (
    NoResponseReason.TIMEOUT,
    NoResponseReason.CANCELLED,
    NoResponseReason.IGNORED,
    NoResponseReason.GARBLED,
    NoResponseReason.STILL_WORKING,
)
_OVERDUE = (NoResponseReason.TIMEOUT, NoResponseReason.IGNORED)
_LISTEN = "subscriptions/listen"
_numbers = count(1)  # numbers both connections and calls

# A task that puts a set here learns the number of each call that it makes.
call_collector: ContextVar[set[int] | None] = ContextVar("call_collector", default=None)


class Connection:
    def __init__(self, transport: Transport, recorder: Recorder, limits: Limits) -> None:
        self.number = next(_numbers)
        self.transport = transport
        self.recorder = recorder
        self.limits = limits
        self.revision = LEGACY[-1]
        self.on_message: Callable[[Frame], None] = lambda frame: None  # requests and notifications
        self.lost: tuple[NoResponseReason, str] | None = None
        self.has_answered = False
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = inf
        self._last_id = 0
        self._odd_ids: set[RequestId] = set()
        self._abandoned_ids: dict[RequestId, None] = {}  # a late response to these ids is not a fault
        self._by_id: dict[RequestId, PendingExchange] = {}
        self._in_flight: dict[PendingExchange, None] = {}
        self._progress_calls: dict[object, int] = {}  # by progress token
        self._sent_without_id = False
        self._closed = False
        self.may_block_the_loop = True  # for a quick answer, while no other connection has work
        self._is_quick = False
        self._must_yield_at = 0.0
        self._recent_responses: deque[bytes] = deque(maxlen=4)

    async def start(self) -> None:
        transport, self.recorder.connection = self.transport, self.number
        self.recorder.add(
            Connected(self.recorder.now(), transport.kind, transport.may_download, transport.is_sandboxed)
        )
        await transport.start(self)

    async def close(self, grace: float) -> None:
        if not self._closed:
            self._closed = True
            for pending in list(self._in_flight):
                self.settle(pending, NoResponseReason.CANCELLED, "the connection was closed")
            try:
                await self.transport.close(grace)
            finally:
                self.lose(NoResponseReason.CLOSED, "the connection was closed")

    def next_id(self) -> int:
        self._last_id += 1
        return self._last_id

    def send(
        self,
        payload: JsonObject | list[JsonObject] | bytes,
        *,
        awaited: Sequence[RequestId] = (),
        intent: Intent | None = None,
        label: str = "",
        http: HttpOptions = PLAIN,
        raw: bytes | None = None,
    ) -> PendingExchange:
        """Send anything. It stays in flight until each id in `awaited` is answered, or it is settled.

        `raw` is the payload as another client wrote it. Our own ids then continue after that client's.
        """
        if raw:
            self._last_id = max([self._last_id, *(each for each in awaited if type(each) is int)])
        message = None if isinstance(payload, bytes) else payload
        raw = payload if isinstance(payload, bytes) else raw or codec.encode(payload)
        call = next(_numbers)
        frame = Frame(self.recorder.now(), True, raw, message, None, intent, label)
        body = as_object(message)
        exchange = Exchange(frame, body.get("method", ""), as_object(body.get("params")), self.revision)
        frame.connection = exchange.connection = self.number
        frame.call = exchange.call = call
        if exchange.method and (calls := call_collector.get()) is not None:
            calls.add(call)
        if awaited and intent is None and exchange.method != _LISTEN:
            self.recorder.begin_call(exchange)
        if (watch := self.transport.write_watch) and _is_tool_call(exchange):
            watch.begin()
        pending = PendingExchange(exchange, list(awaited), http, self._loop.create_future())
        self._in_flight[pending] = None
        meta = exchange.params.get("_meta")
        if type(meta) is dict and type(token := meta.get("progressToken")) in _ID_TYPES:
            pending.progress_token, self._progress_calls[token] = token, call
        for request_id in awaited:
            self._by_id[request_id] = pending
            if request_id != self._last_id:
                self._odd_ids.add(request_id)
        self._sent_without_id |= not awaited or intent in MALFORMED
        if self.lost:
            self.settle(pending, *self.lost)
        else:
            self.recorder.add(frame)
            self.transport.send(pending)
        return pending

    def extend(self, first: PendingExchange) -> PendingExchange:
        """The whole of a call that may start a task. If it does, the call stays in flight until settled."""
        if first not in self._in_flight:
            return first
        sent = first.exchange
        params = {key: value for key, value in sent.params.items() if key != "task"}
        exchange = Exchange(sent.request, sent.method, params, sent.revision)
        exchange.connection, exchange.call = sent.connection, sent.call
        whole = PendingExchange(exchange, [], PLAIN, self._loop.create_future())
        first.whole, whole.first, whole.progress_token = whole, first, first.progress_token
        self._in_flight[whole] = None
        return whole

    def abandon_tasks(self) -> None:
        for pending in [each for each in self._in_flight if each.first]:
            self.settle(pending, NoResponseReason.CANCELLED, "the connection was closed")

    def send_bodiless(self, intent: Intent, http: HttpOptions) -> PendingExchange:
        """Send an HTTP request that carries no message, such as a GET or a DELETE."""
        return self.send(b"", intent=intent, label=http.verb, http=http)

    async def wait(self, pending: PendingExchange, timeout: float | None = None) -> Exchange:
        """The finished exchange. Cancelling the wait cancels the request."""
        if self.recorder.while_waiting:
            self.recorder.while_waiting()
        if self._is_quick and len(self._in_flight) == 1 and monotonic() < self._must_yield_at:
            self.transport.read_now()
        if pending.done.done():
            return pending.exchange
        self._must_yield_at = monotonic() + _MAX_LOOP_BLOCK
        self._set_timeout(pending, Expiry(timeout or self.limits.request_seconds, NoResponseReason.TIMEOUT))
        try:
            return await pending.done
        except asyncio.CancelledError:
            self.settle(pending, NoResponseReason.CANCELLED, "it was cancelled")
            raise

    def settle(
        self, pending: PendingExchange, failure: NoResponseReason | None = None, detail: str = ""
    ) -> None:
        if pending not in self._in_flight:
            return
        if pending.first and pending.first in self._in_flight:
            self.settle(pending.first, failure, detail)
            return
        del self._in_flight[pending]
        exchange = pending.exchange
        exchange.duration = self.recorder.now() - exchange.request.at
        if pending.is_working and failure in _OVERDUE and pending.is_working():
            failure = NoResponseReason.STILL_WORKING
            detail = f"its task had not ended after {seconds(exchange.duration)}: raise the timeout"
        exchange.failure = failure
        self._is_quick = exchange.duration < QUICK and self.may_block_the_loop
        exchange.detail = detail or (f"within {seconds(exchange.duration)}" if failure else "")
        for request_id in pending.awaited:
            self._by_id.pop(request_id, None)
            self._abandoned_ids[request_id] = None
        if len(self._abandoned_ids) > 2 * _MAX_ABANDONED:
            self._forget_oldest_abandoned()
        if pending.whole and exchange.started_a_task:
            exchange.is_followed = True
            self.recorder.add(exchange)
        else:
            self._end_call(pending)
        if not pending.done.done():
            pending.done.set_result(exchange)
        if failure in _ABANDONED:
            self.transport.abandon(pending)
            if pending.on_abandon and not (self.lost or self._closed):
                pending.on_abandon(pending)

    def _end_call(self, pending: PendingExchange) -> None:
        exchange = pending.exchange
        self.recorder.end_call(exchange.call)
        if self._progress_calls and not exchange.failure:  # an abandoned call may still report its progress
            self._progress_calls.pop(pending.progress_token, None)
        self.recorder.add(exchange)
        if (watch := self.transport.write_watch) and _is_tool_call(exchange):
            self.recorder.add(FilesChanged(exchange, watch.end(), call=exchange.call))
        if whole := pending.whole:  # no task was started, so this was all of it
            del self._in_flight[whole]
            whole.exchange = exchange
            if not whole.done.done():
                whole.done.set_result(exchange)

    def _forget_oldest_abandoned(self) -> None:
        self._abandoned_ids = dict.fromkeys(list(self._abandoned_ids)[-_MAX_ABANDONED:])
        calls = {each.exchange.call for each in self._in_flight}
        calls.update(list(self._progress_calls.values())[-_MAX_ABANDONED:])
        self._progress_calls = {token: call for token, call in self._progress_calls.items() if call in calls}

    def hang_up(self, pending: PendingExchange) -> None:
        """Drops the request's HTTP connection without a word, as a client that loses its network does."""
        pending.on_abandon = None
        self.settle(pending, NoResponseReason.CANCELLED, "the client hung up")
        self.transport.abandon(pending)  # a GET stream is settled as soon as it opens

    def lose(self, failure: NoResponseReason, detail: str) -> None:
        self.lost = self.lost or (failure, detail)
        for pending in list(self._in_flight):
            self.settle(pending, *self.lost)
        self._set_timer(inf)

    def refuse_too_large(self, head: bytes) -> None:
        frame = Frame(self.recorder.now(), False, head, None, FrameFlaw.TOO_LARGE)
        self.exceed_limit(f"a message of more than {self.limits.message_mb} MB", "--max-message-mb", frame)

    def receive(self, raw: bytes, via: PendingExchange | None = None, status: int | None = None) -> Frame:
        recorder, limits = self.recorder, self.limits
        if self.lost and self.lost[0] is NoResponseReason.LIMIT:
            return Frame(recorder.now(), False, b"")
        if recorder.weight > 2 * limits.message_bytes and len(raw) > _SMALL_MESSAGE_BYTES:
            what = f"messages that fill over {2 * limits.message_mb} MB in one trial"
            self.exceed_limit(what, "--max-message-mb")
            return Frame(recorder.now(), False, b"")
        message, flaw = codec.decode(raw, limits.depth)
        frame = Frame(recorder.now(), False, raw, message, flaw, status=status)
        recorder.weight += codec.weight(raw)
        if flaw is FrameFlaw.TOO_DEEP:
            self.exceed_limit(f"JSON nested more than {limits.depth} deep", "--max-depth", frame)
        elif type(message) is list and message and all(type(member) is dict for member in message):
            for member in message[: limits.notifications + 1]:
                part = Frame(frame.at, False, codec.encode(member), member, status=status, batched=True)
                self._route(part, via)
        else:
            self._route(frame, via)
        if recorder.unprompted > limits.notifications:
            what = f"more than {limits.notifications:,} notifications or stray lines during one request"
            self.exceed_limit(what, "--max-notifications")
        return frame

    def _route(self, frame: Frame, via: PendingExchange | None) -> None:
        message = frame.message
        is_message = codec.is_message(message, frame.status)
        if is_message and "method" not in message:
            self._route_response(frame, via)
            return
        self.recorder.unprompted += 1
        if via and via.exchange.method != _LISTEN:  # that stream has the effects of other calls
            frame.call = via.exchange.call
        elif type(token := frame.params.get("progressToken")) in _ID_TYPES:
            frame.call = self._progress_calls.get(token, NO_CALL)
        self.recorder.add(frame)
        if is_message:
            self.on_message(frame)
        elif frame.flaw and b'"id"' in frame.raw and (b'"result"' in frame.raw or b'"error"' in frame.raw):
            self._shorten_timeout("what came is not valid JSON")

    def _route_response(self, frame: Frame, via: PendingExchange | None) -> None:
        response_id = frame.message.get("id")
        usable = type(response_id) in _ID_TYPES
        pending = self._by_id.pop(response_id, None) if usable else None
        if pending:
            pending.awaited.remove(response_id)
        elif usable and response_id in self._abandoned_ids:
            del self._abandoned_ids[response_id]
        else:
            frame.stray = self._stray_reason(response_id)
            self.recorder.unprompted += 1
            # Unless it is a copy of a recent response, it may be the awaited one under a wrong id.
            if frame.stray is not StrayReason.REPEATED or frame.raw not in self._recent_responses:
                pending = via or self._odd_request_in_flight()
                if pending is None and (frame.stray is not StrayReason.NO_ID or not self._sent_without_id):
                    self._shorten_timeout("a response came, but not with its id")
        self.has_answered = True
        self._recent_responses.append(frame.raw)
        if pending:
            frame.call = pending.exchange.call
        self.recorder.add(frame)
        if pending and pending in self._in_flight and (frame.stray or not pending.awaited):
            pending.exchange.answer_with(frame)
            self.settle(pending)

    def _stray_reason(self, response_id: Any) -> StrayReason:
        if response_id is None:
            return StrayReason.NO_ID
        is_ours = type(response_id) is int and 0 < response_id <= self._last_id
        was_sent = is_ours or (type(response_id) in _ID_TYPES and response_id in self._odd_ids)
        return StrayReason.REPEATED if was_sent else StrayReason.UNKNOWN_ID

    def _odd_request_in_flight(self) -> PendingExchange | None:
        """The odd request in flight, which a server may answer with no id or with an invented one."""
        for pending in self._in_flight:
            intent = pending.exchange.intent
            if intent in MALFORMED or intent in (Intent.UNKNOWN_NOTIFICATION, Intent.ODD_ID):
                return pending
        return None

    def _shorten_timeout(self, detail: str) -> None:
        """Spare the user a whole timeout when the only request in flight has probably had its answer."""
        if len(self._by_id) == 1:
            (pending,) = self._by_id.values()
            self._set_timeout(pending, Expiry(_GARBLED_GRACE, NoResponseReason.GARBLED, detail))

    def _set_timeout(self, pending: PendingExchange, expiry: Expiry) -> None:
        deadline = monotonic() + expiry.delay
        if deadline < pending.deadline:
            pending.deadline, pending.expiry = deadline, expiry
            if deadline < self._timer_at:
                self._set_timer(deadline)

    def _set_timer(self, when: float) -> None:
        """One timer serves all requests. Nearly all are answered in time, and then cost it nothing."""
        if self._timer:
            self._timer.cancel()
        self._timer_at = when
        self._timer = None if when == inf else self._loop.call_later(when - monotonic(), self._on_timer)

    def _on_timer(self) -> None:
        now = monotonic()
        try:
            for pending in [each for each in self._in_flight if each.deadline <= now]:
                self._expire(pending)
        finally:
            self._set_timer(min((each.deadline for each in self._in_flight), default=inf))

    def _expire(self, pending: PendingExchange) -> None:
        """After a debugger's pause a request gets one more full period, as the pause may just have ended."""
        expiry = pending.expiry
        assert expiry is not None
        if (is_paused := self.transport.is_paused()) or expiry.was_paused:
            pending.deadline, expiry.was_paused = monotonic() + expiry.delay, is_paused
        else:
            self.settle(pending, expiry.failure, expiry.detail)

    def exceed_limit(self, what: str, flag: str, frame: Frame | None = None) -> None:
        if not (self.lost and self.lost[0] is NoResponseReason.LIMIT):
            if frame:
                frame.raw = frame.raw[:1024]
                self.recorder.add(frame)
            self.recorder.add(LimitExceeded(what, flag, frame))
            self.lost = None
            self.lose(NoResponseReason.LIMIT, f"the server sent {what}")


def _is_tool_call(exchange: Exchange) -> bool:
    return exchange.method == "tools/call" and not exchange.intent
