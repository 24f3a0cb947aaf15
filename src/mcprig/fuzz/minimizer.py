"""Reduces a call that caused a finding to the smallest case that reproduces it on a new process."""

from collections.abc import Mapping
from functools import partial
from time import monotonic

from msgspec import Struct

from mcprig.core.finding import Finding, Level
from mcprig.core.jsonvalue import JsonObject, same, value_at
from mcprig.fuzz.caller import FuzzCaller, GradedCall
from mcprig.fuzz.calls import FuzzCall, distinct, with_sources
from mcprig.fuzz.inputs import InputGenerator
from mcprig.fuzz.shrinking import Shrinker, shrink_list
from mcprig.schemas.mistakes import mistakes

_CRASH_RULES = ("server-stays-up", "survives-bad-input")
_MAX_TRIES = 400
_MAX_TIMEOUTS = 10
_LINGER_SECONDS = 0.3  # for a crash that comes a moment after the answer
_LONG_LINGER_SECONDS = 2.0  # for one that comes from work which another tool left running


class FailingCase(Struct):
    calls: list[FuzzCall]  # the last one shows the fault
    attempt: GradedCall
    finding: Finding
    recurs: bool = True
    seconds_waited: float = 0.0  # after the last answer, for the crash


class CaseMinimizer:
    def __init__(
        self,
        caller: FuzzCaller,
        inputs: Mapping[str, InputGenerator],
        found: FailingCase,
        timeout: float,
        deadline: float,
    ) -> None:
        self._caller = caller
        self._inputs = inputs
        self.best = found
        self.latest = found.attempt
        self._timeout = timeout
        self._deadline = deadline
        self._tries = self._timeouts = 0
        self._is_crash = found.finding.rule in _CRASH_RULES
        self._linger = 0.0 if self._is_crash else None

    async def minimize(self, history: list[FuzzCall]) -> FailingCase:
        """`history` has the calls that the process had received before the failing one."""
        found = self.best
        if found.finding.level is not Level.ERROR or found.attempt.has_timed_out:
            await self._shrink(0, on_new_process=False)
            return self.best
        recurs_alone = await self._reproduces(found.calls, on_new_process=True)
        if not (recurs_alone or (self._is_crash and await self._trace_to_another_tool(history))):
            self._linger = _LINGER_SECONDS if self._is_crash else None
            if not await self._reproduces(distinct([*history, *found.calls]), on_new_process=True):
                return FailingCase(found.calls, found.attempt, found.finding, recurs=False)
            await self._drop_needless_calls()
        confirmed = self.best
        needs_state = len(confirmed.calls) > 1
        for index in reversed(range(len(confirmed.calls))):
            if index < len(self.best.calls):
                await self._shrink(index, on_new_process=needs_state)
        if self.best is not confirmed and not needs_state and not await self.recurs(self._timeout):
            return confirmed
        return self.best

    async def with_needed_calls(self, history: list[FuzzCall]) -> FailingCase:
        """For a hang that is confirmed. It may need earlier calls, such as those that use up a pool."""
        hang = self.best
        if not history or await self.recurs(self._timeout):
            return hang
        if not await self._replay(distinct([*history, *hang.calls]), True, self._timeout):
            return FailingCase(hang.calls, hang.attempt, hang.finding, recurs=False)
        await self._drop_needless_calls()
        return FailingCase(self.best.calls, self.best.attempt, hang.finding)

    async def _trace_to_another_tool(self, history: list[FuzzCall]) -> bool:
        """Whether the server crashes with no call of the tool that it was serving at the time."""
        others = distinct([call for call in history if call.tool != self.best.calls[-1].tool])
        self._linger = _LONG_LINGER_SECONDS
        if not (others and await self._reproduces(others, on_new_process=True)):
            return False
        await shrink_list(
            list(dict.fromkeys(call.tool for call in others)),
            lambda tools: self._reproduces(
                [call for call in others if call.tool in tools], on_new_process=True
            ),
        )
        await shrink_list(self.best.calls, partial(self._reproduces, on_new_process=True))
        return True

    async def _drop_needless_calls(self) -> None:
        if self._is_crash:  # the last call may not be the one that caused the crash
            for linger in (0.0, _LINGER_SECONDS):  # lingering is slow, so most calls go without
                self._linger = linger
                calls = self.best.calls
                sources = [call for call in with_sources(calls) if call not in calls]
                await shrink_list([*sources, *calls], partial(self._reproduces, on_new_process=True))
            self._linger = self.best.seconds_waited
        else:
            *before, last = self.best.calls
            await shrink_list(before, lambda fewer: self._reproduces([*fewer, last], on_new_process=True))

    async def recurs(self, timeout: float, on_new_process: bool = True) -> bool:
        """Replays the best case once more, even if the budget is spent."""
        return await self._replay(self.best.calls, on_new_process, timeout)

    async def _shrink(self, index: int, on_new_process: bool) -> None:
        calls = self.best.calls
        call, inputs = calls[index], self._inputs[calls[index].tool]

        async def fails(arguments: JsonObject) -> bool:
            if not _keeps_intent(call, arguments, inputs):
                return False
            changed = [*calls[:index], call.with_arguments(arguments), *calls[index + 1 :]]
            return await self._reproduces(changed, on_new_process)

        if not any(seen.source is call for other in calls for seen in other.borrowed.values()):
            await Shrinker(call.arguments, inputs.base.arguments, fails).shrink()

    async def _reproduces(self, calls: list[FuzzCall], on_new_process: bool) -> bool:
        self._tries += 1
        if self._tries > _MAX_TRIES or self._timeouts >= _MAX_TIMEOUTS or monotonic() > self._deadline:
            return False
        return await self._replay(calls, on_new_process, self._timeout)

    async def _replay(self, calls: list[FuzzCall], on_new_process: bool, timeout: float) -> bool:
        """A process may die just after it has answered, so the fault can turn out to be an earlier call's."""
        if on_new_process:
            await self._caller.restart()
        wanted = self.best.finding
        for count, call in enumerate(calls, 1):
            linger = self._linger and (self._linger if count == len(calls) else 0.0)
            attempt = await self._caller.attempt(call, timeout, linger=linger)
            self.latest = attempt
            self._timeouts += attempt.has_timed_out
            matching = (
                other
                for other in attempt.findings
                if other.fingerprint == wanted.fingerprint or (self._linger and other.rule in _CRASH_RULES)
            )
            if (finding := next(matching, None)) and (self._is_crash or call.tool == calls[-1].tool):
                waited = (self._linger or 0.0) if attempt.exchange.response else 0.0
                self.best = FailingCase(calls[:count], attempt, finding, seconds_waited=waited)
                return True
            if attempt.exchange.response is None:
                break
        return False


def _keeps_intent(call: FuzzCall, arguments: JsonObject, inputs: InputGenerator) -> bool:
    """Whether the arguments are valid, and keep the call's documented value or its mistake."""
    if not inputs.maker.fits(arguments):
        return False
    if call.documented:  # the rest is known to work, so only what can be left out may change
        is_subset = all(same(value, call.arguments[name]) for name, value in arguments.items())
        path = call.documented
        return is_subset and same(value_at(arguments, path), value_at(call.arguments, path))
    return call.mistake is None or call.mistake in mistakes(inputs.maker, arguments)
