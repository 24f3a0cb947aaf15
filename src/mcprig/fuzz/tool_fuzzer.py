"""Fuzzes one tool: tries its inputs, and minimizes the case of each new finding."""

from collections.abc import Mapping
from itertools import islice
from time import monotonic

from msgspec import structs

from mcprig.core.evidence import Exchange, FuzzCallCount, NoResponseReason
from mcprig.core.finding import Blame, Finding, Level, fingerprint
from mcprig.core.limits import Limits
from mcprig.core.record import EvidenceRecord
from mcprig.core.text import count, quote
from mcprig.fuzz.caller import FuzzCaller, GradedCall
from mcprig.fuzz.calls import FuzzCall
from mcprig.fuzz.inputs import InputGenerator
from mcprig.fuzz.minimizer import CaseMinimizer, FailingCase
from mcprig.fuzz.repeatable import RepeatableCalls
from mcprig.fuzz.replay import steps_of
from mcprig.fuzz.seen_values import SeenValues
from mcprig.probes import GradedOutcome
from mcprig.rules.error_texts import is_obstacle
from mcprig.rules.fuzzing import DOCUMENTED_VALUES_WORK
from mcprig.rules.tool_results import error_text_of
from mcprig.wire.errors import CannotOpen

_MIN_SOFT_TIMEOUT = 1.0
_SECONDS_TO_MINIMIZE = 30.0
# A crash costs a restart and a timeout costs a wait, and later ones are nearly always the same fault.
_MAX_CRASHES = 6
_MAX_TIMEOUTS = 3
_MAX_BASE_CALL_TRIES = 12
_MAX_NEARBY_CALLS = 30
_ERRORS_IN_A_ROW = 10  # after so many, a call that worked is made again


class ToolFuzzer:
    def __init__(
        self,
        tool: str,
        inputs: Mapping[str, InputGenerator],
        caller: FuzzCaller,
        seen_values: SeenValues,
        limits: Limits,
        may_write: bool,
    ) -> None:
        self._all_inputs = inputs
        self._inputs = inputs[tool]
        self._caller = caller
        self._seen_values = seen_values
        self._timeout = limits.request_seconds
        self._may_write = may_write
        self._slowest = 0.0
        self._unexamined: list[tuple[GradedCall, list[FuzzCall]]] = []
        self._fingerprints: set[str] = set()
        self._findings: list[Finding] = []
        self._evidence: list[EvidenceRecord] = []
        self._sample: GradedCall | None = None
        self._crashes = self._timeouts = self._succeeded = 0
        self._is_obstructed = self._is_undecided = False
        self._last_success: FuzzCall | None = None
        self._errors_in_a_row = 0
        self._slow_arguments: set[str] = set()  # arguments that make the tool slow, but do not make it hang
        self._minimizer: CaseMinimizer | None = None
        self.calls = 0
        self.repeatable = RepeatableCalls()

    async def find_base_call(self, tries: int, timeout: float) -> None:
        """Looks for a call that succeeds. Most later calls are variations of it."""
        inputs = self._inputs
        for call in islice(inputs.likely(), tries):
            attempt = await self._try(call, min(timeout, self._timeout))
            if attempt.exchange.succeeded:
                inputs.base, inputs.base_works = call, True
            if attempt.exchange.succeeded or attempt.exchange.response is None or self._is_obstructed:
                return

    async def run(self, examples: int, until: float, deadline: float) -> GradedOutcome:
        try:
            return await self._run(examples, until, deadline)
        except CannotOpen:
            return self._outcome("because the server could not be reached again", is_cut_short=True)

    async def _run(self, examples: int, until: float, deadline: float) -> GradedOutcome:
        self._last_success = None  # other tools may have changed the data since the warm-up
        await self._examine(deadline)
        if not (self._inputs.base_works or self._timeouts or self._crashes):
            tries = min(_MAX_BASE_CALL_TRIES, max(0, examples - self.calls))
            await self.find_base_call(tries, self._soft_timeout)
            await self._examine(deadline)
        stopped = None
        for call in islice(self._inputs.all(examples), max(0, examples - self.calls)):
            if stopped := self._stop_reason(until):
                break
            await self._try(call, self._soft_timeout)
            await self._examine(deadline)
            if error := await self._lasting_error():
                why = f"because a call that had succeeded now gets {quote(error)}"
                fix = "If that is a rate limit, set --rate. If not, an earlier input has broken the tool"
                return self._outcome(f"{why}. {fix}", is_cut_short=True)
        if self._is_undecided:
            stopped = "by --max-time, before it was known whether a call hangs or is only slow"
        return self._outcome(stopped, self._is_undecided)

    async def _lasting_error(self) -> str | None:
        """The error of a read-only tool that has stopped working. Further inputs would test nothing."""
        if self._may_write or not self._last_success or self._errors_in_a_row < _ERRORS_IN_A_ROW:
            return None
        call, connection = self._last_success, self._last_success.connection
        self._last_success = None
        exchange = (await self._try(call, self._soft_timeout)).exchange
        self.calls -= 1  # it is no new input
        self._succeeded -= exchange.succeeded
        has_restarted = call.connection is not connection  # a new process may have lost what the call reads
        if exchange.succeeded or exchange.response is None or has_restarted:
            return None
        return error_text_of(exchange) or exchange.outcome

    def interrupted(self) -> GradedOutcome | None:
        """Returns the outcome so far, including the case that was being minimized."""
        if self._minimizer and not self._minimizer.best.attempt.has_timed_out:
            self._report(self._minimizer.best)
        return self._outcome("by an interruption", is_cut_short=True) if self.calls else None

    def _outcome(self, stopped: str | None, is_cut_short: bool) -> GradedOutcome:
        if is_cut_short or self._crashes or self._timeouts or self._is_obstructed:
            self.repeatable.forget()  # which of its calls does harm is not always known
        sample = self._sample.records if self._sample else []
        evidence = [*sample, *self._evidence, FuzzCallCount(self.calls)]
        remark = f"{count(self.calls, 'call')}, of which {self._succeeded:,} succeeded"
        if stopped:
            remark += f"; stopped {stopped}"
        return GradedOutcome(remark, self._findings, evidence, is_cut_short)

    @property
    def _soft_timeout(self) -> float:
        """A slower call is suspected of hanging. It is a finding only if it outlasts the real timeout."""
        return min(self._timeout, max(_MIN_SOFT_TIMEOUT, 3 * self._slowest))

    def _stop_reason(self, until: float) -> str | None:
        if self._is_obstructed:
            return "at an obstacle"
        if self._crashes >= _MAX_CRASHES:
            return "because it keeps crashing"
        if self._timeouts >= _MAX_TIMEOUTS:
            return "because it is often slow"
        return "when its time was up" if monotonic() > until else None

    async def _try(self, call: FuzzCall, timeout: float) -> GradedCall:
        attempt = await self._caller.attempt(call, timeout)
        exchange = attempt.exchange
        self.calls += 1
        self.repeatable.add(attempt)
        self._is_obstructed |= attempt.is_obstructed
        if exchange.failure is NoResponseReason.STILL_WORKING:  # no hang, so the next call gets longer
            self._timeouts += 1
            self._slowest = max(self._slowest, exchange.duration)
        elif exchange.response is None:
            self._timeouts += attempt.has_timed_out
            self._crashes += not attempt.has_timed_out
        elif not call.mistake:
            self._record_answer(attempt, exchange)
        if any(finding.fingerprint not in self._fingerprints for finding in attempt.findings):
            self._unexamined.append((attempt, list(self._caller.history)))
        return attempt

    def _record_answer(self, attempt: GradedCall, exchange: Exchange) -> None:
        self._slowest = max(self._slowest, exchange.duration)
        # Until a call succeeds, a missing service tells more than a refusal of our values does.
        tells_more = not self._succeeded and (
            exchange.succeeded or is_obstacle(error_text_of(exchange), attempt.call.arguments)
        )
        if self._sample is None or tells_more:
            self._sample = attempt
        self._errors_in_a_row = 0 if exchange.succeeded else self._errors_in_a_row + 1
        if exchange.succeeded:
            self._succeeded += 1
            self._last_success = attempt.call
            self._seen_values.record(attempt.call, attempt.text, self._may_write)

    async def _examine(self, deadline: float) -> None:
        while self._unexamined:
            attempt, history = self._unexamined.pop(0)
            for finding in attempt.findings:
                if finding.fingerprint in self._fingerprints:
                    continue
                if finding.rule == DOCUMENTED_VALUES_WORK.id and await self._works_nearby(
                    attempt.call, deadline
                ):
                    continue
                case: FailingCase | None = FailingCase([attempt.call], attempt, finding)
                if case and finding.subject and finding.level is not Level.INFO and not attempt.is_obstructed:
                    try:
                        case = await self._minimize(case, history[:-1], deadline)
                    except CannotOpen:
                        case = _without_a_server(attempt, finding, history)
                    self._minimizer = None
                elif finding.subject and finding.blame is Blame.SERVER and _has_ended_the_server(attempt):
                    case = _without_a_server(attempt, finding, history)
                if case and case.finding.fingerprint not in self._fingerprints:
                    self._fingerprints |= {finding.fingerprint, case.finding.fingerprint}
                    self._report(case)

    async def _works_nearby(self, refused: FuzzCall, deadline: float) -> bool:
        """Whether the value works once another argument suits it, as "hex" does with hexadecimal text."""
        for call in islice(self._inputs.around(refused), _MAX_NEARBY_CALLS):
            if monotonic() > deadline:
                break
            attempt = await self._caller.attempt(call, self._soft_timeout)
            if attempt.exchange.succeeded or attempt.exchange.response is None or attempt.is_obstructed:
                return attempt.exchange.succeeded
        return False

    async def _minimize(
        self, found: FailingCase, history: list[FuzzCall], deadline: float
    ) -> FailingCase | None:
        """Returns None if the call was only slow."""
        if found.attempt.has_timed_out and self._slow_arguments:
            if (other := await self._without_slow_arguments(found)) is None:
                return None
            found = other
        until = min(deadline, monotonic() + _SECONDS_TO_MINIMIZE)
        minimizer = CaseMinimizer(self._caller, self._all_inputs, found, self._soft_timeout, until)
        self._minimizer = minimizer
        case = await minimizer.minimize(history)
        if not found.attempt.has_timed_out:
            return case
        timeout = min(self._timeout, deadline - monotonic())
        is_time_up = timeout < min(self._timeout, self._soft_timeout)
        if not is_time_up and not await minimizer.recurs(timeout, on_new_process=False):
            self._record_answer(minimizer.latest, minimizer.latest.exchange)
            if self._slowest >= _MIN_SOFT_TIMEOUT:
                base, slow = self._inputs.base.arguments, minimizer.best.calls[-1].arguments
                self._slow_arguments |= {name for name in slow if slow[name] != base.get(name)}
            return None
        case = minimizer.best
        if timeout < self._timeout:
            self._is_undecided = True
            message = f"{case.finding.message}. --max-time left no longer to wait"
            case.finding = structs.replace(case.finding, level=Level.WARNING, message=message)
            return case
        return await minimizer.with_needed_calls(history)

    async def _without_slow_arguments(self, found: FailingCase) -> FailingCase | None:
        """Retries with plain values for the slow arguments, and returns that case if it still times out."""
        call, base = found.calls[-1], self._inputs.base.arguments
        arguments = {
            name: value for name, value in call.arguments.items() if name not in self._slow_arguments
        }
        arguments |= {name: base[name] for name in self._slow_arguments if name in base}
        if arguments == call.arguments:
            return found
        if not self._inputs.maker.fits(arguments):
            return None
        attempt = await self._caller.attempt(call.with_arguments(arguments), self._soft_timeout)
        self._timeouts -= not attempt.has_timed_out
        return FailingCase([attempt.call], attempt, found.finding) if attempt.has_timed_out else None

    def _report(self, case: FailingCase) -> None:
        finding = structs.replace(case.finding, steps=steps_of(case))
        if finding.rule == "within-limits":  # a large input may rightly get a large result
            finding.level = Level.WARNING
        elif finding.rule == "host-text-size":  # the fuzzer itself stored or requested the long text
            finding.level = Level.INFO
        if finding.level is Level.ERROR and finding.subject:  # each tool's fault has a case of its own
            finding.fingerprint = fingerprint(finding.fingerprint, finding.subject)
        if not case.recurs:
            finding.message += ". It did not recur on a new process"
        self._findings.append(finding)
        if case.attempt is not self._sample:
            self._evidence += case.attempt.records


def _has_ended_the_server(attempt: GradedCall) -> bool:
    return attempt.exchange.failure is NoResponseReason.CUT and attempt.is_obstructed


def _without_a_server(attempt: GradedCall, finding: Finding, history: list[FuzzCall]) -> FailingCase:
    """The case as it was found, when the server is gone and mcprig cannot start another."""
    if attempt.exchange.response:
        return FailingCase([attempt.call], attempt, finding)
    message = f"{finding.message}, and the server could not be reached again"
    fix = "It has probably crashed on this call or the one before. Read its log, and catch that failure."
    return FailingCase(history[-2:], attempt, structs.replace(finding, message=message, fix=fix))
