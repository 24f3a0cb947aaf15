"""Fuzzing one tool: try its inputs, and narrow down each new finding."""

from collections.abc import Mapping
from itertools import islice
from time import monotonic

from msgspec import structs

from mcprig.core.evidence import Exchange, FuzzCallCount
from mcprig.core.finding import Finding, Level, fingerprint
from mcprig.core.limits import Limits
from mcprig.core.record import Record
from mcprig.core.text import count
from mcprig.fuzz.caller import FuzzCaller, GradedCall
from mcprig.fuzz.calls import FuzzCall
from mcprig.fuzz.inputs import InputGenerator
from mcprig.fuzz.narrowing import CaseMinimizer, FailingCase
from mcprig.fuzz.replay import steps_of
from mcprig.fuzz.seen_values import SeenValues
from mcprig.probes import GradedOutcome

_LEAST_PATIENCE = 1.0
_SECONDS_TO_NARROW = 30.0
# Each costs a restart or a wait, and after the first they are nearly always the same fault.
_MOST_CRASHES = 6
_MOST_TIMEOUTS = 3
_WAYS_IN = 12


class ToolFuzzer:
    def __init__(
        self,
        tool: str,
        inputs: Mapping[str, InputGenerator],
        caller: FuzzCaller,
        sightings: SeenValues,
        limits: Limits,
        may_write: bool,
    ) -> None:
        self._all_inputs = inputs
        self._inputs = inputs[tool]
        self._caller = caller
        self._sightings = sightings
        self._limit = limits.request_seconds
        self._may_write = may_write
        self._slowest = 0.0
        self._unexamined: list[tuple[GradedCall, list[FuzzCall]]] = []
        self._known: set[str] = set()
        self._findings: list[Finding] = []
        self._evidence: list[Record] = []
        self._sample: GradedCall | None = None
        self._crashes = self._timeouts = self._succeeded = 0
        self._is_obstructed = self._is_undecided = False
        self._slowing: set[str] = set()  # arguments with which it only takes long
        self._narrowing: CaseMinimizer | None = None
        self.calls = 0

    async def find_a_way_in(self, tries: int, patience: float) -> None:
        """Look for a call that succeeds, which most of the others will then be variations of."""
        inputs = self._inputs
        for call in islice(inputs.likely(), tries):
            attempt = await self._try(call, min(patience, self._limit))
            if attempt.exchange.succeeded:
                inputs.base, inputs.base_works = call, True
            if attempt.exchange.succeeded or attempt.exchange.response is None or self._is_obstructed:
                return

    async def run(self, examples: int, until: float, deadline: float) -> GradedOutcome:
        await self._examine(deadline)
        if not (self._inputs.base_works or self._timeouts or self._crashes):
            await self.find_a_way_in(min(_WAYS_IN, max(0, examples - self.calls)), self._patience)
            await self._examine(deadline)
        stopped = None
        for call in islice(self._inputs.all(examples), max(0, examples - self.calls)):
            if stopped := self._why_stop(until):
                break
            await self._try(call, self._patience)
            await self._examine(deadline)
        if self._is_undecided:
            stopped = "by --max-time, before it was known whether a call hangs or is only slow"
        return self._graded(stopped, self._is_undecided)

    def interrupted(self) -> GradedOutcome | None:
        """With the case that was being shrunk, as small as it had become."""
        if self._narrowing and not self._narrowing.best.attempt.has_timed_out:
            self._report(self._narrowing.best)
        return self._graded("by an interruption", is_cut_short=True) if self.calls else None

    def _graded(self, stopped: str | None, is_cut_short: bool) -> GradedOutcome:
        evidence = [
            *(self._sample.records if self._sample else ()),
            *self._evidence,
            FuzzCallCount(self.calls),
        ]
        remark = f"{count(self.calls, 'call')}, of which {self._succeeded:,} succeeded"
        return GradedOutcome(
            f"{remark}; stopped {stopped}" if stopped else remark, self._findings, evidence, is_cut_short
        )

    @property
    def _patience(self) -> float:
        """A call that takes longer is a suspect. Only one that outlasts the real timeout is a finding."""
        return min(self._limit, max(_LEAST_PATIENCE, 3 * self._slowest))

    def _why_stop(self, until: float) -> str | None:
        if self._is_obstructed:
            return "at an obstacle"
        if self._crashes >= _MOST_CRASHES or self._timeouts >= _MOST_TIMEOUTS:
            return (
                "because it keeps crashing" if self._crashes >= _MOST_CRASHES else "because it is often slow"
            )
        return "when its time was up" if monotonic() > until else None

    async def _try(self, call: FuzzCall, patience: float) -> GradedCall:
        attempt = await self._caller.attempt(call, patience)
        exchange = attempt.exchange
        self.calls += 1
        self._is_obstructed |= attempt.is_obstructed
        if exchange.response is None:
            self._timeouts += attempt.has_timed_out
            self._crashes += not attempt.has_timed_out
        elif not call.mistake:
            self._note_answer(attempt, exchange)
        if any(finding.fingerprint not in self._known for finding in attempt.findings):
            self._unexamined.append((attempt, list(self._caller.history)))
        return attempt

    def _note_answer(self, attempt: GradedCall, exchange: Exchange) -> None:
        self._slowest = max(self._slowest, exchange.duration)
        if self._sample is None or (exchange.succeeded and not self._succeeded):
            self._sample = attempt
        if exchange.succeeded:
            self._succeeded += 1
            self._sightings.note(attempt.call, attempt.text, self._may_write)

    async def _examine(self, deadline: float) -> None:
        while self._unexamined:
            attempt, history = self._unexamined.pop(0)
            for finding in attempt.findings:
                if finding.fingerprint in self._known:
                    continue
                case: FailingCase | None = FailingCase([attempt.call], attempt, finding)
                if case and finding.subject and finding.level is not Level.INFO and not attempt.is_obstructed:
                    case = await self._narrowed(case, history[:-1], deadline)
                    self._narrowing = None
                if case and case.finding.fingerprint not in self._known:
                    self._known |= {finding.fingerprint, case.finding.fingerprint}
                    self._report(case)

    async def _narrowed(
        self, found: FailingCase, history: list[FuzzCall], deadline: float
    ) -> FailingCase | None:
        """None if it was only slow."""
        if found.attempt.has_timed_out and self._slowing:
            if (other := await self._without_what_slows(found)) is None:
                return None
            found = other
        until = min(deadline, monotonic() + _SECONDS_TO_NARROW)
        narrowing = self._narrowing = CaseMinimizer(
            self._caller, self._all_inputs, found, self._patience, until
        )
        case = await narrowing.smallest(history)
        if not found.attempt.has_timed_out:
            return case
        patience = min(self._limit, deadline - monotonic())
        is_time_up = patience < min(self._limit, self._patience)
        if not is_time_up and not await narrowing.recurs(patience, on_new_process=False):
            self._note_answer(narrowing.latest, narrowing.latest.exchange)
            if self._slowest >= _LEAST_PATIENCE:
                base, slow = self._inputs.base.arguments, narrowing.best.calls[-1].arguments
                self._slowing |= {name for name in slow if slow[name] != base.get(name)}
            return None
        case = narrowing.best
        if patience < self._limit:
            self._is_undecided = True
            told = f"{case.finding.message}. --max-time left no longer to wait"
            case.finding = structs.replace(case.finding, level=Level.WARNING, message=told)
        return case

    async def _without_what_slows(self, found: FailingCase) -> FailingCase | None:
        """The same call with plain values for those arguments, if it still gets no answer."""
        call, base = found.calls[-1], self._inputs.base.arguments
        arguments = {name: value for name, value in call.arguments.items() if name not in self._slowing}
        arguments |= {name: base[name] for name in self._slowing if name in base}
        if arguments == call.arguments:
            return found
        if not self._inputs.maker.fits(arguments):
            return None
        attempt = await self._caller.attempt(call.with_arguments(arguments), self._patience)
        self._timeouts -= not attempt.has_timed_out
        return FailingCase([attempt.call], attempt, found.finding) if attempt.has_timed_out else None

    def _report(self, case: FailingCase) -> None:
        finding = structs.replace(case.finding, steps=steps_of(case))
        if finding.rule == "within-limits":  # asked for a great deal, it may rightly send a great deal
            finding.level = Level.WARNING
        elif finding.rule == "host-text-size":  # of what we ourselves have stored or asked for
            finding.level = Level.INFO
        if finding.level is Level.ERROR and finding.subject:  # each tool's fault has a case of its own
            finding.fingerprint = fingerprint(finding.fingerprint, finding.subject)
        if not case.recurs:
            finding.message += ". It did not recur on a new process"
        self._findings.append(finding)
        self._evidence += case.attempt.records if case.attempt is not self._sample else ()
