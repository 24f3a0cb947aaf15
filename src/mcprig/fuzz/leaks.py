"""Repeats small calls, and opens and ends sessions, to see whether the server's resources keep growing."""

import re
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from functools import cached_property, partial
from itertools import count as count_from, cycle
from time import monotonic

from msgspec import structs

from mcprig.core.catalog import ListKind
from mcprig.core.finding import Blame, Finding
from mcprig.core.intents import Intent
from mcprig.core.limits import MEGABYTE
from mcprig.core.protocol import Era
from mcprig.core.record import EvidenceRecord
from mcprig.core.resource_evidence import ResourceSeries
from mcprig.core.target import Endpoint
from mcprig.core.text import count, some_of
from mcprig.fuzz.caller import FuzzCaller, GradedCall
from mcprig.fuzz.calls import FuzzCall
from mcprig.fuzz.growth import GrowthWatch, after_release, grows, is_flat
from mcprig.fuzz.inputs import InputGenerator
from mcprig.fuzz.repeatable import RepeatableCalls
from mcprig.probes import GradedOutcome, NotApplicable, ProbeContext, ProbeTrial
from mcprig.wire import headers
from mcprig.wire.errors import WireError
from mcprig.wire.resources import ResourceMonitor
from mcprig.wire.transport import HttpOptions

_SECONDS = 20.0  # for each of the two trials, which only a server that keeps growing uses up
_SECONDS_TO_SCREEN = 4.0  # for all tools together
_MAX_REPEATS_PER_EXAMPLE = 300
# A runtime with a larger warm-up has more free memory to hide a leak in, and needs more repeats to show one.
_WARM_UP_PER_CALL = 160 * 1024
_WARM_UP_PER_SESSION = MEGABYTE
_CALLS_PER_SAMPLE = 4
_HOLDS_BY_DESIGN = re.compile(
    r"(?i)start|open|create|new|spawn|launch|connect|run|exec|watch|subscribe|listen|attach|serve|session"
)
_TOO_FEW = "too few to tell a leak from warm-up. `mcprig load` can make more"


class LeakFinder:
    def __init__(
        self,
        context: ProbeContext,
        caller: FuzzCaller,
        inputs: Mapping[str, InputGenerator],
        repeatable: Mapping[str, RepeatableCalls],
        examples: int,
        deadline: float,
    ) -> None:
        """`repeatable` has the read-only tools. One that writes may rightly keep what it is given."""
        self._context, self._session, self._caller = context, context.session, caller
        self._inputs, self._repeatable = inputs, repeatable
        self._max_repeats, self._deadline = _MAX_REPEATS_PER_EXAMPLE * examples, deadline
        self._of_writers: list[ResourceSeries] = []
        self._findings: list[Finding] = []
        self._evidence: list[EvidenceRecord] = []
        self._steady_call: FuzzCall | None = None  # one that holds on to nothing

    def trials(self) -> Iterator[ProbeTrial]:
        yield ProbeTrial("growth with calls", self._with_calls, is_repeatable=False)
        if isinstance(self._session.target, Endpoint):
            yield ProbeTrial("growth with sessions", self._with_sessions, is_repeatable=False)

    @cached_property
    def _monitor(self) -> ResourceMonitor | None:
        return ResourceMonitor.of([self._session])

    @asynccontextmanager
    async def beside_fuzzing(self, tool: str) -> AsyncIterator[None]:
        """A tool that writes gets no more calls, so its descriptors and children are watched meanwhile."""
        is_watched = tool not in self._repeatable and not _HOLDS_BY_DESIGN.search(tool)
        if not (is_watched and self._session.current and self._monitor):
            yield
            return
        monitor, calls = self._monitor.taking_every_sample(), 0

        def sample() -> ResourceSeries:
            monitor.sample(calls, 0)
            samples = [structs.replace(each, memory=0) for each in monitor.series().samples]
            return ResourceSeries(samples, tool=tool)

        def on_call(attempt: GradedCall) -> None:
            nonlocal calls
            if not attempt.call.mistake:
                if calls % _CALLS_PER_SAMPLE == 0:
                    monitor.sample(calls, 0)
                calls += 1

        self._caller.on_call = on_call
        try:
            yield
        finally:
            self._caller.on_call = None
        if _is_told(series := await after_release(sample, self._deadline)):
            self._of_writers.append(series)

    async def _prepare(self) -> ResourceMonitor:
        if monotonic() > self._deadline:
            raise NotApplicable("--max-time was up")
        try:
            await self._context.client()
        except WireError:
            self._session.recorder.take()  # the call that ended it has reported that
            raise NotApplicable("the server could not be reached again") from None
        if self._monitor is None:
            raise NotApplicable("the server has no process of its own on this machine to watch")
        self._findings, self._evidence = [], []
        return self._monitor

    async def _with_calls(self) -> GradedOutcome:
        groups = [group for calls in self._repeatable.values() for group in calls.groups()]
        if not (groups or self._of_writers):
            raise NotApplicable("no read-only tool has a call to repeat")
        monitor, until = await self._prepare(), min(self._deadline, monotonic() + _SECONDS)
        results: list[ResourceSeries] = []
        for calls, succeed in groups:
            tool = calls[0].tool
            is_known = any(each.tool == tool and grows(each) for each in results)
            if is_known or monotonic() > until or self._calls_api(tool):
                continue
            least = monitor.warm_up_limit() // _WARM_UP_PER_CALL if succeed else 0
            watch = self._watch(least, _SECONDS_TO_SCREEN / max(4, len(groups)), until)
            series = await watch.run(partial(self._call, self._varied(calls) if succeed else cycle(calls)))
            results.append(structs.replace(series, tool=tool, of_failures=not succeed))
            if succeed and is_flat(series):
                self._steady_call = self._steady_call or calls[0]
        watched = {each.tool for each in (*results, *self._of_writers)}
        unsure = list({each.tool: None for each in results if each.tool and not _is_told(each)})
        repeats = sum(each.samples[-1].calls for each in results if each.samples)
        remark = f"{count(repeats, 'call')} repeated"
        if unsure:
            remark += f"; for {some_of(unsure)}, {_TOO_FEW}"
        if writers := [each.tool for each in self._of_writers if each.tool]:
            remark += f"; memory not watched: {some_of(writers)}"
        if others := [name for name in self._inputs if name not in watched]:
            remark += f"; not watched: {some_of(others)}"
        return self._outcome([*results, *self._of_writers], remark)

    def _calls_api(self, tool: str) -> bool:
        """A stand-in keeps what it is asked, and allows only so many requests."""
        return self._session.stand_in is not None and tool in self._session.stand_in.first_requests

    def _varied(self, calls: list[FuzzCall]) -> Iterator[FuzzCall]:
        """Every other call has a text that is new, for which a cache with no limit gains an entry."""
        for number, call in zip(count_from(), cycle(calls)):
            yield call
            yield self._inputs[call.tool].with_new_text(call, number)

    async def _call(self, calls: Iterator[FuzzCall]) -> bool:
        attempt = await self._caller.attempt(next(calls), self._context.settings.limits.request_seconds)
        if attempt.exchange.response is None and not attempt.is_obstructed:
            self._findings += (each for each in attempt.findings if each.blame is Blame.SERVER)
            self._evidence += attempt.records
        return attempt.exchange.response is not None and not attempt.is_obstructed

    async def _with_sessions(self) -> GradedOutcome:
        monitor, until = await self._prepare(), min(self._deadline, monotonic() + _SECONDS)
        assert self._session.identity is not None
        era = self._session.identity.era
        if not self._context.settings.protocol and await self._open_and_end(Era.LEGACY, must_delete=True):
            era = Era.LEGACY  # only that era has sessions
        elif not await self._open_and_end(era, must_delete=True):
            raise NotApplicable("the server opens no second session")
        least = monitor.warm_up_limit() // _WARM_UP_PER_SESSION
        watch = self._watch(least, _SECONDS_TO_SCREEN / 4, until)
        series = await watch.run(partial(self._open_and_end, era), of_sessions=True)
        remark = f"{count(series.samples[-1].sessions if series.samples else 0, 'session')} opened and ended"
        return self._outcome([series], remark if _is_told(series) else f"{remark}, {_TOO_FEW}")

    async def _open_and_end(self, era: Era, must_delete: bool = False) -> bool:
        """A server that refuses DELETE may rightly keep each session until it expires."""
        other = self._session.another_client()
        other.identity, other.era = None, era
        try:
            client = await other.client()
            if call := self._steady_call:  # some servers set a session up at its first call
                await other.before_call()
                other.catalog.update(ListKind.TOOLS, self._session.catalog.items(ListKind.TOOLS))
                await client.exchange("tools/call", {"name": call.tool, "arguments": call.as_sent()})
            connection = client.connection
            if must_delete and headers.SESSION in connection.transport.default_headers:
                delete = connection.send_bodiless(Intent.END_SESSION, HttpOptions(verb="DELETE"))
                if not ((reply := (await connection.wait(delete)).http) and reply.ok):
                    raise NotApplicable("the server lets no client end a session")
            return True
        except WireError:
            return False
        finally:
            await other.close(0)

    def _watch(self, least: int, screen: float, until: float) -> GrowthWatch:
        assert self._monitor is not None
        return GrowthWatch(self._monitor.taking_every_sample(), least, self._max_repeats, screen, until)

    def _outcome(self, results: list[ResourceSeries], remark: str) -> GradedOutcome:
        if not (self._findings or any(map(_is_told, results))):
            raise NotApplicable(remark)
        for series in results:
            self._session.recorder.add(series)
        return GradedOutcome(remark, self._findings, self._evidence)


def _is_told(series: ResourceSeries) -> bool:
    return is_flat(series) or grows(series)
