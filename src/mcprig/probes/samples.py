"""Chooses the ordinary requests that are sent again beside others, and marks their arguments."""

import os
import time
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from msgspec import Struct

from mcprig.core.catalog import ListKind, is_read_only, is_task_only
from mcprig.core.evidence import Exchange
from mcprig.core.jsonvalue import JsonObject, as_object, leaves_of, replaced
from mcprig.core.limits import MEGABYTE
from mcprig.core.text import some_of
from mcprig.probes import ordinary
from mcprig.probes.context import SHORT_GRACE, NotApplicable, ProbeContext
from mcprig.rules.overlap import SLOW_CALL
from mcprig.schemas.examples import PLACEHOLDER, plain_values
from mcprig.schemas.formats import SAMPLES
from mcprig.schemas.validate import Schema

QUICK = 0.25  # seconds. A slower call is not repeated only to learn its usual result
LONGEST_REPEATED = 5.0
_BUDGET = 3.0  # seconds, after which a trial takes no further sample
_MAX_OF_A_KIND = {"tools/call": 25, "resources/read": 1, "prompts/get": 1}
_MAX_WHEN_REMOTE = 2
_SOME_MARK = "rig00000000"


def new_mark() -> str:
    return f"rig{os.urandom(4).hex()}"


def marked(plain: JsonObject, schema: Schema | None, mark: str) -> JsonObject:
    """Made-up arguments, with the mark in each text that the schema lets have it."""
    arguments = plain
    for path, value in leaves_of(plain):
        if text := _with_mark(value, mark):
            changed = replaced(arguments, path, text)
            arguments = arguments if schema and schema.violation(changed) else changed
    return arguments


class Sample(Struct):
    """A request of ordinary use that may be repeated."""

    first: Exchange
    schema: Schema | None = None  # of a tool's arguments
    may_vary: bool = True  # a tool that may write is sent only what it has had before

    @property
    def seconds(self) -> float:
        return self.first.duration

    @property
    def patience(self) -> float:
        """Seconds to wait for it beside other calls, where the whole timeout would cost too much."""
        return SHORT_GRACE + 4 * self.seconds

    @property
    def name(self) -> str:
        return self.first.subject or ""

    @property
    def plain(self) -> JsonObject:
        return {key: value for key, value in self.first.params.items() if key != "_meta"}

    @property
    def takes_a_mark(self) -> bool:
        return self._marked(_SOME_MARK) != self.plain

    def params(self, mark: str, is_second: bool) -> JsonObject:
        """With the mark in its free text. Where it has none, the second of two gets another value."""
        may_differ = is_second and self.may_vary and self.seconds < QUICK  # a number may be a delay
        if (params := self._marked(mark)) != self.plain or not may_differ:
            return params
        return next(self._with_other_values(), params)

    def _marked(self, mark: str) -> JsonObject:
        params = self.plain
        if not self.may_vary:
            return params
        if uri := params.get("uri"):
            return (
                params | {"uri": mark.join(uri.rsplit(PLACEHOLDER, 1))} if self._is_made_up(uri) else params
            )
        arguments = marked(plain := as_object(params.get("arguments")), self.schema, mark)
        if arguments is plain and self.seconds < SLOW_CALL:  # with one more, it might fail at once
            arguments = next(filter(self._fits, (plain | {name: mark} for name in self._free_texts())), plain)
        return params | {"arguments": arguments}

    def _is_made_up(self, uri: str) -> bool:
        return uri.endswith(f"/{PLACEHOLDER}") or f"/{PLACEHOLDER}/" in uri

    def _properties(self) -> JsonObject:
        return as_object(self.schema.source.get("properties")) if self.schema else {}

    def _free_texts(self) -> Iterator[str]:
        """The optional properties that take any text."""
        given = as_object(self.plain.get("arguments"))
        return (
            name for name in self._properties() if name not in given and PLACEHOLDER in self._values(name)
        )

    def _values(self, name: str) -> list[Any]:
        node = as_object(self._properties().get(name))
        return list(islice(plain_values(self.schema, node, name), 3)) if self.schema else []

    def _with_other_values(self) -> Iterator[JsonObject]:
        arguments = as_object(self.plain.get("arguments"))
        for name, value in arguments.items():
            is_choice = "enum" in as_object(self._properties().get(name))
            for other in self._values(name):
                is_plausible = is_choice or other == PLACEHOLDER or isinstance(other, int | float)
                if is_plausible and other != value and self._fits(changed := arguments | {name: other}):
                    yield self.plain | {"arguments": changed}

    def _fits(self, arguments: JsonObject) -> bool:
        return self.schema is None or self.schema.violation(arguments) is None


def _with_mark(value: object, mark: str) -> str | None:
    """Only a value that mcprig made up is changed."""
    if value == SAMPLES["uri"][0]:
        return f"{SAMPLES['uri'][0].rstrip('/')}/{mark}"
    if value == SAMPLES["email"][0]:
        return f"{mark}.{SAMPLES['email'][0]}"
    return mark if value == PLACEHOLDER else None


async def samples_of(context: ProbeContext) -> list[Sample]:
    """Those that work and can show a mark come first. With none, the trial is skipped."""
    await _send_first_requests(context)
    samples = [sample for first in context.first_exchanges.values() if (sample := _sample(context, first))]
    if not samples:
        raise NotApplicable("no tool, resource or prompt may be asked for twice, and has answered once")
    if rate := context.settings.tools.rate:
        samples = [each for each in samples if each.first.method != "tools/call" or each.seconds > 2 / rate]
        if not samples:
            raise NotApplicable("under --rate, each call ends before the next may begin")
    return sorted(samples, key=_rank)


def _rank(sample: Sample) -> tuple[bool, ...]:
    has_time_to_overlap = sample.seconds >= 0.02
    first = sample.first
    return first.method != "tools/call", not first.succeeded, not has_time_to_overlap, not sample.takes_a_mark


def some(context: ProbeContext, samples: Iterable[Sample], budget: float = _BUDGET) -> Iterator[Sample]:
    """As many as there is time for, and only a few of a remote server."""
    deadline, room = time.monotonic() + budget, dict(_MAX_OF_A_KIND)
    for sample in islice(samples, _MAX_WHEN_REMOTE if context.is_remote else None):
        if room[sample.first.method] and time.monotonic() < deadline:
            room[sample.first.method] -= 1
            yield sample


def remark_on(context: ProbeContext, tried: list[Sample]) -> str:
    has_no_tool = context.catalog.items(ListKind.TOOLS) and all(each.schema is None for each in tried)
    return f"tried with {some_of([each.name for each in tried])}{', but with no tool' if has_no_tool else ''}"


def _sample(context: ProbeContext, first: Exchange) -> Sample | None:
    is_whole = first.response is not None and len(first.response.raw) < MEGABYTE
    if not is_whole or first.task or first.params.keys() & {"inputResponses", "requestState", "task"}:
        return None
    if (first.result or {}).get("resultType", "complete") != "complete":
        return None
    if first.method != "tools/call":
        return Sample(first)
    tool = context.catalog.named(ListKind.TOOLS).get(first.subject or "")
    stand_in = context.session.stand_in
    if not tool or not _may_overlap(context, tool) or (stand_in and first.subject in stand_in.first_requests):
        return None
    is_said_to_write = as_object(tool.get("annotations")).get("idempotentHint") and not is_read_only(tool)
    return Sample(first, context.input_schema(tool), may_vary=not is_said_to_write)


def _may_overlap(context: ProbeContext, tool: JsonObject) -> bool:
    return context.may_repeat(tool) and not is_task_only(tool)


async def _send_first_requests(context: ProbeContext) -> None:
    """Under `--probe`, ordinary use may have been left out."""
    if context.repeats.has_first_exchanges:
        return
    context.repeats.has_first_exchanges = True
    sent = {method for method, _ in context.first_exchanges}
    for name, tool in context.catalog.named(ListKind.TOOLS).items() if "tools/call" not in sent else ():
        if _may_overlap(context, tool) and isinstance(given := ordinary.arguments_for(context, tool), dict):
            await ordinary.send_ordinary(context, "tools/call", {"name": name, "arguments": given})
    reads = chain(ordinary.templates(context), ordinary.resources(context))
    for method, trials in (("resources/read", reads), ("prompts/get", ordinary.prompts(context))):
        for trial in trials if method not in sent else ():
            await trial.run()
