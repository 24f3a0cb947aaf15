"""Fuzzes one server, and decides which tools to fuzz, in which order, and for how long."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from time import monotonic

from mcprig.core.catalog import ListKind, is_read_only
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.plan import FuzzCase
from mcprig.fuzz.caller import FuzzCaller
from mcprig.fuzz.inputs import InputGenerator
from mcprig.fuzz.leaks import LeakFinder
from mcprig.fuzz.seen_values import SeenValues
from mcprig.fuzz.tool_fuzzer import ToolFuzzer
from mcprig.probes import GradedOutcome, NotApplicable, ProbeContext, ProbeTrial
from mcprig.schemas.values import ValueMaker, why_no_arguments
from mcprig.wire.errors import CannotOpen

_SECONDS_PER_TOOL = 20.0  # with no --max-time, so that one slow tool does not take an hour
_WARM_UP_TRIES = 8
_WARM_UP_TIMEOUT = 2.0
_DESTRUCTIVE_NAME = re.compile(
    r"(?i)delete|remove|drop|clear|wipe|reset|purge|destroy|close|stop|kill|move|rename"
)


class ServerFuzzer:
    def __init__(self, case: FuzzCase, context: ProbeContext) -> None:
        self._case = case
        self._context = context
        self._caller = FuzzCaller(context)
        self._seen_values = SeenValues()
        self._inputs: dict[str, InputGenerator] = {}
        self._tools = {
            name: tool for name, tool in context.catalog.named(ListKind.TOOLS).items() if case.selects(name)
        }
        self._deadline = monotonic() + case.seconds if case.seconds else math.inf
        self._fuzzers: dict[str, ToolFuzzer] = {}
        self._waiting: list[str] = []

    def steps(self) -> Iterator[ProbeTrial]:
        """Tools that write go first, so that there is something to read. Destructive tools go last."""
        skipped = {
            name: reason for name, tool in self._tools.items() if (reason := self._prepare(name, tool))
        }
        self._waiting = sorted(self._inputs, key=self._rank)
        repeatable = {name: self._fuzzers[name].repeatable for name in self._waiting if self._rank(name) == 1}
        examples = self._case.examples
        leaks = LeakFinder(self._context, self._caller, self._inputs, repeatable, examples, self._deadline)
        for name in list(self._waiting):
            so_far = self._fuzzers[name].interrupted
            yield ProbeTrial(
                f"fuzz {name}", partial(self._fuzz, name, leaks), is_repeatable=False, partial_outcome=so_far
            )
        for name, reason in skipped.items():
            yield ProbeTrial(f"fuzz {name}", partial(_skip, reason))
        if self._inputs:
            yield from leaks.trials()

    def _rank(self, name: str) -> int:
        return 1 if is_read_only(self._tools[name]) else 2 if _DESTRUCTIVE_NAME.search(name) else 0

    def _prepare(self, name: str, tool: JsonObject) -> str | None:
        """Creates the tool's fuzzer, or returns the reason why the tool cannot be fuzzed."""
        if refusal := self._context.why_not_called(tool):
            return refusal
        if problem := why_no_arguments(schema := self._context.input_schema(tool)):
            return problem
        inputs = InputGenerator(name, ValueMaker(schema), self._seen_values, self._case.seed)
        if not inputs.is_possible:
            return "no valid arguments could be made from its inputSchema"
        self._inputs[name] = inputs
        limits, may_write = self._context.settings.limits, not is_read_only(tool)
        self._fuzzers[name] = ToolFuzzer(
            name, self._inputs, self._caller, self._seen_values, limits, may_write
        )
        return None

    async def _fuzz(self, name: str, leaks: LeakFinder) -> GradedOutcome:
        if len(self._waiting) == len(self._inputs):
            with suppress(CannotOpen):  # the tool that ended the server has yet to report that
                await self._warm_up()
        left = self._deadline - monotonic()
        share = left / len(self._waiting) if self._case.seconds else _SECONDS_PER_TOOL
        self._waiting.remove(name)
        if left <= 0 and not self._fuzzers[name].calls:
            return GradedOutcome("not run, because --max-time was up", [], [], is_cut_short=True)
        async with leaks.beside_fuzzing(name):
            return await self._fuzzers.pop(name).run(self._case.examples, monotonic() + share, self._deadline)

    async def _warm_up(self) -> None:
        """Collects values to use. Tools without arguments go first, because they tend to list what exists."""
        harmless = (name for name in self._waiting if self._rank(name) < 2)
        until = monotonic() + min((self._deadline - monotonic()) / 4, _SECONDS_PER_TOOL)
        tries = min(_WARM_UP_TRIES, self._case.examples)
        for name in sorted(harmless, key=lambda name: bool(self._inputs[name].base.arguments)):
            if monotonic() < until and len(self._inputs) > 1:
                await self._fuzzers[name].find_base_call(tries, _WARM_UP_TIMEOUT)


async def _skip(reason: str) -> None:
    raise NotApplicable(reason)
