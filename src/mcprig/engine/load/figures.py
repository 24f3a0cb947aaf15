"""Counts the calls of a load, their errors and their latencies."""

from collections import Counter
from collections.abc import Container, Sequence
from time import perf_counter

from mcprig.core.events import TrialFinished
from mcprig.core.evidence import Exchange, Frame, NoResponseReason, Opened, ServerLabel
from mcprig.core.histogram import Histogram
from mcprig.core.load import CallCounts
from mcprig.core.protocol import VERBS
from mcprig.core.record import EvidenceRecord
from mcprig.core.registry import REGISTRY
from mcprig.core.timeline import IntervalCounts, Timeline
from mcprig.engine.failures import StepFailure
from mcprig.engine.spec.results import StepError, TestAttempt
from mcprig.wire.errors import CannotOpen, WireError

OPENING = "open a session"
_MAX_NAMES = 200  # a test may read another URI each time
_NO_ANSWER = {
    NoResponseReason.TIMEOUT: "timeout",
    NoResponseReason.STILL_WORKING: "timeout",
    NoResponseReason.UNREACHABLE: "cannot connect",
    NoResponseReason.CUT: "connection cut",
    NoResponseReason.CLOSED: "session lost",
}
Call = tuple[Exchange, CallCounts]


class LoadFigures:
    def __init__(self, names_in_spec: dict[str, str], spec: str) -> None:
        """`names_in_spec` has the spec's name for each server of the plan."""
        self.names = names_in_spec if len(names_in_spec) > 1 else {}
        self._counts: dict[tuple[str, str, str | None], CallCounts] = {}
        self._first_sizes: dict[str, int] = {}
        self.calls = self.errors = 0
        self.errors_by_kind = Counter[str]()
        self.openings = Histogram()
        self.ended_sessions = 0
        self.last_answer = perf_counter()
        self.timeline = Timeline(spec=spec)
        self.began: float | None = None  # what is counted before that goes to the first interval
        self._interval = self.current_interval()  # of the latest calls, which their errors go to as well

    def current_interval(self) -> IntervalCounts:
        return self.timeline.at(0 if self.began is None else perf_counter() - self.began)

    @property
    def counts(self) -> list[CallCounts]:
        return [each for each in self._counts.values() if each.calls]

    def add_calls(self, records: list[EvidenceRecord], methods: Container[str], overdue: float) -> list[Call]:
        """Counts the requests of a test's steps. The first of them was sent `overdue` seconds late."""
        calls, server, earlier = [], "", overdue
        interval = self._interval = self.current_interval()
        for record in records:
            if type(record) is Frame:
                continue
            if type(record) is ServerLabel:
                server = record.server
            elif type(record) is Exchange and record.method in methods and record.intent is None:
                if _goes_on(record):
                    earlier += 0 if record.is_followed else record.duration  # the whole call includes it
                    continue
                counts = self.counts_for(server, record)
                counts.calls += 1
                if record.failure is not NoResponseReason.UNREACHABLE:
                    counts.latencies.add(earlier + record.duration)
                    interval.add_latency(earlier + record.duration)
                earlier = 0.0
                calls.append((record, counts))
            elif type(record) is Opened:
                self.openings.add(record.waited)
        self.calls += len(calls)
        interval.calls += len(calls)
        return calls

    def add_errors(self, attempt: TestAttempt, finished: TrialFinished, calls: list[Call]) -> None:
        """Counts a run that failed. A session that could not open counts as a call that failed."""
        errors: dict[int, tuple[CallCounts, str]] = {}  # one for each call, with its kind
        for error, _ in attempt.errors:
            if isinstance(error, WireError) and not any(error.exchange is each for each, _ in calls):
                calls.append((error.exchange, self._count_other(error)))
            if call := _call_of(error, calls):
                errors.setdefault(id(call[0]), (call[1], _kind_of(error, call[0])))
        if not errors and calls:
            finding = min(finished.findings, key=lambda each: each.level.rank, default=None)
            own = (counts for each, counts in calls if finding and each.subject == finding.subject)
            errors[0] = (next(own, calls[-1][1]), finding.rule if finding else "other")
        for counts, kind in errors.values():
            counts.errors += 1
            self.errors_by_kind[kind] += 1
        self.errors += len(errors)
        self._interval.errors += len(errors)

    def _count_other(self, error: WireError) -> CallCounts:
        name = OPENING if isinstance(error, CannotOpen) else error.exchange.method
        counts = self._counts.setdefault(("", name, None), CallCounts(name))
        counts.calls += 1
        self.calls += 1
        self._interval.calls += 1
        return counts

    def counts_for(self, server: str, call: Exchange) -> CallCounts:
        return self._counts.get((server, call.method, call.subject)) or self._new_counts(server, call)

    def bytes_sent_to(self, tools: Container[str]) -> int:
        """An estimate, from each tool's first call."""
        own = (each for each in self._counts.values() if each.name in tools)
        return sum(each.calls * self._first_sizes.get(each.name, 0) for each in own)

    def _new_counts(self, server: str, call: Exchange) -> CallCounts:
        method, subject = call.method, call.subject if len(self._counts) < _MAX_NAMES else None
        name = subject if method == "tools/call" else f"{VERBS.get(method)} {subject}"
        counts = CallCounts(name if subject and name else method, self.names.get(server))
        self._first_sizes.setdefault(counts.name, len(call.request.raw))
        return self._counts.setdefault((server, method, subject), counts)


def is_unanswered(exchange: Exchange) -> bool:
    """A status such as 429 is an answer. The 200 that opens an event stream is not."""
    if exchange.http is None:
        return exchange.failure is not None
    return exchange.http.ok and exchange.failure in _NO_ANSWER


def _goes_on(exchange: Exchange) -> bool:
    """Whether another request of the same step follows: a round of input, a task's result or a page."""
    has_more = type((exchange.result or {}).get("nextCursor")) is str and exchange.method.endswith("/list")
    return has_more or exchange.goes_on


def _call_of(error: StepError, calls: Sequence[Call]) -> Call | None:
    if isinstance(error, WireError):
        return next(call for call in calls if call[0] is error.exchange)
    request = error.findings[0].request if isinstance(error, StepFailure) else None
    own = (call for call in calls if call[0].request_excerpt() == request)
    return next(own, calls[-1] if calls else None)


def _kind_of(error: StepError, exchange: Exchange) -> str:
    rule = error.findings[0].rule if isinstance(error, StepFailure) else None
    if rule and rule != REGISTRY.matchers["error"].rule.id:
        return rule
    if exchange.http and not exchange.http.ok:
        return f"HTTP {exchange.status}"
    if exchange.failure:
        return _NO_ANSWER.get(exchange.failure, "unusable answer")
    if exchange.error is not None:
        return f"protocol error {exchange.code or ''}".strip()
    return (rule or "unusable answer") if exchange.succeeded else "tool error"
