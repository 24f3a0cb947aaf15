"""Decides what each request of one session's server is answered, and records both."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from msgspec import structs

from mcprig.core.evidence import Exchange
from mcprig.core.http_messages import ApiAnswer, ApiRequest, Fault
from mcprig.core.http_secrets import masked
from mcprig.core.limits import Limits
from mcprig.core.protocol import SUBJECT_PARAM
from mcprig.core.record import NO_CALL, EvidenceRecord
from mcprig.core.regexes import CannotMatch
from mcprig.core.request_patterns import nearest
from mcprig.core.text import clip
from mcprig.core.upstream import SpecUpstream, Stub, UpstreamEntry, UpstreamMode, UpstreamSettings, names_host
from mcprig.core.upstream_evidence import (
    AnswerSource,
    CertificateRefused,
    NotIntercepted,
    OutboundRecord,
    UpstreamRequest,
)
from mcprig.upstream.answers import END_OF_RETRIES, FAULT_ANSWERS, FORBIDDEN, UNAVAILABLE, StubAnswers
from mcprig.upstream.cassettes import CassettePlayer
from mcprig.upstream.recording import CassetteRecorder

if TYPE_CHECKING:
    from mcprig.upstream.forwarding import RealNetwork
    from mcprig.upstream.openapi import ApiDocument

_CALLS = (*SUBJECT_PARAM, "completion/complete")
_RETRY_TIME = 2.0
_STORM_SIZE = 20  # so many tries in that time have had no pause, and are left to reach the limit
_SMALL_BODY_BYTES = 4096


class EvidenceSink(Protocol):
    current_call: int
    calls_in_flight: dict[int, Exchange]

    def now(self) -> float: ...
    def add(self, record: EvidenceRecord) -> None: ...


class Caller(NamedTuple):
    """What the server was doing for mcprig when it connected or sent a request."""

    call: int = NO_CALL
    tool: str | None = None
    params: list[Any] | None = None  # of the calls in flight. None at start-up, or during a list


class _CallTally:
    def __init__(self, call: int, began: float) -> None:
        self.call, self.began = call, began
        self.records = self.body_bytes = self.requests = 0
        self.has_failed = False
        self.tries: Counter[tuple[str, str]] = Counter()


class StandIn:
    def __init__(
        self,
        settings: UpstreamSettings,
        spec: SpecUpstream,
        mode: UpstreamMode,
        limits: Limits,
        sink: EvidenceSink,
        documents: Mapping[str, "ApiDocument"],
    ) -> None:
        self._settings, self._spec, self._sink, self._documents = settings, spec, sink, documents
        self.mode, self.limits = mode, limits
        self.may_let_out = spec.lets_out
        self.idle_connections: set[asyncio.Task[Any]] = set()
        self.needs_answers = False  # the calls are a test's, so a request that nothing answers is a mistake
        self.player: CassettePlayer | None = None
        self.recorder: CassetteRecorder | None = None
        self.on_limit: Callable[[str, str], None] = lambda what, flag: None
        self.network: RealNetwork | None = None
        self.web_addresses: set[tuple[str, int]] = set()  # these are known to be intercepted
        self.first_requests: dict[str, UpstreamRequest] = {}  # of each tool
        self.later_requests: Counter[str] = Counter()  # how many more each has sent, while none had failed
        self._fault, self._delay, self._fault_after = settings.fault, 0.0, settings.fault_after
        self._watchers: list[Callable[[OutboundRecord], None]] = []
        self._tally = _CallTally(NO_CALL, 0)
        self.begin_test(None, None)

    def note_new_process(self, own_authorities: list[str]) -> None:
        """What is slow to load is loaded now, and not while the server waits for an answer."""
        if self.player:
            self.player.note_new_process()
        if self.network is None and (self.may_let_out or self.mode is UpstreamMode.RECORD):
            from mcprig.upstream import forwarding

            self.network = forwarding.RealNetwork(own_authorities)

    # What answers

    def begin_test(self, test: str | None, own: UpstreamEntry | None) -> None:
        """With None, only the file's own stubs and its start-up cassette apply."""
        self.entry = entry = own.over(self._spec.entry) if own else self._spec.entry
        self._test, self._stubs = test, StubAnswers()
        self._stubs.stubs = entry.stubs
        self._document = self._documents.get(self._settings.openapi or entry.openapi or "")
        if self.player:
            self.player.begin_test(test)
        if self.recorder:
            self.recorder.begin_test(test)

    def note_failure(self) -> None:
        if self.recorder and self._test is not None:
            self.recorder.failed.add(self._test)

    @property
    def stubs(self) -> Sequence[Stub]:
        return self._stubs.stubs

    @stubs.setter
    def stubs(self, stubs: Sequence[Stub]) -> None:
        self._stubs.stubs = stubs

    @property
    def closes_connections(self) -> bool:
        """A new certificate takes a new connection."""
        return self._fault is Fault.CERTIFICATE

    async def close_idle_connections(self) -> bool:
        """Returns whether there were any."""
        for task in (idle := list(self.idle_connections)):
            task.cancel()
        await asyncio.gather(*idle, return_exceptions=True)
        return bool(idle)

    @contextmanager
    def failing(self, fault: Fault, delay: float = 0.0, after: int = 0) -> Iterator[None]:
        """After so many requests of a call, each gets this failure, whatever would answer it otherwise."""
        usual = self._fault, self._delay, self._fault_after
        self._fault, self._delay, self._fault_after = fault, delay, after
        try:
            yield
        finally:
            self._fault, self._delay, self._fault_after = usual

    @contextmanager
    def watching(self, watcher: Callable[[OutboundRecord], None]) -> Iterator[None]:
        """It is given what is recorded within the block, but for ignored hosts."""
        self._watchers.append(watcher)
        try:
            yield
        finally:
            self._watchers.remove(watcher)

    # What a connection asks

    def caller(self) -> Caller:
        calls = [each for each in self._sink.calls_in_flight.values() if each.method in _CALLS]
        is_one_tool = len(calls) == 1 and calls[0].method == "tools/call"
        params = [{k: v for k, v in each.params.items() if k not in ("_meta", "name")} for each in calls]
        return Caller(self._sink.current_call, calls[0].subject if is_one_tool else None, params or None)

    def lets_out(self, host: str, port: int) -> bool:
        return names_host(self.entry.passed, host, port)

    def ignores(self, host: str, port: int) -> bool:
        return names_host(self.entry.ignore, host, port)

    def fault_for(self, caller: Caller) -> Fault | None:
        is_due = caller.params and self._tally_for(caller).requests >= self._fault_after
        return self._fault if is_due else None

    def not_intercepted(
        self, caller: Caller, host: str, port: int, reason: str, *, was_let_out: bool = False
    ) -> None:
        if not self.ignores(host, port):
            address = f"{host}:{port}"
            self._add(caller, NotIntercepted(0, address=address, reason=reason, was_let_out=was_let_out))

    def certificate_refused(self, caller: Caller, host: str, port: int) -> None:
        self._add(caller, CertificateRefused(0, address=f"{host}:{port}"))

    def refuse_too_large(self, caller: Caller, request: ApiRequest) -> None:
        what = f"a body of more than {self.limits.message_mb} MB in {request.method} {masked(request.url)}"
        self.on_limit(what, "--max-message-mb")

    async def answer(self, caller: Caller, request: ApiRequest, is_untrusted: bool) -> ApiAnswer:
        record = UpstreamRequest(0, request=request, answer=UNAVAILABLE, source=AnswerSource.NOTHING)
        fault = self.fault_for(caller)
        if self.lets_out(request.host, request.port):  # it came through our proxy
            self.not_intercepted(caller, request.host, request.port, "it is under `pass`", was_let_out=True)
            await self._forward(record)
            return record.answer
        if self.ignores(request.host, request.port):
            record.answer, record.source = FORBIDDEN, AnswerSource.IGNORED
            return record.answer if self._add(caller, record) else FAULT_ANSWERS[Fault.HANG]
        tally = self._tally_for(caller)
        if caller.tool and not (tally.has_failed or self._fault):
            self.later_requests[caller.tool] = max(self.later_requests[caller.tool], tally.requests)
        tally.requests += 1
        if is_untrusted:
            record.answer, record.source = FAULT_ANSWERS[Fault.CERTIFICATE], AnswerSource.FAULT
        elif fault and fault is not Fault.CERTIFICATE:
            record.answer, record.source = FAULT_ANSWERS[fault], AnswerSource.FAULT
            await asyncio.sleep(self._delay)
        else:
            await self._find_answer(caller, record)
        tally.has_failed |= record.answer.is_failure
        if self._has_retried_enough(caller, record):
            record.answer, record.ends_retries = END_OF_RETRIES, True
        answer = record.answer
        return answer if self._add(caller, record) else FAULT_ANSWERS[Fault.HANG]

    async def _find_answer(self, caller: Caller, record: UpstreamRequest) -> None:
        request, document = record.request, self._document
        test = self._test if caller.params else None
        uses_cassette = test is None or self.entry.cassette
        player = self.player if uses_cassette else None
        record.mismatches = document.mismatches(request) if document else []
        try:
            stubbed = self._stubs.answer(request)
        except (OSError, ValueError, CannotMatch) as error:
            record.remark = f"Its stub cannot be used: {error}"
            return
        if stubbed:
            record.answer, record.source = stubbed, AnswerSource.STUB
        elif self.mode is UpstreamMode.RECORD:
            await self._forward(record)
            if self.recorder:
                self.recorder.learn_secrets(record, caller.params)
            if self.recorder and uses_cassette:
                self.recorder.add(test, caller.call, record, caller.params)
        elif player and (played := player.answer(request, caller.params)):
            record.answer, record.source = played, AnswerSource.CASSETTE
        elif document and (made_up := document.answer(request)):
            record.answer, record.source = made_up, AnswerSource.OPENAPI
        elif self._tally_for(caller).records < _STORM_SIZE:
            record.remark = self._nearest_miss(caller, record, player)

    def _nearest_miss(self, caller: Caller, record: UpstreamRequest, player: CassettePlayer | None) -> str:
        misses = [(f"stub, {name},", found) for name, found in self._stubs.misses(record.request)]
        if player:
            recorded = player.misses(record.request, caller.params)
            misses += ((f"recording, {clip(name, 300)},", found) for name, found in recorded)
        if not misses:
            return "The test has no recording" if player else ""
        name, found = nearest(misses, record.name)
        return f"The nearest {name} does not fit: {'; '.join(found[:3])}"

    async def _forward(self, record: UpstreamRequest) -> None:
        assert self.network is not None
        answer = await self.network.send(record.request, self.limits.message_bytes)
        if isinstance(answer, ApiAnswer):
            record.answer, record.source = answer, AnswerSource.NETWORK
        else:
            record.answer, record.source = FAULT_ANSWERS[Fault.RESET], AnswerSource.UNREACHABLE
            record.remark = masked(answer)

    # Bounds

    def _tally_for(self, caller: Caller) -> _CallTally:
        if self._tally.call != caller.call:
            self._tally = _CallTally(caller.call, self._sink.now())
        return self._tally

    def _has_retried_enough(self, caller: Caller, record: UpstreamRequest) -> bool:
        """Some servers back off for minutes. A 400 ends that, once they have shown that they retry."""
        is_ours = record.source in (AnswerSource.FAULT, AnswerSource.NOTHING)
        if not (is_ours and caller.params and record.answer.is_failure) or record.answer.fault is Fault.HANG:
            return False
        tally, key = self._tally_for(caller), (record.request.method, record.request.path)
        tally.tries[key] += 1
        is_late = record.source is AnswerSource.NOTHING or self._sink.now() - tally.began > _RETRY_TIME
        is_backing_off = self._sink.now() - tally.began > 0.1 * tally.tries[key]
        return is_late and is_backing_off and 1 < tally.tries[key] < _STORM_SIZE

    def _add(self, caller: Caller, record: OutboundRecord) -> bool:
        """Returns False past the limit for one call. Outside a call, further records are only dropped."""
        tally, limit = self._tally_for(caller), self._settings.max_requests
        tally.records += 1
        if tally.records > limit:
            if caller.params and tally.records == limit + 1:
                self.on_limit(f"more than {limit:,} requests to its API", "--max-requests")
            return not caller.params
        record.at, record.call, record.tool = self._sink.now(), caller.call, caller.tool
        record.is_of_a_call = bool(caller.params)
        record.is_of_a_test = self.needs_answers and record.is_of_a_call
        if isinstance(record, UpstreamRequest):
            tally.body_bytes += len(record.request.body) + len(record.answer.body)
            if tally.body_bytes > self.limits.message_bytes:
                record.request = structs.replace(record.request, body=record.request.body[:_SMALL_BODY_BYTES])
                record.answer = structs.replace(record.answer, body=record.answer.body[:_SMALL_BODY_BYTES])
            if caller.tool and record.source is not AnswerSource.IGNORED:
                self.first_requests.setdefault(caller.tool, record)
        self._sink.add(record)
        if not (isinstance(record, UpstreamRequest) and record.source is AnswerSource.IGNORED):
            for watcher in self._watchers:
                watcher(record)
        return True
